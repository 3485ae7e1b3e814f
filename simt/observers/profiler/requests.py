"""From an access by a whole batch of threads to its warps' requests, and what they cost.

Pricing takes a sort for every warp, so it is done as seldom as possible. If the addresses are the
same in every block, one block speaks for the batch. And a loop mostly repeats one *pattern* of
addresses at a new start, which changes nothing unless it moves within a sector.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from simt import ir
from simt.ir import WARP_SIZE
from simt.ir.numerics import Values
from simt.observers.profiler import rules
from simt.observers.profiler.rules import INACTIVE, Integers
from simt.sim.events import Access
from simt.sim.lanes import Lanes, same_in_every_block

Kind = Literal["load", "store", "atomic"]
KINDS: dict[type, Kind] = {ir.Load: "load", ir.Store: "store", ir.Atomic: "atomic"}
UNITS = {"global": "sectors", "shared": "wavefronts"}
MAX_KEPT_LANES = 2 << 20  # in all the remembered patterns together


@dataclass(frozen=True, eq=False)
class Request:
    """One warp's access to global or shared memory."""

    space: Literal["global", "shared"]
    kind: Kind
    offset_bytes: Integers  # of each of the 32 lanes in the allocation, or -1 if it is inactive
    size_bytes: int  # per lane
    array: str = ""
    location: ir.Location | None = None

    @property
    def cost(self) -> int:
        """Its sectors if it is global, and its wavefronts if it is shared."""
        return self.rank[1]

    @property
    def ideal(self) -> int:
        """What it would cost with its addresses well arranged."""
        return self.cost - self.rank[0]

    @cached_property
    def rank(self) -> tuple[int, int]:
        """Its waste, then its cost: the greater, the worse."""
        cost, ideal = _costs(self.offset_bytes, self.space, self.kind, self.size_bytes)
        return int(cost - ideal), int(cost)


def _costs(rows: Integers, space: str, kind: Kind, size_bytes: int) -> tuple[Integers, Integers]:
    if space == "global":
        return rules.sectors(rows), rules.ideal_sectors(rows, size_bytes)
    load = kind == "load"
    return rules.wavefronts(rows, size_bytes, load), rules.ideal_wavefronts(rows, size_bytes, load)


def by_warp(lanes: Lanes, value: Values) -> tuple[Integers, int]:
    """Give each warp a row of its active lanes' values, and say how many warps a row stands for."""
    blocks, threads = lanes.table.batch_shape
    spare = -threads % WARP_SIZE  # A block's last warp may be short.
    if lanes.table.packed:
        warp, lane = np.divmod(lanes.ids + lanes.blocks * spare, WARP_SIZE)
        row = np.cumsum(np.diff(warp, prepend=warp[0]) != 0)
        rows = np.full((row[-1] + 1, WARP_SIZE), INACTIVE)
        rows[row, lane] = lanes.pick(value)
        return rows, 1
    copies = blocks if lanes.same_in_every_block and same_in_every_block(value) else 1
    rows = np.full((blocks // copies, threads + spare), INACTIVE)
    np.copyto(rows[:, :threads], value, where=True if lanes.mask is None else lanes.mask)
    return rows.reshape(-1, WARP_SIZE), copies


def count_warps(lanes: Lanes) -> int:
    """Count the warps that have an active lane."""
    blocks, threads = lanes.table.batch_shape
    if lanes.mask is None and not lanes.table.packed:
        return blocks * -(-threads // WARP_SIZE)
    if lanes.table.packed:
        warp = (lanes.ids + lanes.blocks * (-threads % WARP_SIZE)) // WARP_SIZE
        return int(np.count_nonzero(warp[1:] != warp[:-1])) + bool(lanes.count)
    mask = np.atleast_2d(lanes.mask)
    mask = np.broadcast_to(mask, (len(mask), threads))
    busy = np.logical_or.reduceat(mask, np.arange(0, threads, WARP_SIZE), axis=1)
    return int(np.count_nonzero(busy)) * (blocks // len(mask))


class Price(NamedTuple):
    """The sums over all the requests of one access."""

    requests: int
    cost: int
    ideal: int
    collisions: int  # lanes of an atomic that must wait for another of their warp
    rank: tuple[int, int]  # the waste and the cost of the worst request
    worst: Integers  # that request's offsets, as they were when the pattern was priced
    start_bytes: int  # where the first active lane was then

    def worst_from(self, start_bytes: int) -> Integers:
        """The worst request's offsets when the pattern starts somewhere else."""
        return np.where(self.worst < 0, INACTIVE, self.worst + start_bytes - self.start_bytes)


class _Pattern(NamedTuple):
    elements: Values  # each lane's distance from the first active lane
    lanes: Lanes
    prices: dict[int, Price]  # by where in a sector the first lane is


class Pricer:
    """Prices accesses, and remembers the latest patterns."""

    def __init__(self) -> None:
        self._patterns: dict[object, _Pattern] = {}
        self._kept_lanes = 0

    def price(self, access: Access, space: str) -> tuple[Price, int]:
        """Return the price, and the byte at which the first active lane starts."""
        lanes, node = access.lanes, access.node
        first, itemsize = lanes.first(access.index), node.address.element.itemsize
        elements = access.index - first
        sample = elements.ravel()[:: 1 + elements.size // 61].tobytes()
        key = (space, type(node), itemsize, access.count, lanes.count, lanes.table.batch_shape)
        pattern = self._patterns.get((key, sample))
        if pattern is None or not _matches(pattern, elements, lanes):
            self._kept_lanes += max(elements.size, WARP_SIZE**2)
            if self._kept_lanes > MAX_KEPT_LANES:
                self._patterns, self._kept_lanes = {}, 0
            pattern = self._patterns[key, sample] = _Pattern(elements, lanes, {})
        start_bytes = int(first) * itemsize
        # Moving a shared pattern by whole words only rotates its banks.
        phase = start_bytes % (rules.SECTOR_BYTES if space == "global" else rules.BANK_WIDTH_BYTES)
        if phase not in pattern.prices:
            pattern.prices[phase] = _price(access, space, start_bytes)
        return pattern.prices[phase], start_bytes


def _matches(pattern: _Pattern, elements: Values, lanes: Lanes) -> bool:
    if elements.shape != pattern.elements.shape or not (elements == pattern.elements).all():
        return False
    old = pattern.lanes
    if old is lanes or (lanes.table.packed or old.table.packed):
        return old is lanes
    return lanes.mask is old.mask or np.array_equal(lanes.mask, old.mask)


def _price(access: Access, space: str, start_bytes: int) -> Price:
    rows, copies = by_warp(access.lanes, access.offset_bytes)
    kind = KINDS[type(access.node)]
    cost, ideal = _costs(rows, space, kind, access.size_bytes)
    collisions = 0
    if kind == "atomic":
        collisions = access.lanes.count - copies * int(rules.distinct(rows).sum())
    worst = np.lexsort((-cost, ideal - cost))[0]
    return Price(
        copies * int(np.count_nonzero(cost)),
        copies * int(cost.sum()),
        copies * int(ideal.sum()),
        collisions,
        (int(cost[worst] - ideal[worst]), int(cost[worst])),
        rows[worst].copy(),
        start_bytes,
    )
