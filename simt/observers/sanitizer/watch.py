"""A storage as the race detector sees it: cells, and the marks that accesses leave on them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from simt import ir
from simt.observers.sanitizer.clocks import Clocks
from simt.observers.sanitizer.shadow import Marking, Marks, Packing, Rivals, Shadow
from simt.observers.sanitizer.signals import Signals
from simt.observers.sanitizer.survey import Kind
from simt.sim.batch import Batch
from simt.sim.events import Access
from simt.sim.lanes import Indices, Lanes, Table, same_in_every_block
from simt.sim.memory import Storage

MAX_RECENT = 8


class Order:
    """All that orders accesses before those that one batch's threads make now."""

    def __init__(self, batch: Batch, packing: Packing, signals: Signals | None) -> None:
        self.batch, self.packing, self.signals = batch, packing, signals
        self.clocks = self._at_start = Clocks(batch.threads, np.zeros(1, np.int64))
        self.first_thread = batch.first_block * batch.threads
        self.block_step = (
            batch.threads << packing.thread_shift
        )  # from one block's marks to the next
        self._one_block = Lanes(Table(1, batch.threads))

    def first_block_of(self, lanes: Lanes) -> Lanes | None:
        """The first block's share of some lanes, if it can speak for all the others."""
        alike = self.clocks.same_in_every_block and not (self.signals and self.signals.informed)
        if not (alike and lanes.same_in_every_block):
            return None
        return self._one_block if lanes.mask is None else self._one_block.where(lanes.mask)

    def unordered(self, old: Marks, new: Marks) -> Indices:
        """Find where there is an old mark that is not ordered before the new one."""
        packing = self.packing
        by_others = old ^ new >= 1 << packing.thread_shift
        at: Indices = (by_others & (old != 0)).nonzero()[0]
        if at.size and (self.signals or self.clocks is not self._at_start):
            old, new = old[at], new[at]
            other, thread = (packing.thread(marks) - self.first_thread for marks in (old, new))
            time = packing.time(old)
            loose = time >= self.clocks.entry(thread, other)
            if self.signals and self.signals.informed:
                loose[loose] = ~self.signals.orders(thread[loose], other[loose], time[loose])
            at = at[loose]
        return at


class Watch:
    """One storage, cut into cells of the smallest size that it is accessed in.

    As long as all blocks of a batch use their shared memory alike, only the first is followed.
    """

    def __init__(self, storage: Storage, sites: Collection[ir.MemoryAccess]) -> None:
        self.sites, self.shared = sites, storage.space is ir.Space.SHARED
        self.cell_bytes = min(8, *(site.address.element.itemsize for site in sites))
        self.row = storage.nbytes // self.cell_bytes
        self.clear()

    def clear(self) -> None:
        """Forget every access."""
        self.shadows: dict[Kind, Shadow] = {}
        self.rows = 1
        self.recent: dict[ir.MemoryAccess, tuple[Access, int]] = {}

    def is_repeat(self, access: Access, now: int) -> bool:
        """Whether an access would leave the same marks as its site just did, as in a loop."""
        last, then = self.recent.get(access.node, (access, None))
        if len(self.recent) > MAX_RECENT:
            self.recent.clear()
        self.recent[access.node] = access, now
        return then == now and last.lanes is access.lanes and last.index is access.index

    def shadow(self, kind: Kind, keep_all: bool) -> Shadow:
        """The marks of one kind of access."""
        if kind not in self.shadows:
            self.shadows[kind] = Shadow(self.rows * self.row, keep_all)
        return self.shadows[kind]

    def touch(self, order: Order, access: Access, now: int) -> Touch:
        """Work out an access's cells and marks, in as few blocks as will do."""
        lanes, blocks = access.lanes, order.batch.blocks
        if self.shared and self.rows < blocks:
            if same_in_every_block(access.index) and (first := order.first_block_of(lanes)):
                lanes = first
            else:
                self.rows = blocks
                for shadow in self.shadows.values():
                    shadow.repeat(blocks, order.block_step)
        scale = access.node.address.element.itemsize // self.cell_bytes
        start = access.index * scale if scale > 1 else access.index
        cells = lanes.pick(start + lanes.table.block * self.row if self.rows > 1 else start)
        marks = order.packing.marks(lanes.ids, order.first_thread, now, access.node)
        if (width := scale * access.count) > 1:
            cells, marks = (cells[:, None] + np.arange(width)).ravel(), marks.repeat(width)
        return Touch(self, order, access, Marking.of(cells, marks), whole=lanes is access.lanes)


class Touch(NamedTuple):
    """The cells that an access covers, lane after lane, and its mark for each."""

    watch: Watch
    order: Order
    access: Access
    marking: Marking
    whole: bool  # False if this is only the first block's share

    def in_every_block(self) -> Touch:
        """Spell out the other blocks' shares."""
        if self.whole:
            return self
        cells = self._repeat(self.marking.cells, self.watch.row)
        marks = self._repeat(self.marking.marks, self.order.block_step)
        return self._replace(marking=Marking(cells, marks), whole=True)

    def rivals_in_every_block(self, found: list[Rivals]) -> list[Rivals]:
        """Likewise for the marks that it has met."""
        if self.whole:
            return found
        size, step = len(self.marking.cells), self.order.block_step
        return [Rivals(self._repeat(at, size), self._repeat(marks, step)) for at, marks in found]

    def _repeat(self, numbers: Indices, step: int) -> Indices:
        return (numbers + self.order.batch.table.block * step).ravel()

    def disagreeing(self, stores: list[Rivals], collided: bool) -> list[Rivals]:
        """Of the stores that are unordered with this one, its own included, those that differ."""
        access, cells, unit = self.access, self.marking.cells, np.dtype(f"u{self.watch.cell_bytes}")
        values = np.stack([access.lanes.pick(x) for x in access.operands], 1).view(unit).ravel()
        memory, found = access.storage.cells(unit, np.int64(0), access.lanes)[0], []
        for places, marks in stores:
            differs = values[places] != memory[cells[places]]
            found.append(Rivals(places[differs], marks[differs]))
        if collided and any(value.ndim for value in access.operands):
            _, firsts, cell = np.unique(cells, return_index=True, return_inverse=True)
            places = np.flatnonzero(values != values[firsts[cell]])
            found.append(Rivals(places, self.marking.marks[firsts[cell[places]]]))
        return found
