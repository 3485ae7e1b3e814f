"""Where a tile hangs over the edge of its matrix.

A predicate says whether an access *starts* inside. A vector can start inside and end outside, so
a thread also remembers how many columns are left to its right, and moves such a vector one
element at a time:

    | whole | whole | cut : . | off |
                          ^ the matrix ends here
"""

from dataclasses import dataclass
from typing import Self

from simt import Number, int32
from simt.tile.predicates import PredicateVector
from simt.tile.shape import Coord, Shape
from simt.tile.traits import TileTraits

NO_EDGE = 2**31 - 1


@dataclass(frozen=True)
class RegularTilePredicateFunctor:
    """Admits the accesses that start within `bounds`, a (D, H, W) size.

    Any callable with the same arguments can take its place: the iteration (d, h, w), and the
    position of the thread's first access.
    """

    delta: Shape
    bounds: tuple[Number, ...]

    def __call__(self, iteration: Coord, offset: Coord) -> Number:
        row = offset[1] + iteration[0] * self.delta.d + iteration[1] * self.delta.h
        column = offset[2] + iteration[2] * self.delta.w
        depth, rows, columns = self.bounds
        return _within(offset[0], depth) & _within(row, rows) & _within(column, columns)


def _within(position: Number, extent: Number) -> Number:
    return (position >= 0) & (position < extent)


class TilePredicates(PredicateVector):
    """A predicate for each of a thread's accesses, and the columns left from the first one on."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.columns_left = int32(NO_EDGE)

    def cut_elements(self, traits: TileTraits) -> Number:
        """How much of the vector that the edge cuts is inside; 0 if it cuts none of ours."""
        left = self.columns_left
        if traits.iterations.w > 1:
            left = left % traits.delta.w if 0 < left < traits.iterations.w * traits.delta.w else 0
        return left if (left > 0) & (left < traits.access_size) else 0

    def __iand__(self, other: PredicateVector) -> Self:
        if isinstance(other, TilePredicates):
            self.columns_left = min(self.columns_left, other.columns_left)
        return super().__iand__(other)

    def __ior__(self, other: PredicateVector) -> Self:
        if isinstance(other, TilePredicates):
            self.columns_left = max(self.columns_left, other.columns_left)
        return super().__ior__(other)
