"""Lesson 7: thread maps, increments and pointers."""

import itertools
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simt import ir, viz
from simt.ir.ops import MUL

from ..judging import (
    Mistake,
    cell_map,
    exercise,
    output,
    run,
    same,
    within,
)


def whole_numbers(answer: Any, *names: str) -> list[int]:
    """Require one integer for each name."""
    values = list(answer) if isinstance(answer, Sequence) else [answer]
    summary = f"it should return `{', '.join(names)}`, and it returns `{answer!r}`."
    if any(isinstance(x, float) for x in values):
        raise Mistake("form", f"{summary} `/` gives a float, and `//` an integer.")
    if len(values) != len(names) or not all(isinstance(x, numbers.Integral) for x in values):
        raise Mistake("form", summary)
    return [int(value) for value in values]


def covers(thread_map: Any, rows: int, columns: int, threads: int, *width: int) -> None:
    """Require that each cell is visited once, and by threads side by side."""
    size, visits, starts = width[0] if width else 1, np.zeros((rows, columns), int), []
    case = f"with {threads} threads on {rows} rows of {columns}"
    case += f", {size} at a time" * bool(width)
    for thread in range(threads):
        answer = thread_map(thread, rows, columns, threads, *width)
        top, left, delta, iterations = whole_numbers(answer, "row", "column", "delta", "iterations")
        for i in range(min(iterations, visits.size + 1)):
            if not (0 <= (row := top + i * delta) < rows and 0 <= left <= columns - size):
                mine = f"starts at row {top}, column {left}, with a delta of {delta}"
                raise Mistake(
                    "result", f"{case}, thread {thread} {mine}, so its access {i} is outside."
                )
            visits[row, left : left + size] += 1
        starts.append(top * columns + left)
    if (visits != 1).any():
        codes = np.select([visits == 0, visits > 1], [2, 1])
        raise Mistake(
            "result",
            f"{case}, {(visits == 0).sum()} cells are missed and {(visits > 1).sum()} repeated.",
            picture=lambda: cell_map("Visits to each cell", codes, ("one", "several", "none")),
        )
    if max(starts) != (threads - 1) * size or (np.diff(starts) != size).any():
        raise Mistake(
            "cost",
            f"{case}, each cell is covered once, but the threads do not start side by side.",
            picture=lambda: viz.coalescing(4 * np.array(starts[:32]), size_bytes=4 * size),
        )


_ROW_BY_ROW = "Lay the threads along the first row, then along the second, so that loads coalesce."


@exercise(
    is_kernel=False,
    result="It takes `columns` threads to fill a row, so `divmod` gives a thread's start. How many "
    "rows do all the threads fill at once? They must move that far to reach fresh ones.",
    cost=_ROW_BY_ROW,
)
def thread_map(function: Any) -> str:
    for shape in (8, 4, 8), (32, 8, 64), (12, 16, 64), (4, 8, 32), (6, 32, 32):
        covers(function, *shape)
    return "each cell of five different tiles is covered exactly once."


@exercise(
    is_kernel=False,
    result="After the last access the pointer is `iterations - 1` deltas down, not `iterations`. "
    "`inc_advance` takes those back and adds the tile's width. A row down is `stride` elements.",
)
def increments(function: Any) -> str:
    for stride, delta, iterations, columns in (12, 2, 4, 4), (37, 8, 3, 8), (64, 4, 1, 16):
        answer = function(stride, delta, iterations, columns)
        inc_h, inc_advance = whole_numbers(answer, "inc_h", "inc_advance")
        moves = ([inc_h] * (iterations - 1) + [inc_advance]) * 2
        visited = [0, *itertools.accumulate(moves)][:-1]
        wanted = [i * delta * stride + x for x in (0, columns) for i in range(iterations)]
        if visited != wanted:
            summary = f"`increments{stride, delta, iterations, columns}` leads thread 0 astray."
            report = f"over two tiles it visits {visited}\n         and should visit {wanted}"
            raise Mistake("result", summary, report)
    return "two additions take a pointer through every tile."


def multiplications_in_loops(kernel: ir.Kernel) -> Iterator[ir.Assignment]:
    """Those that are written, and those that an index with two axes implies."""
    loops = (node for node in ir.walk(kernel.body) if isinstance(node, ir.For | ir.Loop))
    for node in (node for loop in loops for node in ir.walk(loop.body)):
        if isinstance(node, ir.Compute) and node.op is MUL:
            yield node
        if isinstance(node, ir.MemoryAccess) and len(node.address.indices) > 1:
            yield node


_TWO_STRIDES = (
    "Each pointer starts at `row * stride + column` and steps by two rows, with its own array's "
    "stride. The one into `matrix` starts `left` further on."
)


@exercise(
    result=_TWO_STRIDES,
    out_of_bounds=_TWO_STRIDES + " Four accesses of each thread make 8 rows.",
    race="Each thread needs its own starting point in `strip`, too.",
    cost="Before the loop, make two pointers and their increments. Inside it, copy `target[0] = "
    "source[0]` and add. An index like `[row, column]` hides a multiplication by the stride.",
)
def copy_strip(kernel: Any) -> str:
    for rows, stride, left in (24, 12, 8), (8, 7, 0), (16, 21, 5):
        matrix, strip = np.arange(rows * stride).reshape(rows, stride), output(rows, 4, dtype=int)
        costs = run(kernel, 1, 8, matrix, left, strip).totals
        case = f"`left` = {left} and {rows} rows of {stride} that hold their own addresses"
        same(strip, matrix[:, left : left + 4], "strip", case)
        within(costs.global_load_bytes / strip.nbytes, 1, "loads an element")
    if node := next(multiplications_in_loops(kernel.compile(matrix, left, strip)), None):
        summary = "the result is right, but the loop still multiplies to find an address."
        raise Mistake("cost", summary, f"  {node.location}   {node.location.text.strip()}")
    return "two pointers go down any strip, and the loop only adds."


@exercise(
    is_kernel=False,
    result="Think of a row as `columns // width` vectors, and share those out as you did single "
    "elements. At the end, turn the vector's number back into a column.",
    cost=_ROW_BY_ROW,
)
def wide_map(function: Any) -> str:
    for shape in (16, 16, 32, 4), (32, 8, 64, 4), (12, 8, 16, 2), (8, 4, 8, 1):
        covers(function, *shape)
    return "each cell is covered exactly once, by whole vectors."
