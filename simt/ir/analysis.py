"""Questions that both back ends ask about a kernel, answered by following reads and writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from simt.ir.nodes import (
    Atomic,
    Body,
    Buffer,
    Cast,
    Compute,
    Kernel,
    Load,
    Move,
    Offset,
    Operand,
    Register,
    Space,
    Statement,
    Store,
    walk,
)

SHARED_ALIGNMENT_BYTES = 16
PURE = (Compute, Cast, Offset, Move)


def reachable[T](starts: Iterable[T], edges: Mapping[T, Iterable[T]]) -> set[T]:
    """Find all that the edges lead to from the starts, the starts included."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def flows(statement: Statement) -> Iterator[tuple[Register, tuple[Operand, ...]]]:
    """Pair each register that a statement sets with the operands that its value comes from."""
    for place, target in enumerate(statement.writes):
        yield target, (statement.reads[place],) if isinstance(statement, Move) else statement.reads


def dependencies(statements: Iterable[Statement]) -> dict[Operand, list[Operand]]:
    """Map each register to the operands that it is computed from."""
    sources: dict[Operand, list[Operand]] = defaultdict(list)
    for statement in statements:
        for target, operands in flows(statement):
            sources[target] += operands
    return dict(sources)


def remove_unused(body: Body) -> None:
    """Drop, in place, the arithmetic whose results nothing needs. Loads stay: they may fault."""
    statements = list(walk(body))
    roots = [x for each in statements if not isinstance(each, PURE) for x in each.reads]
    needed = reachable(roots, dependencies(statements))
    for statement in statements:
        if isinstance(statement, Move):
            kept = [(target, source) for target, (source,) in flows(statement) if target in needed]
            statement.targets = tuple(target for target, _ in kept)
            statement.operands = tuple(source for _, source in kept)
    for each in (body, *(nested for statement in statements for nested in statement.bodies)):
        each[:] = [s for s in each if not isinstance(s, PURE) or needed.intersection(s.targets)]


class MemoryUse:
    """Which memory a kernel declares, and which of its buffers and parameters it may change."""

    def __init__(self, kernel: Kernel) -> None:
        self._statements = list(walk(kernel.body))
        self._pointer_sources = {
            target: [source for source in sources if source.type.kind == "p"]
            for target, sources in dependencies(self._statements).items()
            if target.type.kind == "p"
        }

    def origins(self, pointer: Operand) -> set[Operand]:
        """The buffers and pointer parameters that a pointer may have been derived from."""
        return reachable([pointer], self._pointer_sources) - self._pointer_sources.keys()

    def _touched_by(self, *kinds: type[Load | Store | Atomic]) -> set[Operand]:
        bases = {each.address.base for each in self._statements if isinstance(each, kinds)}
        return {origin for base in bases for origin in self.origins(base)}

    @cached_property
    def written(self) -> set[Operand]:
        """The origins that a store or an atomic may reach."""
        return self._touched_by(Store, Atomic)

    @cached_property
    def buffers(self) -> list[Buffer]:
        """The kernel's shared, local and constant buffers, in order of first use."""
        operands = (operand for each in self._statements for operand in each.reads)
        return list(dict.fromkeys(x for x in operands if isinstance(x, Buffer)))

    def static_bytes(self, space: Space) -> int:
        """The size of a block's shared, a thread's local or the kernel's constant buffers."""
        unit = SHARED_ALIGNMENT_BYTES
        return sum(-(-b.nbytes // unit) * unit for b in self.buffers if b.space is space)
