"""Shapes, which are known while compiling, and coordinates, which threads work out.

Both list the slowest axis first. In a tile of memory the four axes mean:

    D  a pipeline stage or an outer repeat
    H  rows, a stride apart
    W  columns, adjacent in memory
    C  the elements of one vector
"""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from simt import Number, Static, int32, int64

type Point = tuple[Number, ...]  # a Coord, or a plain tuple in its place


@dataclass(frozen=True, repr=False)
class Shape(Static):
    """Four extents, or four strides. `+`, `-`, `*` and `//` act on each.

    >>> tile = Shape(1, 8, 128)
    >>> tile.reshape(4), tile // Shape(1, 2, 32), tile.count
    (Shape(1, 8, 32, 4), Shape(1, 4, 4, 1), 1024)
    """

    d: int = 1
    h: int = 1
    w: int = 1
    c: int = 1

    def __post_init__(self) -> None:
        for axis in "dhwc":
            object.__setattr__(self, axis, operator.index(getattr(self, axis)))

    def __iter__(self) -> Iterator[int]:
        return iter((self.d, self.h, self.w, self.c))

    def __repr__(self) -> str:
        return f"Shape{tuple(self)}"

    @property
    def wc(self) -> int:
        """The elements of one row."""
        return self.w * self.c

    @property
    def hw(self) -> int:
        """The vectors of one stage."""
        return self.h * self.w

    @property
    def hwc(self) -> int:
        """The elements of one stage."""
        return self.h * self.wc

    @property
    def dhw(self) -> int:
        """The vectors of all stages."""
        return self.d * self.hw

    @property
    def count(self) -> int:
        """The elements of all stages."""
        return math.prod(self)

    dhwc = count

    def strides(self, element: int = 1) -> Shape:
        """The distance between neighbours along each axis, if the shape is packed."""
        return Shape(self.hwc, self.wc, self.c, element)

    def offset(self, d: Number, h: Number, w: Number, c: Number = 0) -> Number:
        """Number a point of this shape, with C varying fastest."""
        return int32(((d * self.h + h) * self.w + w) * self.c + c)

    def dot(self, d: Number, h: Number, w: Number, c: Number = 0) -> Number:
        """The offset of a point, if this shape holds strides."""
        return int32(d * self.d + h * self.h + w * self.w + c * self.c)

    def reshape(self, access_size: int) -> Shape:
        """Group each row into vectors, unless it has vectors that wide already."""
        if self.c >= access_size:
            return self
        if self.w % access_size:
            raise ValueError(f"a tile {self.w} wide is no whole number of {access_size}-vectors")
        return Shape(self.d, self.h, self.w // access_size, access_size)

    def _each(self, op: Callable[[int, int], int], other: Shape | int) -> Shape:
        others = other if isinstance(other, Shape) else [other] * 4
        return Shape(*map(op, self, others, strict=True))

    def __add__(self, other: Shape | int) -> Shape:
        return self._each(operator.add, other)

    def __sub__(self, other: Shape | int) -> Shape:
        return self._each(operator.sub, other)

    def __mul__(self, other: Shape | int) -> Shape:
        return self._each(operator.mul, other)

    __rmul__ = __mul__

    def __floordiv__(self, other: Shape | int) -> Shape:
        return self._each(operator.floordiv, other)

    def ceil_div(self, other: Shape | int) -> Shape:
        """How many of `other` it takes to cover this shape, along each axis."""
        return (self + other - 1) // other

    def min(self, other: Shape | int) -> Shape:
        """The lesser extent along each axis."""
        return self._each(min, other)

    def max(self, other: Shape | int) -> Shape:
        """The greater extent along each axis."""
        return self._each(max, other)


class Coord(tuple[Any, ...]):
    """A point, or a size. Operators act on each axis, and `<` holds only if it does on all.

    >>> Coord(1, 2, 3) + (0, 10, 20), Coord(1, 9) < Coord(2, 3), Coord(-7, 7) / (2, 2)
    (Coord(1, 12, 23), False, Coord(-3, 3))
    """

    __slots__ = ()

    def __new__(cls, *axes: Number) -> Coord:
        return super().__new__(cls, axes)

    def __getnewargs__(self) -> tuple[Number, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"Coord({', '.join(map(str, self))})"

    @staticmethod
    def zeros(rank: int) -> Coord:
        """The origin."""
        return Coord(*[0 for _ in range(rank)])

    @property
    def d(self) -> Number:
        """The first axis of a (D, H, W) or (D, H, W, C) point."""
        return self[0]

    @property
    def h(self) -> Number:
        """Its row."""
        return self[1]

    @property
    def w(self) -> Number:
        """Its column."""
        return self[2]

    @property
    def c(self) -> Number:
        """Its place in a vector."""
        return self[3]

    def _axes(self, other: tuple[Number, ...]) -> range:
        if len(other) != len(self):
            raise ValueError(f"one coordinate has {len(self)} axes and the other {len(other)}")
        return range(len(self))

    def __add__(self, other: tuple[Number, ...]) -> Coord:
        return Coord(*[self[i] + other[i] for i in self._axes(other)])

    __radd__ = __add__

    def __sub__(self, other: tuple[Number, ...]) -> Coord:
        return Coord(*[self[i] - other[i] for i in self._axes(other)])

    def __neg__(self) -> Coord:
        return self * -1

    def __mul__(self, other: Any) -> Coord:
        if not isinstance(other, tuple):
            return Coord(*[axis * other for axis in self])
        return Coord(*[self[i] * other[i] for i in self._axes(other)])

    __rmul__ = __mul__

    def __truediv__(self, other: tuple[Number, ...]) -> Coord:
        """Divide as C does, rounding toward zero."""
        return Coord(*[_quotient(self[i], other[i]) for i in self._axes(other)])

    def __bool__(self) -> bool:
        return any(self)

    def __lt__(self, other: tuple[Number, ...]) -> bool:
        return all(Coord(*[self[i] < other[i] for i in self._axes(other)]))

    def __le__(self, other: tuple[Number, ...]) -> bool:
        return all(Coord(*[self[i] <= other[i] for i in self._axes(other)]))

    def __gt__(self, other: tuple[Number, ...]) -> bool:
        return Coord(*other) < self

    def __ge__(self, other: tuple[Number, ...]) -> bool:
        return Coord(*other) <= self

    def dot(self, other: tuple[Number, ...]) -> Number:
        """The sum of the axes' products, in 64 bits: with strides, an offset."""
        return sum([int64(self[i]) * other[i] for i in self._axes(other)])

    def product(self) -> Number:
        """How many points a box of this size holds."""
        total = int64(1)
        for axis in self:
            total *= axis
        return total

    def clamp(self, high: tuple[Number, ...], low: tuple[Number, ...] | None = None) -> Coord:
        """The nearest point between `low`, or the origin, and `high`."""
        floor = Coord.zeros(len(self)) if low is None else low
        return Coord(*[max(min(self[i], high[i]), floor[i]) for i in self._axes(high)])

    def slice(self, size: int, start: int = 0, fill: Number = 0) -> Coord:
        """Take `size` axes from `start` on, and `fill` for those past the last."""
        return Coord(*[self[i] if i < len(self) else fill for i in range(start, start + size)])


def _quotient(a: Number, b: Number) -> Number:
    return a // b if (a < 0) == (b < 0) else -(-a // b)
