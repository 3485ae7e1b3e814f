"""Reads of memory that nothing has written.

Each storage has a twin of the same class, whose bytes are 1 where the real ones are defined. Every
store is repeated on the twin with ones as its value, and every load must find only ones there.
"""

from functools import cache, reduce
from typing import Any

import numpy as np

from simt import ir
from simt.errors import Finding
from simt.ir.numerics import Values
from simt.ir.ops import AtomicOp
from simt.launch import Allocation
from simt.observers.sanitizer.report import Report, line_of, name_array
from simt.observers.sanitizer.survey import Survey
from simt.sim.batch import Batch
from simt.sim.events import VERBS, Access, Observer
from simt.sim.lanes import Lanes, same_in_every_block
from simt.sim.memory import GlobalStorage, LocalStorage, SharedStorage, Storage
from simt.sim.simulate import Simulation

LESSONS = {
    ir.Space.SHARED: (
        "No thread of the block has written it, and shared memory starts with whatever was there.",
        "fill it first, with zeros if need be, and call syncthreads(). A thread that returns "
        "early, or skips its store, leaves its element unwritten.",
    ),
    ir.Space.LOCAL: (
        "This thread has not written it, and a local array starts with whatever was there.",
        "set each element before it is read or added to.",
    ),
    ir.Space.GLOBAL: (
        "Nothing has written it, and a new device array holds whatever was there.",
        "fill the array first, or make it with cuda.to_device(np.zeros(...)).",
    ),
}


@cache
def _ones(size_bytes: int) -> Any:
    """A number of this size whose bytes are all 1."""
    return np.ones(size_bytes, np.uint8).view("c16" if size_bytes == 16 else f"u{size_bytes}")[0]


class Twin:
    """Which bytes of a storage are defined."""

    def __init__(self, flags: Storage) -> None:
        self.flags = flags
        # For some indices, lanes for which that element is defined; None stands for all of them.
        self.settled: dict[int, Lanes | None] = {}

    def undefined(self, access: Access) -> Values:
        """Tell for each lane whether any byte that it reads is undefined."""
        ones, index = self._unit(access)
        return self.flags.load(ones.dtype, index, access.lanes) != ones

    def define(self, access: Access) -> None:
        """Note what a store writes."""
        ones, index = self._unit(access)
        self.flags.store(index, ones, access.lanes)

    def _unit(self, access: Access) -> tuple[Any, Values]:
        """A vector is aligned to its size, so it can be treated as one wide element."""
        index = access.index if access.count == 1 else access.index // access.count
        return _ones(access.size_bytes), index


class LocalTwin(Twin):
    """Local memory keeps its elements apart, so vectors go one element at a time."""

    def undefined(self, access: Access) -> Values:
        ones, load = _ones(access.node.address.element.itemsize), self.flags.load
        found = [
            load(ones.dtype, access.index + i, access.lanes) != ones for i in range(access.count)
        ]
        return reduce(np.logical_or, found)

    def define(self, access: Access) -> None:
        for i in range(access.count):
            ones = _ones(access.node.address.element.itemsize)
            self.flags.store(access.index + i, ones, access.lanes)


class SharedTwin(Twin):
    """It has a single row for as long as all blocks write alike."""

    flags: SharedStorage

    def undefined(self, access: Access) -> Values:
        if len(self.flags.rows) > 1:
            return super().undefined(access)
        ones, index = self._unit(access)
        return self.flags.rows.view(ones.dtype).take(index) != ones

    def define(self, access: Access) -> None:
        rows, lanes = self.flags.rows, access.lanes
        if len(rows) == 1 and lanes.same_in_every_block and same_in_every_block(access.index):
            ones, index = self._unit(access)
            if lanes.mask is not None:
                index = lanes.without_garbage(index)
            rows.view(ones.dtype).put(index, ones)
        elif len(rows) > 1 or lanes.where(self.undefined(access)).count:
            if len(rows) == 1:
                self.flags.rows = rows.repeat(lanes.table.batch_shape[0], axis=0)
            super().define(access)


class Uninitialized(Observer):
    """The check."""

    def __init__(self, report: Report, survey: Survey) -> None:
        self._report, self._listening = report, survey.listening
        self._twins: dict[Storage, Twin] = {}

    def launch_started(self, simulation: Simulation) -> None:
        for storage in simulation.addresses.storage.values():
            assert isinstance(storage, GlobalStorage)
            if (defined := storage.allocation.defined) is not None:
                self._twins[storage] = Twin(GlobalStorage(Allocation(defined.view(np.uint8))))

    def batch_started(self, batch: Batch) -> None:
        simulation = batch.simulation
        for buffer in simulation.launch.memory.buffers:
            storage = batch.storage[simulation.addresses.of_origin[buffer]]
            if buffer.space is ir.Space.SHARED:
                self._twins[storage] = SharedTwin(SharedStorage(storage.nbytes, 1))
            elif buffer.space is ir.Space.LOCAL:
                self._twins[storage] = LocalTwin(LocalStorage(buffer))

    def batch_finished(self, batch: Batch) -> None:
        for storage in batch.storage.values():
            if storage.space is not ir.Space.GLOBAL:
                self._twins.pop(storage, None)

    def launch_finished(self, simulation: Simulation) -> None:
        for storage in self._twins:
            if isinstance(storage, GlobalStorage) and storage.writable:
                defined = storage.allocation.defined
                if defined is not None and defined.all():
                    storage.allocation.defined = None  # Later launches need not check it.

    def accessing(self, batch: Batch, access: Access) -> None:
        if (twin := self._twins.get(access.storage)) is None:
            return
        key, node, lanes = None, access.node, access.lanes
        if type(twin) is LocalTwin and access.index.ndim == 0 and access.count == 1:
            settled = twin.settled.get(key := int(access.index), False)
            if settled is None or settled is lanes:
                return
        overwrites = isinstance(node, ir.Store) or (
            isinstance(node, ir.Atomic) and node.op is AtomicOp.EXCH and node not in self._listening
        )
        if not overwrites:
            undefined = twin.undefined(access)
            if np.count_nonzero(undefined) and (readers := lanes.where(undefined)).count:
                self._count(batch, access, readers)
                key, overwrites = None, isinstance(node, ir.Atomic)
        if overwrites:
            twin.define(access)
        if key is not None:
            twin.settled[key] = None if lanes.count == batch.running.count else lanes

    def _count(self, batch: Batch, access: Access, readers: Lanes) -> None:
        node, space = access.node, access.storage.space
        name = name_array(access)

        def describe() -> Finding:
            kernel = batch.simulation.launch.kernel.name
            summary = f"uninitialized read of {name} in {kernel}"
            action = f"{VERBS[type(node)]} {access.element(readers)}"
            party = batch.party(node.location, readers, action)
            return Finding("uninitialized", summary, (party,), *LESSONS[space])

        key = "uninitialized", name, line_of(node)
        self._report.tally(key, "read", describe).count += readers.count
