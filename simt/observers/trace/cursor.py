"""A position in a trace, with a debugger's moves. Each of them also goes `back`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from .step import Step
from .tape import TraceError, in_tile_library

if TYPE_CHECKING:
    from .recording import Recording


class Cursor:
    """A move returns the step that it reaches. If there is none, it stays put and returns None.

    Like a breakpoint, a search from the very beginning can stop at the first step.
    """

    def __init__(self, recording: Recording, step: int | Step | None) -> None:
        if not recording.steps:
            raise TraceError(f"{recording.title} ran no statement before the launch ended")
        self.recording, self.step = recording, recording.step(0 if step is None else step)
        self._started = step is not None
        self.thread: int | None = None

    def __repr__(self) -> str:
        return str(self.step) + ("" if self.thread is None else f"\nfollowing thread {self.thread}")

    def follow(self, thread: int | Sequence[int] | None) -> Self:
        """Stop only where this thread runs from now on. None follows them all again."""
        self.thread = None if thread is None else self.recording.thread_number(thread)
        return self

    def seek(self, step: int | Step) -> Step:
        """Go to a step, given itself or its number."""
        self.step, self._started = self.recording.step(step), True
        return self.step

    def until(self, test: Callable[[Step], object], back: bool = False) -> Step | None:
        """Go to the nearest step that passes a test."""
        steps, here = self.recording.steps, self.step.index
        ahead = range(here + 1 if self._started else 0, len(steps))
        for index in range(here - 1, -1, -1) if back else ahead:
            step = steps[index]
            if (self.thread is None or step.mask[self.thread]) and test(step):
                return self.seek(index)
        return None

    def into(self, back: bool = False) -> Step | None:
        """Go one statement, entering any call."""
        return self._move(lambda step: True, back)

    def next(self, back: bool = False) -> Step | None:
        """Go one statement, entering calls except those to the tile library."""
        depth = self.step.depth
        return self._move(lambda s: s.depth <= depth or not in_tile_library(s.location), back)

    def back(self) -> Step | None:
        """Undo `next`."""
        return self.next(back=True)

    def over(self, back: bool = False) -> Step | None:
        """Go one statement, entering no call."""
        depth = self.step.depth
        return self._move(lambda step: step.depth <= depth, back)

    def out(self, back: bool = False) -> Step | None:
        """Leave this call."""
        depth = self.step.depth
        return self._move(lambda step: step.depth < depth, back)

    def to_line(self, line: int, file: str = "", back: bool = False) -> Step | None:
        """Go to a line of the kernel's own file, or of the one whose path ends like `file`."""
        file = file or self.recording.kernel.location.file
        return self.until(lambda s: s.line == line and s.location.file.endswith(file), back)

    def to_barrier(self, back: bool = False) -> Step | None:
        """Go to a `syncthreads`."""
        return self._to(set(self.recording.barriers), back)

    def to_access(self, space: str | None = None, back: bool = False) -> Step | None:
        """Go to a statement that touches "global", "shared" or "constant" memory, or any of them.

        From outside the tile library this is the call to an iterator, with all its accesses.
        """
        if space not in (None, "global", "shared", "constant"):
            raise ValueError(f'the space is "global", "shared" or "constant", not {space!r}')
        steps = {
            access.step
            for access in self.recording.accesses
            if access.made and space in (None, access.space)
            if self.thread is None or access.mask[self.thread]
        }
        inside = in_tile_library(self.step.location)
        return self._to(steps if inside else set(map(self.recording.outside_library, steps)), back)

    def to_finding(self, back: bool = False) -> Step | None:
        """Go to a step at which a thread has its part in a finding."""
        return self._to({m.step for each in self.recording.sightings for m in each.marks}, back)

    def _move(self, test: Callable[[Step], object], back: bool) -> Step | None:
        return self.until(lambda step: step is not self.step and test(step), back)

    def _to(self, steps: set[int], back: bool) -> Step | None:
        return self.until(lambda step: step.index in steps, back)
