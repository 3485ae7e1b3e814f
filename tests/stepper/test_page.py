"""The page, for kernels with no tile iterator in them."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simt
import simt.viz
from simt import cuda, float32
from simt.viz import stepper_page
from tests.stepper.chromium import show
from tests.stepper.gathers import gather, random_gather


@cuda.jit
def copy(values, out):
    i = cuda.grid(1)
    if i < values.shape[0]:
        out[i] = values[i]


def traced_copy(values):
    with simt.trace() as trace:
        copy[1, 8](values, np.zeros_like(values))
    return trace


@cuda.jit
def reverse_with_no_barrier(values):
    tile, t = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[t] = values[t]
    values[t] = tile[63 - t]


def test_a_guarded_lane_is_told_why_and_unused_panels_stay_away(visit):
    tab = visit(traced_copy(np.ones(5, np.float32)), "step=2&thread=5")
    assert tab.inner_text("#sentence") == (
        "Lane 5 skips this load. It would read values[5], but values has only 5 elements: "
        "i < values.shape[0] is false (i = 5, values.shape[0] = 5)."
    )
    assert [tab.is_visible(f"#{panel}") for panel in ("global", "shared", "fragments")] == [1, 0, 0]


def test_the_first_access_is_said_to_be_where_it_is_made_and_not_at_its_guard(visit):
    tab = visit(traced_copy(np.ones(5, np.float32)), "step=0")
    assert "none yet; the first is at step 2" in tab.inner_text("#global")


def test_a_click_on_a_lane_selects_it_everywhere_and_the_address_keeps_it(visit):
    tab = visit(traced_copy(np.arange(5, dtype=np.float32)), "step=2")
    box = tab.eval_on_selector("#lanes canvas", "(c) => c.box(c.cells[3])")
    tab.click("#lanes canvas", position={"x": box["x"] + 5, "y": box["y"] + 5})
    assert tab.inner_text("#sentence").startswith("Lane 3 reads values[3] = 3, then writes 3 to")
    assert tab.inner_text('[data-path="i"]') == "3"
    tab.wait_for_url("**#step=2&thread=3")


def test_links_work_from_the_keyboard_and_the_menu_fills_as_it_opens(visit):
    tab = visit(traced_copy(np.arange(5, dtype=np.float32)), "step=2&thread=3")
    for key in ("Enter", "Space"):
        tab.press('[data-path="i"]', key)
        assert "i = 3" in tab.inner_text("#origin")
        tab.keyboard.press("Escape")
        assert tab.is_hidden("#origin")
    tab.click("#lanes select")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    assert "i goes from 0 (pale) to 4" in tab.inner_text("#lanes")
    tab.keyboard.press("ArrowLeft")
    assert (tab.input_value("#step-number"), tab.input_value("#lanes select")) == ("1", "i")


@pytest.mark.parametrize(
    "values",
    [
        np.array([-128, 127, 0], np.int8),
        np.array([-(2**63), 2**63 - 1, 1]),
        np.array([2**64 - 1, 0, 2**53 + 1], np.uint64),
        np.array([np.nan, -np.inf, 1e-40, 0.1], np.float32),
        np.array([0.1, -1e300, 2 / 3]),
        np.array([0.5, -65504, 6e-8], np.float16),
        np.array([1 - 2j, 0.1j], np.complex128),
    ],
    ids=lambda values: values.dtype.name,
)
def test_every_type_is_shown_exactly(visit, values):
    @cuda.jit
    def kernel(values):
        x = values[cuda.threadIdx.x]
        values[cuda.threadIdx.x] = x

    with simt.trace() as trace:
        kernel[1, len(values)](values)
    tab, shown = visit(trace, "step=1"), []
    for _ in values:
        shown.append(values.dtype.type(tab.inner_text('[data-path="x"]')))
        tab.keyboard.press("ArrowDown")
    np.testing.assert_array_equal(shown, values)


def test_a_race_opens_at_its_step_with_both_threads_marked(visit):
    with pytest.raises(simt.KernelFault) as fault, simt.trace() as trace:
        reverse_with_no_barrier[1, 64](np.zeros(64, np.float32))
    writer, reader = (party.thread[0] for party in fault.value.findings[0].parties)
    tab = visit(trace)
    marked = tab.eval_on_selector("#lanes canvas", "(c) => c.cells.map((cell) => cell.fault)")
    assert set(np.flatnonzero(marked)) == {writer, reader}
    assert "values[t] = tile[63 - t]" in tab.inner_text(".line.now")
    assert tab.input_value("#thread-number") == str(reader)
    tab.keyboard.press("Shift+f")
    assert "tile[t] = values[t]" in tab.inner_text(".line.now")
    assert tab.input_value("#thread-number") == str(writer)


SELECTED_TIPS = "(c) => c.cells.filter((cell) => cell.selected).map((cell) => cell.tip())"


@pytest.mark.parametrize(("dtype", "banks"), [("i1", [3]), ("f2", [7]), ("f8", [30, 31])])
def test_a_shared_word_speaks_of_the_element_that_the_lane_touches(visit, dtype, banks):
    @cuda.jit
    def kernel(values):
        tile, t = cuda.shared.array(24, values.dtype), cuda.threadIdx.x
        tile[3 * t] = values[t]

    with simt.trace() as trace:
        kernel[1, 8](np.arange(10, 18).astype(dtype))
    tab = visit(trace, "step=1&thread=5")
    tab.locator("#shared .aside button").click()
    assert tab.eval_on_selector("#shared canvas", SELECTED_TIPS) == [
        f"thread 5 writes tile[15], bank {bank}: 15, written by thread 5" for bank in banks
    ]


def test_every_lane_past_the_end_of_a_shared_array_is_marked(visit):
    @cuda.jit
    def kernel():
        tile = cuda.shared.array(60, float32)
        tile[cuda.threadIdx.x] = 1

    with pytest.raises(simt.KernelFault), simt.trace() as trace:
        kernel[1, 64]()
    tab, marked = visit(trace), "(c) => c.cells.filter((x) => x.fault).map((x) => x.word)"
    for _ in range(2):
        assert tab.eval_on_selector("#shared canvas", marked) == [60, 61, 62, 63]
        tab.locator("#shared .aside button").click()


def test_a_value_is_followed_through_a_shuffle(visit):
    @cuda.jit
    def kernel(values):
        mine = values[cuda.threadIdx.x]
        theirs = cuda.shfl_xor_sync(0xFFFFFFFF, mine, 7)
        values[cuda.threadIdx.x] = theirs

    with simt.trace() as trace:
        kernel[1, 32](np.arange(100, 132, dtype=np.int32))
    tab = visit(trace, "step=2&thread=1")
    tab.click('[data-path="theirs"]')
    assert "Thread 6 read 106 from global values[6]" in tab.inner_text("#origin")


def test_what_follows_a_return_is_not_taken_from_the_lines_next_call(visit):
    @cuda.jit(device=True)
    def double(x):
        y = 2 * x
        return y + 1

    @cuda.jit
    def kernel(values):
        values[0] = sum([double(values[i]) for i in (0, 1)])

    with simt.trace() as trace:
        kernel[1, 1](np.array([3, 5]))
    assert visit(trace, "step=1").locator("#variables .changed").all_inner_texts() == ["→\xa06"]
    tab = visit(trace, "step=2")
    assert "return y" in tab.inner_text(".line.now")
    assert tab.locator("#variables .changed").count() == 0


def test_markup_in_source_and_names_stays_text(visit, tmp_path):
    markup = "</script><img src=x onerror=alert(1)><!-- $title é"
    script = tmp_path / "a&b 'é'.py"
    script.write_text(f"def kernel(out):\r\n\tout[0] = 1  # {markup}\r\n", "utf-8-sig", newline="")
    function = runpy.run_path(str(script))["kernel"]
    function.__name__ = markup
    with simt.trace() as trace:
        cuda.jit(function)[1, 1](np.zeros(1))
    tab = visit(trace)
    assert tab.inner_text("h1") == markup and tab.title().startswith(markup)
    assert " ".join(tab.inner_text(".line.now").split()).endswith(markup)
    assert tab.locator("img").count() == 0


def test_it_works_inside_a_notebooks_sandboxed_frame(tab):
    tab.set_content(simt.viz.stepper(traced_copy(np.ones(5)))._repr_html_())
    assert tab.get_attribute("iframe", "sandbox") == "allow-scripts"
    frame = tab.frame_locator("iframe")
    frame.get_by_title("Next statement").click()
    assert "is true (i = 0" in frame.locator("#sentence").inner_text()
    tab.wait_for_timeout(250)  # by when it would have tried to change the address


def test_a_notebooks_frame_is_as_tall_as_its_page(tab):
    tab.set_content(simt.viz.stepper(traced_copy(np.ones(5)))._repr_html_())
    tab.wait_for_function("() => document.querySelector('iframe').clientHeight < 700")
    frame = tab.query_selector("iframe").content_frame()
    frame.wait_for_function("() => Math.abs(document.body.offsetHeight - innerHeight) <= 2")
    assert frame.is_visible("#variables") and frame.is_visible(".line.now")


def test_a_page_opens_at_the_step_and_thread_that_it_was_made_for(tab, tmp_path):
    trace = traced_copy(np.ones(5))
    for step in (2, -1, trace.steps[2]):
        page = simt.viz.stepper(trace, step=step, thread=(6, 0))
        assert page == simt.viz.stepper(trace, step=2, thread=6)
    show(tab, page.save(tmp_path / "page.html"))
    assert tab.inner_text("#sentence").startswith("Lane 6 skips this load.")
    with pytest.raises(IndexError, match="has steps 0 to 2, so no step 3"):
        simt.viz.stepper(trace, step=3)
    with pytest.raises(IndexError, match="has no thread 8"):
        simt.viz.stepper(trace, thread=8)


def test_a_long_line_is_shown_whole_under_its_cells_name(visit, tmp_path, monkeypatch):
    line = "out[0] = " + " + ".join(f"out[{i}]" for i in range(30))
    (script := tmp_path / "123.py").write_text(f"def kernel(out):\n    {line}\n")
    with simt.trace() as trace:
        cuda.jit(runpy.run_path(str(script))["kernel"])[1, 1](np.zeros(30))
    monkeypatch.setattr(simt.ir.Location, "file_name", "In[5]")
    tab = visit(trace)
    assert tab.inner_text("#place") == "In[5]:2"
    assert "".join(tab.inner_text(".line.now").split()) == "2" + line.replace(" ", "")
    assert tab.eval_on_selector(".line.now", "(line) => line.scrollWidth <= line.clientWidth")


def test_each_launch_can_be_chosen(visit):
    with simt.trace() as trace:
        copy[1, 8](np.ones(5), np.ones(5))
        copy[1, 64](np.ones(5), np.ones(5))
    tab = visit(trace)
    tab.get_by_label("launch").select_option("1")
    tab.get_by_text("64 of 64 threads").wait_for()
    tab.get_by_label("launch").press("End")
    tab.get_by_label("launch").press("ArrowLeft")
    assert (tab.get_by_label("launch").input_value(), tab.input_value("#step-number")) == ("1", "1")


def test_a_long_trace_is_thinned_to_under_five_megabytes_and_says_so(visit, tmp_path):
    values, places, out = random_gather()
    with simt.trace() as trace:
        gather[1, 256](values, places, out)
    tab = visit(trace, "step=10&thread=7")
    assert (tmp_path / "page.html").stat().st_size < 5_000_000
    assert "thins out" in tab.inner_text("#findings")
    assert f"values[{places[8, 7]}] = " in tab.inner_text("#sentence")
    assert tab.inner_text('[data-path="total"]') != "?"

    tab.evaluate("stepper.update({ step: 4990 })")
    assert [tab.inner_text(f'[data-path="{name}"]') for name in ("row", "total")] == ["4988", "?"]
    assert "values[?]" in tab.inner_text("#sentence")
    assert "no room for these addresses" in tab.inner_text("#global")
    assert "sectors" in tab.inner_text("#global")
    tab.keyboard.press("End")
    assert np.float32(tab.inner_text('[data-path="total"]')) == out[7]


def test_a_page_without_a_stores_addresses_names_no_writer(visit, monkeypatch):
    @cuda.jit
    def scatter(places, out):
        tile, t = cuda.shared.array(256, float32), cuda.threadIdx.x
        for row in range(places.shape[0]):
            tile[places[row, t]] = row
            cuda.syncthreads()
        out[t] = tile[t]

    places = np.random.default_rng(0).permuted(np.tile(np.arange(256), (400, 1)), axis=1)
    with simt.trace() as trace:
        scatter[1, 256](places, np.zeros(256, np.float32))
    assert f"Thread {places[-1].argmin()} " in visit(trace).inner_text("#reads")
    monkeypatch.setattr(stepper_page, "BUDGET_BYTES", 20_000)
    assert "no room" in visit(trace, "thread=0").inner_text("#reads")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def half_then_full_disk(path, text, *args, **kwargs):
        path.write_bytes(text[:100].encode())
        raise OSError(28, "No space left on device")

    page, target = simt.viz.stepper(traced_copy(np.ones(5))), tmp_path / "run.html"
    target.write_text("old")
    monkeypatch.setattr(Path, "write_text", half_then_full_disk)
    with pytest.raises(OSError, match=r"No space left.*run\.html"):
        page.save(target)
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_making_a_page_needs_neither_matplotlib_nor_numba():
    script = """
import sys, numpy as np, simt.viz
from simt.kernels.tile_examples import transpose
with simt.trace() as trace:
    transpose(np.ones((3, 3)))
simt.viz.stepper(trace)
assert not {"matplotlib", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
