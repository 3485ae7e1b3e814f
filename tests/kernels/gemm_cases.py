"""Matrices in awkward memory, and the exact result that a GEMM of them must give."""

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from simt import types
from simt.kernels import GemmTraits, Storage, gemm
from simt.tile import GemmShape, MatrixLayout

# Input type, `accumulate` and result type, for each member of the family.
FAMILY = [
    ("float32", None, "float32"),
    ("float64", None, "float64"),
    ("float16", "float32", "float16"),
    ("float16", "float32", "float32"),
    ("float16", "float16", "float16"),
    ("int8", None, "int32"),
    ("int8", None, "float32"),
    ("int8", None, "int8"),
    ("complex64", None, "complex64"),
    ("complex128", None, "complex128"),
]
LAYOUTS = ["NN", "NT", "TN", "TT"]

extents = st.sampled_from([0, 1, 4, 8, 32, 36, 64]) | st.integers(0, 70)


@st.composite
def valid_traits(draw):
    """Any real member of the family, with shapes that its traits accept."""
    dtype, accumulate, out = draw(st.sampled_from([x for x in FAMILY if "complex" not in x[0]]))
    kinds = dtype, accumulate or ("int32" if dtype == "int8" else dtype), out
    share = [draw(st.sampled_from(sizes)) for sizes in ([4, 8, 2, 1, 6], [4, 2, 1, 3], [4, 8, 2])]
    share[2] *= 4 if dtype == "int8" else 1
    warps = [draw(st.sampled_from(counts)) for counts in ([1, 2, 3, 8], [1, 2], [1, 2, 4])]
    tile = [a * b * c for a, b, c in zip(share, warps, (8, 4, 1), strict=True)]
    storage = st.builds(Storage, st.sampled_from(MatrixLayout), st.sampled_from([1, 4]))
    shapes, a, b = (GemmShape(*tile), GemmShape(*share)), draw(storage), draw(storage)
    residue_first = draw(st.booleans())
    try:
        return GemmTraits(*map(types.scalar, kinds), *shapes, a, b, residue_first=residue_first)
    except ValueError:
        return reject()


def small_integers(random, shape, dtype):
    """Values whose sums of products are exact in every type, in any order."""
    found = random.integers(-3, 4, shape).astype(dtype)
    return (
        found + 1j * random.integers(-3, 4, shape).astype(dtype)
        if found.dtype.kind == "c"
        else found
    )


def full_range(random, shape, dtype):
    """Values whose sums round, so that the order of the additions shows in the bits."""
    if np.dtype(dtype).kind == "i":
        return random.integers(-128, 128, shape).astype(dtype)
    found = random.standard_normal((2, *shape))
    return (found[0] + 1j * found[1] if np.dtype(dtype).kind == "c" else found[0]).astype(dtype)


def laid_out(matrix, layout):
    return np.asarray(matrix, order="F" if layout == "N" else "C")


def embed(matrix, layout="T", pad=0, start=0, steps=(1, 1)):
    """Copy a matrix into a larger array of NaN or 77, and return it as a view of that."""
    rows, columns = matrix.shape if layout == "T" else matrix.shape[::-1]
    shape = rows * abs(steps[0]) + 1, start + columns * abs(steps[1]) + pad
    store = np.full(shape, 77 if matrix.dtype.kind == "i" else np.nan, matrix.dtype)
    view = store[:, start:][:: steps[0], :: steps[1]][:rows, :columns]
    view = view if layout == "T" else view.T
    view[...] = matrix
    return view


placements = st.fixed_dictionaries(
    {
        "layout": st.sampled_from("NT"),
        "pad": st.sampled_from([0, 1, 4]),
        "start": st.sampled_from([0, 0, 1, 4]),
        "steps": st.sampled_from([(1, 1), (1, 1), (2, 1), (-1, 1), (1, 2), (1, -1)]),
    }
)


def expected(a, b, c=0, alpha=1, beta=0, dtype=None):
    """The result in 64 bits, converted once. int8 saturates, and truncates toward zero."""
    wide = np.result_type(np.asarray(a).dtype, np.float64)
    exact = alpha * (np.asarray(a, wide) @ np.asarray(b, wide))
    exact = exact + beta * np.asarray(c, wide) if beta else exact
    dtype = np.dtype(dtype or np.asarray(a).dtype)
    return (np.clip(exact, -128, 127) if dtype == np.int8 else exact).astype(dtype)


PLAIN = {"layout": "N", "pad": 0, "start": 0, "steps": (1, 1)}


def matrices(m=37, n=21, k=13, dtype="float32", batch=()):
    random = np.random.default_rng(0)
    return [small_integers(random, (*batch, *shape), dtype) for shape in ((m, k), (k, n), (m, n))]


def check_in_place(size, places, alpha, beta, dtype, out_dtype, **options):
    """Padding holds NaN or junk, which must neither reach D nor be overwritten."""
    a, b, c = matrices(*size, dtype)
    c = c.astype(out_dtype)
    views = list(
        map(lambda x, place: embed(x, **place), (a, b, c, np.ones_like(c)), places, strict=True)
    )
    wanted = embed(expected(a, b, c, alpha, beta, out_dtype), **places[3])
    assert gemm(*views[:3], alpha, beta, views[3], **options) is views[3]
    assert_array_equal(views[3].base, wanted.base)
