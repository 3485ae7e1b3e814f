"""`gemm` agrees with numpy, whatever the sizes, strides, types and tiles."""

import os
import subprocess
import sys
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import simt
from simt import cuda
from simt.kernels import SplitComplex, gemm, gemm_plan, gemm_repeats, plan_gemm
from tests.kernels.gemm_cases import (
    FAMILY,
    PLAIN,
    check_in_place,
    embed,
    extents,
    full_range,
    matrices,
    placements,
    valid_traits,
)


@settings(max_examples=20)
@given(
    st.tuples(extents, extents, extents),
    st.tuples(*[placements] * 4),
    st.sampled_from([1, 0, -2.5]),
    st.sampled_from([0, 1, -0.5]),
)
@example((1, 1, 1), [PLAIN] * 4, 1, 0)
@example((5, 3, 0), [PLAIN] * 4, 2, -0.5)
@example((0, 3, 2), [PLAIN] * 4, 2, 1)
def test_sgemm_is_exact_on_small_integers_in_any_memory(size, places, alpha, beta):
    check_in_place(size, places, alpha, beta, "float32", "float32")


@pytest.mark.parametrize("layout", ["NT", "TN"])
@pytest.mark.parametrize(("dtype", "accumulate", "out_dtype"), FAMILY)
def test_each_member_of_the_family_is_right_at_a_ragged_size(dtype, accumulate, out_dtype, layout):
    places = [{"layout": letter, "pad": 3} for letter in layout + "NN"]
    options = {"accumulate": accumulate, "residue": "first" if layout == "NT" else "last"}
    check_in_place((37, 21, 45), places, 2, -1, dtype, out_dtype, **options)


@settings(max_examples=10)
@given(valid_traits(), st.tuples(*[st.sampled_from([36, 45, 64])] * 3))
def test_any_valid_tiling_gives_the_right_result(traits, size):
    places = [{"layout": "NT"[x.layout == "row_major"], "pad": 4} for x in (traits.a, traits.b)]
    check_in_place(
        size,
        [*places, PLAIN, PLAIN],
        2,
        -1,
        traits.dtype.name,
        traits.out_dtype.name,
        tile=traits.tile,
        thread_shape=traits.thread_shape,
        accumulate=traits.accumulate,
        residue="first" if traits.residue_first else "last",
    )


def test_random_floats_are_summed_in_order_with_the_residue_where_it_was_asked_for():
    random = np.random.default_rng(1)
    a, b = full_range(random, (9, 21), "float32"), full_range(random, (21, 7), "float32")
    for residue, order in ("last", range(21)), ("first", [*range(16, 21), *range(16)]):
        sums = np.zeros((9, 7), np.float32)
        for k in order:
            sums = (np.outer(a[:, k].astype(float), b[k]) + sums).astype(np.float32)
        assert_array_equal(gemm(a, b, residue=residue), sums)


def test_float16_sums_are_float32_unless_asked_otherwise():
    a, b = np.ones((1, 17), np.float16), np.ones((17, 1), np.float16)
    b[16] = 2048  # It comes first, and in float16 2048 + 1 is 2048.
    assert gemm(a, b).item() == 2064
    assert gemm(a, b, accumulate="float16").item() == 2048


def test_igemm_reads_nothing_past_k():
    a, b = np.ones((40, 36), np.int8)[:, :33], np.ones((40, 36), np.int8)[:, :33].T
    assert_array_equal(gemm(a, b), np.full((40, 40), 33))


def test_int8_results_add_c_then_saturate_and_truncate():
    a, b = np.int8([[1], [-1], [100], [-100]]), np.int8([[3]])
    c = np.int8([[10], [-10], [0], [0]])
    assert gemm(a, b, c, alpha=0.9, beta=1).ravel().tolist() == [12, -12, 127, -128]


def test_c_is_not_read_if_beta_is_zero():
    a, b, c = matrices()
    c[:] = np.nan
    assert_array_equal(gemm(a, b, c, out=c), a @ b)


def test_c_may_be_broadcast():
    a, b, c = matrices()
    assert_array_equal(gemm(a, b, np.broadcast_to(c[0], c.shape), beta=1), a @ b + c[0])


@pytest.mark.parametrize("target", ["a", "b", "c", "c.T", "c shifted"])
def test_out_may_overlap_any_input(target):
    a, b, store = matrices(41, 41, 41)
    a, b, c = a[:40, :40], b[:40, :40], store[:40, :40]
    out = {"a": a, "b": b, "c": c, "c.T": c.T, "c shifted": store[1:, 1:]}[target]
    wanted = a @ b + 2 * c
    assert_array_equal(gemm(a, b, c, beta=2, out=out), wanted)


