"""The observer that counts. It keeps a small tally for each instruction, and sums up at the end."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from simt import ir
from simt.ir import ops
from simt.ir.fragments import MMA_COLUMNS, MMA_DEPTH_BYTES, MMA_ROWS
from simt.ir.types import float16, int8
from simt.observers.names import short_name
from simt.observers.profiler.counters import Counters
from simt.observers.profiler.requests import KINDS, UNITS, Pricer, Request, count_warps
from simt.sim import tensor_cores
from simt.sim.batch import Batch
from simt.sim.events import Access, Exchange, Observer
from simt.sim.groups import Group
from simt.sim.lanes import Lanes
from simt.sim.program import Instruction
from simt.sim.simulate import Simulation

Space = Literal["global", "shared"]
PRICED: dict[ir.Space, Space] = {ir.Space.GLOBAL: "global", ir.Space.SHARED: "shared"}

NOT_ARITHMETIC = {ops.SELECT, ops.REAL, ops.IMAG, ops.COMPLEX}  # nor is a comparison
TENSOR_CORE_TYPES = {ops.WarpOp.MMA_FLOAT16: float16, ops.WarpOp.MMA_INT8: int8}


class Entry(NamedTuple):
    """What one place in the source did in one launch, to one array if it is an access."""

    location: ir.Location
    counters: Counters
    worst: Request | None = None


@dataclass(slots=True)
class Traffic:
    """The tally of one memory instruction on one array."""

    requests: int = 0
    cost: int = 0
    ideal: int = 0
    collisions: int = 0
    lanes: int = 0
    rank: tuple[int, int] = (-1, 0)
    worst: Request | None = None


class Counting(Observer):
    """Listens to one launch, and hands its entries to `deliver` when it ends."""

    def __init__(self, deliver: Callable[[Simulation, list[Entry]], None]) -> None:
        self._deliver, self._pricer = deliver, Pricer()
        self._runs: dict[Instruction, list[int]] = defaultdict(lambda: [0, 0])  # warps, lanes
        self._traffic: dict[tuple[ir.MemoryAccess, str, Space], Traffic] = defaultdict(Traffic)
        self._control: dict[ir.Location, Counters] = defaultdict(Counters)
        self._lanes: Lanes | None = None  # Most instructions run on the same lanes as the last.
        self._warps = 0

    def executed(self, batch: Batch, instruction: Instruction, group: Group) -> None:
        self._ran(instruction, group.lanes)

    def _ran(self, instruction: Instruction, lanes: Lanes) -> None:
        if lanes is not self._lanes:
            self._lanes, self._warps = lanes, count_warps(lanes)
        run = self._runs[instruction]
        run[0] += self._warps
        run[1] += lanes.count

    def branched(self, batch: Batch, instruction: Instruction, lanes: Lanes, taken: Lanes) -> None:
        self._ran(instruction, lanes)
        counters = self._control[instruction.node.location]
        counters.branches += self._warps
        if 0 < taken.count < lanes.count:
            # A warp that splits is counted on both sides.
            sides = count_warps(taken) + count_warps(lanes - taken)
            counters.divergent_branches += sides - self._warps

    def accessing(self, batch: Batch, access: Access) -> None:
        if (space := PRICED.get(access.storage.space)) is None:
            return
        node, name = access.node, short_name(access.window)
        price, start_bytes = self._pricer.price(access, space)
        traffic = self._traffic[node, name, space]
        traffic.requests += price.requests
        traffic.cost += price.cost
        traffic.ideal += price.ideal
        traffic.collisions += price.collisions
        traffic.lanes += access.lanes.count
        if price.rank > traffic.rank:
            offsets, kind = price.worst_from(start_bytes), KINDS[type(node)]
            traffic.rank = price.rank
            traffic.worst = Request(space, kind, offsets, access.size_bytes, name, node.location)

    def exchanging(self, batch: Batch, exchange: Exchange) -> None:
        for node, lanes in exchange.parts:
            if node.op not in tensor_cores.OPS:
                self._control[node.location].warp_exchanges += count_warps(lanes)

    def synchronized(self, batch: Batch, barrier: ir.Barrier, lanes: Lanes) -> None:
        blocks = batch.blocks if lanes.same_in_every_block else len(np.unique(lanes.blocks))
        self._control[barrier.location].barriers += blocks

    def launch_finished(self, simulation: Simulation) -> None:
        local = {b for b in simulation.launch.memory.buffers if b.space is ir.Space.LOCAL}
        for instruction, (warps, lanes) in self._runs.items():
            node = instruction.node
            # Copies, and accesses to a thread's own arrays, vanish when registers are allocated.
            if isinstance(node, ir.Step | ir.Move) or (
                isinstance(node, ir.MemoryAccess)
                and simulation.launch.memory.origins(node.address.base) <= local
            ):
                continue
            counters = self._control[node.location]
            counters.instructions += warps
            counters.lane_instructions += lanes
            if not instruction.bookkeeping and (done := arithmetic(node)):
                counters.arithmetic[done[0]] += done[1] * lanes
        entries = [Entry(location, counters) for location, counters in self._control.items()]
        entries += [_entry(node, traffic) for (node, *_), traffic in self._traffic.items()]
        self._deliver(simulation, entries)


def arithmetic(node: object) -> tuple[str, int] | None:
    """The type of the arithmetic that a statement does, if any, and its operations per lane."""
    if isinstance(node, ir.Collective) and node.op in TENSOR_CORE_TYPES:
        inputs = TENSOR_CORE_TYPES[node.op]
        products = MMA_ROWS * MMA_COLUMNS * MMA_DEPTH_BYTES // inputs.itemsize
        return f"{inputs} mma", 2 * products // ir.WARP_SIZE
    if not isinstance(node, ir.Compute) or node.op in NOT_ARITHMETIC:
        return None
    if node.op is ops.DP4A:
        return "int8", 8
    result = node.targets[0].type
    return None if result.kind in "bp" else (str(result), 2 if node.op is ops.FMA else 1)


def _entry(node: ir.MemoryAccess, traffic: Traffic) -> Entry:
    worst = traffic.worst
    assert worst is not None
    prefix, unit = f"{worst.space}_{worst.kind}", UNITS[worst.space]
    if worst.kind == "atomic":
        counts = {f"{prefix}s": traffic.lanes, "atomic_collisions": traffic.collisions}
        counts["global_atomic_sectors"] = traffic.cost if worst.space == "global" else 0
    else:
        counts = {
            f"{prefix}_requests": traffic.requests,
            f"{prefix}_{unit}": traffic.cost,
            f"{prefix}_ideal_{unit}": traffic.ideal,
            f"{prefix}_bytes": traffic.lanes * worst.size_bytes,
        }
    return Entry(node.location, Counters(**counts), worst)  # type: ignore[arg-type]
