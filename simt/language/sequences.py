"""Ranges, slices and iteration, for lengths that are known only at run time."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simt.language.primitives import Array, Number, typeof
from simt.language.promotion import counter


@dataclass(frozen=True)
class Range:
    """A `range` whose bounds keep their types, since those decide the loop variable's."""

    start: Number
    stop: Number
    step: Number

    def __len__(self) -> Number:
        span = self.stop - self.start if self.step > 0 else self.start - self.stop
        return max((span + abs(self.step) - 1) // abs(self.step), 0)

    def __getitem__(self, index: Number) -> Number:
        return self.start + index * self.step

    def __contains__(self, x: Number) -> Number:
        index = (x - self.start) // self.step
        return 0 <= index < len(self) and self[index] == x


def make_range(start: Number, stop: Number = None, step: Number = None) -> Range:
    """Fill in the defaults of `range(...)`, in a type that does not widen the given bounds."""
    if stop is None:
        start, stop = typeof(start)(0), start
    return Range(start, stop, counter(typeof(start), typeof(stop))(1) if step is None else step)


@dataclass(frozen=True)
class Zip:
    """Several sequences side by side."""

    columns: tuple[Any, ...]

    def __len__(self) -> Number:
        return min([len(column) for column in self.columns])

    def __getitem__(self, index: Number) -> tuple[Any, ...]:
        return tuple(column[index] for column in self.columns)


@dataclass(frozen=True)
class Reversed:
    """A sequence from its end."""

    items: Any

    def __len__(self) -> Number:
        return len(self.items)

    def __getitem__(self, index: Number) -> Any:
        return self.items[len(self.items) - 1 - index]


def wrap_index(index: Number, length: Number) -> tuple[Number, Number]:
    """Count a negative index from the end, and tell whether the result is in range."""
    index = index + length if index < 0 else index
    return index, 0 <= index < length


def clamp_slice(start: Number, stop: Number, step: Number, length: Number) -> tuple[Number, ...]:
    """Resolve a slice as Python does, to its first index, its length and its step."""
    if start is None and stop is None and step is None:
        return 0, length, 1
    step = 1 if step is None else step
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clamp(bound: Number, default: Number) -> Number:
        return default if bound is None else min(max(wrap_index(bound, length)[0], low), high)

    start = clamp(start, low if step > 0 else high)
    stop = clamp(stop, high if step > 0 else low)
    return start, len(Range(start, stop, step)), step


def fill(array: Array, value: Any) -> None:
    """`array[:] = value`, for a number, a tuple, or an array that does not overlap it."""
    per_item = isinstance(value, (tuple, np.ndarray)) and getattr(value, "ndim", 1) == array.ndim
    assert not per_item or len(value) == len(array), "the two sides differ in length"
    for index in range(len(array)):
        array[index] = value[index] if per_item else value


def unpack(array: Array, count: int) -> tuple[Any, ...]:
    """`r, g, b = array`. Only run time knows the length of most arrays."""
    assert len(array) == count, f"the array does not have {count} items to unpack"
    return tuple(array[index] for index in range(count))


def is_packed(shape: tuple[Number, ...], strides: tuple[Number, ...]) -> Number:
    """Tell whether an array is C-contiguous."""
    return all(n == 1 or strides[i] == math.prod(shape[i + 1 :]) for i, n in enumerate(shape))


def resolve_shape(shape: tuple[Number, ...], size: Number) -> tuple[Number, ...]:
    """Replace an extent of -1 with whatever the others leave."""
    rest = size // abs(math.prod(shape))
    shape = tuple(rest if extent < 0 else extent for extent in shape)
    assert math.prod(shape) == size, "the new shape has another number of elements"
    return shape


def _sum(items: Any, start: Number = 0) -> Number:
    for item in items:
        start = start + item
    return start


def _product(items: Any, start: Number = 1) -> Number:
    for item in items:
        start = start * item
    return start


def _any(items: Any) -> Number:
    found = False
    for item in items:
        found = found | bool(item)
    return found


def _all(items: Any) -> Number:
    held = True
    for item in items:
        held = held & bool(item)
    return held


def _contains(items: Any, wanted: Any) -> Number:
    return any(item == wanted for item in items)


def _range_contains(items: range, wanted: Number) -> Number:
    return wanted in Range(items.start, items.stop, items.step)


def _equal(left: Any, right: Any) -> Number:
    if not isinstance(right, (tuple, list)) or len(left) != len(right):
        return False
    return all(a == b for a, b in zip(left, right, strict=True))


def _unequal(left: Any, right: Any) -> Number:
    return not left == right  # noqa: SIM201


def _ordering(compare: Callable[..., Number]) -> Callable[..., Number]:
    """The first items that differ decide, or else the lengths."""

    def ordered(left: tuple[Any, ...], right: Any) -> Number:
        if not isinstance(right, tuple):
            return NotImplemented
        for a, b in zip(left, right, strict=False):
            if a != b:
                return compare(a, b)
        return compare(len(left), len(right))

    return ordered


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    **{
        vars(tuple)[f"__{name}__"]: _ordering(vars(operator)[name])
        for name in ("lt", "le", "gt", "ge")
    },
    sum: _sum,
    math.prod: _product,
    any: _any,
    all: _all,
    tuple.__contains__: _contains,
    list.__contains__: _contains,
    tuple.__eq__: _equal,
    list.__eq__: _equal,
    tuple.__ne__: _unequal,
    list.__ne__: _unequal,
    range.__contains__: _range_contains,
    np.ndarray.fill: fill,
}
