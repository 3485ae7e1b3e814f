"""`np.sum(a)`, `a.max()` and their kin in a kernel: one thread loops over a whole array."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simt.language.primitives import Array, Number
from simt.language.promotion import widened


@dataclass(frozen=True)
class Indices:
    """`np.ndindex`: every index of a shape, in row-major order."""

    shape: tuple[Number, ...]

    def __len__(self) -> Number:
        return math.prod(self.shape)

    def __getitem__(self, place: Number) -> tuple[Number, ...]:
        index: tuple[Number, ...] = ()
        for extent in self.shape[:0:-1]:
            place, index = place // extent, (place % extent, *index)
        return (place, *index) if self.shape else ()


@dataclass(frozen=True)
class Flat:
    """`a.flat`: the elements of an array of any layout, in row-major order."""

    array: Array

    def __len__(self) -> Number:
        return self.array.size

    def __getitem__(self, place: Number) -> Number:
        return self.array[Indices(self.array.shape)[place]]

    def __setitem__(self, place: Number, value: Number) -> None:
        self.array[Indices(self.array.shape)[place]] = value


def _fold(combine: Callable[..., Number], start: int, skip_nan: bool) -> Callable[[Array], Number]:
    """Integers are combined in 64 bits, and floats in their own width."""

    def fold(array: Array) -> Number:
        result = (array.dtype if array.dtype.kind in "fc" else widened(array.dtype))(start)
        for x in array.flat:
            if not skip_nan or x == x:
                result = combine(result, x)
        return result

    return fold


def _count(array: Array, holds: Callable[[Number], Number]) -> Number:
    count = 0
    for x in array.flat:
        count += bool(holds(x))
    return count


def _place_of(beats: Callable[..., Number], skip_nan: bool) -> Callable[[Array], Number]:
    """The first extreme element. A NaN beats every number, or else loses to every one."""

    def place_of(array: Array) -> Number:
        place, best = 0, array.flat[0]
        for other, x in enumerate(array.flat):
            if beats(x, best) or ((x != x) != (best != best) and (x == x) == skip_nan):
                place, best = other, x
        return place

    return place_of


def _value_of(beats: Callable[..., Number], skip_nan: bool) -> Callable[[Array], Number]:
    place_of = _place_of(beats, skip_nan)
    return lambda array: array.flat[place_of(array)]


def _variance(array: Array) -> Number:
    mean, squares = np.mean(array), 0.0
    for x in array.flat:
        squares += ((x - mean) * (x - mean).conjugate()).real
    return squares / array.size


def _item(array: Array) -> Number:
    assert array.size == 1, "`item()` needs an array of one element"
    return array.flat[0]


def _part(offset: int) -> Callable[[Array], Array]:
    def part(array: Array) -> Array:
        if array.dtype.kind != "c":
            raise TypeError("only an array of complex numbers has parts to view")
        return array.view(f"f{array.itemsize // 2}")[..., offset::2]

    return part


_METHODS: dict[str, Callable[[Array], Number]] = {
    "sum": _fold(operator.add, 0, False), "prod": _fold(operator.mul, 1, False),
    "min": _value_of(operator.lt, False), "argmin": _place_of(operator.lt, False),
    "max": _value_of(operator.gt, False), "argmax": _place_of(operator.gt, False),
    "any": lambda a: _count(a, bool) > 0, "all": lambda a: _count(a, bool) == a.size,
    "mean": lambda a: a.sum() / a.size, "var": _variance, "std": lambda a: math.sqrt(a.var()),
}  # fmt: skip

SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    **{getattr(owner, name): f for name, f in _METHODS.items() for owner in (np, np.ndarray)},
    np.amin: _METHODS["min"], np.nanmin: _value_of(operator.lt, True),
    np.amax: _METHODS["max"], np.nanmax: _value_of(operator.gt, True),
    np.nansum: _fold(operator.add, 0, True), np.nanprod: _fold(operator.mul, 1, True),
    np.nanmean: lambda a: np.nansum(a) / _count(a, lambda x: x == x),
    np.count_nonzero: lambda a: _count(a, bool),
    np.ndarray.__contains__: lambda a, wanted: _count(a, lambda x: x == wanted) > 0,
    np.ndindex: lambda *shape: Indices(shape[0] if isinstance(shape[0], tuple) else shape),
    np.ndenumerate: lambda a: zip(np.ndindex(a.shape), a.flat, strict=True), np.ndarray.item: _item,
    np.ndarray.flat: Flat, np.ndarray.real: _part(0), np.ndarray.imag: _part(1),
}  # fmt: skip
