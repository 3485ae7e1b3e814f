"""One step of a trace: some threads are about to run a source statement."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.errors import Finding

from .tape import Access, Mask
from .variables import Reader, parse

if TYPE_CHECKING:
    from .recording import Recording

WIDTH = 100  # of a printed step
MAX_PRINTED = 8  # accesses


@dataclass(frozen=True, repr=False)
class Step:
    """Variables and memory are as they are *before* the statement; accesses are what it will do."""

    recording: Recording
    index: int

    @property
    def time(self) -> int:
        """Where on the tape it starts."""
        return self.recording.step_times[self.index]

    @property
    def node(self) -> ir.Step:
        """Its mark in the IR."""
        node: ir.Step = self.recording.tape[self.time].node
        return node

    @property
    def location(self) -> ir.Location:
        """The statement, and the calls that led to it."""
        return self.node.location

    @property
    def line(self) -> int:
        """The statement's first line, in its own file."""
        return self.location.line

    @property
    def text(self) -> str:
        """That line of source."""
        return self.location.text.strip()

    @property
    def depth(self) -> int:
        """How many calls deep it is."""
        return self.recording.depths[self.index]

    @property
    def mask(self) -> Mask:
        """Which threads run it. Thread `t` is lane `t % 32` of warp `t // 32`."""
        return self.recording.tape[self.time].mask

    def _touches(self) -> list[Access]:
        return self.recording.accesses_within(self.index, self.recording.ends[self.index])

    @property
    def accesses(self) -> list[Access]:
        """What it and the calls in it do to global, shared and constant memory."""
        return [access for access in self._touches() if access.made]

    @property
    def skipped(self) -> list[Access]:
        """The accesses that its tests and predicates keep threads from making."""
        fault = self.recording.faulting_access
        return [access for access in self._touches() if not access.made and access is not fault]

    @property
    def findings(self) -> list[Finding]:
        """Those that a thread has a part in here."""
        sightings = self.recording.sightings
        return [each.finding for each in sightings if self.index in (m.step for m in each.marks)]

    # Variables

    def _scopes(self) -> Iterator[tuple[ir.Location | None, ir.Scope]]:
        """Each call that is in progress, innermost first, with the place that it was made at."""
        scope: ir.Scope | None = self.node.scope
        for place in reversed(self.location.stack):
            if scope is not None:
                yield place.caller, scope
                scope = scope.caller

    @property
    def names(self) -> list[str]:
        """The variables of this call, then those of its callers."""
        return list(dict.fromkeys(name for _, scope in self._scopes() for name in scope.variables))

    def __contains__(self, name: str) -> bool:
        return _as_python_reads(name) in self.names

    def _find(self, name: str) -> tuple[ir.Location | None, Any]:
        for call, scope in self._scopes():
            if name in scope.variables:
                return call, scope.variables[name]
        raise KeyError(
            f"`{name}` has no value before {self.location}; there are {', '.join(self.names)}"
        )

    def _sources(self, name: str, threads: Mask) -> Iterator[tuple[Reader, Any]]:
        """Where these threads keep a variable. Those that are not running may be elsewhere."""
        call = self._find(name)[0]
        resting = defaultdict(lambda: np.zeros_like(threads), {self.index: threads & self.mask})
        for thread in np.flatnonzero(threads & ~self.mask).tolist():
            resting[self.recording.resting_step(self.index, thread)][thread] = True
        for index, some in resting.items():
            step = self.recording.steps[index]
            theirs = next((scope.variables for at, scope in step._scopes() if at is call), {})
            if some.any() and name in theirs:
                yield Reader(self.recording, self.time, some, step.time), theirs[name]

    def __getitem__(self, expression: str) -> NDArray[Any]:
        """A variable or a field, such as `"it.predicates"`, with a row for each thread.

        A pointer reads as its offset in elements. If some threads are not running and have no such
        variable, the result is a masked array.
        """
        name, path = parse(expression)
        everyone = np.ones_like(self.mask)
        parts = [(r.threads, r.array(x, path)) for r, x in self._sources(name, everyone)]
        first = parts[0][1]
        if len(first) == len(everyone):
            return first
        parts = [part for part in parts if part[1].shape[1:] == first.shape[1:]]
        dtype = np.result_type(*(rows for _, rows in parts))
        whole = np.ma.MaskedArray(np.zeros((len(everyone), *first.shape[1:]), dtype), mask=True)
        for threads, rows in parts:
            whole[threads] = rows
        return whole if np.ma.is_masked(whole) else np.asarray(whole.data)

    def thread(self, thread: int | Sequence[int]) -> dict[str, Any]:
        """One thread's variables, as objects like those it would have on the host."""
        number = self.recording.thread_number(thread)
        only = np.arange(len(self.mask)) == number
        return {
            name: reader.rebuild(value, number)
            for name in self.names
            for reader, value in self._sources(name, only)
        }

    # Shared memory

    @property
    def shared(self) -> dict[str, NDArray[Any]]:
        """Each shared array, by its name. What nobody has written reads as 0."""
        return self._shared("bytes")

    @property
    def writers(self) -> dict[str, NDArray[Any]]:
        """For each element of `shared`, the thread that last wrote it, or -1."""
        return self._shared("writers")

    def _shared(self, part: str) -> dict[str, NDArray[Any]]:
        reader = Reader(self.recording, self.time, np.ones_like(self.mask))
        return {name: reader.view(x, 0, part) for name, x in self.recording.shared_arrays.items()}

    # Printing

    def __repr__(self) -> str:
        return f"<step {self.index} at {self.location}: {self.text}>"

    def __str__(self) -> str:
        calls = " > ".join(place.function for place in self.location.stack)
        rows = [f"step {self.index} (0 to {len(self.recording.steps) - 1}): {calls}"]
        rows.append(f"{self.location}   {self.text}")
        table = list(self._lane_rows())
        code = _as_python_reads(self.text.partition("#")[0])
        mentioned = re.findall(r"(?<![\w.])[^\W\d]\w*", code)
        for name in dict.fromkeys(each for each in mentioned if each in self.node.scope.variables):
            table.append((name, self._summary(name)))
        touches = self._touches()
        table += map(self._access_row, touches[:MAX_PRINTED])
        if touches[MAX_PRINTED:]:
            table.append(("", f"and {len(touches) - MAX_PRINTED:,} more accesses"))
        width = max(len(label) for label, _ in table)
        rows += [_clipped(f"  {label:<{width}}  {text}") for label, text in table]
        return "\n".join([*rows, *(f"! {finding.summary}" for finding in self.findings)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self) if printer.indentation else str(self))

    def _lane_rows(self) -> Iterator[tuple[str, str]]:
        marks = np.where(self.mask, "#", ".")
        for access in self.skipped:
            marks[access.mask] = "/"
        for access in self.accesses:
            marks[access.mask & (marks == "/")] = "%"
        warps = [
            "".join(marks[at : at + ir.WARP_SIZE]) for at in range(0, len(marks), ir.WARP_SIZE)
        ]
        starts = [w for w, lanes in enumerate(warps) if w == 0 or lanes != warps[w - 1]]
        legend = {"#": "runs", "%": "skips some accesses", "/": "skips all", ".": "inactive"}
        key = "".join(f"   {mark} {means}" for mark, means in legend.items() if mark in marks)
        for first, end in zip(starts, [*starts[1:], len(warps)], strict=True):
            label = f"warp {first}" if end == first + 1 else f"warps {first}-{end - 1}"
            yield label, warps[first] + ("" if first else key)

    def _access_row(self, access: Access) -> tuple[str, str]:
        threads = np.flatnonzero(access.mask)
        elsewhere = threads[access.offset_bytes[threads] != access.offset_bytes[threads[0]]]
        ends = [int(threads[0]), *elsewhere[-1:].tolist()]
        names = [access.element(thread) for thread in ends]
        if access.node.address.shape is None:
            names = [f"{access.name}{at}" for at in self.recording.position(access)[ends].tolist()]
        verb = "faults at" if access is self.recording.faulting_access else "skips"
        count = f"{len(threads)} thread{'s' * (len(threads) > 1)}"
        label = access.kind if access.made else f"{verb} {access.kind}"
        return label, f"{' ... '.join(names)}   ({access.space}, {count})"

    def _summary(self, name: str) -> str:
        """A number across the running threads, or the first one's view of anything else."""
        value, first = self._find(name)[1], int(self.mask.argmax())
        reader = Reader(self.recording, self.time, self.mask)
        if isinstance(value, ir.View) and value.shape is not None:
            return f"{value.element}{[int(reader.vector(x)[first]) for x in value.shape]}"
        if isinstance(value, ir.Register):
            numbers = [str(x) for x in reader.vector(value)[self.mask]]
            shown = numbers if len(numbers) <= 8 else [*numbers[:6], "...", numbers[-1]]
            return numbers[0] if len(set(numbers)) == 1 else " ".join(shown)
        with np.printoptions(legacy="1.25"):
            own = reader.rebuild(value, first)
            plain = repr(own) == object.__repr__(own)
            text = f"{type(own).__name__}(...)" if plain else " ".join(repr(own).split())
        return text if own is value or plain else f"thread {first}: {text}"


def _as_python_reads(code: str) -> str:
    """Python normalises names, so that a typed micro sign is the Greek letter."""
    return unicodedata.normalize("NFKC", code)


def _clipped(row: str) -> str:
    return row if len(row) <= WIDTH else row[: WIDTH - 3] + "..."
