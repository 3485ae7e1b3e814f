"""The figures of profiles and traces show what was recorded."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import simt
from simt import cuda, float32, viz
from simt.kernels import gemm
from tests.figures.reading import labels, words

ROOT = Path(__file__).parents[2]
LANE = np.arange(32)


@cuda.jit
def reverse(data, barrier):
    staging = cuda.shared.array(64, float32)
    i = cuda.threadIdx.x
    staging[i] = data[i * 2] * float32(2)  # It costs $\unknown$.
    if barrier:
        cuda.syncthreads()
    if i % 4 == 0:
        data[i * 2] = staging[63 - i]


def record(watch, barrier=True):
    with suppress(simt.KernelFault), watch() as recorded:
        reverse[1, 64](np.ones(128, np.float32), barrier)
    return recorded


def test_coalescing_picks_the_most_wasteful_request():
    profile = record(simt.profile)
    assert "8 sectors, ideal 1; 32 of 256 bytes are used" in words(viz.coalescing(profile))
    assert "8 sectors, ideal 4" in words(viz.coalescing(profile, kind="load"))
    assert "8 sectors, ideal 4" in words(viz.coalescing(profile.line("staging[i] =")))


def test_the_banks_stack_as_high_as_the_hardware_has_wavefronts():
    records = json.loads((ROOT / "tests/oracle/h100_counters.json").read_bytes())["cases"]
    for each in records[5::23]:
        (ax,) = viz.banks(each["offsets"], size_bytes=each["bytes"]).axes
        rows = {int(y) for y, _ in labels(ax, drawn=False)}
        assert rows == set(range(each["shared_load_wavefronts"])), each["name"]


def test_a_column_piles_up_on_one_bank_and_padding_spreads_it():
    plain, padded = viz.banks({"plain": LANE * 128, "padded": LANE * 132}).axes
    assert labels(plain) == {(lane, 0): str(lane) for lane in LANE}
    assert {x for _, x in labels(padded)} == set(LANE)


def test_divergence_counts_the_lanes_of_each_statement():
    (ax,) = viz.divergence(record(simt.trace), warp=1).axes
    counts = [text for (_, x), text in labels(ax).items() if x == 32]
    assert counts[-2:] == ["32", "8"]
    assert "data[i * 2] = staging[63 - i]" in ax.get_yticklabels()[-1].get_text()


def test_a_race_shows_both_accesses_to_one_element():
    trace = record(simt.trace, barrier=False)
    (ax,) = (figure := viz.race(trace)).axes
    assert {"writes staging[63]", "reads staging[63]"} <= set(labels(ax).values())
    assert "Try: call syncthreads() between lines" in words(figure)
    assert (
        "writes staging[63]" in labels(viz.race(simt.KernelFault(trace.findings)).axes[0]).values()
    )


def test_a_hierarchy_of_a_trace_names_the_thread_that_stores():
    assert "data[72] is stored by reverse, block 0, warp 1, lane 4" in words(
        viz.hierarchy(record(simt.trace), 72)
    )


def test_a_hierarchy_closes_in_on_the_block_in_a_large_array():
    @cuda.jit
    def fill(out):
        x, y = cuda.grid(2)
        out[y, x] = 1

    with simt.trace(block=(3, 20)) as trace:
        fill[(64, 64), (16, 4)](np.zeros((256, 1024), np.float32))
    (ax,) = viz.hierarchy(trace).axes
    assert labels(ax) == {(1 + t // 16, 1 + t % 16): str(t % 32) for t in range(64)}
    assert [axis.get_ticklabels()[0].get_text() for axis in (ax.yaxis, ax.xaxis)] == ["80", "48"]


def test_a_hierarchy_draws_no_more_rows_than_it_has_room_for():
    @cuda.jit
    def fill(out):
        out[cuda.threadIdx.x, :] = 1

    with simt.trace() as trace:
        fill[1, 1024](np.zeros((1024, 2)))
    (ax,) = viz.hierarchy(trace, (700, 1)).axes
    assert ax.get_ylim() == (130, 0)
    assert labels(ax, drawn=False)[65, 1] == str(700 % 32)


def test_each_stage_of_a_ring_is_a_buffer_of_its_own():
    a = np.ones((32, 192), np.float16)
    with simt.backend("sim", check=False), simt.trace() as trace:
        gemm(a, a.T, tile=(32, 32, 32), tensor_cores=True)
    (ax,) = viz.pipeline(trace).axes
    tracks = [label.get_text() for label in ax.get_yticklabels()]
    assert [x for x in tracks if "bytes" in x] == [
        f"shared\nbytes {start:,} to {start + 2048:,}" for start in range(0, 8 * 2048, 2048)
    ]


def test_the_gemm_fills_one_stage_while_it_reads_the_other():
    a = np.ones((32, 32), np.float32)
    with simt.backend("sim", check=False), simt.trace() as trace:
        gemm(a, a, tile=(32, 32, 8))
    for phase, kinds in (1, "LSLS"), (2, "SLSL"):
        (ax,) = viz.pipeline(trace, start=phase, phases=1).axes
        rows = [text[0].upper() for _, text in sorted(labels(ax, drawn=False).items())]
        assert "".join(rows) == f"LL{kinds}M"


def test_a_ladder_says_what_is_counted_modelled_and_measured():
    profiles = {"one": record(simt.profile), "$other": record(simt.profile)}
    assert "(measured" not in words(viz.ladder(profiles))
    figure = viz.ladder(profiles, {"one": 1.25})
    figure.draw_without_rendering()
    for expected in (
        "(counted)",
        "(measured, H100)",
        "1.25",
        "not measured",
        "modelled",
        "32 (3.2x)",
    ):
        assert expected in words(figure)


def test_panels_go_on_the_given_axes():
    figure, racy = Figure(), record(simt.trace, barrier=False)
    panels = figure.subplots(5)
    draws = [viz.coalescing, viz.banks, viz.divergence, viz.race, viz.pipeline]
    for draw, source, ax in zip(draws, [LANE * 4, LANE * 4, racy, racy, racy], panels, strict=True):
        assert draw(source, ax=ax) is figure
        assert ax.get_title("left")
    assert figure.axes == list(panels)


def test_source_lines_stay_on_a_figure_that_has_no_layout_of_its_own():
    figure = viz.divergence(record(simt.trace), ax=(ax := Figure().add_subplot()))
    figure.draw_without_rendering()
    assert 0 <= ax.get_tightbbox().x0 < ax.get_tightbbox().x1 <= figure.bbox.x1


def test_a_long_action_in_a_race_is_still_legible():
    first, second = (finding := record(simt.trace, barrier=False).findings[0]).parties
    action = "writes an element of `a_staging_buffer_with_a_very_long_name`"
    long = replace(finding, parties=(replace(first, action=action), second))
    assert action in labels(viz.race(long).axes[0]).values()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: viz.banks(LANE), "offsets count bytes, so each is a multiple of 4"),
        (lambda: viz.banks(np.arange(33) * 4), "up to 32 lanes"),
        (lambda: viz.coalescing(record(simt.profile), array="x"), "it has a load of `data`"),
        (lambda: viz.race(record(simt.trace)), "there is no race to draw"),
        (lambda: viz.divergence(record(simt.profile)), r"simt.trace\(\)"),
        (lambda: viz.divergence(record(simt.trace), 2), "`warp` is a whole number from 0 to 1"),
        (lambda: viz.hierarchy(record(simt.trace), 1), r"does not store data\[1\]"),
        (lambda: viz.ladder({"a": record(simt.profile)}, {"b": 1}), "'b' has a speed but no"),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw()


def test_matplotlib_loads_late_and_pyplot_never():
    script = """
import sys
from simt import viz
assert "matplotlib" not in sys.modules
assert viz.banks([0, 128])._repr_png_()[0].startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_the_gallery_draws_every_picture_of_its_page(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/gallery.py", tmp_path], check=True)
    page = (ROOT / "docs/figures.md").read_text()
    drawn = [path.name for path in tmp_path.iterdir()]
    assert all(f"(images/{name})" in page for name in drawn)
    assert len(drawn) == page.count("(images/")
