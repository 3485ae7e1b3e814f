"""Who has touched each cell of a storage, with one kind of access.

An access leaves a *mark*, which packs its thread, its time and its site into an int64. A mark is
forgotten once another of its kind is ordered after it, for whatever races with the old one races
with the new one too. That still leaves many for a cell that many threads read, but two suffice:
those of the lowest and the highest thread. Warps and blocks are ranges of threads, so a barrier
that covers these two covers all between them. Only if a kernel synchronizes in other shapes, with
partial masks or fences, are the rest kept as well.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.sim.lanes import Indices

type Marks = NDArray[np.int64]  # 0 is no mark

MIN_RUN = 512  # Fewer cells are not worth testing for being consecutive.
MAX_CROWD = 1 << 20  # marks beyond two per cell that are kept, or compared with one access


class Packing:
    """How marks are laid out in one launch: thread, then time, then site."""

    def __init__(self, threads: int, sites: Mapping[ir.MemoryAccess, int]) -> None:
        self._sites, self.site_bits = sites, len(sites).bit_length()
        self.thread_shift = 63 - min(threads.bit_length(), 36)

    def marks(self, threads: Indices, first_thread: int, time: int, site: ir.MemoryAccess) -> Marks:
        """Mark accesses by threads that are numbered from `first_thread`."""
        common = first_thread << self.thread_shift | time << self.site_bits | self._sites[site]
        return (threads << self.thread_shift) + common

    def thread(self, marks: Marks) -> Indices:
        """Who made them, numbered through the grid."""
        return marks >> self.thread_shift

    def time(self, marks: Marks) -> NDArray[np.int64]:
        """When they were made."""
        return (marks & (1 << self.thread_shift) - 1) >> self.site_bits

    def site(self, marks: Marks) -> Indices:
        """Which instruction made them."""
        return marks & (1 << self.site_bits) - 1


class Rivals(NamedTuple):
    """Marks that are not ordered before an access, and which of its cells each is on."""

    places: Indices
    marks: Marks


# Given old marks and new ones, the places where the old one exists and is not ordered first.
type Unordered = Callable[[Marks, Marks], Indices]


class Marking(NamedTuple):
    """The marks that one access makes, and the cell for each."""

    cells: Indices
    marks: Marks
    run: slice | None = None  # the same cells, if they are consecutive, which is much quicker

    @classmethod
    def of(cls, cells: Indices, marks: Marks) -> Marking:
        """Recognise a coalesced access."""
        size = len(cells)
        if size >= MIN_RUN and cells[-1] - cells[0] == size - 1 and (cells[1:] > cells[:-1]).all():
            return cls(cells, marks, slice(cells[0], cells[0] + size))
        return cls(cells, marks)


class Shadow:
    """The marks on each cell. Pages of it that are never touched take no memory."""

    def __init__(self, cells: int, keep_all: bool) -> None:
        self._layers = [np.zeros(cells, np.int64)]  # A second comes when threads share a cell.
        self._crowd = Crowd(cells) if keep_all else None

    def rivals(self, new: Marking, unordered: Unordered) -> list[Rivals]:
        """Compare an access with the lowest and the highest mark on each of its cells."""
        found = []
        for layer in self._layers:
            old = layer[new.run] if new.run else layer.take(new.cells)
            if np.count_nonzero(old) and (at := unordered(old, new.marks)).size:
                found.append(Rivals(at, old[at]))
        return found

    def all_rivals(self, new: Marking, unordered: Unordered) -> list[Rivals]:
        """Where those two are in order, compare it with the rest as well."""
        found = self.rivals(new, unordered)
        if self._crowd and (asking := self._crowd.present[new.cells]).any():
            for each in found:
                asking[each.places] = False
            places, old = self._crowd.on(new.cells, np.flatnonzero(asking))
            if (at := unordered(old, new.marks[places])).size:
                return [*found, Rivals(places[at], old[at])]
        return found

    def add(self, new: Marking, kept: list[Rivals]) -> bool:
        """Replace all marks but some with new ones. Tell whether the new ones share any cell."""
        cells, marks, run = new
        self._put(new)
        collided = not run and bool(np.count_nonzero(self._layers[0].take(cells) != marks))
        if collided or kept:
            if len(self._layers) == 1:
                self._layers.append(np.zeros(len(self._layers[0]), np.int64))
                self._put(new)
            lowest, highest = self._layers
            parts = [(cells, marks), *((cells[each.places], each.marks) for each in kept)]
            for where, what in parts if collided else parts[1:]:
                np.minimum.at(lowest, where, what)
                np.maximum.at(highest, where, what)
            if self._crowd is not None:
                for where, what in parts:
                    between = (what != lowest[where]) & (what != highest[where])
                    self._crowd.add(where[between], what[between])
        return collided

    def replace(self, new: Marking) -> None:
        """Leave only the last of the new marks on each cell."""
        self._put(new)
        if self._crowd and self._crowd.present[new.cells].any():
            self._crowd.remove(new.cells)

    def _put(self, new: Marking) -> None:
        for layer in self._layers:
            layer[new.run or new.cells] = new.marks

    def repeat(self, blocks: int, step: int) -> None:
        """Turn the shadow of one block into that of many, whose marks are `step` apart."""
        steps, size = np.arange(blocks)[:, None] * step, len(self._layers[0])
        self._layers = [((layer + steps) * (layer != 0)).ravel() for layer in self._layers]
        if self._crowd is not None:
            cells, marks = self._crowd.sorted()
            self._crowd = Crowd(blocks * size)
            self._crowd.add(
                (cells + np.arange(blocks)[:, None] * size).ravel(), (marks + steps).ravel()
            )


class Crowd:
    """The marks that are neither the lowest nor the highest on their cell."""

    def __init__(self, cells: int) -> None:
        self.present = np.zeros(cells, bool)
        self._parts = [np.empty((2, 0), np.int64)]  # cells over marks; the first part is sorted
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, cells: Indices, marks: Marks) -> None:
        """Keep these too, if there is room."""
        if cells.size and self._size < MAX_CROWD:
            self.present[cells] = True
            self._parts.append(np.stack([cells, marks]))
            self._size += cells.size

    def remove(self, cells: Indices) -> None:
        """Forget all marks on these cells."""
        self.present[cells] = False
        pairs = self.sorted()
        self._parts = [pairs[:, self.present[pairs[0]]]]
        self._size = self._parts[0].shape[1]

    def sorted(self) -> NDArray[np.int64]:
        """The cells, in order, over their marks."""
        if len(self._parts) > 1:
            pairs = np.concatenate(self._parts, axis=1)
            pairs = pairs[:, np.lexsort(pairs[::-1])]
            self._parts = [pairs[:, np.diff(pairs, prepend=-1).any(axis=0)]]
            self._size = self._parts[0].shape[1]
        return self._parts[0]

    def on(self, cells: Indices, places: Indices) -> tuple[Indices, Marks]:
        """Pair some places in `cells` with each of the marks on their cell."""
        known, marks = self.sorted()
        starts, ends = (np.searchsorted(known, cells[places], side) for side in ("left", "right"))
        some = slice(None, None, (ends - starts).sum() // MAX_CROWD + 1)
        ends, sizes = ends[some], (ends - starts)[some]
        picks = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
        return np.repeat(places[some], sizes), marks[picks]
