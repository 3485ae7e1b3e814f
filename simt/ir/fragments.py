"""Tensor-core fragments: which lane holds which element of a warp's matrices.

One `mma` multiplies a 16 x K tile of A by a K x 8 tile of B, where K is 16 for float16 and 32 for
int8: always 32 bytes. The warp is cut into eight *quads* of four lanes. Quad q holds rows q and
q + 8 of A and of C, and column q of B; its lanes take one 32-bit word each, side by side:

             bytes 0-15 of a row     bytes 16-31
    row 0    lanes  0  1  2  3       lanes  0  1  2  3       registers 0 and 2
    row 1    lanes  4  5  6  7       lanes  4  5  6  7
     ...
    row 8    lanes  0  1  2  3       lanes  0  1  2  3       registers 1 and 3

These are the layouts of PTX's `mma.sync.aligned.m16n8k16` and `m16n8k32`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.ir.nodes import WARP_SIZE

MMA_ROWS, MMA_COLUMNS, MMA_DEPTH_BYTES = 16, 8, 32


class FragmentLayout(NamedTuple):
    """Where each value belongs. Both arrays are (lane, register, element within the register)."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @property
    def shape(self) -> tuple[int, int]:
        """The matrix's."""
        return int(self.rows.max()) + 1, int(self.columns.max()) + 1


@cache
def fragment_layout(operand: str, itemsize: int = 2) -> FragmentLayout:
    """The layout of operand "A", "B" or "C", for inputs whose elements have this many bytes.

    >>> layout = fragment_layout("A")
    >>> layout.shape, layout.rows[5, 1].tolist(), layout.columns[5, 1].tolist()
    ((16, 16), [9, 9], [2, 3])
    """
    per_word, registers = 1 if operand == "C" else 4 // itemsize, {"A": 4, "B": 2, "C": 4}[operand]
    lane, register, element = np.indices((WARP_SIZE, registers, per_word))
    quad, seat = lane // 4, lane % 4
    if operand == "A":
        return FragmentLayout(
            quad + register % 2 * 8, (register // 2 * 4 + seat) * per_word + element
        )
    if operand == "B":
        return FragmentLayout((register * 4 + seat) * per_word + element, quad)
    return FragmentLayout(quad + register // 2 * 8, seat * 2 + register % 2)


def multiply_accumulate(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    """One tensor-core step for many warps: a is (16, K, warps), b (K, 8, warps), c (16, 8, warps).

    Integer sums are exact, and wrap. Floats are added as an H100 adds them: the products are exact,
    all terms are aligned to the largest exponent and cut 25 bits below it, and the sum is cut, not
    rounded, to float32.
    """
    a, b = a.transpose(1, 0, 2)[:, :, None], b[:, None]  # so that a[k] * b[k] is an outer product
    products = a.astype(c.dtype) * b.astype(c.dtype)
    if c.dtype.kind == "i":
        return np.asarray(c + products.sum(axis=0, dtype=c.dtype))
    top = np.maximum((_exponent(a) + _exponent(b)).max(axis=0), _exponent(c)).clip(-100)
    scale = np.ldexp(np.float32(1), 25 - top)
    terms = np.trunc(products * scale).sum(axis=0, dtype=np.float64) + np.trunc(c * scale)
    cut = ((terms + 0.0).view(np.int64) & -(1 << 29)).view(np.float64) / scale
    return np.where((top == -100) & (c != 0), c, cut.astype(np.float32))


def _exponent(x: NDArray[Any]) -> NDArray[np.int16]:
    """The exponent as it is stored, so subnormals have the least normal one. Zero has none."""
    limits = np.finfo(x.dtype)
    field = (x.view(f"u{x.itemsize}") >> limits.nmant & (1 << limits.nexp) - 1).astype(np.int16)
    return np.where(x == 0, np.int16(-1000), field.clip(1) + np.int16(limits.minexp - 1))
