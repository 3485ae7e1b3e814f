"""The one stream of events that the sanitizer, the profiler and the trace all listen to.

An event covers every lane of a group at once, and its arrays are values (see `lanes`). Nothing that
an event holds is changed afterwards, except the contents of a `Storage`, so observers may keep it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simt import ir
from simt.ir.numerics import Values
from simt.sim.groups import Group
from simt.sim.lanes import Lanes
from simt.sim.memory import Storage, Window
from simt.sim.program import Instruction

if TYPE_CHECKING:
    from simt.sim.batch import Batch
    from simt.sim.simulate import Simulation

VERBS: dict[type, str] = {ir.Load: "reads", ir.Store: "writes", ir.Atomic: "updates"}


@dataclass(eq=False, slots=True)
class Access:
    """A load, a store or an atomic that is within bounds and aligned."""

    node: ir.MemoryAccess
    lanes: Lanes
    window: Window
    storage: Storage
    index: Values  # of each lane's first element in the storage, in elements of `node.address`
    count: int  # elements per lane
    subscripts: list[Values]  # the indices as the source gave them
    operands: list[Values]  # what a store writes, or an atomic's operands
    wrapped: bool  # whether some active lane's index was negative, and counted from the end

    @property
    def size_bytes(self) -> int:
        """What each lane moves."""
        return self.count * self.node.address.element.itemsize

    @property
    def offset_bytes(self) -> Values:
        """Where each lane's access starts in the storage."""
        return self.index * self.node.address.element.itemsize

    def element(self, lanes: Lanes) -> str:
        """What the first of these lanes accesses, in the user's words: `tile[1, 0]`."""
        return name_element(self.node, self.window, lanes, self.subscripts, self.offset_bytes)


def name_element(
    node: ir.MemoryAccess,
    window: Window,
    lanes: Lanes,
    subscripts: list[Values],
    offset_bytes: Values,
) -> str:
    """Name an array's element by its subscripts, and a pointer's by its place in the array."""
    if node.address.shape is not None:
        return f"{node.address.name}[{', '.join(str(lanes.first(i)) for i in subscripts)}]"
    size = node.address.element.itemsize if window.array is None else window.array.itemsize
    distance_bytes = int(lanes.first(np.asarray(offset_bytes))) - window.origin_bytes
    return f"element {distance_bytes // size} of {window.name}"


@dataclass(eq=False, slots=True)
class Exchange:
    """A warp-wide operation that is about to complete. Its values are on the whole batch's table.

    Lanes may take part from several places in the program, so there is a node for each part.
    """

    parts: list[tuple[ir.Collective, Lanes]]
    lanes: Lanes  # all the parts together
    members: Values  # the mask that each lane gave, as a uint32
    arrived: Values  # for each lane, the mask of those in its warp that are taking part
    source: Values | None  # for a shuffle, the lane of the warp that each lane reads


class Observer:
    """Override the events that you want. The simulator skips the work behind the others.

    To report a fault, call `batch.simulation.report` and let the launch run on, or `fail`.
    """

    def launch_started(self, simulation: Simulation) -> None:
        """Nothing has run yet."""

    def batch_started(self, batch: Batch) -> None:
        """Some more blocks start. Earlier batches may still be waiting, and will run again."""

    def executed(self, batch: Batch, instruction: Instruction, group: Group) -> None:
        """A group has run a statement. Its operands and results are still in `group.values`."""

    def branched(self, batch: Batch, instruction: Instruction, lanes: Lanes, taken: Lanes) -> None:
        """Lanes have tested an `if` or a loop's condition, which held for those `taken`."""

    def accessing(self, batch: Batch, access: Access) -> None:
        """An access is about to take effect. Colliding atomics do so in lane order."""

    def updated(self, batch: Batch, access: Access, old: Values) -> None:
        """An atomic has taken effect. `old` is what each lane read, or None if it is unused."""

    def fenced(self, batch: Batch, fence: ir.Fence, lanes: Lanes) -> None:
        """Lanes have passed a fence."""

    def awaited_copies(self, batch: Batch, node: ir.AwaitCopies, lanes: Lanes) -> None:
        """Lanes have closed a group of asynchronous copies, or waited for some."""

    def exchanging(self, batch: Batch, exchange: Exchange) -> None:
        """Lanes have met for a shuffle, a vote or `syncwarp`."""

    def synchronized(self, batch: Batch, barrier: ir.Barrier, lanes: Lanes) -> None:
        """All the running threads of some blocks pass a barrier.

        At a grid barrier, every batch gets this event before any of them runs again.
        """

    def batch_finished(self, batch: Batch) -> None:
        """All its threads have ended."""

    def still_running(self, simulation: Simulation) -> None:
        """Sent now and then, however long a single batch takes."""

    def launch_finished(self, simulation: Simulation) -> None:
        """The launch has ended, perhaps by a fault that is already in `simulation.findings`."""
