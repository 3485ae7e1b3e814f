"""Global, shared and local memory, and what a pointer into them is.

A pointer is an int64. Each array argument and each buffer has a *window* of addresses to itself,
far from all others, so a pointer that strays still tells which array it was made from:

    address = window number << 44  |  2**43 + offset in bytes within the storage

Windows of arguments that overlap lead to the same `Storage`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.errors import LaunchError
from simt.ir.numerics import Values
from simt.language.pointers import Footprint
from simt.launch import Allocation, Launch, SimulatedArray, Table, spans
from simt.sim.lanes import Lanes, blend, same_in_every_block

WINDOW_BITS = 44


class Storage(ABC):
    """Memory, indexed in elements of whatever type an access has.

    An index is a value (see `lanes`). Even its inactive elements are within bounds.
    """

    space: ir.Space
    nbytes: int  # for each block of shared memory, and each thread of local memory
    writable = True  # whether the kernel has any store or atomic that may reach it

    @abstractmethod
    def load(self, dtype: np.dtype[Any], index: Values, lanes: Lanes) -> Values:
        """Gather one element per lane."""

    @abstractmethod
    def cells(
        self, dtype: np.dtype[Any], index: Values, lanes: Lanes
    ) -> tuple[NDArray[Any], Values]:
        """The whole storage as a flat array, and each lane's place in it."""

    def store(self, index: Values, value: Values, lanes: Lanes) -> None:
        """Scatter one element per active lane. Of lanes that collide, the last wins."""
        flat, places = self.cells(value.dtype, index, lanes)
        flat[lanes.pick(places)] = lanes.pick(value)


class GlobalStorage(Storage):
    """One allocation, or the contents of a constant buffer."""

    def __init__(self, allocation: Allocation, space: ir.Space = ir.Space.GLOBAL) -> None:
        self.allocation, self.space, self.nbytes = allocation, space, allocation.bytes.size
        self.writable = False
        self._views: dict[np.dtype[Any], NDArray[Any]] = {}

    def cells(
        self, dtype: np.dtype[Any], index: Values, lanes: Lanes
    ) -> tuple[NDArray[Any], Values]:
        if dtype not in self._views:
            whole_bytes = self.nbytes - self.nbytes % dtype.itemsize
            self._views[dtype] = self.allocation.bytes[:whole_bytes].view(dtype)
        return self._views[dtype], index

    def load(self, dtype: np.dtype[Any], index: Values, lanes: Lanes) -> Values:
        return self.cells(dtype, index, lanes)[0].take(index)


