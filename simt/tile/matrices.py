"""Fragments whose elements are whole matrices, as in CUTLASS's WMMA iterators.

A tensor core takes its operands from all 32 lanes of a warp at once. One access of an iterator then
loads one *matrix*, 16 values of x (the m of A, the n of B) by 32 bytes of k, and leaves four words
of it in each lane. `ldmatrix` does that in one instruction, as four quarters of 8 rows by 16 bytes:

         A   k ->                  B   k ->
      x  | word 0 | word 2 |    x  | word 0 | word 1 |      `mma` takes all of an A,
      |  | word 1 | word 3 |    |  | word 2 | word 3 |      and the upper or lower half of a B.
"""

from dataclasses import dataclass
from typing import Any

from simt import Number, Pointer, Static, byte_perm, float16, int8, ldmatrix, types, unroll
from simt.launch import MAX_VECTOR_BYTES
from simt.tile.fragment import Fragment
from simt.tile.gemm_global import GemmOperand

MATRIX_X, MATRIX_K_BYTES, MATRIX_WORDS = 16, 32, 4


@dataclass(frozen=True)
class WmmaMatrix(Static):
    """The type of one matrix, and which way it lies in shared memory.

    >>> matrix = WmmaMatrix("A", "float16", k_contiguous=True)
    >>> matrix.k, matrix.row_start(lane=25)
    (16, (8, 9))
    """

    operand: GemmOperand
    dtype: Any
    k_contiguous: bool

    def __post_init__(self) -> None:
        vars(self).update(operand=GemmOperand(self.operand), dtype=types.scalar(self.dtype))
        if self.dtype not in (float16, int8):
            raise TypeError(f"tensor cores multiply float16 or int8, not {self.dtype}")

    @property
    def k(self) -> int:
        """How many values of k it has."""
        return int(MATRIX_K_BYTES // self.dtype.itemsize)

    @property
    def per_lane(self) -> int:
        """How many elements each lane holds, and how many lie in the row that it points to."""
        return int(MAX_VECTOR_BYTES // self.dtype.itemsize)

    @property
    def interleaved(self) -> bool:
        """Whether its halves are the even and the odd x, and not the first and the last eight.

        `ldmatrix` can transpose, but only 16 bits at a time, which keeps pairs of int8 together.
        """
        return self.dtype is int8 and not self.k_contiguous

    def row_start(self, lane: Number, half_stride: int = 8) -> tuple[Number, Number]:
        """The (k, x) that a lane points `ldmatrix` to, if the halves are so far apart in x."""
        quarter, row = lane // 8, lane % 8
        x_half, k_half = quarter % 2, quarter // 2
        if self.operand is GemmOperand.B:
            x_half, k_half = k_half, x_half
        k, x = k_half * self.per_lane, x_half * half_stride
        if self.interleaved:  # A lane gets two rows of each quarter, and needs four adjacent k.
            return k + row // 2 * 4 + x_half * 2 + row % 2, 0
        return (k, x + row) if self.k_contiguous else (k + row, x)

    def load(self, row: Pointer) -> tuple[Number, ...]:
        """Load this lane's words, given its row. The whole warp must make the call."""
        words = ldmatrix(row, transpose=not self.k_contiguous)
        if not self.interleaved:
            return words
        if self.operand is GemmOperand.B:
            low, high = _unzip(words[0], words[2]), _unzip(words[1], words[3])
            return low[0], high[0], low[1], high[1]
        return _unzip(words[0], words[1]) + _unzip(words[2], words[3])


def _unzip(low: Number, high: Number) -> tuple[Number, Number]:
    """Sort eight bytes into the even ones and the odd ones."""
    return byte_perm(low, high, 0x6420), byte_perm(low, high, 0x7531)


class MatrixFragment(Fragment):
    """This lane's words of `count` matrices. Any load iterator over shared memory can fill it."""

    def __init__(self, element: WmmaMatrix, count: int) -> None:
        super().__init__(element.dtype, count * element.per_lane)
        self.element = element

    def matrix(self, index: Number) -> tuple[Number, ...]:
        """The words of one matrix, as `mma` takes them."""
        return tuple([self.registers[index * MATRIX_WORDS + i] for i in range(MATRIX_WORDS)])

    def load(
        self, index: Number, source: Pointer, size: int, alignment: int, count: Number = None
    ) -> None:
        """Load the matrix that starts at element `index`. `source` is this lane's row of it."""
        self._matching(source)
        if size != self.element.per_lane or alignment != size or count is not None:
            raise ValueError("a matrix is loaded by whole, aligned accesses of 16 bytes")
        words = self.element.load(source)
        for i in unroll(range(MATRIX_WORDS)):
            self.registers[index // self.type.per_register + i] = words[i]

    def store(
        self, index: Number, target: Pointer, size: int, alignment: int, count: Number = None
    ) -> None:
        """Refuse, since a lane does not hold the row that it points to."""
        raise TypeError("matrices of A and B can be loaded, but not stored")
