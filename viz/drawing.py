"""What all figures share: the sheet, grids of cells, their labels, and the marks laid over them.

Cell (row, column) is the unit square whose top left corner is at x = column, y = row. No figure
goes through pyplot, so none is left open or shown twice.
"""

import io
import numbers
import os
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import FancyArrowPatch, Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.textpath import TextPath
from matplotlib.ticker import FixedLocator, FuncFormatter
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike, NDArray

from . import palette
from .saving import whole_or_not_at_all

TITLE, TEXT, SMALL, LEAST_LEGIBLE = 11.5, 9.0, 8.0, 5.0  # in points
MONOSPACE: dict[str, Any] = {"family": "monospace", "parse_math": False}


class Sheet(Figure):
    """A matplotlib figure that shows itself in a notebook, and in a window with `show()`."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """As matplotlib's, but a file is written whole or not at all."""
        named = isinstance(fname, str | os.PathLike)
        with whole_or_not_at_all(fname) if named else nullcontext(fname) as draft:
            super().savefig(draft, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(picture := io.BytesIO(), format="png", dpi=144)
        return picture.getvalue(), {"width": round(self.get_figwidth() * 96)}

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


def sheet(width: float, height: float, title: str, note: str = "") -> Sheet:
    """Start a figure. Its panels get this many inches; the title and the note get their own."""
    title, note = wrap(title, width, TITLE * 1.15), wrap(note, width, SMALL)
    extra = 0.22 * (title.count("\n") + 1.8) + 0.15 * (note.count("\n") + 2)
    figure = Sheet((width, height + extra), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07))
    FigureCanvasAgg(figure)
    left: dict[str, Any] = {"x": 0.1 / width, "ha": "left", "parse_math": False}
    figure.suptitle(title, size=TITLE, weight="bold", **left)
    figure.supxlabel(note, size=SMALL, alpha=0.75, linespacing=1.35, **left)
    return figure


def panel(ax: Axes | None, width: float, height: float, title: str, note: str = "") -> Axes:
    """Give the user's axes the title, or else start a figure of one panel."""
    if ax is None:
        return sheet(width, height, title, note).add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"`ax` is one matplotlib Axes, not {type(ax).__name__}")
    figure = figure_of(ax)
    on_grid = all(each.get_subplotspec() and each.figure is figure for each in figure.axes)
    if on_grid and figure.get_layout_engine() is None:
        figure.set_layout_engine("tight")  # Lines of source and keys lie outside the axes.
    heading(ax, wrap(title, ax.bbox.width / figure.dpi, TEXT))
    return ax


def figure_of(ax: Axes) -> Figure:
    """The whole figure, even if the axes are in a subfigure."""
    assert ax.figure is not None
    return ax.figure.figure


def wrap(text: str, inches: float, points: float) -> str:
    """Break a text into lines of about this width."""
    characters = max(20, int((inches - 0.2) * 72 / (0.54 * points)))
    return "\n".join(textwrap.fill(paragraph, characters) for paragraph in text.split("\n"))


def heading(ax: Axes, text: str) -> None:
    """Put a panel's title above it."""
    ax.set_title(text, loc="left", size=TEXT, parse_math=False, wrap=True)


def ink() -> Any:
    """The colour for marks outside cells, which follows matplotlib's style."""
    return mpl.rcParams["text.color"]


def count(number: int, noun: str, plural: str = "") -> str:
    """Say "1 sector" or "2 sectors"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def choose(name: str, value: Any, limit: int, least: int = 0) -> int:
    """Check the user's choice of a thread, a warp or a count, which must be below the limit."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) < limit:
        raise ValueError(f"`{name}` is a whole number from {least} to {limit - 1}, not {value!r}")
    return int(value)


def cells(ax: Axes, codes: ArrayLike, colours: Sequence[str], top: int = 0, left: int = 0) -> None:
    """Draw a grid as one image, each cell in the colour that its code picks, and frame it."""
    image = to_rgba_array(list(colours))[np.asarray(codes, int)]
    rows, columns, _ = image.shape
    extent = left, left + columns, top + rows, top
    ax.imshow(image, extent=extent, aspect="auto", interpolation="nearest")
    for spine in ax.spines.values():
        spine.set_visible(False)
    ax.grid(False)


def rule(
    ax: Axes, rows: ArrayLike, columns: ArrayLike, colour: str = palette.PAPER, width: float = 0.6
) -> None:
    """Draw the lines of a grid, at these edges."""
    ys, xs = np.asarray(rows), np.asarray(columns)
    ax.hlines(ys, xs[0], xs[-1], colour, linewidth=width)
    ax.vlines(xs, ys[0], ys[-1], colour, linewidth=width)


def number_axes(ax: Axes, rows: Iterable[int], columns: Iterable[int], y: str, x: str) -> None:
    """Number these rows and columns at their middles, and name the axes."""
    for axis, marks, name in (ax.yaxis, rows, y), (ax.xaxis, columns, x):
        axis.set_major_locator(FixedLocator([mark + 0.5 for mark in marks]))
        axis.set_major_formatter(FuncFormatter(lambda at, _: str(int(at))))
        axis.set_label_text(name, size=SMALL, parse_math=False)
    ax.tick_params(length=0, labelsize=SMALL - 0.5)


