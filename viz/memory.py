"""Figures of one warp's memory request: the sectors it moves, and the banks it waits for."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from simt.ir import WARP_SIZE
from simt.observers.profiler import Line, Profile, Request, rules
from simt.observers.profiler.profiles import charged_to
from simt.observers.profiler.rules import BANK_COUNT, BANK_WIDTH_BYTES, SECTOR_BYTES

from . import drawing, palette
from .drawing import SMALL, count

WIDTH = 9.0
USED, WASTED = palette.warp_fill(0), palette.tint(palette.FAULT, 0.72)


def coalescing(
    source: Any,
    *,
    array: str | None = None,
    kind: str | None = None,
    size_bytes: int = 4,
    ax: Axes | None = None,
) -> Figure:
    """Join a warp's lanes to the 32-byte sectors that their request moves, and show the waste.

    `source` is a profile or one of its lines, whose most wasteful request is drawn; `array` and
    `kind` ("load" or "store") narrow the choice. It may also be each lane's byte offset, with -1
    for an inactive lane, and the `size_bytes` of an access. A dict of sources compares them.
    """
    note = (
        "Global memory moves whole 32-byte sectors. Blue bytes were asked for; red ones are moved "
        "and thrown away. Grey lanes are inactive. Counted, for one warp's request."
    )
    found = _requests(source, "global", array, kind, size_bytes)
    return _stack(found, _draw_sectors, lambda _: 1.35, "Lanes and their sectors", note, ax)


def banks(
    source: Any,
    *,
    array: str | None = None,
    kind: str | None = None,
    size_bytes: int = 4,
    ax: Axes | None = None,
) -> Figure:
    """Stack the words that a warp wants on their banks. Each row is one wavefront.

    The arguments are those of `coalescing`: `banks({"plain": p, "padded": q})` compares two.
    """
    note = (
        "A bank serves one 4-byte word a wavefront. A cell names the lane that wants it (+ if "
        "others do too) and, given room, the word. Red words had to wait. Counted, for one request."
    )
    found = _requests(source, "shared", array, kind, size_bytes)
    if any(request.ideal > 1 for request in found.values()):
        note += " Wide accesses are served in groups of lanes, which the black lines part."
    return _stack(found, _draw_banks, _banks_inches, "Words and their banks", note, ax)


def _requests(
    source: Any, space: Literal["global", "shared"], array: Any, kind: Any, size_bytes: int
) -> dict[str, Request]:
    if kind not in (None, "load", "store"):
        raise ValueError(f'`kind` is "load" or "store", not {kind!r}')
    named = source if isinstance(source, Mapping) else {"": source}
    if not named:
        raise ValueError("there is nothing to draw in an empty dict")
    found = {}
    for name, each in named.items():
        if not isinstance(each, Profile | Line | Request):
            each = Request(space, kind or "load", _offsets(each, size_bytes), size_bytes)
        lines = each.lines if isinstance(each, Profile) else [each]
        made = [r for line in lines for r in getattr(line, "requests", [line])]
        made = [r for r in made if r.space == space and r.kind != "atomic"]
        fitting = [r for r in made if array in (None, r.array) and kind in (None, r.kind)]
        if not fitting:
            there = ", ".join(dict.fromkeys(f"a {r.kind} of `{r.array}`" for r in made)) or "none"
            raise ValueError(f"{name or 'this'} has no such {space} load or store; it has {there}")
        found[str(name)] = max(fitting, key=lambda request: request.rank)
    return found


def _offsets(given: Any, size_bytes: int) -> rules.Integers:
    offsets = np.asarray(given)
    if offsets.dtype.kind not in "iu" or offsets.ndim != 1 or not 0 < len(offsets) <= WARP_SIZE:
        raise TypeError(
            "expected a profile, one of its lines, or a byte offset for each of up to 32 lanes"
        )
    if size_bytes not in (1, 2, 4, 8, 16):
        raise ValueError(f"an access has 1, 2, 4, 8 or 16 bytes, not {size_bytes!r}")
    active = offsets[offsets != rules.INACTIVE] if offsets.dtype.kind == "i" else offsets
    if not active.size or (active < 0).any() or (active % size_bytes).any():
        raise ValueError(
            f"offsets count bytes, so each is a multiple of {size_bytes}, or -1 for an inactive "
            "lane; at least one lane must be active"
        )
    return np.pad(offsets.astype(np.int64), (0, WARP_SIZE - len(offsets)), constant_values=-1)


def _stack(
    requests: dict[str, Request],
    draw: Callable[[Axes, Request], None],
    inches: Callable[[Request], float],
    title: str,
    note: str,
    ax: Axes | None,
) -> Figure:
    """Draw the requests one above another, so that their columns line up."""
    heights = [inches(request) for request in requests.values()]
    if ax is None:
        figure = drawing.sheet(WIDTH, sum(heights) + 0.85 * len(heights), title, note)
        panels = list(figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    elif len(requests) == 1:
        panels = [drawing.panel(ax, 0, 0, "")]
    else:
        raise ValueError(f"`ax` has room for one request, and there are {len(requests)}")
    for each, (name, request) in zip(panels, requests.items(), strict=True):
        draw(each, request)
        drawing.heading(each, _summary(name, request))
    return drawing.figure_of(panels[0])


def _summary(name: str, request: Request) -> str:
    unit = "sector" if request.space == "global" else "wavefront"
    words = f"{name}: " * bool(name) + f"{count(request.cost, unit)}, ideal {request.ideal}"
    if request.space == "global":
        used = rules.distinct(request.offset_bytes) * request.size_bytes
        words += f"; {used} of {request.cost * SECTOR_BYTES:,} bytes are used"
    if request.location is None:
        return words
    direction = "from" if request.kind == "load" else "to"
    what = f"{request.size_bytes}-byte {request.kind}s {direction} {request.array}"
    return f"{words}\n{what}, at {charged_to(request.location)}"


def _draw_sectors(ax: Axes, request: Request) -> None:
    offsets, size = request.offset_bytes, request.size_bytes
    active = np.flatnonzero(offsets >= 0)
    drawing.cells(ax, [offsets >= 0], [palette.INACTIVE, USED])
    drawing.rule(ax, range(2), range(WARP_SIZE + 1), width=1)
    drawing.Labels(ax, [(0, lane, str(lane)) for lane in range(WARP_SIZE)])

    # Sectors that are not moved are left out, and a gap stands for each stretch of them.
    sectors, home = np.unique(offsets[active] // SECTOR_BYTES, return_inverse=True)
    skips = np.diff(sectors, prepend=sectors[0]) > 1
    places = np.arange(len(sectors)) + 0.3 * np.cumsum(skips)
    width = WARP_SIZE / max(places[-1] + 1, 4)
    lefts = (places - (places[-1] + 1) / 2) * width + WARP_SIZE / 2
    for left in lefts:
        drawing.box(ax, 4, left, 1, width, facecolor=WASTED)
        drawing.outline(ax, 4, left, 1, width, lw=0.8, clip_on=False, in_layout=False)
    starts = lefts[home] + offsets[active] % SECTOR_BYTES / SECTOR_BYTES * width
    span = size / SECTOR_BYTES * width
    for start in np.unique(starts):
        drawing.box(ax, 4, start, 1, span, fc=USED, ec=palette.WARPS[0], lw=0.4, zorder=2)
    ribbons = [
        [(lane + 0.35, 1), (lane + 0.65, 1), (x + 0.7 * span, 4), (x + 0.3 * span, 4)]
        for lane, x in zip(active, starts, strict=True)
    ]
    ax.add_collection(PolyCollection(ribbons, facecolors=USED, alpha=0.8, lw=0))
    marks = slice(None, None, -(-len(sectors) // 12))
    ax.set_xticks(lefts[marks], [f"{x * SECTOR_BYTES:,}" for x in sectors[marks]], size=SMALL - 0.5)
    ax.set_yticks([0.5, 4.5], ["lanes", "sectors"], size=SMALL)
    ax.set_xlabel("byte address" + " (gaps are not to scale)" * bool(skips.any()), size=SMALL)
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(0, WARP_SIZE), ylim=(5, 0))


def _banks_inches(request: Request) -> float:
    return request.cost * 0.34 if request.cost <= 8 else max(2.7, request.cost * 0.125)


def _draw_banks(ax: Axes, request: Request) -> None:
    offsets, size = request.offset_bytes, request.size_bytes
    groups = rules.lane_groups(offsets, size, request.kind == "load")
    codes, cells, first = np.zeros((request.cost, BANK_COUNT), int), [], 0
    for group in np.unique(groups[offsets >= 0]):
        wanted: dict[int, list[int]] = {}
        for lane in np.flatnonzero((groups == group) & (offsets >= 0)):
            for byte in range(offsets[lane], offsets[lane] + size, BANK_WIDTH_BYTES):
                wanted.setdefault(byte // BANK_WIDTH_BYTES, []).append(int(lane))
        depths = [0] * BANK_COUNT
        for word, lanes in wanted.items():
            bank = word % BANK_COUNT
            codes[first + depths[bank], bank] = 2 if depths[bank] else 1
            cells.append((first + depths[bank], bank, f"{lanes[0]}{'+' * (len(lanes) > 1)}", word))
            depths[bank] += 1
        if first:
            ax.axhline(first, color=palette.INK, lw=0.8, zorder=3)
        first += max(depths)
    drawing.cells(ax, codes, [palette.tint(palette.INACTIVE, 0.4), USED, WASTED])
    drawing.rule(ax, range(first + 1), range(BANK_COUNT + 1))
    if first <= 8:
        drawing.Labels(ax, [(y + 0.05, x, lanes) for y, x, lanes, _ in cells], (0.55, 1))
        drawing.Labels(ax, [(y + 0.6, x, str(word)) for y, x, _, word in cells], (0.3, 1))
    else:
        drawing.Labels(ax, [cell[:3] for cell in cells])
    roomy = ax.bbox.width > 6 * drawing.figure_of(ax).dpi
    drawing.number_axes(ax, [], range(0, BANK_COUNT, 1 if roomy else 4), "", "bank")
    ax.set_yticks(
        *zip(*[(y + 0.5, y + 1) for y in {0, *range(3, first, 4), first - 1}], strict=True)
    )
    ax.set_ylabel("wavefront" if first > 1 else "", size=SMALL)
    ax.set(xlim=(0, BANK_COUNT), ylim=(first, 0))
