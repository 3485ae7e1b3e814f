"""Record one block of a launch, and step through it afterwards in either direction.

recorder    the observer, which keeps one block's share of the simulator's events
replay      runs a launch again, to record the block that faulted
tape        what it keeps; `skipped` adds the accesses that predicates prevented
recording   one launch's tape, indexed by step, call and register
step, variables, positions, cursor, findings   reading a recording
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from simt.errors import Finding
from simt.launch import Launch
from simt.runtime.backend import Watcher, watching
from simt.sim.events import Observer

from .cursor import Cursor
from .recorder import Recorder
from .recording import Recording, number_within
from .replay import FaultChaser
from .step import Step
from .tape import Access, TraceError

__all__ = ["Access", "Cursor", "Recording", "Step", "Trace", "TraceError", "recording_of", "trace"]

MAX_LAUNCHES = 8

type Block = int | Sequence[int]


class Trace(Watcher):
    """The recordings made in one `with`. `steps` and `cursor` are those of the `main` one."""

    needs_steps = True

    def __init__(self, block: Block | None, launch: int | str | None) -> None:
        numbers = block if isinstance(block, tuple | list) else [block]
        if block is not None and not all(isinstance(x, int | np.integer) for x in numbers):
            raise TraceError(f"a block is a number or a tuple (x, y, z), not {block!r}")
        self.block, self.wanted = block, launch
        self.launches: list[Recording] = []  # the first few, and any that faults
        self.seen: list[str] = []  # the kernel of every launch, recorded or not

    def observers(self, launch: Launch) -> list[Observer]:
        self.seen.append(name := launch.kernel.name)
        if self.wanted not in (None, name, len(self.seen) - 1):
            return []
        if self.block is None:
            chaser = FaultChaser(self._keep)
            return [Recorder(launch, 0, chaser.hold), chaser]
        grid = launch.config.grid
        if (number := number_within(self.block, grid)) is not None:
            return [Recorder(launch, number, self._keep)]
        if self.launches:
            return []
        corner = tuple(extent - 1 for extent in grid) if grid[1:] else grid[0] - 1
        raise TraceError(
            f"`{name}` has no block {self.block}: its grid is {' x '.join(map(str, grid))}, so the "
            f"last block is {corner}. Choose another block, "
            "or another launch with `launch=` or --launch."
        )

    def _keep(self, recording: Recording) -> None:
        if len(self.launches) < MAX_LAUNCHES or recording.findings:
            self.launches[MAX_LAUNCHES:] = [recording]

    @property
    def main(self) -> Recording:
        """The first launch with a finding, or else the first of all."""
        if not self.launches:
            made = f"there were {len(self.seen)}: {', '.join(dict.fromkeys(self.seen))}"
            raise TraceError(
                f"no launch matched launch={self.wanted!r}; {made}"
                if self.seen and self.wanted is not None
                else "nothing was recorded; launch a kernel inside `with simt.trace():`"
            )
        return next((each for each in self.launches if each.findings), self.launches[0])

    @property
    def steps(self) -> list[Step]:
        """Every statement that the block's threads started, in order."""
        return self.main.steps

    @property
    def findings(self) -> Sequence[Finding]:
        """What the launch's `KernelFault` held, if it raised one."""
        return self.main.findings

    def cursor(self, step: int | Step | None = None) -> Cursor:
        """A position that can be moved about, starting at this step or at the beginning."""
        return self.main.cursor(step)

    def __repr__(self) -> str:
        count = f"trace of {len(self.launches)} of {len(self.seen):,} launches"
        rows = [*([] if len(self.seen) == 1 else [count]), *map(repr, self.launches)]
        return "\n  ".join(rows) or "trace of no launch"


def recording_of(source: object) -> Recording:
    """Accept a trace, for its main launch, or one of its launches."""
    if not isinstance(source, Trace | Recording):
        raise TypeError(
            f"expected the `t` of `with simt.trace() as t:`, not {type(source).__name__}"
        )
    return source.main if isinstance(source, Trace) else source


@contextmanager
def trace(block: Block | None = None, launch: int | str | None = None) -> Iterator[Trace]:
    """Record a block of the launches made inside the `with`. If one faults, its trace is kept.

    `block` is (x, y, z) or a number with x fastest, and -1 is the last. By default it is the one
    that faults, or else the first. `launch` picks one launch by its number, from 0, or a kernel's
    launches by its name.
    """
    recorded = Trace(block, launch)
    with watching(recorded):
        yield recorded
