"""The fragments figure: which lane, register and byte holds each element of a product."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import simt
from simt.ir import WARP_SIZE
from simt.tile import Fragment, IgemmSwizzle, Shape

from . import drawing, palette
from .drawing import SMALL, TEXT

ITEMSIZES = {"float16": 2, "int8": 1}


def fragments(instruction: str = "float16", lane: int = 5) -> Figure:
    """Show how an instruction's operands lie in registers.

    "float16" and "int8" are the tensor cores' `mma`, with one `lane` picked out. "dp4a" shows how
    one thread regroups its bytes by k, and multiplies them.
    """
    if instruction == "dp4a":
        return _byte_packing()
    if not isinstance(instruction, str) or instruction not in ITEMSIZES:
        raise ValueError(f'the instruction is "float16", "int8" or "dp4a", not {instruction!r}')
    lane = drawing.choose("lane", lane, WARP_SIZE)
    layouts = {name: simt.fragment_layout(name, ITEMSIZES[instruction]) for name in "ABC"}
    (m, k), n = layouts["A"].shape, layouts["C"].shape[1]
    title = f"One {instruction} mma: a warp adds A ({m} x {k}) times B ({k} x {n}) to C"
    note = (
        "Each box is a 32-bit register, labelled lane/register and shaded by register. Those of A "
        f"and B hold {layouts['A'].rows.shape[2]} values of k. Lane {lane}'s are outlined."
    )
    figure = drawing.sheet(9.4, 7, title, note)
    (listing, b), (a, c) = figure.subplots(2, 2, width_ratios=(5, 4), height_ratios=(3, 4))
    for ax, name, axes in (a, "A", "mk"), (b, "B", "kn"), (c, "C", "mn"):
        _draw_operand(ax, layouts[name], lane, axes)
        drawing.heading(ax, name)
    lines = [
        f"{name.lower()}{register}  {name}[{_span(rows)}, {_span(columns)}]"
        for name, layout in layouts.items()
        for register, (rows, columns) in enumerate(zip(*(x[lane] for x in layout), strict=True))
    ]
    listing.text(
        0, 0.97, "\n".join(lines), va="top", size=TEXT, linespacing=1.5, **drawing.MONOSPACE
    )
    listing.set_axis_off()
    drawing.heading(listing, f"The registers of lane {lane}")
    return figure


def _span(indices: Any) -> str:
    first, last = indices[0], indices[-1]
    return f"{first}" if first == last else f"{first}:{last + 1}"


def _draw_operand(ax: Axes, layout: Any, lane: int, axes: str) -> None:
    lanes, registers, _ = np.indices(layout.rows.shape)
    codes, owners = np.empty((2, *layout.shape), int)
    codes[layout], owners[layout] = registers, lanes
    drawing.cells(ax, codes, [palette.warp_fill(0, x) for x in (0.42, 0.57, 0.72, 0.86)])
    height, width = (int(np.ptp(each[0, 0])) + 1 for each in layout)
    rows, columns = layout.shape
    drawing.rule(ax, range(0, rows + 1, height), range(0, columns + 1, width))
    corners = zip(*(each[:, :, 0].ravel() for each in (*layout, lanes, registers)), strict=True)
    drawing.Labels(ax, [(y, x, f"{who}/{which}") for y, x, who, which in corners], (height, width))
    drawing.outline_cells(ax, owners == lane)
    marks = drawing.spaced(0, rows, unit=height), drawing.spaced(0, columns, unit=width)
    drawing.number_axes(ax, *marks, axes[0], axes[1])


def _byte_packing() -> Figure:
    """Send numbered bytes through the real swizzle, and two of its words through `dp4a`."""
    loaded = Fragment.of("int8", range(16))
    swizzled = IgemmSwizzle(Shape(1, 4, 1, 4))(loaded)
    note = (
        "A row is a 32-bit register, low byte first, and the shade is k. If k is not contiguous in "
        "memory, each loaded word has four values of m (or n), and byte_perm transposes the 4 x 4 "
        "bytes. The outlined ones end up as the operand a."
    )
    figure = drawing.sheet(10.4, 2.3, "Packing int8 along K for dp4a", note)
    before, after, product = figure.subplots(1, 3, width_ratios=(4, 4, 4.6))
    fills = [palette.warp_fill(0, x) for x in (0.42, 0.57, 0.72, 0.86)]
    for ax, fragment, name in (before, loaded, "1. As loaded"), (after, swizzled, "2. Transposed"):
        k, m = np.divmod(np.reshape(list(fragment), (4, 4)), 4)
        _draw_words(ax, k, fills, np.char.add(np.char.mod("k%d ", k), np.char.mod("m%d", m)))
        drawing.outline_cells(ax, m == 0)
        drawing.number_axes(ax, range(4), range(4), "register", "byte")
        drawing.heading(ax, name)

    a, b, c = [3, -1, 4, 2], [2, 5, -3, 1], 100
    a_word, b_word = (simt.int32(Fragment.of("int8", each).registers[0]) for each in (a, b))
    table = np.array([a, b, np.multiply(a, b)])
    _draw_words(product, np.indices(table.shape)[1], fills, table.astype(str))
    drawing.outline_cells(product, np.indices(table.shape)[0] == 0)
    total = "".join(f" {'-' if x < 0 else '+'} {abs(x)}" for x in table[2])
    product.set_yticks([0.5, 1.5, 2.5], ["a", "b", "a x b"], size=SMALL)
    product.set_xticks(np.arange(4) + 0.5, [f"k{k}" for k in range(4)], size=SMALL)
    product.set_xlabel(f"{c}{total} = {simt.dp4a(a_word, b_word, simt.int32(c))}", size=TEXT)
    product.tick_params(length=0)
    drawing.heading(product, f"3. dp4a(a, b, {c})")
    return figure


def _draw_words(ax: Axes, codes: Any, fills: list[str], texts: Any) -> None:
    drawing.cells(ax, codes, fills)
    drawing.rule(ax, range(len(codes) + 1), range(5))
    ax.hlines(range(1, len(codes)), 0, 4, palette.PAPER, lw=4)
    drawing.Labels(ax, [(y, x, str(text)) for (y, x), text in np.ndenumerate(texts)])
