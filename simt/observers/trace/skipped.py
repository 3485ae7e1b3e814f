"""The accesses that threads did *not* make, which is half of what predicates are about.

When threads fail an `if`, the simulator never works out the addresses behind it for them. So the
recorder walks a little way into the body on their behalf, with a scratch copy of the registers and
the simulator's own arithmetic. It touches no memory, and drops whatever would depend on a load.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from simt import ir
from simt.ir.analysis import PURE
from simt.ir.numerics import Values
from simt.sim.batch import Batch
from simt.sim.groups import Group, Registers
from simt.sim.program import Jump, Repeat

from .tape import in_tile_library

MAX_INSTRUCTIONS = 1000


class Scratch(Registers):
    """One block's registers, fetched as they are needed."""

    def __init__(self, fetch: Callable[[ir.Operand], Values]) -> None:
        self.fetch = fetch

    def __missing__(self, operand: ir.Operand) -> Any:
        return self.fetch(operand)


def guards_access(batch: Batch, start: int, end: int) -> bool:
    """Whether this body of an `if` touches shared or global memory, and its `else` does not."""
    memory, last = batch.simulation.launch.memory, batch.code[end - 1].node

    def touches(first: int, stop: int) -> bool:
        return any(
            getattr(origin, "space", None) is not ir.Space.LOCAL
            for instruction in batch.code[first:stop]
            if isinstance(instruction.node, ir.MemoryAccess)
            for origin in memory.origins(instruction.node.address.base)
        )

    has_else = isinstance(last, Jump) and last.condition is None
    return touches(start, end) and not (has_else and touches(end, last.label.position))  # type: ignore[union-attr]


def look_ahead(batch: Batch, position: int, end: int, values: Scratch) -> Iterator[ir.MemoryAccess]:
    """Yield the accesses of a body, each while `values` holds the parts of its address."""
    ghost, unknown = Group(batch.running, position, values), set[ir.Operand]()
    for _ in range(MAX_INSTRUCTIONS):
        if position >= end:
            return
        node, position = batch.code[position].node, position + 1
        match node:
            case Jump(_, label, condition):
                if condition in unknown:
                    return
                if condition is None or (np.ndim(values[condition]) == 0 and not values[condition]):
                    position = label.position
            case Repeat(location, label) if in_tile_library(location):
                position = label.position  # Its loops are short. Of others, one trip says enough.
            case ir.Exit() | ir.Barrier():
                return
            case ir.Assignment() if isinstance(node, PURE) and unknown.isdisjoint(node.reads):
                batch.simulation.program.actions[position - 1](batch, ghost)
                unknown.difference_update(node.targets)
            case ir.Assignment():
                if isinstance(node, ir.MemoryAccess) and unknown.isdisjoint(node.address.operands):
                    yield node
                unknown.update(node.targets)
