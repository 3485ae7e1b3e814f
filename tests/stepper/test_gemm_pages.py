"""The pages of ragged GEMMs show what the Python trace holds."""

import functools
import re

import numpy as np
import pytest

import simt
import simt.viz
from simt.kernels import gemm
from simt.observers.profiler import rules

KEYS = {"into": "i", "over": "o", "out": "u", "to_barrier": "b", "to_access": "a"}

SHOWN = """() => {
  const texts = (key) => Object.fromEntries(
    [...document.querySelectorAll(`[data-${key}]`)].map((e) => [e.dataset[key], e.textContent]));
  return {
    step: Number(document.querySelector("#step-number").value),
    line: Number(document.querySelector(".line.now .number").textContent),
    lanes: document.querySelector("#lanes canvas").cells.map((cell) => !cell.plain),
    variables: texts("path"), fields: texts("field"), cells: texts("cell"),
  };
}"""
FOLLOW_EACH = """(step) => {
  stepper.update({ step, thread: 5 });
  return [...document.querySelectorAll(".changed[data-cell]")].slice(0, 8).map((cell) => {
    cell.click();
    return [cell.textContent.trim(), document.querySelector("#origin").innerText];
  });
}"""


@functools.cache
def traced(dtype):
    random = np.random.default_rng(0)
    a, b = (
        np.asfortranarray(random.uniform(-100, 100, shape).astype(dtype))
        for shape in ((70, 37), (37, 50))
    )
    with simt.trace(block=-1) as trace:
        gemm(a, b, out=np.zeros((70, 50), "int32" if dtype == "int8" else dtype, "F"))
    return trace, a


def compare(tab, step, thread):
    """Check the page against a step, and count the values compared."""
    shown, compared = tab.evaluate(SHOWN), 0
    assert (shown["step"], shown["line"]) == (step.index, step.line)
    assert shown["lanes"] == step.mask.tolist()
    own = step.thread(thread) if step.mask[thread] else {}
    for name, text in shown["variables"].items():
        if isinstance(value := own.get(name), np.generic) and text != "·":
            assert value == (text == "True" if value.dtype == bool else value.dtype.type(text))
            compared += 1
    return compared


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_stepping_both_ways_shows_the_values_of_the_python_trace(visit, dtype):
    trace, _ = traced(dtype)
    tab, cursor = visit(trace, "thread=1"), trace.cursor()
    cursor.to_access("global")
    compared = compare(tab, cursor.step, 1)
    moves = ["into"] * 14 + ["out"] * 3 + ["to_access"] * 2 + ["to_barrier"] + ["next"] * 12
    for back in (False, True):
        for move in moves[::-1] if back else moves:
            arrow = "ArrowLeft" if back else "ArrowRight"
            tab.keyboard.press(arrow if move == "next" else "Shift+" * back + KEYS[move])
            getattr(cursor, move)(back=back)
            compared += compare(tab, cursor.step, 1)
    for index in np.random.default_rng(1).integers(len(trace.steps), size=40).tolist():
        tab.evaluate("(step) => stepper.update({ step, thread: step % 64 })", index)
        compared += compare(tab, trace.steps[index], index % 64)
    assert compared > 80


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_offsets_predicates_fragments_and_tiles_are_the_recorded_ones(visit, dtype):
    trace, _ = traced(dtype)
    cursor, tab = trace.cursor(), visit(trace)
    fetch, after = cursor.to_access("global"), cursor.over()
    offsets, bits = fetch["self.source.thread_offset"], fetch["self.source.predicates"]
    for thread in range(10):
        shown = tab.evaluate(SHOWN)
        assert shown["fields"]["a.source.thread_offset"] == str(tuple(offsets[thread].tolist()))
        assert shown["fields"]["a.source.predicates"] == "".join(map(str, bits[thread] * 1))
        fragment = list(after.thread(thread)["a"].fetched)
        cells = [float(shown["cells"][f"a.fetched[{i}]"]) for i in range(len(fragment))]
        np.testing.assert_allclose(cells, fragment, rtol=5e-3)
        tab.keyboard.press("ArrowDown")

    drawn = tab.evaluate("""document.querySelector("#global canvas").cells
        .filter((cell) => cell.at).map((cell) => [cell.thread, cell.made, ...cell.at])""")
    recorded = {
        (thread, access.made, *trace.main.position(access)[thread].tolist())
        for access in fetch.accesses + fetch.skipped
        for thread in np.flatnonzero(access.mask).tolist()
    }
    assert {tuple(cell) for cell in drawn} <= recorded
    telling = {cell[:2] for cell in recorded if cell[1] or cell[0] == 10}  # or selected by now
    assert {tuple(cell[:2]) for cell in drawn} >= telling
    requests = np.array([np.where(x.mask, x.offset_bytes, -1)[:32] for x in fetch.accesses])
    assert tab.get_attribute("#global [data-cost]", "data-cost") == str(
        rules.sectors(requests).sum()
    )


