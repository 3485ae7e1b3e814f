"""Lessons 4 to 6, and 9: tiles in shared memory and in registers."""

from functools import partial
from typing import Any

import numpy as np

import simt
from simt import viz

from ..judging import Praise, blocks, exercise, output, run, same, small, traced, within


def multiply(kernel: Any, m: int, n: int, k: int, threads: int = 8, side: int = 8) -> simt.Profile:
    """Require the right product from square blocks that each make `side` x `side` of it."""
    a, b, c = small(m, k), small(2, k, n)[0], output(m, n)
    profile = run(kernel, (blocks(n, side), blocks(m, side)), (threads, threads), a, b, c)
    same(c, a @ b, "c", f"M, N, K = {m}, {n}, {k}")
    return profile


@exercise(
    race="Look at which comes first in the picture. If it is the write, the tile is read before it "
    "is whole. If it is the read, the loop's next turn overwrites a tile that is still in use.",
    uninitialized="Some thread reads the tile before its owner has written it.",
    cost="Two barriers a tile are enough, and neither belongs in the inner loop.",
)
def tiled(kernel: Any) -> str:
    costs = multiply(kernel, 16, 16, 24).totals
    loads = within(costs.global_load_bytes / 4 / 16**2, 6, "global loads an output")
    return f"no races, with {within(costs.barriers / 12, 2, 'barriers a tile')} and {loads}."


_STAY = "A thread with no output still has to load for the others. Remove the `return`, and guard "


@exercise(
    uninitialized=_STAY + "each load and the store instead. Outside a matrix, put 0 in the tile.",
    barrier_divergence=_STAY + "the accesses. Every thread must reach the same barriers.",
    out_of_bounds="Three accesses need guards: the load of `a`, that of `b`, and the store. Each "
    "has two indices, and K has an edge too.",
    result="Guard each load by its own two indices: a thread whose output is outside C may still "
    "have an element of A or B to fetch. Where it has none, the tile needs a 0.",
    cost="Keep loading through the tiles.",
)
def ragged(kernel: Any) -> str:
    for m, n, k in (13, 10, 16), (13, 10, 19), (3, 17, 5):
        costs = multiply(kernel, m, n, k).totals
        once_a_block = 4 * k * (m * blocks(n, 8) + n * blocks(m, 8))
        within(costs.global_load_bytes, once_a_block, "bytes of global loads")
    return "right at the edges of M, N and K."


def transposes(kernel: Any, most_bytes: int) -> Praise:
    """Require a transpose with neither wasted sectors nor bank conflicts."""
    source, target = np.arange(1024, dtype=np.float32).reshape(32, 32), output(32, 32)
    profile = run(kernel, 1, (32, 32), source, target)
    same(target, source.T, "target")
    costs, banks = profile.totals, partial(viz.banks, profile)
    within(costs.global_sectors, 256, "sectors", lambda: viz.coalescing(profile))
    each = costs.shared_load_wavefronts / max(costs.shared_load_requests, 1)
    within(each, 1, "wavefronts for each load", banks if each < 32 else None)  # 32 is drawn above.
    within(costs.shared_store_conflicts, 0, "extra wavefronts for the stores", banks)
    size = within(costs.shared_bytes_per_block, most_bytes, "bytes of shared memory")
    return f"no bank conflicts, in {size}.", banks


@exercise(
    cost="Change only the tile's shape. Going down a column steps by the length of a row; which is "
    "the smallest length from 32 on whose steps visit all 32 banks?",
    result="The indices were right as they were.",
)
def padded(kernel: Any) -> Praise:
    return transposes(kernel, 4 * 32 * 33)


@exercise(
    cost="Keep the tile 32 x 32, and change the second index of both `tile[y, x]` and `tile[x, y]` "
    "to the exclusive or of the two.",
    result="The load must undo what the store did. It wants row `x` and column `y`: where was that "
    "element put?",
    out_of_bounds="The new column has to stay below 32. `^` does that by itself; `+` needs `% 32`.",
)
def swizzled(kernel: Any) -> Praise:
    return transposes(kernel, 4 * 32 * 32)


@exercise(
    cost="Load the 4 values of A and the 4 of B into lists *before* the loops over `i` and `j`, "
    "and use only the lists inside them. A slice of a tile is no copy, and loads at every use.",
    result="`sums[i, j]` belongs to row `y + 8 * i` and column `x + 8 * j` of the block's tile, "
    "and it is added to, not replaced.",
    out_of_bounds="`a_tile` is indexed by [row, k] and `b_tile` by [k, column].",
)
def outer_product(kernel: Any) -> str:
    costs = multiply(kernel, 32, 64, 16, side=32).totals
    each = costs.shared_load_bytes / 4 / (32 * 64 * 16)
    within(costs.global_load_bytes / 4 / (32 * 64), 1, "global loads an output")
    return f"{within(each, 0.5, 'shared loads a multiply-add')}."


@exercise(
    cost="Give each tile a first axis of length 2, use `start // 8 % 2` to choose the buffer, and "
    "then remove the barrier at the end of the loop.",
    race="Keep the barrier between the stores and the loads. The other one can go only if each "
    "turn of the loop uses a different buffer from the turn before, for both A and B. Mind that "
    "`start` goes up in eights, so it is always even.",
    uninitialized="Read from the same buffer that this turn has just filled.",
    result="Read from the same buffer that this turn has just filled.",
    out_of_bounds="There are only two buffers, so the stage goes 0, 1, 0, 1.",
)
def double_buffered(kernel: Any) -> Praise:
    costs = multiply(kernel, 8, 8, 48).totals
    within(costs.global_load_bytes / 4 / 8**2, 12, "global loads an output")
    within(costs.shared_bytes_per_block, 4 * 4 * 8**2, "bytes of shared memory")

    def phases() -> Any:
        return viz.pipeline(traced(kernel, 1, (8, 8), small(8, 48), small(48, 8), output(8, 8)))

    return f"no races, with {within(costs.barriers, 7, 'barriers for 6 tiles')}.", phases


@exercise(
    cost="After a barrier any thread can store any element, so deal them out as in lesson 7: "
    "thread `t` takes elements `t`, `t + 64`, `t + 128` and so on.",
    out_of_bounds="There are 64 threads and only 32 columns, so one round covers two rows.",
    race="The threads read what others have staged, so there must be a barrier in between.",
    result="Element number `e` of the tile is at `divmod(e, 32)`, in `staged` and in `c` alike.",
)
def staged_store(kernel: Any) -> str:
    (u, v), c = small(2, 32), output(32, 32)
    profile = run(kernel, 1, 64, u, v, c)
    same(c, np.outer(u, v), "c")
    sectors = profile.totals.global_store_sectors
    cost = within(sectors, 128, "sectors to store C", lambda: viz.coalescing(profile, kind="store"))
    return f"{cost}, none of them wasted."
