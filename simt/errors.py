"""What can go wrong, and how it is told: what happened, where in the user's source, what to try."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from simt.ir import Location


class SimtError(Exception):
    """The base of the errors that simt raises about a kernel or a launch."""


class LaunchError(SimtError, ValueError):
    """A launch that no GPU would accept: its arguments, its dimensions or its memory."""


class BackendError(SimtError, RuntimeError):
    """The chosen back end cannot run on this machine, or the GPU reported a failure."""


class CompileError(SimtError):
    """Code that is not in the kernel language."""

    def __init__(self, message: str, hint: str = "", location: Location | None = None) -> None:
        super().__init__(message)
        self.message, self.hint, self.location = message, hint, location

    def __str__(self) -> str:
        lines = [self.message]
        for place in self.location.stack if self.location else ():
            lines += [f"  {place}, in {place.function}", *_underlined(place)]
        return "\n".join([*lines, paragraph(f"Try: {self.hint}")] if self.hint else lines)


def paragraph(text: str) -> str:
    """Break prose into lines, since a terminal or a notebook would break it within words."""
    return textwrap.fill(text, 96, break_long_words=False, break_on_hyphens=False)


def _underlined(place: Location) -> list[str]:
    source = place.text.encode()
    start, end = (
        len(source[:c].decode(errors="ignore").lstrip().expandtabs()) for c in place.columns
    )
    carets = " " * start + "^" * max(end - start, 1)
    return [f"    {place.text.lstrip().expandtabs()}", f"    {carets}"]


@dataclass(frozen=True)
class Party:
    """One thread's part in a finding. Blocks and threads have as many axes as the launch gave."""

    location: Location
    block: tuple[int, ...]
    thread: tuple[int, ...]
    action: str  # "writes tile[1, 0]"


@dataclass(frozen=True)
class Finding:
    """One fault, or one piece of advice, at one place in the source."""

    kind: str  # "race", "out-of-bounds", "uninitialized", "misaligned", "deadlock", ...
    summary: str  # "race on shared array `tile` in transpose"
    parties: tuple[Party, ...]
    explanation: str
    hint: str
    count: int = 1  # how many threads or elements are affected

    @property
    def lines(self) -> tuple[int, ...]:
        """The lines involved, in the user's own source."""
        return tuple(dict.fromkeys(party.location.user.line for party in self.parties))

    def __str__(self) -> str:
        blocks = {party.block for party in self.parties}
        one_block = len(blocks) == 1
        rows = [self.summary + (f", block {_point(*blocks)}" if one_block else "")]
        places = [party.location.user for party in self.parties]
        name_width = max((len(str(place)) for place in places), default=0)
        text_width = max((len(place.text.strip()) for place in places), default=0)
        for party, place in zip(self.parties, places, strict=True):
            who = "" if one_block else f"block {_point(party.block)}, "
            who += f"thread {_point(party.thread)} {party.action}"
            rows.append(f"  {place!s:<{name_width}}   {place.text.strip():<{text_width}}    {who}")
            if place is not party.location:
                rows.append(f"    inside {party.location.function}, {party.location}")
        return "\n".join([*rows, paragraph(self.explanation), paragraph(f"Try: {self.hint}")])


def _point(coordinates: tuple[int, ...]) -> str:
    return str(coordinates[0] if len(coordinates) == 1 else coordinates)


class KernelFault(SimtError):
    """A simulated launch did something that is wrong, or undefined, on a GPU."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = tuple(findings)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.findings))