def test_the_page_says_why_lane_5_skips_a_load_and_who_wrote_what_it_reads_next(visit):
    trace, _ = traced("float32")
    tab = visit(trace, "thread=5")
    sentence = tab.inner_text("#sentence")
    assert "skips 1 of its 4 loads. It would read params.a[69, 38]" in sentence
    assert "params.a has only 37 columns" in sentence

    cursor = trace.cursor()
    cursor.to_barrier()
    read = cursor.to_access("shared")
    writer = read.writers["shared"][read.accesses[0].index[5]]
    assert f"Thread {writer} (lane" in tab.inner_text("#reads")


def test_lanes_can_show_a_field_and_shared_words_their_writers(visit):
    trace, _ = traced("float32")
    cursor = trace.cursor()
    cursor.to_barrier()
    read = cursor.to_access("shared")
    tab = visit(trace, f"step={read.index}")
    for field in ("a.source.predicates", "b.source.thread_offset[1]"):
        tab.focus("#lanes select")
        tab.select_option("#lanes select", field)
        assert tab.input_value("#lanes select") == field
    labels = tab.eval_on_selector("#lanes canvas", "(c) => c.cells.map((cell) => +cell.label)")
    assert labels == read["b.source.thread_offset[1]"].tolist()

    tab.get_by_text("who wrote it").click()
    pairs = "(c) => c.cells.filter((x) => 'writer' in x).map((x) => [x.word, x.writer])"
    words, writers = np.transpose(tab.eval_on_selector("#shared canvas", pairs))
    np.testing.assert_array_equal(writers, read.writers["shared"][words])


def test_a_fragment_is_followed_back_through_shared_memory_to_its_global_cell(visit):
    trace, a = traced("float32")
    cursor = trace.cursor()
    cursor.to_barrier()
    tab = visit(trace, f"step={cursor.to_access('shared').index}&thread=0")
    tab.click('[data-cell="a.operands[0][2]"]')
    hops = tab.locator("#origin li").all_inner_texts()
    value = f"{a[66, 32]:.4g}"
    assert hops[0].startswith(f"Thread 0 read {value} from shared[2]")
    assert hops[1].startswith(f"Thread 2 wrote {value} to shared[2]")
    assert hops[2].startswith(f"Thread 2 read {value} from global params.a[66, 32]")


@pytest.mark.parametrize(("dtype", "tensor_cores"), [("i1", False), ("f2", True), ("i1", True)])
def test_each_packed_element_is_followed_back_to_its_own_global_cell(visit, dtype, tensor_cores):
    a = np.random.default_rng(0).integers(1, 100, (32, 32)).astype(dtype, "F")
    with simt.trace() as trace:
        out = np.zeros((32, 32), "i4" if dtype == "i1" else dtype, "F")
        gemm(a, a.copy("F"), out=out, tensor_cores=tensor_cores)
    loads = [x for x in trace.main.accesses if (x.kind, x.space) == ("load", "shared")]
    tab, cells = visit(trace), set()
    for step in sorted({trace.main.outside_library(load.step) for load in loads})[:2]:
        for value, hops in tab.evaluate(FOLLOW_EACH, step):
            *_, x, y = map(int, re.search(r"from global \S+\[(.*)\]", hops)[1].split(","))
            assert f"read {value} from global" in hops and ("ldmatrix" in hops) == tensor_cores
            assert float(value) in (a[x, y], a[y, x])  # Tensor cores see the array transposed.
            cells.add((step, x, y))
    assert len(cells) == 16


def test_the_line_and_a_values_origin_stay_in_sight_as_the_window_changes(visit):
    tab = visit(traced("float32")[0])
    for width in 1800, 900:
        tab.set_viewport_size({"width": width, "height": 768})
        tab.wait_for_function("(width) => innerWidth === width", arg=width)
        tab.evaluate("() => new Promise(requestAnimationFrame)")
        assert "self.source.load" in tab.inner_text(".line.now")
    tab.eval_on_selector("#global canvas", "(c) => c.cells.find((cell) => cell.made).click()")
    box = tab.locator("#origin").bounding_box()
    assert box["y"] + box["height"] <= 768


def test_a_page_opens_past_the_loads_of_a_batchs_pointers(visit):
    a = np.ones((8, 8), np.float32)
    with simt.trace() as trace:
        gemm([a, a.copy(), a.copy()], [a, a.copy(), a.copy()])
    assert "self.source.load" in visit(trace).inner_text(".line.now")


@pytest.mark.parametrize("listing", ["IR", "Numba"])
def test_the_listings_light_what_the_statement_compiles_to(visit, listing):
    trace, _ = traced("float32")
    tab = visit(trace, f"step={trace.cursor().to_barrier().index}")
    tab.get_by_role("button", name=listing, exact=True).click()
    lit = tab.locator(".line.now").all_inner_texts()
    assert {"IR": "barrier.block", "Numba": "syncthreads"}[listing] in lit[-1] and len(lit) <= 2


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_page_is_under_a_megabyte(dtype):
    assert len(simt.viz.stepper(traced(dtype)[0]).html.encode()) < 1_000_000
