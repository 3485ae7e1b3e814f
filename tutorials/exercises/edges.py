"""Lesson 8: predicates and the residue."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from simt import Array

from ..judging import (
    Mistake,
    Praise,
    blocks,
    exercise,
    output,
    run,
    same,
    small,
    traced,
    within,
)


@exercise(
    is_kernel=False,
    result="Access `i` is at row `row + i * delta`, always in the same column. It is inside only "
    "if *both* are strictly less than the matrix's extents.",
)
def predicate_bits(function: Any) -> str:
    for row, column, (delta, count) in itertools.product((8, 9, 0), (1, 10), ((2, 4), (4, 3))):
        wanted = "".join(str(int(row + i * delta < 13 and column < 10)) for i in range(count))
        answer = function(row, column, delta, count, 13, 10)
        if not np.iterable(answer):
            raise Mistake("form", f"it should return a list of booleans, not `{answer!r}`.")
        if (got := "".join(str(int(bit)) for bit in answer)) != wanted:
            case = f"from row {row}, column {column} of a 13 x 10 matrix, with a delta of {delta}"
            raise Mistake("result", f"{case}, it gives the bits {got}, and should give {wanted}.")
    return "exactly the accesses inside the matrix are admitted."


def sums_over_k(kernel: Any) -> None:
    """Require the right product whether K has a residue, has none, or is nothing else."""
    for m, n, k in (70, 50, 37), (33, 20, 16), (5, 40, 3):
        a, b_t, c = small(m, k), small(n, k), output(m, n)
        try:
            costs = run(kernel, (blocks(n, 32), blocks(m, 32)), 64, a, b_t, c).totals
            same(c, a @ b_t.T, "c", f"M, N, K = {m}, {n}, {k}")
        except Mistake as mistake:
            if mistake.kind in ("result", "out-of-bounds"):
                mistake.picture = partial(route_map, kernel, k)
            raise
        once_a_block = 4 * k * (m * blocks(n, 32) + n * blocks(m, 32))
        within(costs.global_load_bytes, once_a_block, "bytes of global loads")


def routes(kernel: Any, k: int) -> dict[str, list[Array]]:
    """For A and for B, the columns that each load takes from the first row, even past its end."""
    trace = traced(kernel, 1, 64, small(64, k), small(64, k), output(64, 64))
    found: dict[str, list[Array]] = {}
    for access in trace.main.accesses:
        if access.made and (access.space, access.kind) == ("global", "load"):
            columns = access.index[:8][access.mask[:8]]  # Threads 0 to 7 start in the first row.
            if columns.size and columns.max() < k + 16:
                found.setdefault(access.name, []).append(columns)
    return found


def route_map(kernel: Any, k: int) -> Any:
    """Draw which columns each load reads, with a row for each load in turn."""
    from simt.viz import drawing, palette

    found, width = routes(kernel, k) or {"a": []}, 8 * blocks(k, 8) + 8
    note = "Each column must be read once. Red ones are past the edge, so they are the next row's."
    height = sum(0.2 * len(loads) + 0.8 for loads in found.values())
    figure = drawing.sheet(7.5, height, f"The route of block (0, 0) along K = {k}", note)
    for place, (name, loads) in enumerate(found.items(), 1):
        codes = np.zeros((len(loads) or 1, width), int)
        for row, columns in zip(codes, loads, strict=False):
            row[np.isin(range(width), columns)] = 1
            row[k:] *= 2
        ax = figure.add_subplot(len(found), 1, place)
        drawing.heading(ax, f"Columns read from the first row of {name}")
        drawing.cells(ax, codes, (palette.INACTIVE, palette.warp_fill(0, 0.3), palette.FAULT))
        drawing.rule(ax, range(len(codes) + 1), range(width + 1))
        drawing.number_axes(ax, range(len(codes)), range(0, width, 8), "load", "")
        ax.axvline(k, color=palette.INK)
    return figure


@exercise(
    out_of_bounds="The last tile hangs over the edge of K. When fewer than `DEPTH` columns are "
    "left, call `residue(k_left)` on *both* iterators before they load.",
    result="If the route is right, think of the loads that the residue skips. They leave the "
    "fragment as it was, holding the tile before. `a_tiles.fragment.clear()` makes it zeros.",
    cost="Load each tile once.",
)
def residue_last(kernel: Any) -> Praise:
    sums_over_k(kernel)
    praise = "right with a residue, with none, and with nothing but a residue."
    return praise, partial(route_map, kernel, 37)


_ROUTE = (
    "Read the route. If the first load passes the edge, `residue` needs the number of columns that "
    "are *left*. If the second does not start at 0, remember that `load` has moved on by a tile. "
    "If whole tiles have gaps, some bits are still off. And if all is well there, see that the "
    "bits come back by `admit_rows()`, which respects the edge of M."
)


@exercise(
    out_of_bounds=_ROUTE,
    result=_ROUTE,
    order="Start with `move(whole)`, so that the first load is that of the short tile.",
    cost="Load each tile once.",
)
def residue_first(kernel: Any) -> Praise:
    sums_over_k(kernel)
    picture = partial(route_map, kernel, 37)
    if any(len(loads[0]) != 37 % 8 for loads in routes(kernel, 37).values()):
        raise Mistake(
            "order", "the result is right, but a whole tile comes first.", picture=picture
        )
    return "the residue is out of the way before the loop begins.", picture
