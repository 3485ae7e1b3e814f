"""A whole launch: the grid, a batch of blocks at a time.

Memory is bounded by the batch, not by the grid. A batch that waits for other blocks stays resident
while later ones start, up to as many blocks as an H100 holds at once. Past that, as on the
hardware, nobody else will come.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from simt import ir
from simt.errors import Finding, KernelFault, LaunchError, Party
from simt.ir.analysis import MemoryUse
from simt.launch import MAX_SHARED_BYTES, Launch
from simt.sim import faults, waiting
from simt.sim.batch import Batch
from simt.sim.decode import Action, decode
from simt.sim.events import Observer
from simt.sim.memory import AddressSpace
from simt.sim.program import Instruction, flatten

# Enough lanes to hide numpy's cost per call, and few enough for values to stay in the CPU's cache.
BATCH_LANES = 32768
BATCH_BYTES = 32 << 20  # of shared and local memory

# An H100.
MULTIPROCESSORS, BLOCKS_PER_MULTIPROCESSOR, WARPS_PER_MULTIPROCESSOR = 132, 32, 64


class Program(NamedTuple):
    """A kernel, decoded."""

    code: list[Instruction]
    actions: list[Action]
    syncs_grid: bool


@lru_cache(maxsize=128)
def _program(kernel: ir.Kernel, memory: MemoryUse) -> Program:
    code = flatten(kernel, memory)
    nodes = [instruction.node for instruction in code]
    tables = {
        n.address.base for n in nodes if isinstance(n, ir.Load) and n.targets[0].type.kind == "p"
    }
    actions = [decode(instruction, memory, tables) for instruction in code]
    return Program(
        code, actions, any(isinstance(n, ir.Barrier) and n.scope == "grid" for n in nodes)
    )


class Hooks:
    """For each event, the methods of those observers that override it."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._observers = observers

    def __getattr__(self, event: str) -> list[Callable[..., None]]:
        ignored = getattr(Observer, event)
        methods = [
            getattr(o, event) for o in self._observers if getattr(type(o), event) is not ignored
        ]
        setattr(self, event, methods)
        return methods


class Simulation:
    """One launch in progress."""

    def __init__(self, launch: Launch, observers: Sequence[Observer]) -> None:
        self.launch, self.hooks = launch, Hooks(observers)
        self.program = _program(launch.kernel, launch.memory)
        self.addresses = AddressSpace(launch)
        self.findings: list[Finding] = []
        self.memory_version = 0  # changes whenever memory may have
        self.resident: list[Batch] = []
        self.current: Batch | None = None

        config, memory = launch.config, launch.memory
        self.blocks, self.threads = math.prod(config.grid), math.prod(config.block)
        self.started_blocks = self.finished_blocks = 0
        self.shared_bytes = memory.static_bytes(ir.Space.SHARED) + config.shared_bytes
        block_bytes = self.shared_bytes + self.threads * memory.static_bytes(ir.Space.LOCAL)
        self.batch_blocks = max(
            1, min(BATCH_LANES // self.threads, BATCH_BYTES // (block_bytes + 1))
        )
        self.max_resident_blocks = MULTIPROCESSORS * min(
            BLOCKS_PER_MULTIPROCESSOR,
            WARPS_PER_MULTIPROCESSOR // -(-self.threads // ir.WARP_SIZE),
            MAX_SHARED_BYTES // max(self.shared_bytes, 1),
        )
        if self.program.syncs_grid and self.blocks > self.max_resident_blocks:
            raise LaunchError(
                f"a grid sync needs every block on the GPU at once, but this launch has "
                f"{self.blocks:,} and only {self.max_resident_blocks:,} of this size fit; "
                "launch fewer, and let each loop over its share"
            )

    def run(self) -> None:
        """Run every block. Findings that were reported on the way are left in `findings`."""
        while self.finished_blocks < self.blocks:
            if not self._start_batch() and not any(map(self._can_run, self.resident)):
                self._release_grid()
            for batch in list(self.resident):
                self.current = batch
                batch.run()
                if not batch.running.count:
                    self._finish_batch(batch)
                self.heartbeat()

    def _start_batch(self) -> bool:
        if self.started_blocks == self.blocks:
            return False
        room = self.max_resident_blocks - sum(batch.unfinished_blocks for batch in self.resident)
        blocks = min(self.batch_blocks, self.blocks - self.started_blocks, room)
        if blocks > 0:
            self.resident.append(Batch(self, self.started_blocks, blocks))
            self.started_blocks += blocks
            for batch_started in self.hooks.batch_started:
                batch_started(self.resident[-1])
        return blocks > 0

    def _finish_batch(self, batch: Batch) -> None:
        self.resident.remove(batch)
        self.finished_blocks += batch.blocks
        for batch_finished in self.hooks.batch_finished:
            batch_finished(batch)

    def _can_run(self, batch: Batch) -> bool:
        return bool(batch.yielded) or any(seen != self.memory_version for *_, seen in batch.stuck)

    def _release_grid(self) -> None:
        """Nothing can run. That is fine only if every thread is at a grid barrier."""
        if stuck := [
            (batch, group, node) for batch in self.resident for group, node, _ in batch.stuck
        ]:
            self.fail(faults.deadlock(stuck))
        for batch in self.resident:
            for group in waiting.release_barriers(batch, "grid"):
                batch.schedule(group)

    def heartbeat(self) -> None:
        """Tell observers that the launch is still going."""
        for still_running in self.hooks.still_running:
            still_running(self)

    def party(self, location: ir.Location, block: int, thread: int, action: str) -> Party:
        """Name a thread by its coordinates, given its number and its block's."""
        config = self.launch.config
        return Party(
            location, coordinates(block, config.grid), coordinates(thread, config.block), action
        )

    def report(self, finding: Finding) -> None:
        """Note a fault. The launch runs on, and fails when it ends."""
        self.findings.append(finding)

    def fail(self, finding: Finding) -> NoReturn:
        """End the launch with a fault."""
        self.report(finding)
        raise KernelFault(self.findings) from None


def coordinates(number: int, extents: tuple[int, ...]) -> tuple[int, ...]:
    """Turn a block's or a thread's number into its (x, y, z), with as many axes as the extents."""
    return tuple(map(int, np.unravel_index(number, extents, order="F")))


def simulate(launch: Launch, observers: Sequence[Observer] = ()) -> None:
    """Run a launch in place. If it fails or is interrupted, the host's arrays are put back."""
    simulation = Simulation(launch, observers)
    originals: list[tuple[Any, Any]] = [
        (a, a.copy(order="K")) for a in simulation.addresses.written
    ]
    try:
        with np.errstate(all="ignore"):
            try:
                for launch_started in simulation.hooks.launch_started:
                    launch_started(simulation)
                simulation.run()
            except KernelFault:
                pass  # Its findings are raised below, with any that observers still have to add.
            finally:
                for launch_finished in simulation.hooks.launch_finished:
                    launch_finished(simulation)
        if simulation.findings:
            raise KernelFault(simulation.findings)
    except BaseException as error:
        for array, original in originals:
            array[...] = original
        if isinstance(error, KeyboardInterrupt) and (batch := simulation.current):
            place = batch.node_at(batch.current).location.user
            raise KeyboardInterrupt(
                f"interrupted {launch.kernel.name} at {place}: {place.text.strip()}\n"
                f"{simulation.finished_blocks:,} of {simulation.blocks:,} blocks had finished. "
                "The host's arrays are as they were before the launch."
            ) from None
        raise
