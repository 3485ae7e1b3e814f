"""What barriers and `syncwarp` have ordered, for the threads of one batch.

Time is a counter that ticks at every synchronization in the launch. A thread's vector clock says,
for each other thread, the time before which all that thread's accesses are ordered before its own.
Barriers give whole blocks the same entries, so the clocks are stored by block, and by lane only
after a `syncwarp`. A thread that has ended counts as having arrived, since it is not waited for.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.ir import WARP_SIZE
from simt.ir.numerics import Values
from simt.observers.sanitizer.survey import FULL_MASK
from simt.sim.batch import Batch
from simt.sim.lanes import Indices, Lanes

LANES = np.arange(WARP_SIZE, dtype=np.uint32)


class Clocks(NamedTuple):
    """Threads are numbered from the batch's first. An axis of length 1 broadcasts."""

    threads: int  # in a block
    block: NDArray[np.int64]  # (blocks,): when each block last passed a barrier
    warp: NDArray[np.int64] | None = None  # (blocks, threads, 32): a thread's entry for each lane

    @property
    def same_in_every_block(self) -> bool:
        """Whether the first block speaks for the batch."""
        return len(self.block) == 1 and (self.warp is None or len(self.warp) == 1)

    def entry(self, thread: Indices, other: Indices) -> NDArray[np.int64]:
        """Look up threads' clocks for others, which may be outside the batch."""
        block = thread // self.threads
        start = block * self.threads
        thread, other = thread - start, other - start
        time = self.block[0] if len(self.block) == 1 else self.block[block]
        if self.warp is not None:
            blocks, _, lanes = self.warp.shape
            by_lane = self.warp[block if blocks > 1 else 0, thread, other & lanes - 1]
            time = np.maximum(time, by_lane * (thread ^ other < WARP_SIZE))
        return np.asarray(time * ((other >= 0) & (other < self.threads)))

    def after_barrier(self, passing: NDArray[np.bool_] | None, now: int) -> Clocks:
        """Some blocks pass a barrier, or all of them."""
        if passing is None:
            return Clocks(self.threads, np.array([now]))
        return self._replace(block=np.where(passing, now, self.block))

    def after_syncwarp(self, lanes: Lanes, members: Values, now: int) -> Clocks:
        """Each lane catches up with those that its mask names, and with all that they knew."""
        old = np.zeros((1, self.threads, 1), np.int64) if self.warp is None else self.warp
        active = np.atleast_2d(True if lanes.mask is None else lanes.mask)
        if not lanes.where(members != FULL_MASK).count:
            return self._replace(warp=np.where(active[..., None], now, old))
        shape = np.broadcast_shapes(old.shape[:2], active.shape, members.shape)
        new = np.broadcast_to(old, (*shape, WARP_SIZE)).copy()
        ids = np.flatnonzero(np.broadcast_to(active, shape))
        masks, rows = np.broadcast_to(members, shape).ravel()[ids], new.reshape(-1, WARP_SIZE)
        order, starts, team = _sort_into_groups(teams(ids, masks, self.threads))
        known = np.maximum.reduceat(rows[ids[order]], starts)[team]
        rows[ids] = np.where(masks[:, None] >> LANES & 1, now, known)
        return self._replace(warp=new)


def over_batch(batch: Batch, lanes: Lanes) -> Values:
    """Lanes from any table, as a mask over the whole batch."""
    if not lanes.table.packed:
        return np.True_ if lanes.mask is None else lanes.mask
    mask = np.zeros(batch.table.shape, bool)
    mask.put(lanes.ids, True)
    return mask


def teams(ids: Indices, masks: NDArray[Any], threads: int) -> Indices:
    """Give the lanes that are in one warp, and name one mask, the same number."""
    return np.asarray((ids - ids % threads % WARP_SIZE) << WARP_SIZE | masks)


def _sort_into_groups(keys: Indices) -> tuple[Indices, Indices, Indices]:
    """An order that brings equal keys together, where each group starts, and each key's group."""
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.argsort(group, kind="stable"), np.cumsum(sizes) - sizes, group
