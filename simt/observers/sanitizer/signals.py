"""What fences and atomics have ordered: locks, flags and tickets.

    writer:  data[0] = x;  threadfence();  atomic.exch(flag, 0, 1)
    reader:  while atomic.add(flag, 0, 0) == 0: pass;  y = data[0]

An atomic *publishes*, in its cell, all that was ordered before the fences that precede it. A later
atomic on that cell, if its result is used, *learns* all that has been published there.

Threads that wait for a lock fail to take it again and again, and each time learn a little more. So
a failed attempt is only noted, for all lanes at once, and a thread *catches up* when it moves on.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.ir import WARP_SIZE
from simt.observers.sanitizer.clocks import Clocks
from simt.observers.sanitizer.news import News, Search, join
from simt.sim.batch import Batch
from simt.sim.lanes import Indices
from simt.sim.memory import Storage

MAX_KEPT_SEARCHES = 8


@dataclass(eq=False, slots=True)
class Fence:
    """What some threads knew when they passed a fence."""

    time: int
    clocks: Clocks
    learnt: dict[int, News]


class _Fences(NamedTuple):
    """For one scope, each thread's latest fence, and its latest before a barrier or `syncwarp`."""

    latest: dict[int, Fence]
    settled: dict[int, Fence]


class _Overheard(NamedTuple):
    """For each thread, the offset of a failed attempt or else -1, and the news that was there."""

    offsets: Indices
    news: NDArray[np.object_]


