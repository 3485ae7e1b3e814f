"""The hierarchy figure: who owns an element of the output, and what they have to read for it."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from simt.ir import WARP_SIZE
from simt.observers.trace import Access, Recording, Trace, recording_of

from . import drawing, palette
from .drawing import SMALL, TEXT, count

HUES = len(palette.WARPS)
STRIP = palette.tint(palette.MUTED, 0.45)  # what the whole block reads, whichever the warp
FILLS = [
    *(palette.warp_fill(warp) for warp in range(HUES)),
    STRIP,
    palette.tint(palette.INACTIVE, 0.3),
    palette.PAPER,
]
SEVERAL, NOBODY, PAST_THE_END = range(HUES, HUES + 3)
MOST_ARRAYS, MOST_ELEMENTS = 6, 1 << 22
MOST_LINES = 64  # An array with more rows, or columns, is drawn only near the block's.
MOST_DRAWN = 130  # and no more of them than there are pixels for


def hierarchy(source: Any, element: Any = None) -> Figure:
    """Show the block, warp and thread that own an `element` of the output, and what they read.

    `source` is a GEMM's plan, or the trace of any kernel. In a plan the owner is the thread that
    sums the element. In a trace it is the one that stores it, and has to be in the traced block.
    """
    if isinstance(source, Trace | Recording):
        return _of_trace(recording_of(source), element)
    if not hasattr(getattr(source, "traits", None), "thread_map"):
        raise TypeError(f"expected plan_gemm(a, b) or a trace, not {type(source).__name__}")
    return _of_plan(source, element)


def _index(element: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return tuple(range(n)[i] for n, i in zip(shape, np.ravel(element), strict=True))
    except IndexError, TypeError, ValueError:
        raise ValueError(f"an output of shape {shape} has no element {element!r}") from None


def _of_plan(plan: Any, element: Any) -> Figure:
    threads = plan.traits.thread_map
    owners = np.empty(plan.traits.tile[:2], int)
    for thread in reversed(range(threads.count)):  # Of those that take turns along K, the first.
        owners[np.ix_(threads.rows(thread), threads.columns(thread))] = thread
    (m, n, k), run = plan.size, threads.run[:2]
    if plan.transposed:  # The kernel computes the transpose of what the user asked for.
        owners, m, n, run = owners.T, n, m, run[::-1]
    if not m * n:
        raise ValueError(f"the output is empty: it is {m} x {n}")
    (row, column), (height, width) = (
        _index((m // 2, n // 2) if element is None else element, (m, n)),
        owners.shape,
    )
    top, left = row - row % height, column - column % width
    thread = int(owners[row - top, column - left])
    rows, columns = (np.unique(each) for each in np.nonzero(owners == thread))
    warp, lane = divmod(thread, WARP_SIZE)
    block = (row // height, column // width)[:: -1 if plan.transposed else 1]

    title = f"C[{row}, {column}] belongs to block {block}, warp {warp}, lane {lane}"
    note = (
        f"The block sums a tile of {height} x {width}, from the dark strips of A and B. Thread "
        f"{thread} sums the {len(rows)} x {len(columns)} outlined elements, from the rows and "
        "columns marked beside the tile. A label is the lane."
    ) + " Hatching is past C's edge." * (top + height > m or left + width > n)
    blocks = f"{-(-m // height):,} x {-(-n // width):,} blocks"
    if (turns := plan.traits.tile.k // plan.traits.thread_shape.k) > 1:
        note += f" That is the first of {turns} threads which take turns along K for the same sums."
    if (parts := plan.params.parts) > 1:
        blocks += f" for each of {parts} parts of K"
        note += " Each part of K has such a block, and a second kernel adds their sums."
    figure = drawing.sheet(10.6, 5.3, title, note)
    whole, close = figure.subplots(1, 2, width_ratios=(4, 5))
    _draw_product(whole, (m, n, k), owners, (top, left))
    drawing.heading(whole, blocks)

    past = np.add.outer(np.arange(top, top + height) >= m, np.arange(left, left + width) >= n)
    shades = [palette.warp_fill(w, amount) for amount in (0.5, 0.88) for w in range(HUES)]
    drawing.cells(close, owners // WARP_SIZE % HUES + HUES * past, shades, top, left)
    ys, xs = range(top, top + height + 1, run[0]), range(left, left + width + 1, run[1])
    drawing.rule(close, ys, xs, width=0.4)
    drawing.hatch(close, past, top, left)
    lanes = [(y, x, str(owners[y - top, x - left] % WARP_SIZE)) for y in ys[:-1] for x in xs[:-1]]
    drawing.Labels(close, lanes, run)
    drawing.outline_cells(close, owners == thread, top, left)
    margin, fill = (height / 20, width / 20), palette.WARPS[warp % HUES]
    drawing.box(close, top, left - margin[1], height, margin[1] * 0.6, facecolor=STRIP)
    drawing.box(close, top - margin[0], left, margin[0] * 0.6, width, facecolor=STRIP)
    for y in rows:
        drawing.box(close, top + y, left - margin[1], 1, margin[1] * 0.6, fc=fill)
    for x in columns:
        drawing.box(close, top - margin[0], left + x, margin[0] * 0.6, 1, fc=fill)
    marks = drawing.spaced(top, top + height, 8), drawing.spaced(left, left + width, 8)
    drawing.number_axes(close, *marks, "m, and the rows of A", "n, and the columns of B")
    close.set(xlim=(left - margin[1], left + width), ylim=(top + height, top - margin[0]))
    drawing.heading(close, f"The tile of block {block}")
    selected = drawing.swatch(f"thread {thread}", edgecolor=palette.INK, lw=1.6)
    drawing.legend(close, [*drawing.warp_swatches(owners.max() // WARP_SIZE + 1), selected])
    return figure


def _draw_product(
    ax: Axes, size: tuple[int, int, int], owners: NDArray[Any], corner: tuple[int, int]
) -> None:
    """A to the left of C and B above it, so that the strips meet at the tile. K is not to scale."""
    (m, n, k), (height, width), (top, left) = size, owners.shape, corner
    deep, wide, light = 0.4 * m, 0.4 * n, FILLS[NOBODY]
    a_left, b_top = -wide - 0.06 * n, -deep - 0.06 * m
    rows, columns = min(height, m - top), min(width, n - left)
    frame: dict[str, Any] = {
        "facecolor": light,
        "edgecolor": palette.MUTED,
        "lw": 0.8,
        "zorder": -1,
    }
    for matrix in (0, a_left, m, wide), (b_top, 0, deep, n), (0, 0, m, n):
        drawing.box(ax, *matrix, **frame)
    drawing.box(ax, top, a_left, rows, wide, fc=STRIP, ec=palette.MUTED, lw=1.6)
    drawing.box(ax, b_top, left, deep, columns, fc=STRIP, ec=palette.MUTED, lw=1.6)
    drawing.cells(ax, owners[:rows, :columns] // WARP_SIZE % HUES, FILLS, top, left)
    if max(m / height, n / width) <= 64:
        drawing.rule(ax, [*range(0, m, height), m], [*range(0, n, width), n], palette.MUTED)
    drawing.outline(ax, top, left, rows, columns)
    name: dict[str, Any] = {"size": TEXT, "ha": "center", "va": "top"}
    ax.text(a_left + wide / 2, 1.02 * m, f"A, {m:,} x {k:,}", **name)
    ax.text(n / 2, 1.02 * m, f"C, {m:,} x {n:,}", **name)
    ax.text(-0.03 * n, b_top + deep / 2, f"B, {k:,} x {n:,}", size=TEXT, ha="right", va="center")
    ax.set(xlim=(a_left - n / 100, 1.01 * n), ylim=(1.01 * m, b_top - m / 100))
    ax.set_axis_off()


def _of_trace(recording: Recording, element: Any) -> Figure:
    arrays: dict[tuple[bool, str], list[Access]] = {}
    for access in recording.accesses:
        if access.made and access.space == "global":
            arrays.setdefault((access.kind != "load", access.name), []).append(access)
    keys = sorted(arrays, key=lambda key: (key[0], arrays[key][0].window.number))[-MOST_ARRAYS:]
    if not keys or not keys[-1][0]:
        when = "" if recording.complete else " before the launch faults"
        raise ValueError(f"{recording.title} stores nothing to global memory{when}")
    touches = {key: _touches(arrays[key]) for key in keys}
    (shape, threads, places), name = touches[keys[-1]], keys[-1][1]
    place = places[0] if element is None else np.ravel_multi_index(_index(element, shape), shape)
    index = ", ".join(map(str, np.unravel_index(place, shape)))
    if place not in places:
        raise ValueError(f"{recording.title} does not store {name}[{index}]; trace another block")
    thread = int(threads[places == place][-1])

    warp, lane = divmod(thread, WARP_SIZE)
    title = f"{name}[{index}] is stored by {recording.title}, warp {warp}, lane {lane}"
    note = (
        f"Hue is the warp that touches an element and a label is the lane. Thread {thread}'s are "
        "outlined. Dark grey ones are shared by several warps; pale ones are left to other blocks."
    )
    views = [
        _View.of(shape, places, place if key == keys[-1] else places[np.argmax(threads == thread)])
        for key, (shape, threads, places) in touches.items()
    ]
    if any(view.cropped for view in views):
        note += f" Only rows and columns near the block's are drawn, and at most {MOST_DRAWN}."
    if all(view.folded for view in views):
        heights = [float(np.clip(0.2 * len(view.rows), 0.3, 2.4)) for view in views]
        figure, wide = drawing.sheet(8.5, sum(heights) + 0.65 * len(keys), title, note), 7.0
        panels = figure.subplots(len(keys), squeeze=False, height_ratios=heights).ravel()
    else:
        down, wide = -(-len(keys) // 3), 3.9
        across = -(-len(keys) // down)
        figure = drawing.sheet(wide * across + 1.2, 3.9 * down, title, note)
        panels = np.array([figure.add_subplot(down, across, i + 1) for i in range(len(keys))])
    for ax, view, (stored, name) in zip(panels, views, keys, strict=True):
        shape, threads, places = touches[stored, name]
        _draw_array(ax, view, threads, places, thread)
        touched = count(len(np.unique(places)), "element")
        extents = str(list(shape)).replace(" ", "\N{NO-BREAK SPACE}")
        heading = f"{'Stores' if stored else 'Loads'} {touched} of {name} {extents}"
        drawing.heading(ax, drawing.wrap(heading, wide - 0.3, TEXT))
    warps = drawing.warp_swatches(-(-recording.threads // WARP_SIZE))
    figure.legend(handles=warps, loc="outside right center", frameon=False, fontsize=SMALL)
    return figure


def _touches(accesses: list[Access]) -> tuple[tuple[int, ...], NDArray[Any], NDArray[Any]]:
    """An array's shape; then for each touch of an element, the thread and its flat index."""
    array = accesses[0].window.array
    assert array is not None
    if array.size > MOST_ELEMENTS:
        raise ValueError(
            f"`{accesses[0].name}` is too large to draw: use {MOST_ELEMENTS:,} at most"
        )
    indices: Any = np.indices(array.shape, sparse=True)
    offset_bytes = sum(map(np.multiply, indices, array.strides, strict=True))
    addresses = np.ravel(offset_bytes) // array.itemsize
    order = np.argsort(addresses, kind="stable")
    threads, elements = np.hstack(
        [
            (np.flatnonzero(access.mask), access.index[access.mask] + i)
            for access in accesses
            for i in range(-(-access.size_bytes // array.itemsize))
        ]
    )
    return array.shape, threads, order[np.searchsorted(addresses, elements, sorter=order)]


class _View(NamedTuple):
    """The rows and columns of an array that are drawn. A vector is folded into rows of a warp."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    width: int
    size: int
    folded: bool

    @staticmethod
    def of(shape: tuple[int, ...], places: NDArray[Any], around: Any) -> _View:
        size, folded = math.prod(shape), len(shape) < 2
        width = WARP_SIZE if folded else shape[-1]
        rows = _lines(-(-size // width), places // width, around // width)
        columns = _lines(width, places % width, around % width)
        return _View(rows, columns, width, size, folded)

    @property
    def cropped(self) -> bool:
        return len(self.rows) * len(self.columns) < self.size


def _lines(extent: int, touched: NDArray[Any], around: int) -> NDArray[np.intp]:
    """Choose the rows, or the columns, to draw."""
    if extent <= MOST_LINES:
        return np.arange(extent)
    near = np.unique(np.add.outer(np.unique(touched), (-1, 0, 1)).clip(0, extent - 1))
    middle = int(np.searchsorted(near, around))
    first = max(0, min(middle - MOST_DRAWN // 2, len(near) - MOST_DRAWN))
    return near[first : first + MOST_DRAWN]


def _draw_array(
    ax: Axes, view: _View, threads: NDArray[Any], places: NDArray[Any], thread: int
) -> None:
    shown = np.add.outer(view.rows * view.width, view.columns)
    threads, places = (each[np.isin(places, shown)] for each in (threads, places))
    (height, width), cells = shown.shape, np.searchsorted(shown.ravel(), places)
    least, most = np.full((2, shown.size), [[threads.max()], [-1]])
    np.minimum.at(least, cells, threads)
    np.maximum.at(most, cells, threads)
    one_warp = least // WARP_SIZE == most // WARP_SIZE
    codes = np.select([most < 0, one_warp], [NOBODY, most // WARP_SIZE % HUES], SEVERAL)
    drawing.cells(ax, np.where(shown < view.size, codes.reshape(shown.shape), PAST_THE_END), FILLS)
    if max(height, width) <= MOST_LINES:
        drawing.rule(ax, range(height + 1), range(width + 1), width=0.4)
    alone = np.flatnonzero(least == most)
    drawing.Labels(ax, [(at // width, at % width, str(most[at] % WARP_SIZE)) for at in alone])
    drawing.outline_cells(ax, np.isin(shown, places[threads == thread]))
    ys, xs = (  # Where the start is left out, the first line is a neighbour of the block's own.
        range(int(lines[0] > 0), len(lines), drawing.spaced(0, len(lines), 8).step)
        for lines in (view.rows, view.columns)
    )
    drawing.number_axes(ax, ys, xs, "", "")
    ax.set_yticklabels([f"{y * width} +" if view.folded else str(y) for y in view.rows[ys]])
    ax.set_xticklabels([str(x) for x in view.columns[xs]])
    ax.set(xlim=(0, width), ylim=(height, 0))
