"""Figures of a trace in time: who waits at a branch, and where a barrier is missing."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simt import ir
from simt.errors import Finding, KernelFault, Party
from simt.ir import WARP_SIZE
from simt.observers.trace import Recording, recording_of
from simt.observers.trace.findings import Mark
from simt.sim.events import VERBS

from . import drawing, palette
from .drawing import SMALL, count

MOST_CHARACTERS = 52  # of a source line
ENDED, WAITING, RUNNING, SKIPPING = range(4)


def barrier_times(recording: Recording) -> list[int]:
    """Where on its tape the block passes a barrier."""
    return [t for t, event in enumerate(recording.tape) if isinstance(event.node, ir.Barrier)]


def _source(place: ir.Location, indent: int = 0) -> str:
    text = " " * indent + place.text.partition("  #")[0].strip()
    text = text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"
    return f"{place.line:>4}  {text}"


def _indent(place: ir.Location) -> int:
    text = place.text.expandtabs(4)
    return len(text) - len(text.lstrip())


def _list_source(ax: Axes, lines: list[str]) -> None:
    """Put a line of source to the left of each row."""
    width = max(map(len, lines))
    labels = [line.ljust(width, "\N{NO-BREAK SPACE}") for line in lines]
    ax.set_yticks(np.arange(len(lines)) + 0.5, labels, size=SMALL, **drawing.MONOSPACE)
    ax.tick_params(length=0)


def _source_inches(lines: list[str]) -> float:
    return max(map(len, lines)) * 0.6 * SMALL / 72


def divergence(
    trace: Any, warp: int = 0, *, start: int | None = None, rows: int = 32, ax: Axes | None = None
) -> Figure:
    """Show which lanes of a warp run each statement, in the order that the warp ran them.

    At most `rows` statements are drawn, from step `start` of the trace. By default a long run
    starts just before its lanes first part. Calls into the tile library count as one statement.
    """
    recording = recording_of(trace)
    warp = drawing.choose("warp", warp, -(-recording.threads // WARP_SIZE))
    rows = drawing.choose("rows", rows, 201, least=1)
    steps, codes = _lane_states(recording, slice(warp * WARP_SIZE, (warp + 1) * WARP_SIZE))
    active, lanes = (codes >= RUNNING).sum(axis=1), codes.shape[1]
    if start is None:
        parting = int((codes != RUNNING).any(axis=1).argmax())
        first = max(0, min(parting - 4, len(steps) - rows))
    else:
        first = bisect_left(steps, drawing.choose("start", start, steps[-1] + 1))
    shown = slice(first, first + rows)

    places = [recording.steps[step].location for step in steps[shown]]
    indents = [sum(map(_indent, place.stack)) // 2 for place in places]
    lines = [_source(x, indent - min(indents)) for x, indent in zip(places, indents, strict=True)]
    title = f"Warp {warp} of {recording.title}: {active.mean():.1f} of {WARP_SIZE} lanes on average"
    note = (
        "A warp runs one statement at a time, from the top down, and the number beside each is its "
        f"active lanes. The average is counted over all {count(len(steps), 'statement')}"
    )
    note += f"; these are steps {steps[first]} to {steps[shown][-1]}." if steps[rows:] else "."
    width = _source_inches(lines) + max(0.15 * lanes, 2.5) + 2
    ax = drawing.panel(ax, width, max(0.2 * len(lines), 0.9) + 0.5, title, note)

    fills = [palette.PAPER, palette.INACTIVE, *(palette.warp_fill(warp, x) for x in (0.35, 0.88))]
    drawing.cells(ax, codes[shown], fills)
    drawing.hatch(ax, codes[shown] == SKIPPING)
    drawing.rule(ax, range(len(lines) + 1), range(lanes + 1))
    drawing.Labels(ax, [(y, x, "·") for y, x in np.argwhere(codes[shown] == WAITING)])
    drawing.box(ax, 0, lanes, len(lines), 2, facecolor=palette.PAPER)
    drawing.Labels(ax, [(y, lanes, str(n)) for y, n in enumerate(active[shown])], (1, 2))
    drawing.number_axes(ax, [], drawing.spaced(0, lanes), "", "lane")
    _list_source(ax, lines)
    ax.set(xlim=(0, lanes + 2), ylim=(len(lines), 0))
    key = {
        RUNNING: drawing.swatch("runs", fills[RUNNING]),
        SKIPPING: drawing.swatch("skips an access", **drawing.HATCHED),
        WAITING: drawing.swatch("· waits", fills[WAITING]),
        ENDED: drawing.swatch("has no more to do", edgecolor=palette.HATCH, lw=0.6),
    }
    drawing.legend(ax, [entry for code, entry in key.items() if code in codes[shown]])
    return drawing.figure_of(ax)


def _lane_states(recording: Recording, threads: slice) -> tuple[list[int], Any]:
    """The steps that some of these threads run, and what each thread does at each."""
    steps = [
        step.index
        for step in recording.steps
        if step.mask[threads].any() and recording.outside_library(step.index) == step.index
    ]
    if not steps:
        raise ValueError(f"this warp of {recording.title} ran no statement")
    masks = np.array([recording.steps[step].mask[threads] for step in steps])
    runs_later = np.logical_or.accumulate(masks[::-1])[::-1]
    codes = np.select([masks, runs_later], [RUNNING, WAITING], ENDED)
    for access in recording.accesses:
        caller = recording.outside_library(access.step)
        if not access.made and caller != access.step and access.mask[threads].any():
            codes[bisect_left(steps, caller), access.mask[threads]] = SKIPPING
    return steps, codes


class Row(NamedTuple):
    """A line of the race figure: what each of the two threads does, or a band across both."""

    source: str = ""
    actions: tuple[str, str] = ("", "")
    racing: tuple[bool, bool] = (False, False)
    band: str = ""


BARRIER, MISSING = "barrier", "nothing orders them"


def race(source: Any, index: int = 0, *, ax: Axes | None = None) -> Figure:
    """Show the two threads of a race, and their accesses between the barriers around it.

    `source` is the trace of a launch that faulted, and `index` picks one of its races. From a
    `KernelFault` or a finding, only the two accesses themselves can be drawn.
    """
    recording = None if isinstance(source, KernelFault | Finding) else recording_of(source)
    findings = [source] if isinstance(source, Finding) else (recording or source).findings
    if not (races := [finding for finding in findings if finding.kind == "race"]):
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in findings)) or "none"
        raise ValueError(f"there is no race to draw; the findings are: {kinds}")
    finding = races[drawing.choose("index", index, len(races))]
    first, second = parties = finding.parties
    marks = recording.sightings[findings.index(finding)].marks if recording else ()
    if recording and len(marks) == 2 and all(mark.access for mark in marks):
        rows, warps = _story(recording, marks), [mark.thread // WARP_SIZE for mark in marks]
    else:
        rows, warps = _bare_story(first, second), []

    lines = [row.source for row in rows]
    title = finding.summary[0].upper() + finding.summary[1:].replace("`", "")
    note = f"{finding.explanation}\nTry: {finding.hint}"
    longest = max(len(action) for row in rows for action in row.actions)
    width = _source_inches(lines) + max(5.6, 0.15 * longest)
    ax = drawing.panel(ax, width, 0.36 * len(rows) + 0.5, title, note)
    fills = [palette.warp_fill(warp, 0.7) for warp in warps] or [palette.INACTIVE] * 2
    for y, row in enumerate(rows):
        _draw_row(ax, y, row, fills)
    ends = [next(y for y, row in enumerate(rows) if row.racing[side]) for side in (0, 1)]
    both = {"arrowstyle": "<|-|>", "color": palette.FAULT, "lw": 1.6}
    drawing.arrow(ax, (ends[0] + 0.5, 4), (ends[1] + 0.5, 5), **both)
    ax.vlines([2, 7], 0, len(rows), palette.HATCH, zorder=0)
    names = [_name(party, first.block != second.block) for party in parties]
    names = [f"{x}\nwarp {warp}" for x, warp in zip(names, warps, strict=False)] or names
    ax.set_xticks([2, 7], names, size=drawing.TEXT)
    ax.xaxis.tick_top()
    _list_source(ax, lines)
    ax.set(xlim=(-0.1, 9.1), ylim=(len(rows), 0), frame_on=False)
    return drawing.figure_of(ax)


def _name(party: Party, with_block: bool) -> str:
    block, thread = (x if x[1:] else x[0] for x in (party.block, party.thread))
    return f"block {block}, " * with_block + f"thread {thread}"


def _bare_story(first: Party, second: Party) -> list[Row]:
    return [
        Row(_source(first.location.user), (first.action, ""), (True, False)),
        Row(band=MISSING),
        Row(_source(second.location.user), ("", second.action), (False, True)),
    ]


def _story(recording: Recording, marks: tuple[Mark, ...]) -> list[Row]:
    """The racing accesses, their neighbours on the same memory, and the barriers on each side."""
    racing = sorted((mark.access for mark in marks if mark.access), key=lambda x: x.time)
    barriers = barrier_times(recording)
    before = [time for time in barriers if time < racing[0].time][-1:]
    after = [time for time in barriers if time > racing[1].time][:1]
    accesses = [
        access
        for access in sorted(recording.accesses, key=lambda access: access.time)
        if access.made and access.memory is racing[0].memory
        if all(t < access.time for t in before) and all(access.time < t for t in after)
        if any(access.mask[mark.thread] for mark in marks)
    ]
    at, rows, omitted = [accesses.index(access) for access in racing], list[Row](), 0
    for position, access in enumerate(accesses):
        if min(abs(position - each) for each in at) > 1:
            omitted += 1
            continue
        rows += _gap(omitted)
        if position == at[1] != at[0]:
            rows.append(Row(band=MISSING))
        verb, omitted = VERBS[type(access.node)], 0
        one, other = (
            f"{verb} {access.element(m.thread)}" * bool(access.mask[m.thread]) for m in marks
        )
        involved = marks[0].access is access, marks[1].access is access
        rows.append(Row(_source(access.node.location.user), (one, other), involved))
    opening, closing = (
        [Row(_source(recording.tape[t].node.location.user), band=BARRIER) for t in times]
        or [Row(band=otherwise)]
        for times, otherwise in ((before, "the kernel starts"), (after, "the kernel ends"))
    )
    return [*opening, *rows, *_gap(omitted), *closing]


def _gap(omitted: int) -> list[Row]:
    return [Row(band=count(omitted, "more access", "more accesses"))] if omitted else []


def _draw_row(ax: Axes, y: int, row: Row, fills: list[str]) -> None:
    centred: dict[str, Any] = {"ha": "center", "va": "center", "size": SMALL, "zorder": 7}
    backing = {"facecolor": ax.get_facecolor(), "lw": 0, "pad": 2}
    if row.band == BARRIER:
        drawing.box(ax, y + 0.2, 0, 0.6, 9, facecolor=palette.MUTED)
        ax.text(4.5, y + 0.52, row.band, color=palette.PAPER, weight="bold", **centred)
    elif row.band == MISSING:
        ax.hlines(y + 0.5, 0, 9, palette.FAULT, "dashed", lw=1.2)
        ax.text(2, y + 0.5, row.band, color=palette.FAULT, bbox=backing, **centred)
    elif row.band:
        ax.text(2, y + 0.5, row.band, style="italic", bbox=backing, **centred)
    for left, action, racing, fill in zip((0, 5), row.actions, row.racing, fills, strict=True):
        if action:
            drawing.box(ax, y + 0.12, left, 0.76, 4, facecolor=fill)
            drawing.Labels(ax, [(y, left, action)], (1, 4))
        if racing:
            drawing.outline(ax, y + 0.12, left, 0.76, 4, edgecolor=palette.FAULT, lw=2.2)