class SharedStorage(Storage):
    """One shared buffer, with a row for each block of a batch."""

    space = ir.Space.SHARED

    def __init__(self, nbytes: int, blocks: int) -> None:
        self.nbytes = -(-nbytes // 16) * 16
        self.rows = np.zeros((blocks, self.nbytes), np.uint8)

    def cells(
        self, dtype: np.dtype[Any], index: Values, lanes: Lanes
    ) -> tuple[NDArray[Any], Values]:
        rows = self.rows.view(dtype)
        return rows.ravel(), lanes.table.block * rows.shape[1] + index

    def load(self, dtype: np.dtype[Any], index: Values, lanes: Lanes) -> Values:
        if lanes.table.packed or not same_in_every_block(index):
            flat, places = self.cells(dtype, index, lanes)
            return flat.take(places)
        return self.rows.view(dtype).take(index.ravel(), axis=1, mode="wrap")

    def store(self, index: Values, value: Values, lanes: Lanes) -> None:
        if not (lanes.same_in_every_block and same_in_every_block(index)):
            return super().store(index, value, lanes)
        row = lanes.row
        if lanes.mask is not None and value.ndim and value.shape[1] > 1:
            value = value.take(row.places, axis=1)
        self.rows.view(value.dtype)[:, row.pick(index)] = value
        return None


class LocalStorage(Storage):
    """One local buffer, for every thread of a batch.

    As on a GPU, the elements are registers for as long as all lanes use the same index, and are
    spilled to an addressable array once they do not.
    """

    space = ir.Space.LOCAL

    def __init__(self, buffer: ir.Buffer) -> None:
        self.nbytes, self.dtype = buffer.nbytes, buffer.type.element.dtype
        self.registers: list[Values] = [self.dtype.type(0)] * buffer.size
        self.spilled: NDArray[Any] | None = None  # (elements, blocks, threads)

    def _in_registers(self, index: Values, lanes: Lanes) -> bool:
        return self.spilled is None and index.ndim == 0 and not lanes.table.packed

    def cells(
        self, dtype: np.dtype[Any], index: Values, lanes: Lanes
    ) -> tuple[NDArray[Any], Values]:
        if self.spilled is None:
            self.spilled = np.empty((len(self.registers), *lanes.table.batch_shape), self.dtype)
            for row, value in zip(self.spilled, self.registers, strict=True):
                row[...] = value
            self.registers.clear()
        return self.spilled.ravel().view(dtype), index * self.spilled[0].size + lanes.table.id

    def load(self, dtype: np.dtype[Any], index: Values, lanes: Lanes) -> Values:
        if self._in_registers(index, lanes):
            value = self.registers[index]
            return value if dtype is self.dtype else value.view(dtype)
        flat, places = self.cells(dtype, index, lanes)
        return flat.take(places)

    def store(self, index: Values, value: Values, lanes: Lanes) -> None:
        if not self._in_registers(index, lanes):
            return super().store(index, value, lanes)
        value = value if value.dtype is self.dtype else value.view(self.dtype)
        old = self.registers[index]
        self.registers[index] = value if lanes.mask is None else blend(lanes.mask, value, old)
        return None


@dataclass(eq=False)
class Window:
    """An array argument or a buffer, as a range of addresses."""

    name: str
    number: int
    array: NDArray[Any] | None  # an argument's own elements; a buffer has all its storage
    size_bytes: int  # a buffer's
    origin_bytes: int = 0  # where the first element is in the storage

    @cached_property
    def address(self) -> int:
        """The address of the storage's first byte."""
        return (self.number << WINDOW_BITS) + (1 << WINDOW_BITS - 1)

    @property
    def pointer(self) -> np.int64:
        """The address of the first element."""
        return np.int64(self.address + self.origin_bytes)

    @cached_property
    def footprint(self) -> Footprint:
        """The bytes that may be accessed, counted from the first element."""
        return Footprint(0, self.size_bytes, ()) if self.array is None else Footprint.of(self.array)


class AddressSpace:
    """The windows of one launch, and the global storage behind them."""

    def __init__(self, launch: Launch) -> None:
        self.windows: list[Window] = []
        self.of_origin: dict[ir.Operand, Window] = {}  # by buffer, or pointer parameter
        self.storage: dict[Window, Storage] = {}  # Shared and local storage is a batch's.
        self.written: list[NDArray[Any]] = []  # the host arrays that the kernel may change
        self._allocations: dict[Allocation, GlobalStorage] = {}
        self._buffers, self._dynamic_bytes = launch.memory.buffers, launch.config.shared_bytes

        arguments = dict(zip(launch.kernel.parameters, launch.arguments, strict=True))
        pointers = {p: x for p, x in arguments.items() if p.type.kind == "p"}
        arrays = [a for x in pointers.values() for a in (x.arrays if isinstance(x, Table) else [x])]
        self._homes = {
            id(array): allocation
            for span in spans(array for array in arrays if isinstance(array, np.ndarray))
            for allocation in [Allocation(span.bytes())]
            for array in span.arrays
        }
        for parameter, argument in pointers.items():
            written = parameter in launch.memory.written
            if isinstance(argument, Table):
                members = [
                    self._map(f"{parameter.name}[{place}]", array, written)
                    for place, array in enumerate(argument.arrays)
                ]
                argument, written = (
                    _own_allocation(argument.rows(int(m.pointer) for m in members)),
                    False,
                )
            self.of_origin[parameter] = self._map(parameter.name, argument, written)
        for buffer in self._buffers:
            size_bytes = buffer.nbytes or self._dynamic_bytes
            name = buffer.name or buffer.space.value  # No variable may hold the whole of it.
            window = self.of_origin[buffer] = self._open(name, None, size_bytes)
            if buffer.contents is not None:
                allocation = _own_allocation(buffer.contents).allocation
                self.storage[window] = GlobalStorage(allocation, ir.Space.CONSTANT)
        # What each parameter's register, and each buffer as an operand, holds.
        self.values = {
            p: p.type.dtype.type(x) for p, x in arguments.items() if p not in pointers
        } | {origin: window.pointer for origin, window in self.of_origin.items()}

    @property
    def dynamic(self) -> list[Window]:
        """The windows on dynamic shared memory."""
        return [self.of_origin[buffer] for buffer in self._buffers if not buffer.size]

    def _open(self, name: str, array: NDArray[Any] | None, size_bytes: int = 0) -> Window:
        self.windows.append(Window(name, len(self.windows), array, size_bytes))
        return self.windows[-1]

    def _map(self, name: str, array: Any, written: bool) -> Window:
        if isinstance(array, np.ndarray):
            self.written += [array] if written else []
            array = SimulatedArray(array, self._homes[id(array)])
        elif not isinstance(array, SimulatedArray):
            raise LaunchError(
                f"`{name}` is on a GPU, but this launch is simulated; copy it to the host, "
                'or launch inside `with simt.backend("cuda"):`'
            )
        window, allocation = self._open(name, array.data), array.allocation
        window.origin_bytes = (
            _address(array.data) - _address(allocation.bytes) if array.data.size else 0
        )
        storage = self.storage[window] = self._allocations.setdefault(
            allocation, GlobalStorage(allocation)
        )
        storage.writable |= written
        return window

    def storage_for_batch(self, blocks: int) -> dict[Window, Storage]:
        """The storage behind each window, with fresh shared and local memory."""
        storage, dynamic = dict(self.storage), SharedStorage(self._dynamic_bytes, blocks)
        for buffer in self._buffers:
            if buffer.space is ir.Space.LOCAL:
                storage[self.of_origin[buffer]] = LocalStorage(buffer)
            elif buffer.space is ir.Space.SHARED:
                storage[self.of_origin[buffer]] = (
                    SharedStorage(buffer.nbytes, blocks) if buffer.size else dynamic
                )
        return storage


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _own_allocation(array: NDArray[Any]) -> SimulatedArray:
    return SimulatedArray(array, Allocation(array.ravel().view(np.uint8)))
