"""A profile: the counts of every launch in a `with` block, by source line and by array."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from simt import ir
from simt.launch import Launch
from simt.observers.profiler import report
from simt.observers.profiler.counters import Counters
from simt.observers.profiler.counting import Counting, Entry
from simt.observers.profiler.requests import Request
from simt.runtime.backend import Watcher, watching
from simt.sim.events import Observer
from simt.sim.simulate import Simulation


@dataclass(eq=False)
class Line:
    """One source line's counts. `line.barriers` is short for `line.counters.barriers`."""

    location: ir.Location
    text: str
    counters: Counters = field(default_factory=Counters)
    requests: list[Request] = field(default_factory=list)  # the worst of each kind, for each array

    @property
    def number(self) -> int:
        """The line's number in its file."""
        return self.location.line

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "counters":
            raise AttributeError(name)
        return getattr(self.counters, name)

    def __getitem__(self, name: str) -> Any:
        return self.counters[name]

    def __repr__(self) -> str:
        return f"<{self.location} `{self.text.strip()}`: {self.counters}>"


class Profile(Watcher):
    """What `simt.profile()` collects. Print it, or end a notebook cell with it, for the listing."""

    def __init__(self) -> None:
        self.totals = Counters()
        self.arrays: dict[str, Counters] = {}  # the memory counters, by the array's name
        self.launches: Counter[str] = Counter()  # by the kernel's name
        self._lines: dict[tuple[str, int], Line] = {}

    def observers(self, launch: Launch) -> list[Observer]:
        return [Counting(self._add)]

    def _add(self, simulation: Simulation, entries: list[Entry]) -> None:
        self.launches[simulation.launch.kernel.name] += 1
        self.totals += Counters(shared_bytes_per_block=simulation.shared_bytes)
        by_line: dict[Line, list[Counters]] = {}
        for location, counters, worst in entries:
            place = charged_to(location)
            if (line := self._lines.get(place[:2])) is None:
                line = self._lines[place[:2]] = Line(place, place.text)
            by_line.setdefault(line, []).append(counters)
            if worst:
                self.arrays[worst.array] = self.arrays.get(worst.array, Counters()) + counters
                line.requests = _worst_of_each_kind([*line.requests, worst])
        for line, parts in by_line.items():
            added = sum(parts, Counters())
            line.counters += added
            self.totals += added

    @property
    def lines(self) -> list[Line]:
        """Every line that ran, in source order within each file."""
        files = list(dict.fromkeys(file for file, _ in self._lines))
        return sorted(self._lines.values(), key=lambda x: (files.index(x.location.file), x.number))

    def line(self, which: int | str) -> Line:
        """Find the one line with this number, or with this text in it."""
        found = [
            line
            for line in self.lines
            if (which in line.text if isinstance(which, str) else which == line.number)
        ]
        if len(found) != 1:
            places = ", ".join(str(line.location) for line in found or self.lines)
            problem = f"{len(found)} lines match" if found else "no line that ran matches"
            raise LookupError(
                f"{problem} {which!r}; choose from: {places or 'nothing was launched'}"
            )
        return found[0]

    @property
    def worst_line(self) -> Line | None:
        """The line that wastes most, or None if none wastes anything worth a mention."""
        return report.diagnose(self)[0]

    @property
    def verdict(self) -> str:
        """A sentence that names the worst line, and one on what to try."""
        return report.diagnose(self)[1]

    def __str__(self) -> str:
        return report.text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return report.html(self)


def charged_to(location: ir.Location) -> ir.Location:
    """Choose the line of a call stack that pays: the innermost of the user's own.

    A library kernel has none. There it is the line of the kernel's own functions that calls into an
    object, so `a.fetch()` and `b.fetch()` stay apart though they end in the same iterator.
    """
    if not location.user.library:
        return location.user
    stack = location.stack
    folder = PurePath(stack[0].file).parent
    for place, callee in pairwise(stack):
        if "." in callee.function or PurePath(callee.file).parent != folder:
            return place
    return location


def _worst_of_each_kind(requests: list[Request]) -> list[Request]:
    worst: dict[tuple[str, str, str], Request] = {}
    for request in requests:
        key = request.space, request.kind, request.array
        if key not in worst or request.rank > worst[key].rank:
            worst[key] = request
    return list(worst.values())


@contextmanager
def profile() -> Iterator[Profile]:
    """Count the memory traffic, lanes and arithmetic of every launch made inside the `with`."""
    result = Profile()
    with watching(result):
        yield result