def test_a_new_result_is_a_row_major_array():
    d = gemm([[1.0, 2.0], [3.0, 4.0]], np.eye(2).astype(">f8"))
    assert d.tolist() == [[1, 2], [3, 4]]
    assert d.flags.c_contiguous


def test_device_arrays_give_a_result_on_the_device(backend):
    a, b, c = matrices(k=26)
    strided = cuda.to_device(a)[:, ::2]
    d = gemm(strided, cuda.to_device(b[:13]), cuda.to_device(c), beta=1)
    assert not isinstance(d, np.ndarray)
    assert_array_equal(d.copy_to_host(), a[:, ::2] @ b[:13] + c)


def test_a_foreign_gpu_array_is_planned_from_its_interface_alone():
    def foreign(address, shape, strides=None):
        interface = {"data": (address, False), "shape": shape, "strides": strides, "typestr": "<f4"}
        return SimpleNamespace(__cuda_array_interface__=interface)

    a, b = foreign(0x10000, (8, 12)), foreign(0x20004, (12, 8), (4, 64))
    plan = plan_gemm(a, b, out=foreign(0x30000, (8, 8), (4, 32)))
    assert (plan.traits.a, plan.traits.b) == (("row_major", 4), ("column_major", 1))
    assert plan.calls[0].compile().name == "gemm_kernel"


def test_a_device_array_may_be_both_input_and_output(backend):
    a, b, _ = matrices(40, 40, 40)
    on_device = cuda.to_device(a)
    gemm(on_device, b, out=on_device)
    assert_array_equal(on_device.copy_to_host(), a @ b)


def test_new_sizes_strides_and_scalars_reuse_the_compiled_kernel():
    kernels = set()
    for size, pad, alpha, beta in ((37, 21, 13), 0, 1, 0), ((70, 51, 38), 3, 2.5, -1):
        a, b, c = (embed(x, pad=pad) for x in matrices(*size))
        kernels.add(plan_gemm(a, b, c, alpha, beta).calls[0].compile())
    assert len(kernels) == 1


def test_larger_problems_get_larger_tiles():
    def tile(size):
        a = np.empty((size, size), np.float32)
        return plan_gemm(a, a).traits.tile

    assert (tile(64), tile(4096)) == ((32, 32, 8), (128, 128, 8))


def test_auto_splits_k_only_where_the_tiles_alone_would_leave_a_gpu_idle():
    def parts(m, n, k):
        a, b = np.empty((m, k), np.float32), np.empty((k, n), np.float32)
        return plan_gemm(a, b, split_k="auto").params.parts

    assert parts(64, 64, 64) == parts(4096, 4096, 4096) == 1
    assert parts(128, 128, 65536) >= 32
    assert 1500 % parts(17, 33, 1500) < 2 * 1500 // parts(17, 33, 1500)  # No part is far longer.


def test_an_epilogue_may_be_a_builtin_and_must_return_something():
    a = np.float32([[1, -2], [3, -4]])
    assert_array_equal(gemm(a, a, epilogue=abs), abs(a @ a))
    with pytest.raises(simt.CompileError, match="the `epilogue` returns nothing"):
        gemm(a, a, epilogue=lambda value: None)


def test_a_long_k_takes_a_deep_tile_however_few_the_products():
    a, x = np.empty((4096, 4096), np.float32), np.empty((4096, 1), np.float32)
    assert plan_gemm(a, x).traits.tile.k > plan_gemm(a[:, :64], x[:64]).traits.tile.k


@pytest.mark.parametrize(("dtype", "tensor_cores"), [("f4", False), ("f2", True), ("i1", True)])
def test_the_narrowest_default_tile_is_right(backend, dtype, tensor_cores):
    a, b, _ = matrices(k=5003, dtype=dtype)
    plan = plan_gemm(a, b, out_dtype="f4", tensor_cores=tensor_cores)
    assert plan.traits.tile.n == 16
    assert_array_equal(plan.run(), a.astype("f8") @ b)


def test_a_repeated_call_on_gpu_arrays_is_planned_once_and_keeps_none_alive(monkeypatch):
    class Foreign:
        def __init__(self, address):
            interface = {"data": (address, False), "shape": (8, 8), "typestr": "<f4"}
            self.__cuda_array_interface__ = interface

    def prepare(call):
        prepared.append(call.arguments[1].output.alpha)
        return lambda: launched.append(call.arguments[1].output.d.at(0).pointer.array.address)

    prepared, launched = [], []
    monkeypatch.setattr(gemm_plan.KernelCall, "prepare", prepare)
    monkeypatch.setattr(gemm_repeats, "_repeats", {})
    a, first, second = Foreign(1024), Foreign(2048), Foreign(4096)
    for alpha, out in (1, first), (1, first), (2, first), (1, second), (1, first):
        assert gemm(a, a, alpha=alpha, out=out) is out
    assert (prepared, launched) == ([1, 2, 1], [2048, 2048, 2048, 4096, 2048])
    watched = weakref.ref(a)
    del a
    assert watched() is None