class Signals:
    """The fences of one batch's threads, and what each thread has learnt."""

    def __init__(self, batch: Batch, published: dict[Hashable, News], scopes: list[str]) -> None:
        self._threads, self._first = batch.threads, batch.first_block * batch.threads
        self._blocks = batch.table.shape[0]
        self._published = published  # by cell, for the whole launch
        self._published_in_blocks: dict[Hashable, News] = {}
        self._meetings = 0
        self._fences = {scope: _Fences({}, {}) for scope in scopes}
        self._unsettled: set[int] = set()
        self._sent: dict[tuple[str, int], Hashable] = {}
        self._searches: dict[News, Search] = {}
        self._learnt: dict[int, News] = {}
        self._unshared: set[int] = set()  # the threads that have learnt something since a barrier
        self._overheard: dict[Storage, _Overheard] = {}

    @property
    def informed(self) -> bool:
        """Whether any thread may have learnt anything."""
        return bool(self._learnt or self._overheard)

    def fence(self, threads: Indices, scope: str, clocks: Clocks, now: int) -> None:
        """Threads pass a fence. One for the device also serves for the block."""
        self._catch_up(threads)
        ids = threads.tolist()
        fence = Fence(now, clocks, {i: self._learnt[i] for i in self._learnt.keys() & ids})
        for reach, fences in self._fences.items():
            if reach == "block" or scope != "block":
                fences.latest.update(dict.fromkeys(ids, fence))
        self._unsettled.update(ids)

    def barrier(self, passing: NDArray[np.bool_] | None) -> None:
        """Some blocks, or all, pass a barrier, where their threads pool what they have learnt."""
        size = self._threads
        for at, _ in self._overheard.values():
            behind = np.flatnonzero(at >= 0)
            self._catch_up(behind if passing is None else behind[passing[behind // size]])
        self._settle({i for i in self._unsettled if passing is None or passing[i // size]})
        for block in {i // size for i in self._unshared}:
            if passing is None or passing[block]:
                self._pool(team := range(block * size, (block + 1) * size))
                self._unshared.difference_update(team)

    def syncwarp(self, ids: Indices, teams: Indices) -> None:
        """Likewise for teams of lanes."""
        self._catch_up(ids)
        self._settle(self._unsettled.intersection(ids.tolist() if self._unsettled else ()))
        if self._unshared:
            members = defaultdict(list)
            for i, team in zip(ids.tolist(), teams.tolist(), strict=True):
                members[team].append(i)
            for each in members.values():
                self._pool(each)

    def _settle(self, ids: set[int]) -> None:
        for latest, settled in self._fences.values():
            settled.update({i: latest[i] for i in ids if i in latest})
        self._unsettled -= ids
        self._meetings += 1

    def _pool(self, ids: Iterable[int]) -> None:
        if news := join(map(self._learnt.get, ids)):
            self._learnt.update(dict.fromkeys(ids, news))

    def atomic(
        self,
        storage: Storage,
        ids: Indices,
        offsets: Indices,
        wrote: NDArray[np.bool_],
        listening: bool,
        clocks: Clocks,
    ) -> None:
        """Threads take turns at an atomic, each at its offset in bytes. A `cas` may not write."""
        end = len(ids) - int(wrote[::-1].argmax()) if wrote.any() else 0
        self._catch_up(ids[:end])
        turns = zip(*(each[:end].tolist() for each in (ids, offsets, wrote)), strict=True)
        self._take_turns(storage, turns, listening, clocks)
        if listening and end < len(ids):
            self._overhear(storage, ids[end:], offsets[end:])

    def _cell(
        self, scope: str, storage: Storage, offset: int, block: int
    ) -> tuple[dict[Hashable, News], Hashable]:
        """Where a block's threads publish what fences of this scope have ordered."""
        if scope == "device" and storage.space is ir.Space.GLOBAL:
            return self._published, (storage, offset)
        return self._published_in_blocks, (storage, offset, self._first, block)

    def _take_turns(
        self,
        storage: Storage,
        turns: Iterable[tuple[int, int, bool]],
        listening: bool,
        clocks: Clocks,
    ) -> None:
        relayed: dict[Hashable, News | None] = {}
        for i, offset, wrote in turns:
            block = i // self._threads
            for scope, fences in self._fences.items():
                published, cell = self._cell(scope, storage, offset, block)
                before = published.get(cell)
                if listening:
                    self._learn(i, before)
                state = cell, fences.latest.get(i), self._meetings
                if not (wrote and fences.latest) or self._sent.get((scope, i)) == state:
                    continue  # Polling must not pile up copies of the same news.
                self._sent[scope, i] = state
                if (team := (scope, block if clocks.warp is None else i)) not in relayed:
                    relayed[team] = self._relayed(i, fences.settled, clocks)
                own = self._news(fences.latest[i], [i]) if i in fences.latest else None
                if own or relayed[team]:
                    sources = tuple(filter(None, (before, own, relayed[team])))
                    published[cell] = News(max(s.time for s in sources), {}, sources, cell)

    def _overhear(self, storage: Storage, ids: Indices, offsets: Indices) -> None:
        """Note what is published where these threads read. It includes what was there before."""
        size = self._blocks * self._threads
        if storage not in self._overheard:
            self._overheard[storage] = _Overheard(np.full(size, -1), np.empty(size, object))
        at, news = self._overheard[storage]
        self._catch_up(ids[at[ids] != offsets])
        places, which = np.unique(offsets * size + ids // self._threads, return_inverse=True)
        found = np.empty(len(places), object)
        for k, place in enumerate(places.tolist()):
            cells = (self._cell(scope, storage, *divmod(place, size)) for scope in self._fences)
            found[k] = [published.get(cell) for published, cell in cells]
        at[ids], news[ids] = offsets, found[which]

    def _catch_up(self, ids: Indices) -> None:
        for at, news in self._overheard.values():
            behind = ids[at[ids] >= 0]
            at[behind] = -1
            for i in behind.tolist():
                for each in news[i]:
                    self._learn(i, each)

    def _learn(self, i: int, news: News | None) -> None:
        if news is None or (known := self._learnt.get(i)) is news:
            return
        if known and known.cell != news.cell:
            others = [known] if known.cell is not None else known.sources
            kept = [source for source in others if source.cell != news.cell]
            news = join([*kept, news]) or news
        self._learnt[i] = news
        self._unshared.add(i)

    def _relayed(self, i: int, settled: dict[int, Fence], clocks: Clocks) -> News | None:
        """The fences of other threads that a barrier or a `syncwarp` has put before thread `i`."""
        if not settled:
            return None
        start = i - i % self._threads
        mates = np.arange(start, start + self._threads)
        by_fence = defaultdict(list)
        for mate, time in enumerate(clocks.entry(np.array([i]), mates).tolist(), start):
            if (fence := settled.get(mate)) and fence.time < time:
                by_fence[fence].append(mate)
        return join(self._news(fence, ids) for fence, ids in by_fence.items())

    def _news(self, fence: Fence, ids: list[int]) -> News:
        """The joint vector clock, at a fence, of some threads of one block."""
        clocks, block = fence.clocks, ids[0] // self._threads
        whole_block = ~(self._first // self._threads + block)
        entries = {whole_block: fence.time}
        if len(ids) < self._threads:
            entries[whole_block] = int(clocks.block[block % len(clocks.block)])
            for i in ids if clocks.warp is not None else ():
                mates = i - i % self._threads % WARP_SIZE + np.arange(WARP_SIZE)
                for mate, time in enumerate(clocks.entry(np.array([i]), mates).tolist(), mates[0]):
                    entries[self._first + mate] = max(time, entries.get(self._first + mate, 0))
            entries |= {self._first + i: fence.time for i in ids}
        learnt = {fence.learnt[i]: None for i in ids if i in fence.learnt}
        return News(fence.time, entries, tuple(learnt))

    def orders(self, ids: Indices, others: Indices, times: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether threads have learnt of others' accesses, numbering from the batch's first."""
        self._catch_up(ids)
        ordered, askers = np.zeros(len(ids), bool), defaultdict(list)
        for place, i in enumerate(ids.tolist()):
            askers[self._learnt.get(i)].append(place)
        for news, places in askers.items():
            if news:
                search, then = self._search(news), times[places]
                threads, since = others[places] + self._first, int(then.min())
                by_block = search.entries(~(threads // self._threads), since)
                ordered[places] = then < np.maximum(search.entries(threads, since), by_block)
        return ordered

    def _search(self, news: News) -> Search:
        """Carry on with a recent search of this news, or of some that it includes."""
        recent = self._searches
        search = next((recent.pop(x) for x in (news, *news.sources) if x in recent), Search())
        search.include(news)
        if len(recent) >= MAX_KEPT_SEARCHES:
            del recent[next(iter(recent))]
        return recent.setdefault(news, search)
