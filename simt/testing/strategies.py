"""Hypothesis strategies for launch shapes, strided arrays and GEMM problems."""

import math
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from numpy.typing import DTypeLike, NDArray

from simt.launch import MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID, MAX_VECTOR_BYTES
from simt.testing.problems import EPILOGUES, GemmKind, GemmProblem, embed

type Extents = tuple[int, ...]

_ON_TENSOR_CORES_TOO = [
    *(GemmKind("float16", "float32", out) for out in ("float16", "float32")),
    *(GemmKind("int8", None, out) for out in ("int32", "float32", "int8")),
]
# Each way to multiply: the types of the inputs, the sums and the result, and the hardware.
FAMILIES = [
    *(GemmKind(each, None, each) for each in ("float32", "float64", "complex64", "complex128")),
    GemmKind("float16", "float16", "float16"),
    *_ON_TENSOR_CORES_TOO,
    *(family._replace(tensor_cores=True) for family in _ON_TENSOR_CORES_TOO),
]


@st.composite
def launch_shapes(
    draw: st.DrawFn, ndim: int | None = None, max_blocks: int = 16, max_threads: int = 1024
) -> tuple[Extents, Extents]:
    """A legal `(grid, block)`, so that `kernel[shape]` launches. Partial warps are common."""
    axes = ndim or draw(st.integers(1, 3))

    def extents(total: int, limits: Extents) -> Extents:
        found: list[int] = []
        for limit in limits[:axes]:
            room = min(limit, total // math.prod(found))
            near_warps = [n for n in (1, 2, 8, 31, 32, 33, 64, 256, 1024) if n <= room]
            found.append(draw(st.sampled_from(near_warps) | st.integers(1, room)))
        return tuple(found)

    return extents(max_blocks, MAX_GRID), extents(min(max_threads, MAX_BLOCK_THREADS), MAX_BLOCK)


@st.composite
def strided_arrays(
    draw: st.DrawFn,
    dtype: DTypeLike | st.SearchStrategy[Any] = np.float32,
    shape: int | Extents | st.SearchStrategy[Any] | None = None,
    elements: st.SearchStrategy[Any] | None = None,
) -> NDArray[Any]:
    """A writable view: transposed, stepped, reversed, padded or misaligned, in any mix.

    The arguments are those of Hypothesis's `arrays`, so floats include NaN and infinities.
    """
    shapes = numpy_strategies.array_shapes(max_dims=3, max_side=12) if shape is None else shape
    array = draw(numpy_strategies.arrays(dtype, shapes, elements=elements))
    order = tuple(draw(st.permutations(range(array.ndim))))
    steps = draw(st.tuples(*[st.sampled_from([1, 1, 2, -1, -3])] * array.ndim))
    return embed(array, order, steps, pad=draw(st.integers(0, 3)), start=draw(st.integers(0, 3)))


@st.composite
def gemm_kinds(draw: st.DrawFn, family: GemmKind | None = None) -> GemmKind:
    """Any layouts and options, for one of the `FAMILIES` or for any. Each is compiled apart."""
    family = family or draw(st.sampled_from(FAMILIES))
    tile, thread_shape = draw(st.sampled_from(_shapes(family.dtype, family.tensor_cores)))
    several = "planes" if "complex" in family.dtype else "list"
    return family._replace(
        layouts="".join(draw(st.sampled_from("NTNTS")) for _ in "abc"),
        aligned=draw(st.booleans()),
        form=draw(st.sampled_from(["matrix", "matrix", "batch", several])),
        tile=tile,
        thread_shape=thread_shape,
        residue=draw(st.sampled_from([None, "first", "last"])),
        epilogue=draw(st.sampled_from([None, *EPILOGUES])),
        split=draw(st.sampled_from([False, False, False, True])),
    )


def _shapes(dtype: str, tensor_cores: bool) -> list[Any]:
    """Pairs of a tile and a thread's share. In one, two warps take turns along K."""
    k = (64 if dtype == "int8" else 32) if tensor_cores else (32 if dtype == "int8" else 8)
    tiles = [None, (64, 64, k), (128, 32, 2 * k)]
    tiles += [(128, 128, k)] * (np.dtype(dtype).itemsize <= 4)
    shared_out = [((32, 32, k), (4, 4, k)), ((32, 16, 2 * k), (4, 4, k))]
    return [(tile, None) for tile in tiles] + ([] if tensor_cores else shared_out)


@st.composite
def gemm_problems(
    draw: st.DrawFn, kind: GemmKind | None = None, max_extent: int = 160
) -> GemmProblem:
    """Sizes, strides, scalars and data for one kind of GEMM, or with `kind=None` for any."""
    kind = kind or draw(gemm_kinds())
    unit = MAX_VECTOR_BYTES if kind.aligned else 1
    extents = st.integers(1, max(1, max_extent // unit)).map(lambda count: count * unit)
    fractions = {"int32": [], "int8": [0.001, -0.0003]}.get(kind.out_dtype, [0.7, -1.3])
    return GemmProblem(
        kind,
        m=draw(extents),
        n=draw(extents),
        k=draw(extents),
        batch=draw(st.integers(2, 3)) if kind.form in ("batch", "list") else 1,
        split_k=draw(st.integers(2, 5)) if kind.split else 1,
        alpha=draw(st.sampled_from([*fractions, 1, -3])),
        beta=draw(st.sampled_from([0, 1, -2, *fractions])),
        pad=draw(st.integers(0, 3)),
        backwards=draw(st.booleans()),
        in_place=draw(st.booleans()),
        extremes=draw(st.booleans()),
        seed=draw(st.integers(0, 2**16)),
    )
