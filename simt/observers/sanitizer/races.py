"""Races: two threads touch one byte, not both reading or both atomically, and nothing orders them.

Each access is compared with the marks that earlier ones left in a `shadow`, using the `clocks` and
`signals` of its batch. So the verdict rests on the kernel's synchronization, and not on the order
that the simulator happened to take. Values count in one case: unordered stores of the same bytes.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.errors import Finding
from simt.ir.numerics import Values
from simt.ir.ops import AtomicOp, WarpOp
from simt.observers.sanitizer.clocks import teams
from simt.observers.sanitizer.explain import Race, explain_race
from simt.observers.sanitizer.news import News
from simt.observers.sanitizer.report import Report, Tally, line_of
from simt.observers.sanitizer.shadow import Packing, Rivals
from simt.observers.sanitizer.signals import Signals
from simt.observers.sanitizer.survey import Kind, Survey
from simt.observers.sanitizer.watch import Order, Touch, Watch
from simt.sim.batch import Batch
from simt.sim.events import Access, Exchange, Observer
from simt.sim.lanes import Lanes
from simt.sim.memory import Storage
from simt.sim.simulate import Simulation


class Races(Observer):
    """The race detector."""

    def __init__(self, report: Report, survey: Survey) -> None:
        self._report, self._survey = report, survey
        self._watches: dict[Storage, Watch] = {}
        self._orders: dict[Batch, Order] = {}
        self._published: dict[Hashable, News] = {}
        self._counted: dict[Storage, dict[Tally, NDArray[np.bool_]]] = defaultdict(dict)
        self._now = 1

    def launch_started(self, simulation: Simulation) -> None:
        survey = self._survey
        self._packing = Packing(simulation.blocks * simulation.threads, survey.number)
        self._heard: set[Storage] = set()  # where some atomic's result is used
        for storage, sites in survey.global_sites(simulation).items():
            if survey.contested(sites):
                self._watches[storage] = Watch(storage, set(sites))
            if survey.listening.intersection(sites):
                self._heard.add(storage)

    def batch_started(self, batch: Batch) -> None:
        signals, simulation = None, batch.simulation
        if self._survey.fence_scopes:
            signals = Signals(batch, self._published, self._survey.fence_scopes)
        self._orders[batch] = Order(batch, self._packing, signals)
        for buffer, sites in self._survey.shared_sites(simulation).items():
            if sites:
                storage = batch.storage[simulation.addresses.of_origin[buffer]]
                self._watches[storage] = Watch(storage, sites)

    def batch_finished(self, batch: Batch) -> None:
        del self._orders[batch]
        for storage in batch.storage.values():
            if storage.space is ir.Space.SHARED:
                self._watches.pop(storage, None)
                self._counted.pop(storage, None)

    # Synchronization

    def synchronized(self, batch: Batch, barrier: ir.Barrier, lanes: Lanes) -> None:
        order, passing = self._orders[batch], None
        if lanes.count < batch.running.count:
            passing = np.count_nonzero(lanes.expand(lanes.mask), axis=1) > 0
        self._now += 1
        order.clocks = order.clocks.after_barrier(passing, self._now)
        if order.signals:
            order.signals.barrier(passing)
        if passing is None:
            for storage in batch.storage.values():
                watch = self._watches.get(storage)
                if watch and (watch.shared or barrier.scope == "grid"):
                    watch.clear()

    def exchanging(self, batch: Batch, exchange: Exchange) -> None:
        if exchange.parts[0][0].op is WarpOp.SYNC:  # Shuffles and votes do not order memory.
            order, lanes, members = self._orders[batch], exchange.lanes, exchange.members
            self._now += 1
            order.clocks = order.clocks.after_syncwarp(lanes, members, self._now)
            if order.signals:
                order.signals.syncwarp(
                    lanes.ids, teams(lanes.ids, lanes.pick(members), batch.threads)
                )

    def fenced(self, batch: Batch, fence: ir.Fence, lanes: Lanes) -> None:
        if (order := self._orders[batch]).signals:
            self._now += 1
            order.signals.fence(lanes.ids, fence.scope, order.clocks, self._now)

    def updated(self, batch: Batch, access: Access, old: Values) -> None:
        order, lanes, node, storage = self._orders[batch], access.lanes, access.node, access.storage
        if not order.signals or (storage.space is ir.Space.GLOBAL and storage not in self._heard):
            return
        assert isinstance(node, ir.Atomic)
        places = lanes.pick(storage.cells(node.address.element.dtype, access.index, lanes)[1])
        wrote = lanes.pick(old == access.operands[0] if node.op is AtomicOp.CAS else np.True_)
        offsets, listening = places * access.size_bytes, node in self._survey.listening
        order.signals.atomic(storage, lanes.ids, offsets, wrote, listening, order.clocks)

    # Accesses

    def accessing(self, batch: Batch, access: Access) -> None:
        watch = self._watches.get(access.storage)
        if watch is None or access.node not in watch.sites:
            return
        listens = self._survey.fence_scopes and access.node in self._survey.listening
        if not listens and watch.is_repeat(access, self._now):
            return
        order, kind = self._orders[batch], self._survey.kind[access.node]
        touch = self.touch(batch, watch, access)
        new, own = touch.marking, watch.shadow(kind, not self._survey.nested)
        for shadow in watch.shadows.values():
            if shadow is not own and (rivals := shadow.all_rivals(new, order.unordered)):
                self.count(touch.in_every_block(), touch.rivals_in_every_block(rivals))

        if kind is Kind.WRITE:
            stores = own.all_rivals(new, order.unordered)
            if (collided := own.add(new, stores)) or stores:
                watch.recent.clear()  # The same store again may bring other values.
                whole = touch.in_every_block()
                self.count(whole, whole.disagreeing(touch.rivals_in_every_block(stores), collided))
        elif listens:
            own.replace(new)  # It has seen the earlier ones: the last ticket may reset it.
        else:
            own.add(new, own.rivals(new, order.unordered))

    def touch(self, batch: Batch, watch: Watch, access: Access) -> Touch:
        """Mark an access with the present time."""
        return watch.touch(self._orders[batch], access, self._now)

    def count(
        self, touch: Touch, found: list[Rivals], explain: Callable[[Race], Finding] = explain_race
    ) -> None:
        """Add races to the findings, of which there is one for each array and pair of lines."""
        watch, order, access, new, _ = touch
        later, counted = access.node, self._counted[access.storage]
        scale = later.address.element.itemsize // watch.cell_bytes
        for places, marks in found:
            sites = self._packing.site(marks)
            for site in np.flatnonzero(np.bincount(sites)):
                earlier, at = self._survey.sites[site], np.flatnonzero(sites == site)
                threads = self._packing.thread(np.array([marks[at[0]], new.marks[places[at[0]]]]))
                race = Race(order.batch, self._survey, earlier, access, *threads.tolist())
                where = frozenset((x.address.name, line_of(x)) for x in (earlier, later))
                tally = self._report.tally(where, "element", partial(explain, race))
                if tally not in counted:
                    rows = order.batch.blocks if watch.shared else 1
                    counted[tally] = np.zeros(rows * watch.row, bool)
                elements = new.cells[places[at]] // scale * scale
                tally.count += len(np.unique(elements[~counted[tally][elements]]))
                counted[tally][elements] = True
