"""What the checks can learn from the program alone, so that most accesses need no watching."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import Enum
from weakref import WeakKeyDictionary

from simt import ir
from simt.ir.analysis import dependencies, reachable
from simt.ir.ops import AtomicOp, WarpOp
from simt.launch import Launch, Table
from simt.sim.memory import Storage
from simt.sim.program import Instruction, Jump, Repeat
from simt.sim.simulate import Simulation
from simt.sim.warps import SHUFFLES

FULL_MASK = 0xFFFFFFFF


class Kind(Enum):
    """What an access does, as far as races go."""

    READ = ir.Load
    WRITE = ir.Store
    ATOMIC = ir.Atomic

    def conflicts_with(self, other: Kind) -> bool:
        """Reads get along with reads, and atomics with atomics."""
        return self is Kind.WRITE or self is not other


class Survey:
    """Facts about one kernel. A *site* is one of its memory instructions."""

    def __init__(self, launch: Launch) -> None:
        statements = list(ir.walk(launch.kernel.body))
        self.sites: list[ir.MemoryAccess] = [
            s for s in statements if isinstance(s, ir.MemoryAccess)
        ]
        self.number = {site: number for number, site in enumerate(self.sites)}
        self.kind = {site: Kind(type(site)) for site in self.sites}
        origins = {b: launch.memory.origins(b) for b in {site.address.base for site in self.sites}}
        self.sites_of: dict[ir.Operand, list[ir.MemoryAccess]] = defaultdict(list)
        for site in self.sites:
            for origin in origins[site.address.base]:
                self.sites_of[origin].append(site)

        atomics = [site for site in self.sites if isinstance(site, ir.Atomic)]
        used = {operand for s in statements for operand in s.reads} if atomics else set()
        # An atomic *listens* if its result is used: only then can its thread learn from it.
        self.listening = {site for site in atomics if site.targets[0] in used}
        self.swaps = [site for site in atomics if site.op is AtomicOp.CAS]
        for swap in self.swaps:
            # The first guess of a compare-and-swap loop may be stale: the swap will find out.
            copies = dependencies(s for s in statements if isinstance(s, ir.Move | ir.Cast))
            guesses = reachable(swap.operands[:1], copies)
            for origin in origins[swap.address.base]:
                for site in self.sites_of[origin]:
                    if guesses.intersection(site.targets):
                        self.kind[site] = Kind.ATOMIC

        collectives = [s for s in statements if isinstance(s, ir.Collective)]
        masks = [s.operands[0] for s in collectives if s.op is WarpOp.SYNC]
        self.shuffles = any(s.op in SHUFFLES for s in collectives)
        # Fences order nothing unless some atomic listens.
        fences = [s for s in statements if isinstance(s, ir.Fence) and self.listening]
        self.fence_scopes = sorted({"block" if s.scope == "block" else "device" for s in fences})
        self.copies = {
            store
            for s in statements
            if isinstance(s, ir.Fused) and s.name == "cp.async"
            for store in ir.walk(s.body)
            if isinstance(store, ir.Store)
        }
        # Whether threads only ever synchronize as whole warps, whole blocks or the whole grid.
        self.nested = not self.fence_scopes and all(
            isinstance(mask, ir.Constant) and mask.value == FULL_MASK for mask in masks
        )
        self._shared_sites: dict[ir.Buffer, set[ir.MemoryAccess]] | None = None

    def contested(self, sites: Collection[ir.MemoryAccess]) -> bool:
        """Whether any of these sites conflict, should they reach the same cell."""
        kinds = {self.kind[site] for site in sites}
        return any(one.conflicts_with(other) for one in kinds for other in kinds)

    def reaching(self, buffer: ir.Buffer) -> set[ir.MemoryAccess]:
        """The sites that may reach a shared buffer. All dynamic buffers are the same memory."""
        dynamic = (x for x in self.sites_of if isinstance(x, ir.Buffer) and not x.size)
        aliases = [buffer] if buffer.size else dynamic
        return {site for alias in aliases for site in self.sites_of.get(alias, ())}

    def shared_sites(self, simulation: Simulation) -> dict[ir.Buffer, set[ir.MemoryAccess]]:
        """The sites of each shared buffer that may meet a conflicting one between two barriers."""
        if self._shared_sites is None:
            buffers = [b for b in simulation.launch.memory.buffers if b.space is ir.Space.SHARED]
            stretches, found = _stretches(simulation.program.code) if buffers else [], {}
            for stretch in stretches:
                if any(isinstance(node, ir.AwaitCopies) for node in stretch):
                    stretch.update(self.copies)  # They count as stores once more, as they land.
            for buffer in buffers:
                sites = self.reaching(buffer)
                meetings = [sites & stretch for stretch in stretches]
                found[buffer] = {s for met in meetings if self.contested(met) for s in met}
            self._shared_sites = found
        return self._shared_sites

    def global_sites(self, simulation: Simulation) -> dict[Storage, list[ir.MemoryAccess]]:
        """The sites that may reach each allocation that the kernel writes, by any of its names."""
        addresses, launch = simulation.addresses, simulation.launch
        found: dict[Storage, list[ir.MemoryAccess]] = defaultdict(list)
        for parameter, argument in zip(launch.kernel.parameters, launch.arguments, strict=True):
            if window := addresses.of_origin.get(parameter):
                windows = [window]
                if isinstance(argument, Table):  # Its members' windows come just before its own.
                    windows = addresses.windows[
                        window.number - len(argument.arrays) : window.number
                    ]
                for storage in {addresses.storage[each] for each in windows}:
                    if storage.writable:
                        found[storage] += self.sites_of.get(parameter, ())
        return found


def _stretches(code: list[Instruction]) -> list[set[object]]:
    """For the start and for each barrier, the statements that may run before the next barrier."""
    edges = {at: list(_successors(each, at)) for at, each in enumerate(code)}
    starts = [at + 1 for at, each in enumerate(code) if isinstance(each.node, ir.Barrier)]
    return [{code[at].node for at in reachable([start], edges)} for start in (0, *starts)]


def _successors(instruction: Instruction, position: int) -> Iterator[int]:
    """Where a thread may go next without passing a barrier."""
    node = instruction.node
    if isinstance(node, Jump | Repeat):
        yield node.label.position
    if not isinstance(node, Jump | Repeat | ir.Barrier | ir.Exit) or (
        isinstance(node, Jump) and node.condition is not None
    ):
        yield position + 1


_surveys: WeakKeyDictionary[ir.Kernel, Survey] = WeakKeyDictionary()


def survey(launch: Launch) -> Survey:
    """Survey a launch's kernel, once."""
    return _surveys.get(launch.kernel) or _surveys.setdefault(launch.kernel, Survey(launch))
