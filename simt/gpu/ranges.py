"""The least and the greatest value that each integer register can hold.

An index that cannot be negative needs no wrap-around code, a shift count that is in range needs no
clamp, and numbers that fit in 32 bits divide much faster. One pass in program order finds them,
and takes lower bounds from conditions such as `if i > 0`.
"""

import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from simt import ir
from simt.gpu.structure import always_jumps, unset_registers
from simt.ir import ops
from simt.ir.analysis import PURE, flows
from simt.ir.types import Type
from simt.launch import MAX_BLOCK, MAX_GRID, MAX_SHARED_BYTES

MAX_EXTENT = 2**62  # of an argument's axis
MAX_CLAUSES = 32  # of a condition that are looked at


class Range(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @classmethod
    def of(cls, type: Type) -> Range:
        """All that a type can hold."""
        count = 2 if type.kind == "b" else 256**type.itemsize
        return cls(0, count - 1) if type.kind in "bu" else cls(-count // 2, count // 2 - 1)

    @classmethod
    def around(cls, *values: int) -> Range:
        """The smallest range with these values in it."""
        return cls(min(values), max(values))

    def within(self, other: Range) -> bool:
        """Tell whether the other range has all of this one."""
        return other.low <= self.low and self.high <= other.high


def _corners(function: Callable[[int, int], int]) -> Callable[[Range, Range], Range]:
    return lambda a, b: Range.around(*itertools.starmap(function, itertools.product(a, b)))


def _shift(function: Callable[[int, int], int]) -> Callable[[Range, Range], Range | None]:
    return lambda a, b: _corners(function)(a, b) if b.within(Range(0, 64)) else None


def _mask(a: Range, b: Range) -> Range | None:
    if a.low == a.high and b.low == b.high:
        return Range.around(a.low & b.low)
    masks = [each.high for each in (a, b) if each.low >= 0]
    return Range(0, min(masks)) if masks else None


def _bits(a: Range, b: Range) -> Range | None:
    return Range(0, 2 ** max(a.high, b.high).bit_length() - 1) if min(a + b) >= 0 else None


_RULES: dict[ops.Op, Callable[..., Range | None]] = {
    ops.ADD: _corners(operator.add),
    ops.SUB: _corners(operator.sub),
    ops.MUL: _corners(operator.mul),
    ops.MIN: _corners(min),
    ops.MAX: _corners(max),
    **{op: _corners(op.evaluate) for op in (ops.LT, ops.LE, ops.GT, ops.GE)},
    ops.SHL: _shift(operator.lshift),
    ops.SHR: _shift(operator.rshift),
    ops.FLOORDIV: lambda a, b: (
        Range.around(0, *(x // max(b.low, 1) for x in a)) if b.low >= 0 else None
    ),
    ops.MOD: lambda a, b: Range.around(0, *b),
    ops.AND: _mask,
    ops.OR: _bits,
    ops.XOR: _bits,
    ops.NEG: lambda a: Range(-a.high, -a.low),
    ops.SELECT: lambda _, a, b: Range.around(*a, *b),
    ops.POPC: lambda _: Range(0, 64),
    ops.CLZ: lambda _: Range(0, 64),
}

_SPECIAL = {
    ir.LANE_ID: Range(0, ir.WARP_SIZE - 1),
    ir.DYNAMIC_SHARED_BYTES: Range(0, MAX_SHARED_BYTES),
} | {
    register: Range(low, limit - 1 + low)
    for registers, low, limits in (
        (ir.THREAD_IDX, 0, MAX_BLOCK),
        (ir.BLOCK_DIM, 1, MAX_BLOCK),
        (ir.BLOCK_IDX, 0, MAX_GRID),
        (ir.GRID_DIM, 1, MAX_GRID),
    )
    for register, limit in zip(registers, limits, strict=True)
}


# For `a < b` and its like: the lesser operand's place, and whether the two must differ.
_ORDERS = {ops.LT: (0, True), ops.LE: (0, False), ops.GT: (1, True), ops.GE: (1, False)}

Facts = Mapping[ir.Operand, Range]  # what the conditions that lead to a place add


class Ranges:
    """The ranges in a restructured body. `fixed` holds the registers that never vary.

    They depend only on constants and on the variables of loops with fixed bounds, so that
    unrolling those loops would make constants of them.
    """

    def __init__(self, body: ir.Body, parameters: tuple[ir.Register, ...]) -> None:
        statements = list(ir.walk(body))
        self.fixed: set[ir.Register] = set()
        self._known: dict[ir.Operand, Range] = dict(_SPECIAL.items())
        self._facts: dict[ir.Statement, Facts] = {}
        self._writes: Counter[ir.Operand] = Counter(
            target for s in statements for target in s.writes
        )
        self._found: dict[ir.Register, list[Range]] = defaultdict(list)
        for register in unset_registers(body, parameters):  # Such a register starts as 0.
            self._writes[register] += 1
            self._found[register].append(Range(0, 0))
        self._sources: dict[ir.Operand, ir.Statement] = {
            x: s for s in statements for x in s.writes if self._writes[x] == 1
        }
        addresses = (s.address for s in statements if isinstance(s, ir.MemoryAccess))
        for extent in {x for address in addresses for x in address.shape or ()} & {*parameters}:
            self._known[extent] = Range(0, MAX_EXTENT)
        self._follow(body, {})

    def of(self, x: ir.Operand, at: ir.Statement) -> Range:
        """The range of an operand where this statement reads it."""
        return self._given(x, self._facts[at])

    def _given(self, x: ir.Operand, facts: Facts) -> Range:
        if isinstance(x, ir.Constant) and x.type.kind in "biu":
            return Range.around(x.value.item())
        return facts.get(x) or self._known.get(x) or Range.of(x.type)

    def _follow(self, body: ir.Body, facts: Facts) -> None:
        for s in body:
            self._facts[s] = facts
            for target, sources in flows(s):
                if target.type.kind in "biu":
                    self._record(s, target, sources)
            if isinstance(s, ir.If):
                arms = [self._assume(s.condition, truth, facts) for truth in (True, False)]
                for arm, inside, other in zip(s.bodies, arms, reversed(arms), strict=True):
                    self._follow(arm, inside)
                    facts = other if always_jumps(arm) else facts
            elif isinstance(s, ir.Region):
                self._follow(s.body, facts)

    def _record(self, s: ir.Statement, target: ir.Register, sources: Sequence[ir.Operand]) -> None:
        """A register set in several places could be anything until the last has been seen."""
        integers = all(x.type.kind in "biu" for x in sources)
        result = _infer(s, [self.of(x, s) for x in sources]) if integers else None
        whole, found = Range.of(target.type), self._found[target]
        found.append(result if result and result.within(whole) else whole)
        if len(found) == self._writes[target]:
            self._known[target] = Range.around(*itertools.chain(*found))
        pure = target in self._sources and isinstance(s, (*PURE, ir.For))
        if pure and all(isinstance(x, ir.Constant) or x in self.fixed for x in sources):
            self.fixed.add(target)

    def _assume(self, condition: ir.Operand, truth: bool, facts: Facts) -> Facts:
        """Add what follows from a condition's being true, or false."""
        facts, pending = dict(facts), [(condition, truth)]
        for _ in range(MAX_CLAUSES):
            if not pending:
                break
            condition, truth = pending.pop()
            s = self._sources.get(condition)
            if not isinstance(s, ir.Compute):
                continue
            if s.op is ops.NOT:
                pending.append((s.operands[0], not truth))
            elif s.op is (ops.AND if truth else ops.OR):
                pending += [(x, truth) for x in s.operands]
            elif s.op in _ORDERS and s.operands[0].type.kind in "iu":
                lesser, strict = _ORDERS[s.op]
                greater = s.operands[lesser ^ truth]
                low = self._given(s.operands[lesser ^ (not truth)], facts).low + (strict == truth)
                if self._writes[greater] <= 1:
                    known = self._given(greater, facts)
                    facts[greater] = Range(min(max(low, known.low), known.high), known.high)
        return facts


def _infer(s: ir.Statement, given: list[Range]) -> Range | None:
    match s:
        case ir.Move() | ir.Cast():
            return given[0]
        case ir.Compute() if s.op in _RULES:
            return _RULES[s.op](*given)
        case ir.For():
            start, stop, step = given
            low = start.low if step.low >= 0 else min(start.low, stop.low + 1)
            high = start.high if step.high <= 0 else max(start.high, stop.high - 1)
            return Range(low, high)
    return None