def spaced(start: int, stop: int, most: int = 16, unit: int = 1) -> range:
    """Choose at most so many marks, `unit` times a power of two apart."""
    while (stop - start) > most * unit:
        unit *= 2
    return range(-(-start // unit) * unit, stop, unit)


class Labels(Artist):
    """Texts in the middles of boxes of one size, drawn only while the boxes are large enough.

    That is decided at each drawing, so zooming in or enlarging the figure brings them out.
    """

    def __init__(
        self, ax: Axes, items: Iterable[tuple[float, float, str]], box: tuple[float, float] = (1, 1)
    ) -> None:
        """`items` are (row, column, text) at the top left of boxes of (height, width)."""
        super().__init__()
        self.items, self.box = [item for item in items if item[2]], box
        self.points = 0.0  # the size at the latest drawing, or 0 if they were left out
        self.set_zorder(4.8)
        self.set_in_layout(False)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        ax, (height, width), self.points = self.axes, self.box, 0.0
        assert isinstance(ax, Axes)
        middles = [(x + width / 2, y + height / 2) for y, x, _ in self.items]
        places = ax.transData.transform(np.reshape(middles, (-1, 2)))
        seen = np.flatnonzero((places >= ax.bbox.min).all(1) & (places <= ax.bbox.max).all(1))
        if not seen.size:
            return
        per_point = np.asarray(renderer.points_to_pixels(1.0)).item()
        room = abs(np.diff(ax.transData.transform([(0, 0), (width, height)]), axis=0)[0])
        longest = max(len(self.items[i][2]) for i in seen)
        points = min(TEXT, room[0] / per_point / (0.64 * longest + 0.3), room[1] / per_point / 1.15)
        if points >= LEAST_LEGIBLE:
            self.points = points
            shapes = PathCollection(
                [_lettering(self.items[i][2]) for i in seen],
                offsets=places[seen],
                transform=Affine2D().scale(points * per_point),
                facecolors=palette.INK,
                linewidths=0,
                snap=False,
            )
            shapes.set_figure(figure_of(ax))
            shapes.draw(renderer)


@cache
def _lettering(text: str) -> Path:
    """A text's outline, one unit to the em, around the origin."""
    path = TextPath((0, 0), text.replace("$", r"\$"), size=1)
    vertices = np.asarray(path.vertices)
    xs = vertices[np.asarray(path.codes) != Path.CLOSEPOLY, 0]
    return Path(vertices - ((xs.min() + xs.max()) / 2, 0.36), path.codes)


def _runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows, the starts and the stops of the unbroken runs along a mask's rows."""
    edges = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False))
    return edges.reshape(-1, 4)[:, [0, 1, 3]].T


def hatch(ax: Axes, mask: NDArray[np.bool_], top: int = 0, left: int = 0) -> None:
    """Mark cells as predicated off."""
    y, start, stop = _runs(mask) + np.array([[top], [left], [left]])
    if len(y):
        corners = np.array([(start, y), (stop, y), (stop, y + 1), (start, y + 1)])
        path = Path.make_compound_path_from_polys(corners.transpose(2, 0, 1))
        ax.add_artist(PathPatch(path, **HATCHED))


HATCHED: dict[str, Any] = {"hatch": "////", "fill": False, "lw": 0, "edgecolor": palette.HATCH}


def box(
    ax: Axes, top: float, left: float, height: float = 1, width: float = 1, **style: Any
) -> None:
    """Draw a rectangle of cells."""
    ax.add_artist(Rectangle((left, top), width, height, **{"lw": 0, **style}))


def outline(
    ax: Axes, top: float, left: float, height: float = 1, width: float = 1, **style: Any
) -> None:
    """Mark cells as selected."""
    defaults = {"fill": False, "lw": 1.6, "edgecolor": palette.INK, "zorder": 5}
    box(ax, top, left, height, width, **defaults | style)


def outline_cells(ax: Axes, mask: NDArray[np.bool_], top: int = 0, left: int = 0) -> None:
    """Mark any set of cells as selected, with a line around each part."""
    style: dict[str, Any] = {"lw": 1.6, "zorder": 5, "capstyle": "projecting", "clip_on": False}
    y, start, stop = _runs(np.diff(mask, axis=0, prepend=False, append=False))
    ax.hlines(top + y, left + start, left + stop, palette.INK, **style)
    x, start, stop = _runs(np.diff(mask, axis=1, prepend=False, append=False).T)
    ax.vlines(left + x, top + start, top + stop, palette.INK, **style)


def arrow(ax: Axes, start: Any, end: Any, **style: Any) -> None:
    """Draw an arrow between two points, each (y, x)."""
    defaults: dict[str, Any] = {"color": palette.INK, "lw": 1.2, "zorder": 6}
    defaults |= {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkA": 0, "shrinkB": 0}
    patch = FancyArrowPatch(start[::-1], end[::-1], **defaults | style)
    patch.set_path_effects([withStroke(linewidth=2.4, foreground=palette.PAPER, alpha=0.8)])
    patch.set_in_layout(False)
    ax.add_artist(patch)


def swatch(label: str, colour: str = palette.PAPER, **style: Any) -> Patch:
    """An entry for `legend`."""
    return Patch(label=label, facecolor=colour, **{"lw": 0, **style})


def warp_swatches(warps: int) -> list[Patch]:
    """Say which hue is which warp."""
    hues = len(palette.WARPS)
    return [
        swatch(f"warp {w}" + (f", {w + hues}…" if w + hues < warps else ""), palette.warp_fill(w))
        for w in range(min(warps, hues))
    ]


def legend(ax: Axes, entries: Sequence[Artist]) -> None:
    """Put a key to the right of a panel."""
    ax.legend(
        handles=entries,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=SMALL,
        handlelength=1.3,
        handleheight=1.1,
        borderpad=0,
    )
