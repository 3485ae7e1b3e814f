"""The tile figures show what the iterators really do."""

import gc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import simt
from simt import viz
from simt.kernels import plan_gemm
from simt.tile import Shape, TileTraitsStandard
from simt.viz.walks import Subject
from tests.figures.reading import labels, words

TOY = TileTraitsStandard(Shape(1, 4, 4), threads=8)


def plan(m, n, k, dtype=np.float32, order="C", **options):
    return plan_gemm(np.ones((m, k), dtype, order), np.ones((k, n), dtype, order), **options)


def test_a_thread_map_labels_each_cell_with_its_thread_and_access():
    figure = viz.thread_map(TOY, thread=5)
    expected = {(y, x): f"{y % 2 * 4 + x}/{y // 2}" for y in range(4) for x in range(4)}
    assert labels(figure.axes[0]) == expected
    assert "Thread 5 starts at row 1, column 1 and moves by (+2, 0)." in words(figure)


def test_a_large_tile_is_labelled_only_in_its_close_up():
    whole, close = viz.thread_map(plan(128, 128, 32, np.int8, tile=(128, 128, 32)), 200).axes
    assert not labels(whole)
    assert labels(close)[100, 0] == "200/0"
    assert close.get_ylim()[1] <= 100 < close.get_ylim()[0]


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f4", "F"), ("i1", "C"), ("i1", "F")])
def test_the_host_walk_reads_what_each_thread_of_the_kernel_reads(dtype, order):
    a, b = np.ones((45, 37), dtype, order), np.ones((37, 30), dtype, order)
    gemm = plan_gemm(a, b)
    with simt.backend("sim", check=False), simt.trace(block=-1) as trace:
        gemm.run()
    for operand, matrix in ("A", a), ("B", b):
        subject = Subject.of(gemm, operand)
        assert subject.shape == (matrix.shape if order == "C" else matrix.T.shape)
        tiles = -(-np.array(subject.shape) // subject.tile_shape)
        corner = (tiles - 1) * subject.tile_shape
        corner[subject.along] = 0
        walked = {
            (thread, walk.rows[thread, i] * subject.shape[1] + walk.columns[thread, i] + j)
            for walk in subject.walk(tuple(corner.tolist()), tiles[subject.along])
            for (thread, i), moved in np.ndenumerate(walk.moved)
            for j in range(moved)
        }
        recorded = {
            (thread, access.index[thread] + j)
            for access in trace.main.accesses
            if access.made and access.space == "global"
            if np.shares_memory(access.window.array, matrix)
            for thread in np.flatnonzero(access.mask)
            for j in range(access.size_bytes // matrix.itemsize)
        }
        assert walked == recorded != set()


def test_predicates_name_the_bits_and_the_reasons():
    text = words(viz.predicates(TOY, (7, 6)))
    assert "Tile (1, 1) of the matrix, 7 x 6: 10 of 16 accesses are skipped" in text
    assert "Thread 4 (warp 0, lane 4)" in text
    assert "row ≥ 7" in text
    assert "predicates 10" in text


def test_the_residue_clears_bits_and_masks_bytes():
    igemm = plan(150, 128, 43, np.int8, tile=(128, 128, 32))
    cut, cleared = words(viz.predicates(igemm)), words(viz.predicates(igemm, thread=3))
    assert "cut at k 43" in cut
    assert "bytes kept (mask_) 0x00ffffff" in cut
    assert "whole tiles 1111 bits in the residue 0000" in cleared


def test_a_walk_is_saved_with_a_frame_for_each_access(tmp_path):
    viz.walk(TOY, (7, 3), thread=5).save(tmp_path / "walk.gif", dpi=30)
    with Image.open(tmp_path / "walk.gif") as film:
        assert film.n_frames == 4


@pytest.mark.parametrize(("residue", "first_k"), [("first", 16), ("last", 0)])
def test_a_walk_takes_the_residue_when_the_kernel_does(residue, first_k):
    a, b = np.ones((20, 21), "f4", "F"), np.ones((21, 9), "f4", "F")
    film = viz.walk(plan_gemm(a, b, out=np.ones((20, 9), "f4", "F"), residue=residue))
    assert f"access 0, at k {first_k}, m 0" in words(film._fig)


def test_a_plan_with_split_k_is_drawn_in_parts():
    plan = plan_gemm(np.ones((20, 70), "f4"), np.ones((70, 9), "f4"), split_k=3)
    assert "the first of 3 parts of A, 20 x 23" in words(viz.predicates(plan))
    assert "for each of 3 parts of K" in words(viz.hierarchy(plan))


def test_a_hierarchy_says_when_threads_share_a_sum():
    assert "first of 4 threads which take turns along K" in words(viz.hierarchy(plan(40, 3, 700)))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail_halfway(image, file, *args, **options):
        Path(file).write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Image.Image, "save", fail_halfway)
    saves = {"a.gif": viz.walk(TOY, (4, 4), tiles=1).save, "a.png": viz.thread_map(TOY).savefig}
    for name, save in saves.items():
        (tmp_path / name).write_text("old")
        with pytest.raises(OSError, match=f"No space.*{name}"):
            save(tmp_path / name, dpi=30)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old", "old"]


def test_a_walk_plays_in_a_notebook_with_nothing_from_the_network():
    player = viz.walk(TOY, (4, 4), tiles=1)._repr_html_()
    assert player.count("data:image/png") == 2 and "▸</button>" in player
    assert "://" not in player and 'class="fa' not in player


def test_a_walk_that_nobody_watched_is_dropped_without_a_warning(recwarn):
    viz.walk(TOY, (4, 4), tiles=1)
    gc.collect()
    assert not recwarn


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: viz.thread_map(Shape(1, 4, 4)), "expected tile traits"),
        (lambda: viz.thread_map(TOY, 8), "`thread` is a whole number from 0 to 7, not 8"),
        (lambda: viz.thread_map(TOY, operand="C"), '`operand` is "A" or "B"'),
        (lambda: viz.thread_map(TOY, ax="left"), "`ax` is one matplotlib Axes"),
        (lambda: viz.predicates(TOY), "give the matrix's `shape`"),
        (lambda: viz.predicates(TOY, (0, 4)), "two positive integers"),
        (lambda: viz.predicates(TOY, (7, 6), tile=(2, 0)), "there are 2 x 2 tiles"),
        (lambda: viz.walk(TOY, tiles=10**6), "`tiles` is from 1 to 128"),
        (lambda: viz.hierarchy(plan(8, 8, 8), (8, 0)), r"has no element \(8, 0\)"),
        (lambda: viz.fragments("float32"), '"float16", "int8" or "dp4a"'),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw()


