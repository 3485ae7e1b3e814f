"""A layout map turns a matrix's (row, column) into storage coordinates, slowest first.

An offset is their dot product with the strides, the last of which is 1. Maps with more than two
storage axes keep small groups of elements together. The offsets of a 4 x 4 matrix:

    RowMajor        ColumnMajor     RowMajorInterleaved(2)      RowMajorBlockLinear(2, 2)
     0  1  2  3      0  4  8 12      0  2  4  6                  0  1  4  5
     4  5  6  7      1  5  9 13      1  3  5  7                  2  3  6  7
     8  9 10 11      2  6 10 14      8 10 12 14                  8  9 12 13
    12 13 14 15      3  7 11 15      9 11 13 15                 10 11 14 15
"""

from dataclasses import dataclass

from simt import Number, Static
from simt.tile.shape import Coord, Point


@dataclass(frozen=True)
class TensorMap(Static):
    """The base of the maps."""

    def __post_init__(self) -> None:
        if any(extent < 1 for extent in vars(self).values()):
            raise ValueError(f"{self} groups no elements")

    def __call__(self, point: Point) -> Coord:
        """The storage coordinates of a point."""
        raise NotImplementedError

    def stride(self, ld: Number) -> Coord:
        """The strides of a matrix with this leading dimension."""
        return Coord(ld, 1)


class IdentityTensorMapFunc(TensorMap):
    """Stores a tensor of any rank as it is indexed."""

    def __call__(self, point: Point) -> Coord:
        return Coord(*point)


class RowMajor(IdentityTensorMapFunc):
    """Rows are contiguous, and `ld` apart."""


class ColumnMajor(TensorMap):
    """Columns are contiguous, and `ld` apart."""

    def __call__(self, point: Point) -> Coord:
        row, column = point
        return Coord(column, row)


class ContiguousLayout(TensorMap):
    """Row-major or column-major, as its strides say at run time."""

    def __call__(self, point: Point) -> Coord:
        row, column = point
        return Coord(row, column, 0)

    def stride(self, ld: Number, row_major: Number = True) -> Coord:
        """The strides of a matrix with this leading dimension."""
        return Coord(ld if row_major else 1, 1 if row_major else ld, 1)


@dataclass(frozen=True)
class RowMajorInterleaved(TensorMap):
    """Row-major, with each group of `interleave` rows woven into one."""

    interleave: int

    def __call__(self, point: Point) -> Coord:
        row, column = point
        return Coord(row // self.interleave, column, row % self.interleave)

    def stride(self, ld: Number) -> Coord:
        """The strides of a matrix with this leading dimension."""
        return Coord(ld * self.interleave, self.interleave, 1)


class ColumnMajorInterleaved(RowMajorInterleaved):
    """Column-major, with each group of `interleave` columns woven into one."""

    def __call__(self, point: Point) -> Coord:
        row, column = point
        return Coord(column // self.interleave, row, column % self.interleave)


@dataclass(frozen=True)
class RowMajorBlockLinear(TensorMap):
    """A row-major matrix of row-major blocks. `ld` counts blocks."""

    rows: int
    columns: int

    def __call__(self, point: Point) -> Coord:
        row, column = point
        return Coord(
            row // self.rows, column // self.columns, row % self.rows, column % self.columns
        )

    def stride(self, ld: Number) -> Coord:
        """The strides of a matrix with this leading dimension."""
        block = self.rows * self.columns
        return Coord(ld * block, block, self.columns, 1)


class ColumnMajorBlockLinear(RowMajorBlockLinear):
    """A column-major matrix of column-major blocks. `ld` counts blocks."""

    def __call__(self, point: Point) -> Coord:
        row, column = point
        return Coord(
            column // self.columns, row // self.rows, column % self.columns, row % self.rows
        )

    def stride(self, ld: Number) -> Coord:
        """The strides of a matrix with this leading dimension."""
        block = self.rows * self.columns
        return Coord(ld * block, block, self.rows, 1)
