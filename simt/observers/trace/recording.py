"""One block of one launch, as it was recorded, with the indexes that make it quick to look up."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.errors import Finding
from simt.ir.numerics import Values
from simt.launch import Launch
from simt.sim.memory import Window
from simt.sim.program import Jump
from simt.sim.simulate import coordinates

from .cursor import Cursor
from .findings import Sighting, locate
from .positions import position
from .step import Step
from .tape import Access, Event, Mask, Memory, in_tile_library


class Recording:
    """A block's run. Its `steps` are the source statements that its threads started, in order."""

    def __init__(self, launch: Launch, block: int) -> None:
        self.kernel, self.config = launch.kernel, launch.config
        self.block = coordinates(block, launch.config.grid)
        self.threads = math.prod(launch.config.block)
        self.tape: list[Event] = []
        self.step_times: list[int] = []
        self.accesses: list[Access] = []  # to all but local memory, made or not, by step
        self.local_accesses: list[Access] = []
        self.barriers: list[int] = []  # their steps
        self.shuffles: dict[int, Values] = {}  # by time, the lane that each thread read from
        self.given: dict[ir.Operand, Values] = {}  # parameters, buffers, threadIdx and its like
        self.windows: list[Window] = []
        self.memories: dict[Window, Memory] = {}
        self.findings: Sequence[Finding] = ()  # of the whole launch
        self.complete = False  # whether all its threads ended

    @property
    def title(self) -> str:
        """The kernel and the block."""
        return f"{self.kernel.name}, block {self.block if self.block[1:] else self.block[0]}"

    def __repr__(self) -> str:
        ending = "" if self.complete else ", cut short"
        return f"<{self.title}: {self.threads} threads, {len(self.step_times):,} steps{ending}>"

    @cached_property
    def steps(self) -> list[Step]:
        """Every statement that was started, those of inlined calls included."""
        return [Step(self, index) for index in range(len(self.step_times))]

    def step(self, step: int | Step) -> Step:
        """Find a step, given itself or its number."""
        if isinstance(step, Step) and step.recording is self:
            return step
        count = len(self.steps)
        if not isinstance(step, int | np.integer) or not -count <= step < count:
            raise IndexError(f"{self.title} has steps 0 to {count - 1:,}, so no step {step!r}")
        return self.steps[step]

    def cursor(self, step: int | Step | None = None) -> Cursor:
        """A position that can be moved about, starting at this step or at the beginning."""
        return Cursor(self, step)

    @cached_property
    def sightings(self) -> list[Sighting]:
        """Each finding, with the steps at which this block's threads play their parts in it."""
        return [locate(self, finding) for finding in self.findings]

    def thread_number(self, thread: int | Sequence[int]) -> int:
        """Number a thread, given its number or its (x, y, z)."""
        if (number := number_within(thread, self.config.block)) is None:
            raise IndexError(f"a block of {self.config.block} threads has no thread {thread!r}")
        return number

    @cached_property
    def shared_arrays(self) -> dict[str, ir.View]:
        """Each shared buffer by its name, in the shape that it was declared with."""
        nodes = dict.fromkeys(self.tape[time].node for time in reversed(self.step_times))
        held = (value for node in nodes for value in node.scope.variables.values())
        declared = {
            view.base: view
            for view in held
            if isinstance(view, ir.View) and isinstance(view.base, ir.Buffer) and view.shape
            if all(isinstance(x, int) for x in view.shape)
            if math.prod(view.shape) == view.base.size and view.strides[-1] == 1
        }
        arrays: dict[str, ir.View] = {}
        for buffer in dict.fromkeys([*self.given, *declared]):
            if isinstance(buffer, ir.Buffer) and buffer.space is ir.Space.SHARED:
                size = buffer.size or self.config.shared_bytes // buffer.type.element.itemsize
                name = buffer.name or buffer.space.value
                name = f"{name}.{len(arrays)}" if name in arrays else name
                arrays[name] = declared.get(buffer, ir.View(buffer, (size,)))
        return arrays

    # The tree of calls

    @cached_property
    def depths(self) -> list[int]:
        """How many calls deep each step is. The kernel's own statements have depth 0."""
        depth = cache(lambda node: len(node.location.stack) - 1)
        return [depth(self.tape[time].node) for time in self.step_times]

    @cached_property
    def _tree(self) -> tuple[list[int], list[int]]:
        parents, ends, calling = [], [len(self.depths)] * len(self.depths), list[int]()
        for step, depth in enumerate(self.depths):
            while calling and self.depths[calling[-1]] >= depth:
                ends[calling.pop()] = step
            parents.append(calling[-1] if calling else -1)
            calling.append(step)
        return parents, ends

    @property
    def parents(self) -> list[int]:
        """The step that made the call that each is in, or -1."""
        return self._tree[0]

    @property
    def ends(self) -> list[int]:
        """The first step after each one and all that it calls."""
        return self._tree[1]

    def outside_library(self, step: int) -> int:
        """The step itself, or the one that called into the tile library."""
        while self.parents[step] >= 0 and in_tile_library(self.steps[step].location):
            step = self.parents[step]
        return step

    def accesses_within(self, first: int, end: int) -> list[Access]:
        """The accesses of a range of steps."""
        bounds = (bisect_left(self.accesses, each, key=lambda a: a.step) for each in (first, end))
        return self.accesses[slice(*bounds)]

    def position(self, access: Access) -> NDArray[np.int64]:
        """Where each thread's access lies in its array, even outside it, as (threads, axes)."""
        return position(self, access)

    @cached_property
    def faulting_access(self) -> Access | None:
        """The access at which the launch ended, if it ended at one in this block."""
        end = len(self.tape) - 1
        at_end = (a for a in self.accesses if a.time == end and a.node is self.tape[end].node)
        return next((access for access in at_end if not access.made), None)

    # Registers

    @cached_property
    def _writes(self) -> dict[ir.Operand, list[int]]:
        times = defaultdict(list)
        for time, (node, _, values) in enumerate(self.tape):
            if values and not isinstance(node, Jump):
                for target in node.targets:
                    times[target].append(time)
        return times

    def read(self, operand: ir.Operand, time: int, threads: Mask) -> NDArray[np.generic]:
        """What a register holds in these threads just before a time."""
        vector = np.zeros(self.threads, operand.type.dtype)
        if operand in self.given:
            vector[:] = self.given[operand]
        times = self._writes.get(operand, [])
        for write in reversed(range(bisect_left(times, time))):
            node, mask, values = self.tape[times[write]]
            np.copyto(vector, values[node.targets.index(operand)], where=threads & mask)
            if not (threads := threads & ~mask).any():
                break
        return vector

    # Threads that are elsewhere

    @cached_property
    def _masks(self) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """The distinct masks of the steps, and which of them each step has."""
        masks = [self.tape[time].mask for time in self.step_times]
        distinct = {id(mask): mask for mask in masks}
        numbers = {key: number for number, key in enumerate(distinct)}
        return np.array(list(distinct.values())), np.array([numbers[id(mask)] for mask in masks])

    def steps_of(self, thread: int) -> NDArray[np.intp]:
        """The steps that a thread runs."""
        distinct, numbers = self._masks
        return np.flatnonzero(distinct[numbers, thread])

    def resting_step(self, step: int, thread: int) -> int:
        """The step whose variables a thread has now, though it may not be running.

        One that has just failed a test is as it was at the test. Any other is as it will be when
        it next runs, or as it was when it last did.
        """
        own = self.steps_of(thread)
        before = int(np.searchsorted(own, step))
        if before == len(own):
            return int(own[-1])
        following, last = int(own[before]), int(own[before - 1])
        if following == step:
            return step
        events = self.tape[self.step_times[last] : self.step_times[last + 1]]
        line = events[0].node.location[:2]
        tested = any(isinstance(e.node, Jump) and e.node.location[:2] == line for e in events)
        return last if tested or self.depths[following] < self.depths[last] else following


def number_within(place: int | Sequence[int], extents: tuple[int, ...]) -> int | None:
    """Number a block or a thread, given as a number or as (x, y, z). None if there is no such.

    >>> [number_within(place, (4, 3)) for place in [(1, 2), (3, 0, 0), -1, (0, -1), 12, (0, 3)]]
    [9, 3, 11, 8, None, None]
    """
    if isinstance(place, int | np.integer):
        place, extents = (place,), (math.prod(extents),)
    if not isinstance(place, Iterable) or not all(isinstance(i, int | np.integer) for i in place):
        return None
    axes = list(zip_longest(place, extents, fillvalue=0))
    if not all(-(extent or 1) <= index < (extent or 1) for index, extent in axes):
        return None
    return sum(
        int(i) % extents[axis] * math.prod(extents[:axis]) for axis, (i, n) in enumerate(axes) if n
    )
