"""The pipeline figure: what a block does to each of its buffers, between one barrier and the next.

Nobody tells it where the buffers are. A stretch of shared memory that one source line touches
between two barriers is a buffer, unless it overlaps one that is already known. It is several
buffers if the block ever fills one part while it reads another.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simt.observers.profiler.counters import is_math
from simt.observers.profiler.counting import arithmetic
from simt.observers.profiler.profiles import charged_to
from simt.observers.trace import Access, Recording, recording_of

from . import drawing, palette
from .drawing import SMALL, count
from .timelines import barrier_times

MOST_TRACKS, MOST_STRETCHES, MOST_PADDING_BYTES = 24, 4, 160
FILLS = {"load": palette.warp_fill(0, 0.75), "store": palette.warp_fill(0, 0.3)}
FILLS |= {"atomic": FILLS["store"], "math": palette.PAPER}


class Burst(NamedTuple):
    """What one source line does to one stretch of an array between two barriers."""

    access: Access  # the first
    last: int  # the time of the last
    low: int  # the range of bytes
    high: int


class Track(NamedTuple):
    """A row of the figure. They sort in the order that data flows through them."""

    order: tuple[int, int, int]
    label: str


# For each phase, track and kind, the first and the last time.
type Bars = dict[tuple[int, Track, str], tuple[int, int]]


def pipeline(trace: Any, *, start: int = 0, phases: int = 5, ax: Axes | None = None) -> Figure:
    """Show a block's loads, stores and math on each buffer, in program order.

    A *phase* is what lies between two barriers. So many are drawn, after the first `start`.
    """
    recording = recording_of(trace)
    barriers = barrier_times(recording)
    start = drawing.choose("start", start, len(barriers) + 1)
    end = min(start + drawing.choose("phases", phases, 65, least=1), len(barriers) + 1)
    bars = {key: x for key, x in _bars(recording, barriers).items() if start <= key[0] < end}
    tracks = sorted({track for _, track, _ in bars})
    if not tracks:
        raise ValueError(f"in these phases, {recording.title} does no math and touches no memory")
    if len(tracks) > MOST_TRACKS:
        raise ValueError(f"{len(tracks)} buffers are more than {MOST_TRACKS}; ask for fewer phases")
    walls = barriers[max(start - 1, 0) : end]
    # Only the order matters, so each time at which something starts or ends gets one slot.
    times = sorted({*walls, *(time for span in bars.values() for time in span)})

    title = f"The pipeline of {recording.title}, which passes {count(len(barriers), 'barrier')}"
    note = (
        "Program order runs to the right, not to scale. A bar reaches from the first to the last "
        "of its kind between two barriers, so bars that overlap take turns."
    )
    width = min(max(0.2 * len(times), 4), 9.5) + 2.6
    ax = drawing.panel(ax, width, 0.42 * len(tracks) + 0.5, title, note)
    for (phase, track, kind), (first, last) in bars.items():
        left, right = bisect_left(times, first), bisect_left(times, last) + 1
        top, height = tracks.index(track) + 0.15, 0.7
        rival = bars.get((phase, track, "store" if kind == "load" else "load"))
        if rival and rival[0] < last and first < rival[1]:
            top, height = top + 0.35 * (kind == "load"), 0.35
        bar = top, left + 0.06, height, right - left - 0.12
        drawing.box(ax, *bar, facecolor=FILLS[kind], edgecolor=palette.MUTED, lw=0.7, zorder=2)
        word = kind if right - left > len(times) / 22 else kind[0].upper()
        drawing.Labels(ax, [(*bar[:2], word)], bar[2:])
    places = [bisect_left(times, time) + 0.5 for time in walls]
    ax.vlines(places, 0, len(tracks), drawing.ink(), lw=2.2)
    ax.hlines([y + 0.5 for y in range(len(tracks))], 0, len(times), palette.HATCH, lw=0.6, zorder=0)
    ax.set_xticks(places, [str(barriers.index(time) + 1) for time in walls], size=SMALL)
    ax.set_xlabel("barrier" if walls else "", size=SMALL)
    labels = [track.label for track in tracks]
    ax.set_yticks([y + 0.5 for y in range(len(tracks))], labels, size=SMALL, parse_math=False)
    ax.tick_params(length=0)
    ax.set(xlim=(0, len(times)), ylim=(len(tracks), 0), frame_on=False)
    kinds = [kind for kind in FILLS if any(key[2] == kind for key in bars)]
    style = {"edgecolor": palette.MUTED, "lw": 0.7}
    drawing.legend(ax, [drawing.swatch(f"{x[0].upper()}  {x}", FILLS[x], **style) for x in kinds])
    return drawing.figure_of(ax)


def _bars(recording: Recording, barriers: list[int]) -> Bars:
    bars: Bars = {}

    def extend(track: Track, kind: str, first: int, last: int) -> None:
        key = bisect_left(barriers, first), track, kind
        old = bars.get(key, (first, last))
        bars[key] = min(first, old[0]), max(last, old[1])

    bursts = _bursts(recording, barriers)
    buffers = _buffers([burst for burst in bursts if burst.access.space == "shared"], barriers)
    written = {burst.access.window for burst in bursts if burst.access.kind != "load"}
    for burst in bursts:
        access = burst.access
        tracks = [_buffer_track(x, buffers) for x in buffers if _overlap(burst, x)]
        order = 3 if access.window in written else 0, access.window.number, 0
        for track in tracks or [Track(order, f"{access.space} {access.name}")]:
            extend(track, access.kind, access.time, burst.last)
    for time, event in enumerate(recording.tape):
        if (done := arithmetic(event.node)) and is_math(done[0]):
            extend(Track((2, 0, 0), "registers"), "math", time, time)
    return bars


def _buffers(bursts: list[Burst], barriers: list[int]) -> list[Burst]:
    buffers: list[Burst] = []
    loads: dict[int, list[Burst]] = defaultdict(list)  # by phase
    for burst in bursts:
        if not any(_overlap(burst, x) for x in buffers):
            buffers.append(burst)
        if burst.access.kind == "load":
            loads[bisect_left(barriers, burst.access.time)].append(burst)
    for store in (burst for burst in bursts if burst.access.kind == "store"):
        read = loads[bisect_left(barriers, store.access.time)]
        filled = [x for x in buffers if _overlap(store, x) and any(_overlap(x, y) for y in read)]
        if len(filled) == 1 and not any(_overlap(store, load) for load in read):
            (whole,) = filled
            cuts = [edge for edge in (store.low, store.high) if whole.low < edge < whole.high]
            buffers.remove(whole)
            edges = pairwise([whole.low, *cuts, whole.high])
            buffers += [whole._replace(low=low, high=high) for low, high in edges]
    return buffers


def _bursts(recording: Recording, barriers: list[int]) -> list[Burst]:
    groups: dict[object, list[Access]] = defaultdict(list)
    for access in sorted(recording.accesses, key=lambda access: access.time):
        if access.made:
            line = charged_to(access.node.location)[:2]
            groups[bisect_left(barriers, access.time), line, access.window, access.kind].append(
                access
            )
    return [
        Burst(group[0], group[-1].time, *stretch)
        for group in groups.values()
        for stretch in _stretches(group)
    ]


def _stretches(accesses: list[Access]) -> list[tuple[int, int]]:
    """The few ranges of bytes that accesses cover, or one around all if they are scattered."""
    offsets = np.unique(np.concatenate([each.offset_bytes[each.mask] for each in accesses]))
    parts = np.split(offsets, np.flatnonzero(np.diff(offsets) > MOST_PADDING_BYTES) + 1)
    if accesses[0].space != "shared" or len(parts) > MOST_STRETCHES:
        parts = [offsets]
    return [(int(part[0]), int(part[-1]) + accesses[0].size_bytes) for part in parts]


def _overlap(one: Burst, other: Burst) -> bool:
    same = one.access.memory is other.access.memory
    return same and one.low < other.high and other.low < one.high


def _buffer_track(buffer: Burst, buffers: list[Burst]) -> Track:
    access = buffer.access
    label = access.name if access.name == "shared" else f"shared {access.name}"
    if sum(each.access.memory is access.memory for each in buffers) > 1:
        label += f"\nbytes {buffer.low:,} to {buffer.high:,}"
    return Track((1, access.window.number, buffer.low), label)