@pytest.mark.gpu
@pytest.mark.parametrize(("step", "split_k"), [(1, 1), (2, 1), (1, 2)])
def test_a_repeated_call_sees_new_values(step, split_k):
    a, b, c = matrices(k=26)
    with simt.backend("cuda"):
        left, right, out = map(cuda.to_device, (a, b[::step].copy(), c))
        for scale in 1, 2:
            left.copy_to_device(scale * a)
            gemm(left[:, ::step], right, out=out, split_k=split_k)
            assert_array_equal(out.copy_to_host(), scale * a[:, ::step] @ b[::step])


@pytest.mark.gpu
def test_kept_scratch_is_bounded_and_not_trusted_once_the_context_has_freed_it():
    script = """
import numpy as np
from simt import cuda
from simt.kernels import gemm, gemm_repeats

def multiply(n):
    a, out = cuda.to_device(np.ones((n, n), "f4")), cuda.device_array((n, n), "f4")
    for _ in range(2):
        assert (gemm(a, a, out=out, split_k=2).copy_to_host() == n).all()
    return sum(each.nbytes for each in gemm_repeats._repeats.values())

gemm_repeats.MAX_KEPT_BYTES = 2**16
assert [multiply(n) for n in (64, 128, 80)] == [8 * 64**2, 8 * 64**2, 8 * 80**2]
(repeat,) = gemm_repeats._repeats.values()
assert repeat.intact
cuda.current_context().reset()
assert not repeat.intact
multiply(80)
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"SIMT_BACKEND": "cuda"}
    )


@pytest.mark.parametrize(
    ("layouts", "split_k", "residue"),
    [("NT", 1, "first"), ("TN", 1, "first"), ("TN", 1, "last"), ("TN", 3, None), ("TN", 4, None)],
)
def test_ragged_bytes_that_are_reused_much_are_padded_to_words(
    backend, monkeypatch, layouts, split_k, residue
):
    monkeypatch.setattr(gemm_plan, "MIN_REUSE_TO_ALIGN", 21)
    a, b, _ = matrices(k=51, dtype=np.int8)
    ragged = embed(a, layouts[0], start=1), embed(b, layouts[1])
    plan = plan_gemm(*ragged, split_k=split_k, residue=residue)
    assert [array.shape[2] % 4 for copy in plan.copies for array in copy.arrays] == [0, 0]
    assert split_k == 3 or plan.traits.a.alignment == plan.traits.b.alignment == 4
    assert_array_equal(plan.run(), a.astype(int) @ b)


def test_a_tile_past_48_kib_gets_its_shared_memory_from_the_launch(backend):
    a, b, _ = matrices(k=150)
    plan = plan_gemm(a, b, tile=(64, 64, 64), thread_shape=(8, 4, 8))
    assert plan.calls[0].shared_bytes > 48 * 1024
    assert_array_equal(plan.run(), a @ b)


def test_a_3d_array_is_a_batch_and_a_lone_matrix_serves_all_of_it():
    a, b, c = matrices(batch=(3,))
    assert_array_equal(gemm(a, b, c, beta=2), a @ b + 2 * c)
    assert_array_equal(gemm(a[::-1], b[0], c[:1], beta=2), a[::-1] @ b[0] + 2 * c[0])
    assert gemm(a[:0], b[0]).shape == (0, 37, 21)


@pytest.mark.parametrize("layouts", ["NNN", "TTT", "NTN"])
def test_a_list_is_a_batch_whose_matrices_have_strides_of_their_own(layouts):
    a, b, c = matrices(batch=(3,))
    lists = [[embed(x[i], layouts[i], pad=3 * i) for i in range(3)] for x in (a, b, c)]
    assert gemm(*lists, beta=-1, out=lists[2]) is lists[2]
    assert_array_equal(lists[2], a @ b - c)


def test_a_grid_too_large_for_one_launch_takes_several(monkeypatch):
    monkeypatch.setattr(gemm_plan, "MAX_GRID", (100, 2, 2))
    a, b, _ = matrices(m=70, batch=(3,))
    plan = plan_gemm(a, b)
    assert len(plan.calls) == 4
    assert_array_equal(plan.run(), a @ b)


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "k", "parts"),
    [
        ("float32", "float32", 29, 3),
        ("float32", "float32", 3, 5),
        ("int8", "int8", 100, 3),
        ("float16", "float16", 32, 2),
        ("complex64", "complex64", 29, 2),
    ],
)
def test_split_k_honours_strides_edges_and_scalars(dtype, out_dtype, k, parts):
    places = [
        {"layout": "T"},
        {"layout": "N"},
        {"layout": "T", "pad": 2},
        {"layout": "N", "pad": 5},
    ]
    check_in_place((37, 21, k), places, 0.5, -1, dtype, out_dtype, split_k=parts)


@dataclass
class BiasRelu:
    bias: np.ndarray

    def __call__(self, value, row, column, batch):
        return max(value + self.bias[batch, column], np.float32(0))


@pytest.mark.parametrize(("row_major", "split_k"), [(True, 1), (False, 1), (True, 2)])
def test_an_epilogue_functor_sees_each_element_and_its_place(row_major, split_k):
    a, b, c = matrices(batch=(2,))
    out = np.empty_like(c) if row_major else np.empty((2, 21, 37), np.float32).mT
    gemm(a, b, c, beta=1, out=out, epilogue=BiasRelu(c[:, 0]), split_k=split_k)
    assert_array_equal(out, np.maximum(a @ b + c + c[:, :1], 0))


def test_an_epilogue_can_be_a_plain_function_of_the_value():
    a, b, _ = matrices()
    assert_array_equal(gemm(a, b, epilogue=lambda x: x * x), (a @ b) ** 2)


def test_split_complex_planes_are_multiplied_through_zips():
    a, b, c = matrices(dtype="complex64")
    planes = [SplitComplex(x.real.copy(), embed(x.imag, pad=3)) for x in (a, b, c)]
    plan = plan_gemm(*planes, alpha=1 + 2j, beta=-1j)
    assert isinstance(plan.traits.stream_a.transformer, simt.tile.ZipConvert)
    real, imag = plan.run()
    assert_array_equal(real + 1j * imag, (1 + 2j) * (a @ b) - 1j * c)


A, B, C = matrices(4, 5, 3)
BYTES = {"a": A.astype(np.int8), "b": B.astype(np.int8)}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"b": B.T}, ValueError, "`a` is 4 x 3 and `b` is 5 x 3"),
        ({"a": A[0]}, ValueError, r"`a` must be a matrix.*\(3,\)"),
        ({"b": B.astype(float)}, TypeError, "`a` is float32 and `b` is float64"),
        ({"a": A.astype(int), "b": B.astype(int)}, TypeError, "not int64"),
        ({"a": A.astype(str)}, TypeError, "`a` holds <U"),
        ({"c": C.T}, ValueError, "`c` is 5 x 4, but the product is 4 x 5"),
        ({"c": C.astype(float), "out": C}, TypeError, "`c` is float64, but the result is float32"),
        ({"out_dtype": np.int8}, TypeError, "the type of the result is float32, not int8"),
        ({"accumulate": "float16"}, TypeError, "`accumulate` is float32, not float16"),
        ({"out": C.tolist()}, TypeError, "`out` must be an array"),
        ({"out": np.broadcast_to(C, C.shape)}, ValueError, "`out` must be writable"),
        ({"a": [A, A], "out": [C, C]}, ValueError, "share their memory"),
        ({"a": [A, A], "b": [B] * 3}, ValueError, "`a` has 2, `b` has 3"),
        ({"a": [A, A], "out": C}, ValueError, "`out` has 1"),
        ({"a": [A, A[:2]]}, ValueError, "the arrays of `a` must be alike"),
        ({"beta": 1}, ValueError, "there is no `c`"),
        ({"alpha": 1j}, TypeError, "`alpha` must be a number that float32 can hold"),
        ({**BYTES, "alpha": 0.5}, ValueError, "out_dtype=float32"),
        ({"tile": (64, 64)}, ValueError, "`tile` is three positive integers"),
        ({"tile": (100, 64, 8)}, ValueError, "the tile's 100 is not a multiple"),
        ({**BYTES, "tile": (64, 64, 4)}, ValueError, "a thread's K must be a multiple of 8"),
        ({"tile": (128, 128, 2), "thread_shape": (4, 4, 2)}, ValueError, "1024 threads cannot"),
        ({"tile": (64, 64, 8), "thread_shape": (1, 1, 8)}, simt.LaunchError, "4,096 threads"),
        ({"tile": (128, 128, 256)}, simt.LaunchError, "bytes of shared memory|threads"),
        ({"tile": (128, 128, 128), "thread_shape": (8, 8, 128)}, simt.LaunchError, "shared memory"),
        ({"tile": (256, 128, 8), "thread_shape": (32, 32, 8)}, simt.LaunchError, "registers"),
        ({"residue": "middle"}, ValueError, '"first" or "last"'),
        ({"split_k": 0}, ValueError, "`split_k` is a whole number"),
        ({"epilogue": lambda x, y: x}, TypeError, "`epilogue` must be callable as"),
    ],
)
def test_a_wrong_call_names_its_cause(change, error, message):
    with pytest.raises(error, match=message):
        gemm(**{"a": A, "b": B, **change})
