"""Asynchronous copies, which may land at any time until their thread has waited for them.

While one is under way, every access to its destination is a race: even its own thread's, and even
after a barrier. When the wait ends, the copy counts as a store made at that moment.
"""

from dataclasses import replace

import numpy as np

from simt import ir
from simt.ir.numerics import Values
from simt.observers.sanitizer.clocks import over_batch
from simt.observers.sanitizer.explain import explain_copy
from simt.observers.sanitizer.races import Races
from simt.observers.sanitizer.survey import Kind, Survey
from simt.observers.sanitizer.watch import Watch
from simt.sim.batch import Batch
from simt.sim.events import Access, Observer
from simt.sim.lanes import Lanes
from simt.sim.memory import Storage


class Copies(Observer):
    """It keeps the marks of the copies that are under way, apart from the race detector's."""

    def __init__(self, races: Races, survey: Survey) -> None:
        self._races, self._survey = races, survey
        self._watches: dict[Storage, Watch] = {}
        self._closed: dict[Batch, Values] = {}  # how many groups each thread has committed
        self._under_way: dict[Batch, list[tuple[Access, Values]]] = {}  # with its group's number

    def batch_started(self, batch: Batch) -> None:
        self._closed[batch], self._under_way[batch] = np.int64(0), []
        for buffer in self._survey.shared_sites(batch.simulation):
            if (sites := self._survey.reaching(buffer)) & self._survey.copies:
                storage = batch.storage[batch.simulation.addresses.of_origin[buffer]]
                self._watches[storage] = Watch(storage, sites)

    def batch_finished(self, batch: Batch) -> None:
        del self._closed[batch], self._under_way[batch]
        for storage in batch.storage.values():
            self._watches.pop(storage, None)

    def accessing(self, batch: Batch, access: Access) -> None:
        if (watch := self._watches.get(access.storage)) is None:
            return
        touch = self._races.touch(batch, watch, access)
        shadow = watch.shadow(Kind.WRITE, keep_all=False)
        if rivals := shadow.rivals(touch.marking, lambda old, _: np.flatnonzero(old)):
            everywhere = touch.rivals_in_every_block(rivals)
            self._races.count(touch.in_every_block(), everywhere, explain_copy)
        if access.node in self._survey.copies:
            shadow.replace(touch.marking)
            self._under_way[batch].append((access, self._closed[batch]))

    def awaited_copies(self, batch: Batch, node: ir.AwaitCopies, lanes: Lanes) -> None:
        here = over_batch(batch, lanes)
        if node.pending is None:
            self._closed[batch] = self._closed[batch] + here
            return
        left, awaited = [], self._closed[batch] - node.pending
        for access, group in self._under_way[batch]:
            done = here & (group < awaited)
            if access.lanes.table.packed:
                done = np.broadcast_to(done, batch.table.shape).flat[access.lanes.table.id]
            if (landed := access.lanes.where(done)).count:
                self._land(batch, replace(access, lanes=landed))
            if landed.count < access.lanes.count:
                rest = access.lanes - landed if landed.count else access.lanes
                left.append((replace(access, lanes=rest), group))
        self._under_way[batch] = left

    def _land(self, batch: Batch, access: Access) -> None:
        watch = self._watches[access.storage]
        marking = self._races.touch(batch, watch, access).marking
        watch.shadows[Kind.WRITE].replace(marking._replace(marks=np.zeros_like(marking.marks)))
        self._races.accessing(batch, access)
