"""A launch as both back ends receive it, and the hardware limits that both hold it to."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from simt import ir
from simt.errors import LaunchError
from simt.ir.analysis import MemoryUse

# The limits of an H100.
MAX_BLOCK_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_STATIC_BYTES = {
    ir.Space.SHARED: 48 * 1024,
    ir.Space.LOCAL: 512 * 1024,
    ir.Space.CONSTANT: 64 * 1024,
}
MAX_SHARED_BYTES = 227 * 1024  # static and dynamic together
MAX_VECTOR_BYTES = 16


class Table(NamedTuple):
    """A list of arrays as one argument. The kernel sees a row of int64 for each array."""

    arrays: tuple[Any, ...]
    layouts: tuple[tuple[int, ...], ...]  # each array's extents, then its strides in elements

    def rows(self, addresses: Iterable[int]) -> NDArray[np.int64]:
        """Make the table, given where the back end has put each array."""
        rows = [(at, *layout) for at, layout in zip(addresses, self.layouts, strict=True)]
        return np.array(rows, np.int64)


@dataclass(frozen=True)
class Config:
    """What goes between the brackets of `kernel[grid, block, stream, shared_bytes]`."""

    grid: tuple[int, ...]  # one to three extents, x first
    block: tuple[int, ...]
    stream: Any = 0
    shared_bytes: int = 0

    @classmethod
    def parse(cls, given: Any) -> Config:
        """Read and check a launch configuration."""
        if not isinstance(given, tuple) or not 2 <= len(given) <= 4:
            raise LaunchError("launch a kernel as kernel[grid, block](...), for example [4, 256]")
        grid, block, stream, shared_bytes = (*given, 0, 0)[:4]
        grid, block = _extents("grid", grid, MAX_GRID), _extents("block", block, None)
        if math.prod(block) > MAX_BLOCK_THREADS:
            raise LaunchError(
                f"a block of {' x '.join(map(str, block))} has {math.prod(block):,} threads, and "
                f"the limit is {MAX_BLOCK_THREADS:,}; use smaller blocks, and more of them"
            )
        if not isinstance(shared_bytes, int | np.integer) or shared_bytes < 0:
            raise LaunchError(f"dynamic shared memory is a count of bytes, not {shared_bytes!r}")
        return cls(grid, _extents("block", block, MAX_BLOCK), stream, int(shared_bytes))


def _extents(what: str, given: Any, limits: tuple[int, ...] | None) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        raise LaunchError(
            f"the {what} must be an integer or a tuple of integers, not {given!r}; "
            "to round a division up, write (n + size - 1) // size"
        ) from None
    if not 1 <= len(extents) <= 3 or min(extents) < 1:
        raise LaunchError(f"the {what} needs one to three extents of at least 1, not {given!r}")
    for axis, extent, limit in zip("xyz", extents, limits or (), strict=False):
        if extent > limit:
            raise LaunchError(f"the {what}'s {axis} extent is {extent:,}; the limit is {limit:,}")
    return extents


@dataclass(frozen=True)
class Launch:
    """A compiled kernel, with one argument for each of its parameters.

    A number's argument is a Python or numpy number. A pointer's is a `Table`, or the array whose
    first element it points to: a numpy array, a simulated device array, or one on a GPU.
    """

    kernel: ir.Kernel
    memory: MemoryUse
    config: Config
    arguments: tuple[Any, ...]


class Span(NamedTuple):
    """A range of host memory that goes to the device as one allocation."""

    address: int
    nbytes: int
    arrays: tuple[NDArray[Any], ...]

    def bytes(self) -> NDArray[np.uint8]:
        """View the range, with whatever lies between the arrays' elements. Nothing is copied."""
        return np.asarray(_Memory(self))


class _Memory:
    def __init__(self, span: Span) -> None:
        self.span = span  # keeps the arrays alive
        interface = {"shape": (span.nbytes,), "typestr": "|u1", "data": (span.address, False)}
        self.__array_interface__ = {"version": 3, **interface}


def spans(arrays: Iterable[NDArray[Any]]) -> list[Span]:
    """Group host arrays that overlap, so that they alias in the kernel as they do on the host.

    A lone array starts its allocation, and so is aligned for any access. Overlapping arrays keep
    the alignment, up to a vector's, that they have on the host.
    """
    found: list[Span] = []
    distinct = {id(array): array for array in arrays}.values()
    for (low, high), array in sorted(((byte_bounds(a), a) for a in distinct), key=lambda p: p[0]):
        if array.size and found and low < (end := found[-1].address + found[-1].nbytes):
            start = found[-1].address // MAX_VECTOR_BYTES * MAX_VECTOR_BYTES
            found[-1] = Span(start, max(high, end) - start, (*found[-1].arrays, array))
        elif array.size:
            found.append(Span(low, high - low, (array,)))
        else:
            found.insert(0, Span(low, 0, (array,)))
    return found


@dataclass(eq=False)
class Allocation:
    """Simulated global memory. Its first byte counts as 256-byte aligned."""

    bytes: NDArray[np.uint8]
    defined: NDArray[np.bool_] | None = None  # which bytes have been written; None means all


@dataclass(eq=False)
class SimulatedArray:
    """An array that stays in simulated global memory between launches."""

    data: NDArray[Any]  # a view of the allocation's bytes
    allocation: Allocation
