"""A profile in words: the annotated listing, the totals and the verdict, as text and as HTML."""

import re
import textwrap
from collections.abc import Callable, Iterator
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from simt.errors import paragraph
from simt.ir import WARP_SIZE
from simt.observers.profiler.counters import Counters
from simt.observers.profiler.requests import UNITS

if TYPE_CHECKING:
    from simt.observers.profiler.profiles import Line, Profile

NEGLIGIBLE = 0.1  # Waste below this share of what a whole run uses of a resource goes unmentioned.


class Cell(NamedTuple):
    """An entry of the listing."""

    text: str = ""
    wasteful: bool = False


def _beside(actual: int, ideal: int) -> Cell:
    return Cell(f"{actual:,} / {ideal:,}" if actual else "", actual > ideal)


def _count(number: int) -> Cell:
    return Cell(f"{number:,}" if number else "")


def _lanes(c: Counters) -> Cell:
    return Cell(f"{c.active_lanes:.1f}" if c.instructions else "")


def _divergent(c: Counters) -> Cell:
    split = c.divergent_branches
    return Cell(f"{split:,} of {c.branches:,}" if split else "", bool(split))


COLUMNS: dict[str, Callable[[Counters], Cell]] = {
    "sectors / ideal": lambda c: _beside(c.global_sectors, c.global_ideal_sectors),
    "wavefronts / ideal": lambda c: _beside(c.shared_wavefronts, c.shared_ideal_wavefronts),
    "atomics": lambda c: _count(c.atomics)._replace(wasteful=c.atomic_collisions > 0),
    "barriers": lambda c: _count(c.barriers),
    "divergent": _divergent,
    "math": lambda c: _count(c.math_operations),
    "lanes": _lanes,
}


class Row(NamedTuple):
    """A line of the listing. One that cost nothing may be there only to keep the code whole."""

    number: int
    source: str
    cells: list[Cell]
    worst: bool = False


def listing(profile: Profile) -> tuple[list[str], list[tuple[str, list[Row]]]]:
    """Return the columns that have anything in them, and the rows under each function's name.

    The user's functions are listed whole. Of the library's, only the lines that cost something are.
    """
    columns = [name for name, cell in COLUMNS.items() if cell(profile.totals).text]
    worst, blank, sections = profile.worst_line, [Cell()] * len(columns), []
    for (file, function), group in groupby(profile.lines, _home):
        lines = list(group)
        rows = {
            x.number: Row(x.number, x.text, [COLUMNS[c](x.counters) for c in columns], x is worst)
            for x in lines
        }
        if (place := lines[0].location).library:
            shown = [row for row in rows.values() if any(cell.text for cell in row.cells[:-1])]
        else:
            shown = [
                rows.get(n) or Row(n, place._replace(line=n).text, blank)
                for n in range(min(rows), max(rows) + 1)
            ]
        sources = textwrap.dedent("\n".join(row.source.expandtabs(4) for row in shown)).split("\n")
        if shown:
            dedented = [row._replace(source=x) for row, x in zip(shown, sources, strict=True)]
            sections.append((f"{function}, in {file}", dedented))
    return columns, sections


def _home(line: Line) -> tuple[str, str]:
    return str(line.location).rpartition(":")[0], line.location.function.rpartition("<locals>.")[2]


def summary(totals: Counters) -> Iterator[tuple[str, str]]:
    """Describe the totals that are not zero, each under a label."""
    for space, unit in UNITS.items():
        for kind in ("load", "store"):
            name = f"{space}_{kind}"
            if requests := totals[f"{name}_requests"]:
                cost, ideal = totals[f"{name}_{unit}"], totals[f"{name}_ideal_{unit}"]
                words = f"{_of(requests, 'request')}, {_of(cost, unit[:-1])} (ideal {ideal:,})"
                conflicts = f", {_of(cost - ideal, 'bank conflict')}" if space == "shared" else ""
                yield f"{space} {kind}s", words + conflicts
    if totals.atomics:
        spaces = f"{totals.global_atomics:,} global, {totals.shared_atomics:,} shared"
        yield "atomics", f"{spaces}; {totals.atomic_collisions:,} collide within a warp"
    split = f"{totals.divergent_branches:,} of {totals.branches:,} branches diverge"
    active = f"{totals.active_lanes:.1f} of {WARP_SIZE} active on average"
    yield "lanes", f"{active}; {split}" if totals.branches else active
    if totals.barriers:
        yield "barriers", f"{totals.barriers:,}, over all blocks"
    if totals.warp_exchanges:
        yield "warp exchanges", f"{totals.warp_exchanges:,}"
    if totals.arithmetic:
        yield "arithmetic", ", ".join(f"{n:,} {t}" for t, n in totals.arithmetic.most_common())
    if totals.arithmetic_intensity:
        yield "intensity", f"{totals.arithmetic_intensity:.3g} math operations per global byte"
    if totals.shared_bytes_per_block:
        yield "shared memory", f"{totals.shared_bytes_per_block:,} bytes per block"


