"""Figures of tile iterators: which thread takes which element, and which accesses are skipped."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simt.ir import WARP_SIZE

from . import drawing, palette
from .drawing import SMALL, count
from .saving import whole_or_not_at_all
from .walks import Pair, Subject, Walk

MOST_ROWS, MOST_VECTORS = 24, 16  # that a panel has room to label
MOST_LISTED, MOST_FRAMES = 32, 256
HUES = len(palette.WARPS)
# Three shades for each warp: even accesses, odd accesses, and what is not read. Then nobody's.
FILLS = [palette.warp_fill(w, x) for x in (0.45, 0.62, 0.88) for w in range(HUES)]
FILLS += [palette.INACTIVE]
_BUTTONS = {
    "minus": "-",
    "fast-backward": "|&laquo;",
    "step-backward": "&lsaquo;",
    "play fa-flip-horizontal": "◂",
    "pause": "||",
    "play": "▸",
    "step-forward": "&rsaquo;",
    "fast-forward": "&raquo;|",
    "plus": "+",
}


class Window(NamedTuple):
    """Some rows and columns of a matrix."""

    top: int
    left: int
    height: int
    width: int

    def holds(self, row: int, column: int) -> bool:
        """Whether an element is among them."""
        return 0 <= row - self.top < self.height and 0 <= column - self.left < self.width


def thread_map(
    source: Any,
    thread: int = 0,
    *,
    operand: str = "A",
    threads: int | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Show where each thread starts in a tile, and where `thread` goes next.

    `source` is tile traits, or a GEMM's traits or plan, of which `operand` is drawn. A tile too
    large to label gets a close-up beside it. `threads` is for traits that do not know the number.
    """
    subject = Subject.of(source, operand, threads=threads)
    thread = drawing.choose("thread", thread, subject.threads)
    (walk,) = Subject(subject.traits, subject.threads).walk()
    whole, start = _extent(subject, [walk]), (walk.rows[thread, 0], walk.columns[thread, 0])
    close = _close_up(whole, walk.size, start)
    whose = f" of {'A' if 'm' in subject.axes else 'B'}" if "k" in subject.axes else ""
    title = (
        f"{count(subject.threads, 'thread')} share a tile{whose}, {whole.height} x {whole.width}"
    )
    note = (
        f"Each makes {count(walk.rows.shape[1], 'access', 'accesses')} of "
        f"{count(walk.size, 'element')}, labelled thread/access and shaded in turn. "
        + _route(subject, walk, thread)
    )
    places = len(np.unique(walk.rows * whole.width + walk.columns))
    if places < walk.rows.size:
        note += " Threads share elements here, and only one of them is named."
    if places * walk.size < whole.height * whole.width:
        note += " Grey elements are padding, or are left to later steps."
    width, height = _inches(close, walk.size)
    if ax is not None or close == whole:
        ax = drawing.panel(ax, max(width + 1.7, 5), height + 0.5, title, note)
    else:
        if whole.height > close.height:
            figure = drawing.sheet(width + 4.4, height + 0.8, title, note)
            overview, ax = figure.subplots(1, 2, width_ratios=(2.2, width))
        else:
            figure = drawing.sheet(width + 1.7, height + 2.8, title, note)
            overview, ax = figure.subplots(2, 1, height_ratios=(1.4, height))
        _draw_tiles(overview, subject, [walk], whole, thread)
        drawing.outline(overview, *close, ls="--", lw=1, clip_on=False, in_layout=False)
        drawing.heading(overview, "The whole tile")
        drawing.heading(ax, "The dashed part")
        whole = close
    assert ax is not None
    _draw_tiles(ax, subject, [walk], whole, thread)
    selected = drawing.swatch(f"thread {thread}", edgecolor=palette.INK, lw=1.6)
    drawing.legend(ax, [*drawing.warp_swatches(-(-subject.threads // WARP_SIZE)), selected])
    return drawing.figure_of(ax)


def predicates(
    source: Any,
    shape: Any = None,
    thread: int | None = None,
    *,
    operand: str = "A",
    tile: Pair = (-1, -1),
    threads: int | None = None,
) -> Figure:
    """Show which accesses a tile skips at the edges of a matrix, and one thread's bits.

    `source` is a GEMM's plan, or traits with the `shape` of the matrix, contiguous axis last.
    `tile` counts tiles down and across. The default is the last, and a thread that meets its edge.
    """
    subject = Subject.of(source, operand, shape, threads)
    shape, (height, width) = subject.require_matrix(), subject.tile_shape
    grid = -(-shape[0] // height), -(-shape[1] // width)
    try:
        down, across = (range(n)[i] for n, i in zip(grid, tile, strict=True))
    except IndexError, TypeError, ValueError:
        raise ValueError(f"there are {grid[0]} x {grid[1]} tiles, so no tile {tile!r}") from None
    (walk,) = subject.walk((down * height, across * width))
    thread = drawing.choose("thread", _telling(walk) if thread is None else thread, subject.threads)

    whole, inside = _extent(subject, [walk]), np.flatnonzero(walk.moved[thread])
    at = inside[-1] if inside.size else 0
    close = _close_up(whole, walk.size, (walk.rows[thread, at], walk.columns[thread, at]))
    skipped = int((walk.moved == 0).sum())
    cut = int((walk.moved < walk.size).sum()) - skipped
    title = (
        f"Tile ({down}, {across}) of {subject.name}, {shape[0]} x {shape[1]}: {skipped:,} of "
        f"{walk.moved.size:,} accesses are skipped" + (f" and {cut:,} cut short" if cut else "")
    )
    note = (
        "Hue is the warp and a label is thread/access. Hatched elements lie past the grey line, "
        "the matrix's edge, and are not read. A predicate bit says whether an access starts inside."
    )
    if walk.guards[thread].before_residue:
        note += " The bits are set once, for whole tiles; the residue of K then clears some more."
    inches, listed = _inches(close, walk.size, 5.6), min(walk.rows.shape[1], MOST_LISTED)
    tall = max(inches[1], 0.2 * (listed + 6), 2.4)
    figure = drawing.sheet(inches[0] + 7.2, tall + 0.7, title, note)
    overview, detail, bits = figure.subplots(1, 3, width_ratios=(1.9, inches[0], 3.8))
    _draw_matrix(overview, subject, walk, grid)
    _draw_tiles(detail, subject, [walk], close, thread, arrows=False)
    drawing.heading(detail, "This tile" if close == whole else "The dashed part")
    if close != whole:
        drawing.outline(overview, *close, ls="--", lw=1)
    _draw_bits(bits, subject, walk, thread, lines=round(tall / 0.24))
    return figure


class Film(FuncAnimation):
    """An animation that plays in a notebook. `save("walk.gif")` needs only matplotlib."""

    def save(self, filename: Any, writer: Any = None, *args: Any, **options: Any) -> None:
        """Write it in the format that the file's extension names."""
        gif = str(filename).lower().endswith(".gif")
        with whole_or_not_at_all(filename) as draft:
            super().save(draft, writer or ("pillow" if gif else None), *args, **options)

    def to_jshtml(self, *args: Any, **options: Any) -> str:
        """matplotlib's player, with characters on its buttons, not icons from the network."""
        player = re.sub(r"<link[^>]*>", "", super().to_jshtml(*args, **options))
        return re.sub(r'<i class="fa fa-([^"]*)"></i>', lambda x: _BUTTONS.get(x[1], x[1]), player)

    def _repr_html_(self) -> str:
        return self.to_jshtml()

    def __del__(self) -> None:
        """Unlike matplotlib's own, it does not mind being dropped unseen."""


def walk(
    source: Any,
    shape: Any = None,
    thread: int = 0,
    *,
    operand: str = "A",
    tiles: int = 3,
    threads: int | None = None,
) -> Film:
    """Animate a block's iterators, one access a frame, over a matrix's last `tiles` tiles."""
    subject = Subject.of(source, operand, shape, threads)
    thread = drawing.choose("thread", thread, subject.threads)
    most = MOST_FRAMES // subject.traits.iterations.count
    if not isinstance(tiles, int | np.integer) or not 1 <= tiles <= most:
        raise ValueError(f"a film has up to {MOST_FRAMES} frames, so `tiles` is from 1 to {most}")
    corner, along = [0, 0], subject.along
    if subject.shape:
        last = [(n - 1) // step for n, step in zip(subject.shape, subject.tile_shape, strict=True)]
        tiles = min(tiles, last[along] + 1)
        last[along] -= tiles - 1
        corner = [i * step for i, step in zip(last, subject.tile_shape, strict=True)]
    walks = subject.walk((corner[0], corner[1]), tiles)
    whole, accesses = _extent(subject, walks), walks[0].rows.shape[1]
    width, height = _inches(whole, walks[0].size)
    note = "Hue is the warp, a label is thread/access, and hatched elements are not read."
    if subject.residue_first and subject.shape and walks[-1].guards[0].before_residue:
        walks.insert(0, walks.pop())
        note += " The residue, which K cuts short, comes before all the whole tiles."
    title = f"The walk of thread {thread}, among {subject.threads}"
    ax = drawing.panel(None, max(width + 0.8, 5), height + 0.8, title, note)

    def draw(frame: int) -> list[Any]:
        ax.clear()
        _draw_tiles(ax, subject, walks, whole, thread, done=frame + 1)
        number, access = divmod(frame, accesses)
        now = walks[number]
        tile = now.corner[along] // subject.tile_shape[along]
        place = _place(subject, now.rows[thread, access], now.columns[thread, access])
        fate = _reason(subject, now, thread, access) or "read"
        drawing.heading(ax, f"Tile {tile}, access {access}, at {place}: {fate}")
        return []

    draw(0)
    return Film(drawing.figure_of(ax), draw, tiles * accesses, interval=700)


def _extent(subject: Subject, walks: list[Walk]) -> Window:
    in_place = sorted(walks, key=lambda walk: walk.corner)
    (top, left), last, (height, width) = in_place[0].corner, in_place[-1], subject.tile_shape
    bottom = max(last.corner[0] + height, int(last.rows.max()) + 1)
    right = max(last.corner[1] + width, int(last.columns.max()) + last.size)
    return Window(top, left, bottom - top, right - left)


def _close_up(whole: Window, size: int, around: Pair) -> Window:
    """The part of a tile around an element that there is room to label."""
    height = whole.height if whole.height <= 32 else MOST_ROWS
    width = min(whole.width, MOST_VECTORS * size)
    top = np.clip((around[0] - height // 2) // 4 * 4, whole.top, whole.top + whole.height - height)
    left = (around[1] - width // 2) // size * size
    left = np.clip(left, whole.left, whole.left + whole.width - width)
    return Window(int(top), int(left), height, width)


def _inches(window: Window, size: int, widest: float = 8) -> tuple[float, float]:
    width = np.clip(0.55 * window.width / size, 2, widest)
    return float(width), float(
        np.clip(0.45 * window.height, 0.9, 3.6 + window.height / 32).clip(0, 5)
    )


def _place(subject: Subject, row: int, column: int) -> str:
    return f"{subject.axes[0]} {row}, {subject.axes[1]} {column}"


def _route(subject: Subject, walk: Walk, thread: int) -> str:
    """Describe one thread's first position and its different moves."""
    rows, columns = walk.rows[thread], walk.columns[thread]
    moves = dict.fromkeys(zip(np.diff(rows).tolist(), np.diff(columns).tolist(), strict=True))
    words = f"Thread {thread} starts at {_place(subject, rows[0], columns[0])}"
    steps = " and ".join(f"({down:+}, {across:+})".replace("+0", "0") for down, across in moves)
    return f"{words} and moves by {steps}." if moves else f"{words}."


def _telling(walk: Walk) -> int:
    """The first of the threads whose accesses have the most different fates."""
    fates = [walk.moved == walk.size, walk.moved == 0, (walk.moved % walk.size) > 0]
    return int(np.argmax(np.dot((1.1, 1, 2), [fate.any(axis=1) for fate in fates])))


def _reason(subject: Subject, walk: Walk, thread: int, access: int) -> str:
    """Say why an access is not made in full, if it is not."""
    if (moved := walk.moved[thread, access]) == walk.size:
        return ""
    assert subject.shape
    if moved:
        return f"cut at {subject.axes[1]} {subject.shape[1]}"
    place = walk.rows[thread, access], walk.columns[thread, access]
    edges = zip(subject.axes, place, subject.shape, strict=True)
    return ", ".join(f"{axis} ≥ {edge}" for axis, at, edge in edges if at >= edge)


def _paint(ax: Axes, walks: list[Walk], thread: int, area: Window, done: int | None = None) -> Any:
    """Colour the elements of the first `done` accesses. Return their labels, by place."""
    rows, columns, moved = (
        np.hstack([getattr(walk, name) for walk in walks])[:, :done]
        for name in ("rows", "columns", "moved")
    )
    size, accesses = walks[0].size, walks[0].rows.shape[1]
    codes, labels = np.full((area.height, area.width), len(FILLS) - 1), {}
    for who in [*reversed(range(len(rows))), thread]:  # Where threads share, the last is seen.
        for i, (row, column) in enumerate(zip(rows[who], columns[who], strict=True)):
            cells = codes[row - area.top, column - area.left :][:size]
            cells[:] = who // WARP_SIZE % HUES + 2 * HUES
            cells[: moved[who, i]] -= HUES * (2 - i % accesses % 2)
            labels[row, column] = f"{who}/{i % accesses}"
    drawing.cells(ax, codes, FILLS, area.top, area.left)
    drawing.hatch(ax, codes // HUES == 2, area.top, area.left)
    return labels


def _draw_tiles(
    ax: Axes,
    subject: Subject,
    walks: list[Walk],
    view: Window,
    thread: int,
    done: int | None = None,
    arrows: bool = True,
) -> None:
    area, size = _extent(subject, walks), walks[0].size
    labels = _paint(ax, walks, thread, area, done)
    drawing.Labels(ax, [(*place, text) for place, text in labels.items()], (1, size))
    if view.height <= 64 and view.width <= 64 * size:
        ys = range(area.top, area.top + area.height + 1)
        drawing.rule(ax, ys, range(area.left, area.left + area.width + 1, size))
    for each in walks if len(walks) > 1 else []:
        drawing.outline(ax, *each.corner, *subject.tile_shape, lw=0.8, edgecolor=palette.MUTED)
    if subject.shape and walks[0].guards:
        _draw_edge(ax, subject.shape)
    mine = [x for w in walks for x in zip(w.rows[thread], w.columns[thread], strict=True)][:done]
    for row, column in mine:
        drawing.outline(ax, row, column, 1, size, lw=1.6 if view.height <= 64 else 0.9)
    for start, end in pairwise(np.array(mine if arrows else [])):
        long_enough = (abs(end - start) / (view.height, view.width)).max() > 1 / 40
        if long_enough and view.holds(*start) and view.holds(*end):
            # Arrows keep to the cells' margins, clear of the labels.
            margin = (0.5, 0.9 * size) if start[1] == end[1] else (0.85, 0.5 * size)
            drawing.arrow(ax, start + margin, end + margin)
    bottom, right = view.top + view.height, view.left + view.width
    marks = drawing.spaced(view.top, bottom, 8), drawing.spaced(view.left, right, 8, size)
    drawing.number_axes(ax, *marks, *subject.axes)
    ax.set(xlim=(view.left, right), ylim=(bottom, view.top))


def _draw_edge(ax: Axes, shape: Pair) -> None:
    rows, columns = shape
    ax.plot([-1, columns, columns], [rows, rows, -1], color=palette.MUTED, lw=2, zorder=4.5)


def _draw_matrix(ax: Axes, subject: Subject, walk: Walk, grid: Pair) -> None:
    """The tiles around the chosen one."""
    shape, edges = subject.require_matrix(), []
    for at, step, tiles in zip(walk.corner, subject.tile_shape, grid, strict=True):
        first = max(0, min(at // step - 1, tiles - 5))
        edges.append(np.arange(first, min(first + 5, tiles) + 1) * step)
    ys, xs = edges
    whole = ys[0], xs[0], ys[-1] - ys[0], xs[-1] - xs[0]
    drawing.box(ax, *whole, facecolor=palette.PAPER, zorder=-3)
    drawing.box(ax, *whole, **drawing.HATCHED, zorder=-2)
    drawing.box(ax, 0, 0, *shape, facecolor=palette.INACTIVE, zorder=-1)
    _paint(ax, [walk], 0, _extent(subject, [walk]))
    drawing.rule(ax, ys, xs, palette.MUTED, 0.8)
    _draw_edge(ax, shape)
    drawing.number_axes(ax, ys[:-1], xs[: -1 : 1 + (xs[-1] > 999)], *subject.axes)
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[-1], ys[0]))
    drawing.heading(ax, f"{grid[0]:,} x {grid[1]:,} tiles" + (" (part)" if max(grid) > 5 else ""))


def _draw_bits(ax: Axes, subject: Subject, walk: Walk, thread: int, lines: int) -> None:
    """A table of one thread's accesses: where each starts, its bit, what it reads, and why."""
    guard, accesses = walk.guards[thread], walk.rows.shape[1]
    before, per_bit = guard.before_residue, accesses // len(guard.predicates)

    def write(line: float, x: float, text: object, **style: Any) -> None:
        ax.text(x, line + 0.5, str(text), size=SMALL, va="center", **{"ha": "center", **style})

    columns = {"access": 0.7, subject.axes[0]: 2.1, subject.axes[1]: 3.4, "bit": 4.9, "reads": 6.9}
    for name, x in columns.items():
        write(0, x, name, alpha=0.75)
    for i in range(min(accesses, MOST_LISTED)):
        bit = int(guard.predicates[i // per_bit])
        cleared = before is not None and before[i // per_bit] and not bit
        row = i, walk.rows[thread, i], walk.columns[thread, i], "1 → 0" if cleared else bit
        for x, value in zip(columns.values(), row, strict=False):
            write(i + 1, x, value)
        for element in range(walk.size):
            read, width = element < walk.moved[thread, i], 2 / walk.size
            cell = i + 1.12, 5.9 + element * width, 0.76, width
            fill = palette.warp_fill(thread // WARP_SIZE, 0.45 if read else 0.88)
            drawing.box(ax, *cell, facecolor=fill, edgecolor=palette.MUTED, lw=0.5)
            if not read:
                drawing.box(ax, *cell, **drawing.HATCHED)
        write(i + 1, 8.2, _reason(subject, walk, thread, i), ha="left")

    footer = [f"and {accesses - MOST_LISTED} more accesses"] * (accesses > MOST_LISTED)
    bits = guard.predicates.bits[:MOST_LISTED]
    if before:
        footer += [f"bits in whole tiles  {before.bits[:MOST_LISTED]}"]
    footer += [f"bits in the residue  {bits}" if before else f"predicates  {bits}"]
    if guard.byte_mask is not None:
        footer += [f"bytes kept (mask_)   {guard.byte_mask:#010x}"]
    first = min(accesses, MOST_LISTED) + 1.6
    for line, text in enumerate(footer):
        write(first + line, 0, text, ha="left", **drawing.MONOSPACE)
    ax.set(xlim=(0, 12.6), ylim=(max(lines, first + len(footer)), 0))
    ax.set_axis_off()
    warp, lane = divmod(thread, WARP_SIZE)
    drawing.heading(ax, f"Thread {thread} (warp {warp}, lane {lane})")
