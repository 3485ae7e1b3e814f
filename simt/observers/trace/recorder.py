"""The observer that writes the tape. Of each event it keeps one block's row, and nothing else."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from simt import ir
from simt.ir.numerics import Values
from simt.launch import Launch
from simt.sim import events
from simt.sim.batch import Batch
from simt.sim.groups import Group
from simt.sim.lanes import Lanes
from simt.sim.memory import WINDOW_BITS, GlobalStorage, Storage
from simt.sim.program import Instruction, Jump
from simt.sim.simulate import Simulation

from .recording import Recording
from .skipped import Scratch, guards_access, look_ahead
from .tape import Access, Event, Mask, Memory, TraceError

MAX_STEPS = 300_000
MAX_VALUE_BYTES = 512 << 20
MAX_COPIED_BYTES = 64 << 20  # of one global array, so that its contents can be read later


class Recorder(events.Observer):
    """Records the block with this number, and hands the recording on when the launch ends."""

    def __init__(self, launch: Launch, block: int, deliver: Callable[[Recording], None]) -> None:
        self.recording, self.block, self.deliver = Recording(launch, block), block, deliver
        self.batch: Batch | None = None
        self.threads, self.value_bytes = self.recording.threads, 0
        self._masks: dict[bytes, Mask] = {}
        self._lanes: Lanes | None = None  # those of the last event, for which `_mask` holds
        self._pending: list[tuple[events.Access, Mask]] = []
        self._shuffle: Values = None
        self._steps_in: dict[int, list[int]] = defaultdict(list)  # by inlined call

    def batch_started(self, batch: Batch) -> None:
        if not 0 <= self.block - batch.first_block < batch.blocks:
            return
        self.batch, self.row = batch, self.block - batch.first_block
        batch.traced = True
        self._guards_access = cache(partial(guards_access, batch))
        recording, memory = self.recording, cache(self._memory)
        recording.memories = {window: memory(each) for window, each in batch.storage.items()}
        recording.windows = batch.simulation.addresses.windows
        self._select(batch.running)
        recording.given = {x: self._vector(value) for x, value in batch.current.values.items()}

    def _memory(self, storage: Storage) -> Memory:
        if isinstance(storage, GlobalStorage):
            small = storage.nbytes <= MAX_COPIED_BYTES
            return Memory(storage.space, storage.allocation.bytes[None].copy() if small else None)
        rows = self.threads if storage.space is ir.Space.LOCAL else 1
        return Memory(storage.space, np.broadcast_to(np.uint8(0), (rows, storage.nbytes)))

    # From the batch's table to the block's vectors

    def _select(self, lanes: Lanes) -> Mask | None:
        """Find our threads among some lanes. `_vector` then works on their table."""
        if lanes is not self._lanes:
            self._lanes, mask = lanes, np.ones(self.threads, bool)
            if lanes.table.packed:
                first = self.row * self.threads
                self._ours = slice(*np.searchsorted(lanes.table.id, [first, first + self.threads]))
                self._places = lanes.table.id[self._ours] - first
                mask = self._vector(np.ones(lanes.table.shape, bool))
            if lanes.mask is not None:
                mask &= self._vector(lanes.mask)
            self._mask = self._shared(mask) if mask.any() else None
        return self._mask

    def _shared(self, mask: Mask) -> Mask:
        mask.flags.writeable = False
        return self._masks.setdefault(mask.tobytes(), mask)

    def _vector(self, value: Values) -> Values:
        if value.ndim == 0:
            return value[()]
        if value.ndim == 1:  # The table is packed.
            vector = np.zeros(self.threads, value.dtype)
            vector[self._places] = value[self._ours]
        elif value.shape[1] == 1:
            return value[self.row if len(value) > 1 else 0, 0]
        else:
            vector = value[self.row].copy() if len(value) > 1 else value[0]
        self.value_bytes += vector.nbytes
        return vector

    # Events

    def executed(self, batch: Batch, instruction: Instruction, group: Group) -> None:
        if batch is not self.batch or (mask := self._select(group.lanes)) is None:
            return
        node, recording = instruction.node, self.recording
        time = len(recording.tape)
        if isinstance(node, ir.Step):
            self._steps_in[id(node.location.caller)].append(len(recording.step_times))
            recording.step_times.append(time)
            recording.tape.append(Event(node, mask, ()))
            if len(recording.step_times) > MAX_STEPS or self.value_bytes > MAX_VALUE_BYTES:
                self._give_up(node)
            return
        assert isinstance(node, ir.Statement)
        values = tuple([self._vector(group.values[target]) for target in node.writes])
        recording.tape.append(Event(node, mask, values))
        if isinstance(node, ir.Barrier):
            recording.barriers.append(self._owner(node.location, mask))
        elif isinstance(node, ir.Collective) and self._shuffle is not None:
            recording.shuffles[time] = self._vector(self._shuffle)
        while self._pending:
            self._accessed(*self._pending.pop(), time, values)

    def exchanging(self, batch: Batch, exchange: events.Exchange) -> None:
        self._shuffle = exchange.source

    def accessing(self, batch: Batch, access: events.Access) -> None:
        if batch is self.batch and (mask := self._select(access.lanes)) is not None:
            self._pending.append((access, mask))

    def _accessed(self, seen: events.Access, mask: Mask, time: int, loaded: Values) -> None:
        node, values = seen.node, loaded
        if isinstance(node, ir.Store):
            values = tuple(map(self._vector, seen.operands))
        elif isinstance(node, ir.Atomic):
            dtype = node.address.element.dtype
            values = (self._vector(seen.storage.load(dtype, seen.index, seen.lanes)),)
        offsets = self._vector(seen.index) * node.address.element.itemsize
        offsets = offsets if offsets.ndim else np.broadcast_to(offsets, mask.shape)
        subscripts = tuple(map(self._vector, seen.subscripts))
        memory = self.recording.memories[seen.window]
        access = Access(time, node, seen.window, memory, mask, offsets, subscripts, values)
        if not isinstance(node, ir.Load):
            memory.stores.append(access)
        self._add(access, node.location)

    def _add(self, access: Access, location: ir.Location) -> None:
        if access.memory.space is ir.Space.LOCAL:
            self.recording.local_accesses.append(access)
        else:
            access.step = self._owner(location, access.mask)
            self.recording.accesses.append(access)

    def branched(self, batch: Batch, instruction: Instruction, lanes: Lanes, taken: Lanes) -> None:
        if batch is not self.batch or (mask := self._select(lanes)) is None:
            return
        node, group = instruction.node, batch.current
        assert isinstance(node, Jump) and node.condition
        condition = self._vector(group.values[node.condition])
        if instruction.bookkeeping and condition.ndim == 0:
            return  # A loop that all threads go round together explains nothing.
        self.recording.tape.append(Event(node, mask, (condition,)))
        body = group.position, node.label.position
        guards = condition.ndim and not instruction.bookkeeping and self._guards_access(*body)
        if guards and (skipping := mask & ~condition).any():
            values = self._scratch(group)
            for access in look_ahead(batch, *body, values):
                self._not_made(access, values, self._shared(skipping), node.location)

    def _scratch(self, group: Group) -> Scratch:
        return Scratch(lambda operand: self._vector(group.values[operand]))

    def _not_made(
        self, node: ir.MemoryAccess, values: Scratch, mask: Mask, location: ir.Location
    ) -> None:
        address, recording = node.address, self.recording
        base = np.broadcast_to(values[address.base], mask.shape)
        if not 0 <= (number := base[mask.argmax()] >> WINDOW_BITS) < len(recording.windows):
            return
        window, subscripts = recording.windows[number], tuple(values[i] for i in address.indices)
        strides = (values[stride] for stride in address.strides)
        elements = sum(i.astype(np.int64) * s for i, s in zip(subscripts, strides, strict=True))
        offsets = base - window.address + elements * address.element.itemsize
        if (memory := recording.memories[window]).space is not ir.Space.LOCAL:
            time = len(recording.tape) - 1
            access = Access(time, node, window, memory, mask, offsets, subscripts, made=False)
            self._add(access, location)

    def _owner(self, location: ir.Location, mask: Mask) -> int:
        """The statement that these threads are in the middle of, in the call at this location."""
        thread, recording = mask.argmax(), self.recording
        for place in reversed(location.stack):  # A lambda has no statements of its own.
            for step in reversed(self._steps_in.get(id(place.caller), ())):
                if recording.tape[recording.step_times[step]].mask[thread]:
                    return step
        return 0

    def _give_up(self, node: ir.Step) -> None:
        limit = f"{MAX_STEPS:,} steps"
        if self.value_bytes > MAX_VALUE_BYTES:
            limit = f"{MAX_VALUE_BYTES >> 20} MiB of values"
        raise TraceError(
            f"the trace of {self.recording.title} passed the limit of {limit}, at "
            f"{node.location.user}. Give the block less to do: a shorter loop (in a GEMM, a "
            "smaller K) or a smaller tile. The size of the grid does not matter."
        )

    def launch_finished(self, simulation: Simulation) -> None:
        recording, batch = self.recording, self.batch
        recording.findings = simulation.findings
        recording.complete = batch is not None and self._select(batch.running) is None
        if batch and batch is simulation.current and not recording.complete:
            node, mask = batch.node_at(batch.current), self._select(batch.current.lanes)
            if mask is not None and isinstance(node, ir.MemoryAccess):
                values = self._scratch(batch.current)
                recording.tape.append(Event(node, mask, ()))
                self._not_made(node, values, mask, node.location)
        recording.accesses.sort(key=lambda access: access.step)
        self.deliver(recording)
