"""What a trace is made of: a tape of the instructions that a block ran, and the memory it touched.

A *time* is a position on the tape. A *vector* has an element for each thread of the block, numbered
x fastest, or is a single number if they all agree. Elements outside an event's mask mean nothing.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import simt
from simt import ir
from simt.errors import SimtError
from simt.ir.numerics import Values
from simt.observers.names import short_name
from simt.sim.memory import Window

type Mask = NDArray[np.bool_]

STORES_PER_CHECKPOINT = 256
_TILE_LIBRARY = str(Path(simt.__file__).parent / "tile")


class TraceError(SimtError, ValueError):
    """A trace that cannot be recorded as it was asked for."""


def in_tile_library(location: ir.Location) -> bool:
    """Whether this is code that stepping passes over unless it is told to enter."""
    return location.file.startswith(_TILE_LIBRARY)


class Event(NamedTuple):
    """One instruction, the threads that ran it, and a vector for each register that it set.

    A branch has one vector too: its condition.
    """

    node: Any
    mask: Mask
    values: tuple[Values, ...]


@dataclass(eq=False)
class Access:
    """A load, store or atomic by some of the block's threads, or one that they did not make.

    An access that is not `made` is either behind a branch that these threads did not take, and
    has that branch's time, or is the one at which the launch faulted.
    """

    time: int
    node: ir.MemoryAccess
    window: Window
    memory: Memory
    mask: Mask
    offset_bytes: NDArray[np.int64]  # (threads,), from the start of the allocation or buffer
    subscripts: tuple[Values, ...]  # the indices as the source gave them
    vectors: tuple[Values, ...] = ()  # one per element: what was read, or what memory now holds
    made: bool = True
    step: int = 0  # the innermost statement that it belongs to

    @property
    def kind(self) -> str:
        """One of "load", "store" and "atomic"."""
        return type(self.node).__name__.lower()

    @property
    def space(self) -> str:
        """One of "global", "shared", "local" and "constant"."""
        return self.memory.space.value

    @property
    def name(self) -> str:
        """The array's name where it was declared or passed."""
        return short_name(self.window)

    @property
    def size_bytes(self) -> int:
        """What each thread moves."""
        count = len(self.node.targets or self.node.operands)
        return count * self.node.address.element.itemsize

    @property
    def values(self) -> tuple[NDArray[Any], ...]:
        """For each element of the access, every thread's value. An atomic's is what it leaves."""
        return tuple(np.broadcast_to(vector, self.mask.shape) for vector in self.vectors)

    @property
    def index(self) -> NDArray[np.int64]:
        """Each thread's first element, counted through memory from the array's own first."""
        array = self.window.array
        itemsize = self.node.address.element.itemsize if array is None else array.itemsize
        return (self.offset_bytes - self.window.origin_bytes) // itemsize

    def element(self, thread: int) -> str:
        """What a thread accesses, as a finding would name it."""
        if self.node.address.shape is None:
            return f"element {self.index[thread]} of {self.window.name}"
        subscripts = (each[thread] if each.ndim else each for each in self.subscripts)
        return f"{self.node.address.name}[{', '.join(map(str, subscripts))}]"

    def __repr__(self) -> str:
        what = f"{'' if self.made else 'skipped '}{self.space} {self.kind}"
        return f"<{what} of {self.name}: {self.mask.sum()} threads, {self.size_bytes} bytes each>"


class Contents(NamedTuple):
    """A memory at one time. Local memory has a row for each thread, and others have one row."""

    bytes: NDArray[np.uint8]
    writers: NDArray[np.int16]  # the thread that last wrote each byte, or -1

    def copy(self) -> Contents:
        """One that can be written to."""
        return Contents(self.bytes.copy(order="C"), self.writers.copy(order="C"))


@dataclass(eq=False)
class Memory:
    """An allocation or a buffer. Its contents at any time are replayed from the block's stores."""

    space: ir.Space
    initial: NDArray[np.uint8] | None  # (rows, bytes); None if it was too large to copy
    stores: list[Access] = field(default_factory=list)
    _checkpoints: dict[int, Contents] = field(default_factory=dict)  # by stores made

    def at(self, time: int) -> Contents:
        """The contents just before this time."""
        assert self.initial is not None
        wanted = bisect_left(self.stores, time, key=lambda store: store.time)
        done = max((count for count in self._checkpoints if count <= wanted), default=0)
        nobody = np.broadcast_to(np.int16(-1), self.initial.shape)
        if (
            self.space is ir.Space.GLOBAL and not wanted
        ):  # It may be large, and is mostly unchanged.
            return Contents(np.broadcast_to(self.initial, self.initial.shape), nobody)
        contents = self._checkpoints.get(done, Contents(self.initial, nobody)).copy()
        for count in range(done, wanted):
            self._replay(self.stores[count], contents)
            if (count + 1) % STORES_PER_CHECKPOINT == 0 and self.space is not ir.Space.GLOBAL:
                self._checkpoints[count + 1] = contents.copy()
        return contents

    def _replay(self, store: Access, contents: Contents) -> None:
        threads = np.flatnonzero(store.mask)[:, None]
        elements = [each[store.mask] for each in store.values]
        rows = threads if self.space is ir.Space.LOCAL else 0
        places = store.offset_bytes[threads] + np.arange(store.size_bytes)
        contents.bytes[rows, places] = np.stack(elements, axis=1).view(np.uint8)
        contents.writers[rows, places] = threads