@pytest.mark.parametrize("order", "CF")
def test_the_owner_of_an_element_is_the_thread_that_sums_it(order):
    a, b = np.zeros((70, 8), np.float32), np.zeros((8, 50), np.float32)
    a[69, 0], b[0, 20] = 3, 7
    gemm = plan_gemm(a, b, out=np.zeros((70, 50), np.float32, order), tile=(32, 32, 8))
    block = (0, 2) if gemm.transposed else (2, 0)
    with simt.trace(block) as trace:
        gemm.run()
    step = next(step for step in trace.steps if step.text.startswith("epilogue("))
    (thread,) = np.flatnonzero((step["sums"] == 21).any(axis=1))
    owner = f"block {block}, warp {thread // 32}, lane {thread % 32}"
    assert f"C[69, 20] belongs to {owner}" in words(viz.hierarchy(gemm, (69, 20)))


def test_fragments_put_each_register_where_the_instruction_has_it():
    _, b, a, c = (figure := viz.fragments("int8", lane=6)).axes
    assert (labels(a)[9, 24], labels(b)[24, 1], labels(c)[9, 5]) == ("6/3", "6/1", "6/3")
    assert "a3 A[9, 24:28]" in words(figure)


def test_the_swizzle_gathers_four_values_of_k_in_a_word():
    figure = viz.fragments("dp4a")
    assert [labels(figure.axes[1])[2, byte] for byte in range(4)] == [f"k{k} m2" for k in range(4)]
    assert "100 + 6 - 5 - 12 + 2 = 91" in words(figure)


def test_a_tensor_core_plan_is_drawn_with_the_padding_that_it_reads():
    figure = viz.predicates(plan(40, 32, 44, np.float16, tensor_cores=True))
    assert "of A with its padding, 40 x 48" in words(figure)
