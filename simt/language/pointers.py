"""Pointers and vector accesses, which tile iterators need and Numba lacks.

This is their meaning on the host; the front end gives kernels the same members.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.ir import types
from simt.ir.numerics import Values
from simt.language.primitives import Array, Number
from simt.launch import MAX_VECTOR_BYTES, spans


class Footprint(NamedTuple):
    """The bytes that an array's elements occupy, counted from its first element."""

    low: int
    high: int
    runs: tuple[tuple[int, int], ...]  # (period, bytes used of each period), outermost first

    @classmethod
    def of(cls, array: NDArray[Any]) -> Footprint:
        """Measure an array."""
        if not array.size:
            return cls(0, 0, ())
        low, used, runs = 0, array.itemsize, list[tuple[int, int]]()
        axes = zip(array.strides, array.shape, strict=True)
        for stride, extent in sorted(axes, key=lambda axis: abs(axis[0])):
            if extent > 1 and abs(stride) > used:
                runs.insert(0, (abs(stride), used))
            elif extent > 1 and 0 < abs(stride) < used:
                runs.clear()  # Rows that overlap or interleave leave no regular gaps.
            low += min(stride, 0) * (extent - 1)
            used += abs(stride) * (extent - 1)
        return cls(low, low + used, tuple(runs))

    def holds(self, offset_bytes: Values, size_bytes: int) -> Values:
        """Tell whether accesses lie on elements, and not outside or in the padding between rows.

        >>> Footprint.of(np.zeros((2, 4), np.int8)[:, :3]).holds(np.arange(8), 1).astype(int)
        array([1, 1, 1, 0, 1, 1, 1, 0])
        """
        inside = (self.low <= offset_bytes) & (offset_bytes <= self.high - size_bytes)
        rest = offset_bytes - self.low
        for period, used in self.runs:
            rest = rest - rest // period * period
            inside = inside & (rest <= used - size_bytes)
        return inside


@dataclass(frozen=True, eq=False)
class Pointer:
    """A place in an array's memory. It may stray outside, but an access there is an error.

    >>> p = pointer(np.arange(12, dtype=np.int32).reshape(3, 4)[:, :3]) + 4
    >>> p, int(p[1])
    (Pointer(int32[3, 3] + 4), 5)
    """

    array: Array
    dtype: types.Scalar
    offset_bytes: int = 0

    @property
    def offset(self) -> int:
        """How many elements past the array's first this points. Only the host knows."""
        return self.offset_bytes // self.dtype.itemsize

    def view(self, dtype: Any) -> Pointer:
        """Point to the same byte, as another type."""
        return replace(self, dtype=types.scalar(dtype))

    def is_aligned(self, size_bytes: int) -> Number:
        """Tell whether an access of this many bytes, a power of two, may start here."""
        return self.offset_bytes % size_bytes == 0

    def __add__(self, elements: Number) -> Pointer:
        return replace(self, offset_bytes=self.offset_bytes + int(elements) * self.dtype.itemsize)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self.offset - other.offset if isinstance(other, Pointer) else self + -int(other)

    def __eq__(self, other: object) -> bool:
        same_array = isinstance(other, Pointer) and self.array is other.array
        return same_array and self - other == 0

    def __getitem__(self, index: Number) -> Number:
        return load_vector(self, index, 1)[0]

    def __setitem__(self, index: Number, value: Number) -> None:
        store_vector(self, index, (value,))

    def __repr__(self) -> str:
        return f"Pointer({self.dtype}{list(self.array.shape)} + {self.offset})"

    def elements(self, count: int) -> NDArray[Any]:
        """View the next elements on the host, checking that one access may reach them."""
        size = count * self.dtype.itemsize
        footprint = Footprint.of(self.array)
        if not footprint.holds(self.offset_bytes, size):
            raise IndexError(f"{size} bytes at {self} are not all elements of the array")
        if size > MAX_VECTOR_BYTES or size & (size - 1) or not self.is_aligned(size):
            raise ValueError(f"{size} bytes at {self} are not one aligned access")
        memory = spans([self.array])[0].bytes()
        memory.setflags(write=None if self.array.flags.writeable else False)
        return memory[self.offset_bytes - footprint.low :][:size].view(self.dtype.dtype)


def pointer(array: Array) -> Pointer:
    """Point to an array's first element. `p[i]` and `p + i` then count elements of memory."""
    return array if isinstance(array, Pointer) else Pointer(array, types.scalar(array.dtype))


def load_vector(source: Array | Pointer, index: Any, count: int) -> tuple[Number, ...]:
    """Read `count` adjacent elements in one access: up to 16 bytes, aligned to its own size."""
    return tuple(_locate(source, index).elements(count))


def store_vector(target: Array | Pointer, index: Any, values: tuple[Number, ...]) -> None:
    """Write adjacent elements in one access, by the rules of `load_vector`."""
    place = _locate(target, index)
    place.elements(len(values))[:] = [place.dtype(value) for value in values]


def _locate(memory: Array | Pointer, index: Any) -> Pointer:
    if isinstance(memory, Pointer):
        return memory.__add__(index)
    axes = zip(np.ravel(index), memory.shape, memory.strides, strict=True)
    offset_bytes = sum(range(extent)[i] * stride for i, extent, stride in axes)
    return replace(pointer(memory), offset_bytes=offset_bytes)
