"""What a thread has learnt through fences and atomics, as a graph.

Passing whole vector clocks along would take quadratic time. A graph of `News` is searched only when
two accesses conflict, and only as far back as the earlier.
"""

import heapq
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simt.sim.lanes import Indices


@dataclass(eq=False, slots=True)
class News:
    """Some entries of a vector clock, plus all those of its sources. None is later than `time`."""

    time: int
    entries: Mapping[int, int]  # by a thread's number in the grid, or `~number` for a whole block
    sources: tuple[News, ...]
    cell: Hashable = None  # If set, it includes all that was published there earlier.


def join(parts: Iterable[News | None]) -> News | None:
    """All that any of these say."""
    sources = tuple({part: None for part in parts if part})
    if len(sources) < 2:
        return sources[0] if sources else None
    return News(max(source.time for source in sources), {}, sources)


class Search:
    """A vector clock, gathered from a graph of news, latest first."""

    def __init__(self) -> None:
        self._clock: dict[int, int] = {}
        self._seen: set[News] = set()
        self._pending: list[tuple[int, int, News]] = []

    def include(self, news: News) -> None:
        """Add some news to what is to be searched."""
        if news not in self._seen:
            self._seen.add(news)
            heapq.heappush(self._pending, (-news.time, id(news), news))

    def entries(self, keys: Indices, since: int) -> NDArray[np.int64]:
        """Look up entries. Those that are no later than `since` may come out as 0."""
        while self._pending and -self._pending[0][0] > since:
            news = heapq.heappop(self._pending)[2]
            for key, time in news.entries.items():
                self._clock[key] = max(time, self._clock.get(key, 0))
            for source in news.sources:
                self.include(source)
        return np.array([self._clock.get(key, 0) for key in keys.tolist()])
