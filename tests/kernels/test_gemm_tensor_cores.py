"""The GEMM on tensor cores agrees with numpy, and its shared memory has no bank conflicts."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import simt
from simt import cuda
from simt.kernels import gemm, gemm_tensor_cores, plan_gemm
from tests.kernels.gemm_cases import (
    LAYOUTS,
    PLAIN,
    check_in_place,
    embed,
    expected,
    extents,
    full_range,
    laid_out,
    matrices,
    placements,
)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "out_dtype", "k"), [("float16", "float16", 32), ("int8", "int32", 64)]
)
def test_each_layout_is_right_and_free_of_bank_conflicts(dtype, out_dtype, k, layout):
    places = [{"layout": letter, "pad": 3} for letter in layout + "NN"]
    options = {"tile": (64, 64, k), "residue": "first" if layout[0] == "N" else "last"}
    with simt.profile() as profile:
        # Six tiles go round the ring of four stages.
        size = 70, 37, 5 * k + 5
        check_in_place(size, places, 1, -1, dtype, out_dtype, tensor_cores=True, **options)
    assert profile.totals.shared_load_wavefronts > 0
    assert profile.totals.shared_load_conflicts == profile.totals.shared_store_conflicts == 0


@settings(max_examples=8)
@given(st.tuples(extents, extents, extents), st.tuples(placements, placements))
@example((1, 1, 1), [PLAIN] * 2)
@example((5, 3, 0), [PLAIN] * 2)
@example((32, 16, 64), [PLAIN] * 2)
def test_any_size_in_any_memory_is_right(size, places):
    check_in_place(size, [*places, PLAIN, PLAIN], 0.5, 2, "int8", "float32", tensor_cores=True)


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "layout", "tile", "thread_shape"),
    [
        ("float16", "float32", "TT", (16, 16, 32), None),
        ("float16", "float32", "NN", (32, 32, 128), (4, 8, 32)),
        ("int8", "int8", "NT", (256, 128, 128), None),
    ],
)
def test_one_warp_or_warps_along_k_or_the_largest_tile(
    dtype, out_dtype, layout, tile, thread_shape
):
    places = [{"layout": letter} for letter in layout + "NN"]
    options = {"tile": tile, "thread_shape": thread_shape, "tensor_cores": True}
    check_in_place((min(tile[0] + 9, 250), 99, 150), places, 1, 1, dtype, out_dtype, **options)


def test_random_floats_are_summed_in_float32():
    random = np.random.default_rng(0)
    a, b = full_range(random, (20, 300), "float16"), full_range(random, (300, 9), "float16")
    d = gemm(a, b, out_dtype="float32", tensor_cores=True)
    assert abs(d - expected(a, b, dtype="float64")).max() < 1e-4


def test_only_operands_that_are_not_whole_aligned_vectors_are_copied():
    a, b, _ = matrices(9, 16, 24, "float16")
    assert not plan_gemm(a, b, tensor_cores=True).scratch
    assert plan_gemm(embed(a, start=1, pad=7), b, tensor_cores=True).scratch
    assert plan_gemm(a[:, :23], b[:23], tensor_cores=True).scratch


def test_long_rows_on_the_device_are_padded_with_zeros(backend):
    a, b, _ = matrices(3, 5, 601, "int8", batch=(2,))
    d = gemm(cuda.to_device(a), cuda.to_device(laid_out(b[0], "N")), tensor_cores=True)
    assert_array_equal(d.copy_to_host(), expected(a, b[0], dtype="int32"))


@pytest.mark.parametrize("parts", [3, 20])
def test_a_list_with_split_k_and_a_functor(parts, backend):
    a, b, c = matrices(16, 8, 104, "float16", batch=(2,))
    options = {"split_k": parts, "epilogue": bias_by_place, "tensor_cores": True}
    d = gemm(list(a), [laid_out(x, "N") for x in b], c, beta=2, **options)
    assert_array_equal(d, a @ b + 2 * c + np.arange(8) - np.arange(16)[:, None])


def bias_by_place(value, row, column):
    return value + np.float32(column - row)


def test_the_sanitizer_notices_a_wait_for_too_few_copies(monkeypatch):
    def await_too_little(traits):
        simt.wait_copies(traits.stages - 1)
        cuda.syncthreads()

    a, b, _ = matrices(32, 32, 64, "float16")
    (call,) = plan_gemm(a, b, tensor_cores=True).calls
    monkeypatch.setattr(gemm_tensor_cores, "await_tile", await_too_little)
    with pytest.raises(simt.KernelFault):
        call._replace(kernel=cuda.jit(call.kernel.py_func)).run()


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        ("float32", {}, TypeError, "tensor cores multiply float16 or int8, not float32"),
        ("complex64", {}, TypeError, "not complex64"),
        ("float16", {"accumulate": "float16"}, TypeError, "tensor cores `accumulate` is float32"),
        ("float16", {"tile": (96, 64, 32)}, ValueError, "powers of two"),
        ("int8", {"tile": (64, 64, 32)}, ValueError, "K must be a multiple of 64"),
        ("int8", {"thread_shape": (2, 2, 64)}, ValueError, "multiples of 2 x 4"),
    ],
)
def test_a_wrong_call_names_its_cause(dtype, options, error, message):
    with pytest.raises(error, match=message):
        gemm(*matrices(dtype=dtype)[:2], tensor_cores=True, **options)
