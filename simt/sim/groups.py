"""Groups: lanes that are at the same instruction, with their own copy of the registers.

Values are never changed in place, so a copy is only a dict of references, and no instruction has to
mask its result. Divergence is paid for once, when groups merge: each live register that they
disagree about is blended.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simt import ir
from simt.ir.numerics import Values
from simt.sim.lanes import Lanes, Table, blend, unite


class Registers(dict[ir.Operand, Values]):
    """The value of each operand."""

    def __missing__(self, operand: ir.Operand) -> Any:
        if isinstance(operand, ir.Constant):
            return self.setdefault(operand, operand.value)
        return operand.type.dtype.type(0)  # It is set only on paths that this group did not take.


@dataclass(eq=False, slots=True)
class Group:
    """Some lanes, where they are in the program, and what their registers hold."""

    lanes: Lanes
    position: int
    values: Registers

    def split(self, lanes: Lanes) -> Group:
        """Let a proper subset of the lanes leave as a group of their own."""
        self.lanes -= lanes
        return Group(lanes, self.position, Registers(self.values))

    def absorb(self, other: Group, live: Iterable[ir.Register]) -> None:
        """Take in a group that is on the same table."""
        mine, theirs, mask = self.values, other.values, other.lanes.mask
        for register in live:
            if (value := theirs.get(register)) is not None and value is not mine.get(register):
                mine[register] = blend(mask, value, mine.get(register, value))
        self.lanes = Lanes(
            self.lanes.table, self.lanes.mask | mask, self.lanes.count + other.lanes.count
        )


def regroup(
    groups: Sequence[Group], live: Iterable[ir.Register], whole: Table, may_pack: bool
) -> Group:
    """Merge groups from any tables onto the whole batch's, or a packed one if they are few."""
    lanes, places = unite([group.lanes for group in groups], whole, may_pack)
    values = Registers((x, at) for x, at in groups[0].values.items() if isinstance(x, ir.Buffer))
    for register in live:
        held = [group.values[register] for group in groups]
        if all(each.ndim == 0 and each.tobytes() == held[0].tobytes() for each in held):
            values[register] = held[0]
            continue
        merged = np.zeros(lanes.table.size, held[0].dtype)
        for group, value, at in zip(groups, held, places, strict=True):
            merged[at] = group.lanes.pick(value)
        values[register] = merged.reshape(lanes.table.shape)
    return Group(lanes, groups[0].position, values)