def _of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def diagnose(profile: Profile) -> tuple[Line | None, str]:
    """Find the line that wastes the largest share of any one resource, and explain it."""
    if not profile.launches:
        return None, "No kernel was launched inside this profile."
    wastes = [(*w, x) for x in profile.lines for w in _wastes(x, profile.totals)]
    share, problem, hint, line = max(wastes, key=lambda w: w[0], default=(0, "", "", None))
    if line is None or share < NEGLIGIBLE:
        return None, "No line wastes a tenth of the sectors, wavefronts, atomics or lanes."
    return (
        line,
        f"The worst line is {line.location}, `{line.text.strip()}`: {problem}. Try: {hint}.",
    )


def _wastes(line: Line, totals: Counters) -> Iterator[tuple[float, str, str]]:
    c = line.counters
    if wasted := c.global_sectors - c.global_ideal_sectors:
        yield (
            wasted / totals.global_sectors,
            f"it moves {_of(c.global_sectors, 'sector')} where {c.global_ideal_sectors:,} would do"
            + _blame(line, "global"),
            "let neighbouring lanes touch neighbouring elements, from a multiple of 32 bytes",
        )
    if wasted := c.shared_wavefronts - c.shared_ideal_wavefronts:
        yield (
            wasted / totals.shared_wavefronts,
            f"bank conflicts make it take {c.shared_wavefronts:,} wavefronts where "
            f"{c.shared_ideal_wavefronts:,} would do" + _blame(line, "shared"),
            "pad or swizzle the rows, so that a warp's words fall in different banks",
        )
    if c.atomic_collisions:
        yield (
            c.atomic_collisions / totals.atomics,
            f"{c.atomic_collisions:,} of its {c.atomics:,} atomics wait for another lane's "
            "on the same element",
            "combine the values within each warp or block first",
        )
    if c.idle_instructions:
        yield (
            c.idle_instructions / totals.instructions,
            f"it runs with {c.active_lanes:.1f} of {WARP_SIZE} lanes active",
            "give the work to adjacent threads, so that warps are either full or idle",
        )


def _blame(line: Line, space: str) -> str:
    requests = [r for r in line.requests if r.space == space and r.kind != "atomic"]
    worst = max(requests, key=lambda request: request.rank)
    direction = "from" if worst.kind == "load" else "to"
    return f", up to {worst.cost} for one warp's {worst.kind} {direction} `{worst.array}`"


def _title(profile: Profile) -> str:
    names = (name if n == 1 else f"{name} ({n:,} launches)" for name, n in profile.launches.items())
    return f"Profile of {', '.join(names)}, counted by the simulator"


def text(profile: Profile) -> str:
    """The report for a terminal. A `!` marks waste, and a `>` the worst line."""
    verdict = profile.verdict
    if not profile.launches:
        return verdict
    columns, sections = listing(profile)
    cells = [row.cells for _, rows in sections for row in rows]
    widths = [max([len(x), *(len(row[i].text) for row in cells)]) for i, x in enumerate(columns)]

    def row(mark: str, cells: list[Cell], rest: str) -> str:
        padded = zip(cells, widths, strict=True)
        return mark + " ".join(f"{c.text:>{w}}{' !'[c.wasteful]}" for c, w in padded) + rest

    lines = [_title(profile), "", row(" ", [Cell(name) for name in columns], "  line")]
    for heading, rows in sections:
        lines.append(row(" ", [Cell()] * len(columns), f"        # {heading}"))
        lines += [row(" >"[x.worst], x.cells, f" {x.number:>5}  {x.source}".rstrip()) for x in rows]
    lines += ["", *(f"{label:<16}{words}" for label, words in summary(profile.totals)), ""]
    lines += map(paragraph, verdict.replace(". Try: ", ".\nTry: ").split("\n"))
    return "\n".join(lines)


def html(profile: Profile) -> str:
    """The report for a notebook. It takes the page's own colours, so it suits light and dark."""
    verdict = profile.verdict
    if not profile.launches:
        return f"<p>{verdict}</p>"

    def cell(content: str, style: str = "", tag: str = "td", span: int = 1) -> str:
        style = f"padding:1px 8px;white-space:pre;text-align:right;{style}"
        return f'<{tag} colspan="{span}" style="{style}">{escape(content)}</{tag}>'

    left, waste = "text-align:left;", "background:#d55e0040;font-weight:bold;"
    columns, sections = listing(profile)
    rows = ["".join(cell(name, tag="th") for name in ("line", "", *columns))]
    for heading, members in sections:
        rows.append(cell("") + cell(heading, left + "font-style:italic", span=len(columns) + 1))
        for line_number, source, cells, worst in members:
            number = cell(f"{'▶ ' * worst}{line_number}", waste * worst)
            counts = "".join(cell(each.text, waste * each.wasteful) for each in cells)
            rows.append(number + cell(source, left + "font-family:monospace") + counts)
    totals = [cell(x, left, "th") + cell(words, left) for x, words in summary(profile.totals)]
    tables = "<br>".join(f"<table><tr>{'</tr><tr>'.join(x)}</tr></table>" for x in (rows, totals))
    verdict = re.sub("`(.+?)`", r"<code>\1</code>", escape(verdict))
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(_title(profile))}</b></p>{tables}<p>{verdict}</p></div>"
    )
