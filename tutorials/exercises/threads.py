"""Lessons 1 to 3: threads, warps and global memory."""

from typing import Any

import numpy as np

from simt import viz

from ..judging import Praise, blocks, exercise, output, run, same, small, traced, within

_OWN_INDEX = "`cuda.threadIdx.x` starts again at 0 in each block, whereas `cuda.grid(1)` does not."


@exercise(
    out_of_bounds="The last block has more threads than there are elements left. Compare `i` with "
    "`len(out)` before using it, and remember that the last index is one less than the length.",
    race="Two threads have the same index. " + _OWN_INDEX,
    result="Thread `i` sets `out[i]`, for every `i` below `len(out)`. " + _OWN_INDEX,
    cost="Let each thread take one element, with no loop, and load it once.",
)
def add(kernel: Any) -> str:
    for n in 100, 64, 1:
        (a, b), out = small(2, n), output(n)
        costs = run(kernel, blocks(n, 32), 32, a, b, out).totals
        same(out, a + b, "out", f"{n} elements")
        within(costs.global_load_requests / blocks(n, 32), 2, "rounds of loads a block")
    return "100, 64 and 1 elements were added, and no thread strayed."


@exercise(
    out_of_bounds="`cuda.grid(2)` gives x first, and x counts columns. Each axis needs a guard.",
    race="Each thread needs a pixel of its own: use `cuda.grid(2)`.",
    result="The grid is launched with x across the columns and y down the rows, so it is "
    "`column, row = cuda.grid(2)`. The new pixel is `255 - image[row, column]`.",
    cost="One thread, one pixel, one load.",
)
def negative(kernel: Any) -> str:
    for rows, columns in (11, 21), (19, 5):
        image, out = abs(small(rows, columns, dtype=int)), output(rows, columns, dtype=int)
        costs = run(kernel, (blocks(columns, 8), blocks(rows, 8)), (8, 8), image, out).totals
        same(out, 255 - image, "out", f"{rows} rows of {columns}")
        within(costs.global_load_bytes / image.nbytes, 1, "loads a pixel")
    return "a wide image and a tall one came out right."


@exercise(
    race="Two threads now have the same `i`. Every element needs exactly one.",
    out_of_bounds="`i` must stay below 64. Thread 32 is the first to take an odd element.",
    result="Each of the 64 elements still needs a thread, and an even one is still squared.",
    cost="Leave the `if` alone and change `i`, so that threads 0 to 31 get the even elements and "
    "threads 32 to 63 the odd ones. `t % 32` is a thread's lane, and `t // 32` its warp.",
)
def regrouped(kernel: Any) -> Praise:
    x, out = small(64), output(64)
    costs = run(kernel, 1, 64, x, out).totals
    same(out, np.where(np.arange(64) % 2, -x, x * x), "out")

    def lanes() -> Any:
        return viz.divergence(traced(kernel, 1, 64, x, out))

    within(costs.divergent_branches, 0, "divergent branches", lanes)
    within(costs.global_store_requests, 2, "rounds of stores", lanes)
    return f"no branch diverges, so {costs.active_lanes:.0f} of 32 lanes are at work.", lanes


@exercise(
    result="Halve the distance each time: 16, 8, 4, 2, 1. At each, *add* what "
    "`cuda.shfl_down_sync(0xFFFFFFFF, total, distance)` returns to `total`.",
    warp_mask="All 32 lanes must make the shuffle, so its mask is `0xFFFFFFFF` and it cannot be "
    "inside an `if` on the lane.",
    race="Only lane 0 ends with the whole sum, so only lane 0 should store.",
    cost="Each lane loads one element. Each shuffle should halve the number of partial sums.",
)
def warp_sum(kernel: Any) -> str:
    x, out = small(4 * 32), output(4)
    costs = run(kernel, 2, 64, x, out).totals
    same(out, x.reshape(4, 32).sum(axis=1), "out")
    within(costs.global_load_requests / 4, 1, "rounds of loads a warp")
    return f"32 numbers are summed in {within(costs.warp_exchanges / 4, 5, 'shuffles')}."


@exercise(
    cost="The lanes of a warp differ in x, the first thing that `cuda.grid(2)` returns. Let that "
    "choose the column, since it is the columns of a row that lie side by side.",
    result="Only the choice of which thread takes which element should change.",
    out_of_bounds="Only the choice of which thread takes which element should change.",
)
def matmul(kernel: Any) -> Praise:
    a, b, c = small(32, 24), small(24, 64), output(32, 64)
    profile = run(kernel, (2, 2), (32, 32), a, b, c)
    same(c, a @ b, "c")
    each = profile.totals.global_load_sectors / profile.totals.global_load_requests

    def loads() -> Any:
        return viz.coalescing(profile, kind="load")

    return f"{within(each, 2.5, 'sectors for the average load', loads)}.", loads


@exercise(
    cost="Think of one turn of the loop, across all the lanes. They should read 32 neighbours, so "
    "a lane starts at its own number and steps by 32.",
    result="Between them, the lanes must visit each column exactly once. If one turn covers 32 "
    "columns, where must the next one start?",
    out_of_bounds="A lane's columns must stay below the length of the row.",
)
def row_sums(kernel: Any) -> str:
    matrix, out = small(6, 256), output(6)
    profile = run(kernel, 6, 32, matrix, out)
    same(out, matrix.sum(axis=1), "out")
    sectors, least = profile.totals.global_load_sectors, matrix.nbytes // 32
    cost = within(sectors, least, "sectors", lambda: viz.coalescing(profile, kind="load"))
    within(profile.totals.global_load_requests, matrix.size // 32, "requests")
    return f"{cost}: every byte is fetched once."
