"""The interpreter: some blocks of the grid, run together as groups of lanes.

All lanes start as one group. A branch that they disagree about splits it. The group with the
smallest position always runs next, and groups that reach the same position merge, so divergent
lanes reconverge as early as they can. A group that is not running is in one of four places:

    ready     it can run, when its turn comes
    parked    it waits at a barrier or a warp-wide operation (see `waiting`)
    yielded   it has been going round a loop, perhaps waiting, and lets all others run first
    stuck     it went round with nothing changing, so only a write by someone else can free it
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from simt import ir
from simt.errors import Party
from simt.ir.numerics import Values
from simt.sim import faults, waiting
from simt.sim.groups import Group, Registers, regroup
from simt.sim.lanes import Lanes, Table
from simt.sim.program import Instruction, Jump, LoopFacts, Repeat

if TYPE_CHECKING:
    from simt.sim.addressing import Spread
    from simt.sim.simulate import Simulation

MAX_TURNS = 64  # that yielded groups get before other batches have theirs
TRIPS_PER_HEARTBEAT = 256


@dataclass
class Laps:
    """How a loop has been going since lanes last entered or left it."""

    lanes: int = 0
    trips: int = 0
    state: object = None  # all that steers it, when it last yielded


class Batch:
    """The blocks numbered from `first_block`, x fastest."""

    def __init__(self, simulation: Simulation, first_block: int, blocks: int) -> None:
        self.simulation, self.first_block, self.blocks = simulation, first_block, blocks
        self.threads = math.prod(simulation.launch.config.block)
        self.table = Table(blocks, self.threads)
        self.running = Lanes(self.table)  # the threads that have not ended
        self.storage = simulation.addresses.storage_for_batch(blocks)
        self.spreads: dict[object, Spread] = {}
        self.code = simulation.program.code
        self.traced = False  # An observer sets this to have even unused results worked out.
        self.special = self._special_registers()
        self.current = Group(self.running, 0, Registers(simulation.addresses.values | self.special))
        self.ready: dict[int, dict[Table, Group]] = {0: {self.table: self.current}}
        self.parked: dict[int, Group] = {}
        self.yielded: list[Group] = []
        self.stuck: list[tuple[Group, Repeat, int]] = []  # with the memory version that it saw
        self._laps: dict[LoopFacts, Laps] = {}
        self._horizon, self._trips = 0, 0  # The horizon is the position of the next ready group.

    def _special_registers(self) -> dict[ir.Operand, Values]:
        config = self.simulation.launch.config
        block = self.first_block + (self.table.block if self.blocks > 1 else np.int64(0))
        values = {ir.LANE_ID: self.lane_id, ir.DYNAMIC_SHARED_BYTES: np.int32(config.shared_bytes)}
        for number, extents, indices, dims in (
            (self.table.thread, config.block, ir.THREAD_IDX, ir.BLOCK_DIM),
            (block, config.grid, ir.BLOCK_IDX, ir.GRID_DIM),
        ):
            for extent, index, dim in zip((*extents, 1, 1), indices, dims, strict=False):
                values[dim], values[index] = np.int32(extent), np.int32(0)
                if extent > 1:
                    number, values[index] = number // extent, (number % extent).astype(np.int32)
        return dict(values.items())

    @cached_property
    def lane_id(self) -> Values:
        """Each thread's lane within its warp."""
        return (self.table.thread % ir.WARP_SIZE).astype(np.int32)

    @property
    def unfinished_blocks(self) -> int:
        """How many of its blocks still hold a place on the GPU."""
        return len(np.unique(self.running.blocks))

    def party(self, location: ir.Location, lanes: Lanes, action: str) -> Party:
        """Name the first of some lanes, for a finding."""
        block, thread = (int(lanes.first(x)) for x in (lanes.table.block, lanes.table.thread))
        return self.simulation.party(location, self.first_block + block, thread, action)

    def node_at(self, group: Group) -> Any:
        """The node that a group is executing, or waiting at."""
        return self.code[group.position - 1].node

    # Scheduling

    def run(self) -> None:
        """Run until every thread has ended, or the rest may be waiting for other blocks."""
        for _ in range(MAX_TURNS):
            version = self.simulation.memory_version
            awake = [group for group, _, seen in self.stuck if seen != version]
            self.stuck = [each for each in self.stuck if each[2] == version]
            for group in (*self.yielded, *awake):
                self.schedule(group)
            self.yielded = []
            while self.ready or self._release():
                self.advance(self._next_group())
            if self.simulation.memory_version == version or not (self.yielded or self.stuck):
                break
        if not (self.yielded or self.stuck):
            waiting.check_warps(self)

    def schedule(self, group: Group) -> None:
        """Make a group ready, merging it with one that is already at its position."""
        here = self.ready.setdefault(group.position, {})
        if (first := here.setdefault(group.lanes.table, group)) is not group:
            first.absorb(group, self.code[group.position].live)
        self._horizon = min(self._horizon, group.position)

    def _next_group(self) -> Group:
        groups = list(self.ready.pop(min(self.ready)).values())
        self._horizon = min(self.ready, default=len(self.code))
        return groups[0] if len(groups) == 1 else self._regroup(groups, groups[0].position, True)

    def _regroup(self, groups: list[Group], position: int, may_pack: bool) -> Group:
        return regroup(groups, self.code[position].live, self.table, may_pack)

    def _release(self) -> bool:
        for group in waiting.release_warps(self) or waiting.release_barriers(self, "block"):
            self.schedule(group)
        return bool(self.ready)

    def advance(self, group: Group) -> None:
        """Run a group's instructions until it has to wait, or is no longer the earliest."""
        self.current, actions, code = group, self.simulation.program.actions, self.code
        observed = self.simulation.hooks.executed
        while (position := group.position) < self._horizon:
            group.position = position + 1
            if actions[position](self, group):
                return
            instruction = code[position]
            if observed and isinstance(instruction.node, ir.Assignment | ir.Step | ir.Fence):
                for executed in observed:
                    executed(self, instruction, group)
            for register in instruction.dead:
                group.values.pop(register, None)
        self.schedule(group)

    # The instructions that move groups about

    def jump(self, group: Group, instruction: Instruction) -> None:
        """Lanes that fail the condition go to the label. If only some do, the group splits."""
        node, lanes = instruction.node, group.lanes
        assert isinstance(node, Jump)
        if node.condition is None:
            group.position = node.label.position
            return
        condition, observed = group.values[node.condition], self.simulation.hooks.branched
        taken = lanes if condition.ndim == 0 and condition else lanes.where(condition)
        for branched in observed:
            branched(self, instruction, lanes, taken)
        if taken.count == 0:
            group.position = node.label.position
        elif taken.count < lanes.count:
            self.schedule(Group(lanes - taken, node.label.position, Registers(group.values)))
            group.lanes = taken

    def enter(self, loop: LoopFacts) -> None:
        """Lanes enter a loop that may have to wait."""
        self._laps[loop] = Laps()

    def repeat(self, group: Group, node: Repeat) -> bool:
        """Start another trip, with the lanes packed if few are left, unless others need a turn."""
        group.position, loop = node.label.position, node.loop
        self._trips += 1
        if self._trips % TRIPS_PER_HEARTBEAT == 0:
            self.simulation.heartbeat()
        if group.lanes.mask is not None and group.lanes.sparse and not loop.collective:
            packed = self._regroup([group], group.position, may_pack=True)
            group.lanes, group.values = packed.lanes, packed.values
        if loop.patience is None:
            return False
        if (laps := self._laps[loop]).lanes != group.lanes.count:
            laps = self._laps[loop] = Laps(group.lanes.count)
        laps.trips += 1
        if laps.trips % loop.patience:
            return False
        version, live = self.simulation.memory_version, self.code[group.position].live
        steering = [group.lanes.pick(group.values[r]).tobytes() for r in live if r in loop.steering]
        previous, laps.state = (
            laps.state,
            (group.lanes.ids.tobytes(), loop.watched and version, steering),
        )
        if laps.state != previous or loop.counted:
            self.yielded.append(group)
        elif loop.watched:
            self.stuck.append((group, node, version))
        else:
            self.simulation.fail(faults.deadlock([(self, group, node)]))
        return True

    def meet(self, group: Group) -> bool:
        """Arrive at a barrier or a warp-wide operation, and go on at once if nobody is missing."""
        node = self.node_at(group)
        if group.lanes.table.packed:
            group = self._regroup([group], group.position - 1, may_pack=False)
        if isinstance(node, ir.Collective):
            ready = not (
                node.operands and group.lanes.where(waiting.missing_lanes(self, [group]) != 0).count
            )
            if ready:
                waiting.exchange(self, [group])
        elif ready := node.scope == "block" and group.lanes.count == self.running.count:
            waiting.pass_barrier(self, group)
        if ready:
            self.schedule(group)
        elif (first := self.parked.setdefault(group.position, group)) is not group:
            first.absorb(group, self.code[group.position - 1].live)
        return True

    def unpark(self, group: Group, lanes: Lanes) -> Group:
        """Take some or all of a parked group's lanes."""
        return (
            group.split(lanes)
            if lanes.count < group.lanes.count
            else self.parked.pop(group.position)
        )

    def complete(self, group: Group) -> None:
        """Finish an instruction that a group had to meet others for."""
        instruction = self.code[group.position - 1]
        for executed in self.simulation.hooks.executed:
            executed(self, instruction, group)
        for register in instruction.dead:
            group.values.pop(register, None)

    def fence(self, node: ir.Fence | ir.AwaitCopies, group: Group) -> None:
        """Here accesses and copies take effect at once, so waiting matters only to observers."""
        hooks = self.simulation.hooks
        for hook in hooks.fenced if isinstance(node, ir.Fence) else hooks.awaited_copies:
            hook(self, node, group.lanes)

    def retire(self, group: Group) -> bool:
        """End a group's threads."""
        lanes = group.lanes
        self.running -= (
            regroup([group], (), self.table, False).lanes if lanes.table.packed else lanes
        )
        return True
