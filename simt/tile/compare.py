"""Exact comparison of two tensors, after CUTLASS 2.0's reference code.

Values are compared, not bits, and with no tolerance: NaN differs from NaN, and -0.0 equals 0.0.
Strides may differ, and padding is never read.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simt import Number
from simt.language.primitives import is_known
from simt.tile.shape import Coord, Point
from simt.tile.tensor_ref import TensorView

NO_VIEW = TensorView()


class TensorEqualsFunc:
    """Compares two views at each point it is called with, and is true until one differs.

    `mismatches` counts those that did, and `first_mismatch` is the earliest, or all -1.

    >>> same = TensorEqualsFunc(np.eye(2), np.ones((2, 2)))
    >>> tensor_for_each((2, 2), same)
    >>> same
    TensorEqualsFunc(result=False, mismatches=2, first_mismatch=Coord(0, 1))
    """

    def __init__(self, lhs: Any = NO_VIEW, rhs: Any = NO_VIEW) -> None:
        self.lhs, self.rhs = TensorView.of(lhs), TensorView.of(rhs)
        self.result: Number = True
        self.mismatches = 0
        self.first_mismatch = Coord(*[-1 for _ in self.lhs.size])

    def __call__(self, point: Point) -> None:
        if self.lhs[point] != self.rhs[point]:
            if self.result:
                self.first_mismatch = Coord(*point)
            self.result = False
            self.mismatches += 1

    def __bool__(self) -> bool:
        return bool(self.result)

    def __repr__(self) -> str:
        where = f", mismatches={self.mismatches}, first_mismatch={self.first_mismatch}"
        return f"TensorEqualsFunc(result={self.result}{'' if self.result else where})"


def tensor_for_each(size: Point, visit: Callable[[Coord], None], outer: Point = ()) -> None:
    """Call `visit` with every point of a tensor, the last axis fastest."""
    if len(outer) == len(size):
        visit(Coord(*outer))
    else:
        for index in range(size[len(outer)]):
            tensor_for_each(size, visit, (*outer, index))


def tensor_equals(lhs: Any, rhs: Any) -> Number:
    """Tell whether two arrays or views have one size and equal elements, here or in a kernel."""
    if is_known([lhs, rhs]):  # Only on the host, where numpy gives the verdict without a loop.
        return np.array_equal(np.asarray(lhs), np.asarray(rhs))
    same = TensorEqualsFunc(lhs, rhs)
    size = same.lhs.size
    if len(size) != len(same.rhs.size) or Coord(*size) - same.rhs.size:
        return False
    tensor_for_each(size, same)
    return same.result


def tensor_not_equals(lhs: Any, rhs: Any) -> Number:
    """The opposite of `tensor_equals`."""
    return not tensor_equals(lhs, rhs)


class Mismatch(NamedTuple):
    """A point at which two tensors differ, and what each holds there."""

    point: Coord
    lhs: Number
    rhs: Number


class TensorMismatches(Sequence[Mismatch]):
    """Everywhere that two arrays or views on the host differ, the last axis fastest.

    >>> TensorMismatches(np.array([[1, 2], [3, np.nan]]), np.array([[1, 5], [3, np.nan]]))
    2 of 4 elements differ
      at (0, 1): 2.0 and 5.0
      at (1, 1): nan and nan
    """

    SHOWN = 10

    def __init__(self, lhs: Any, rhs: Any) -> None:
        self.lhs, self.rhs = np.array(lhs), np.array(rhs)
        if self.lhs.shape != self.rhs.shape:
            raise ValueError(f"the sizes differ: {self.lhs.shape} and {self.rhs.shape}")
        self.points = np.argwhere(self.lhs != self.rhs)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        point = Coord(*self.points[index].tolist())
        return Mismatch(point, self.lhs[point], self.rhs[point])

    def __repr__(self) -> str:
        lines = [f"{len(self):,} of {self.lhs.size:,} elements differ"]
        lines += [f"at {tuple(at)}: {a!s} and {b!s}" for at, a, b in self[: self.SHOWN]]
        return "\n  ".join(lines + ["..."] * (len(self) > self.SHOWN))
