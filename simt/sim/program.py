"""The structured IR as a flat list of instructions, in source order.

The order matters: the scheduler always runs the group with the smallest position, so lanes that
skip ahead wait for the rest, and they all reconverge where a branch or a loop ends.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from simt import ir
from simt.ir import ops
from simt.ir.analysis import PURE, MemoryUse, dependencies, reachable
from simt.ir.types import Type, int64, uint64

# How many trips a loop may make with no lane leaving before other groups get a turn.
POLLING_PATIENCE, PATIENCE = 2, 256


@dataclass(eq=False)
class Label:
    """A position, known once the code before it has been laid out."""

    position: int = -1


@dataclass(eq=False)
class Jump:
    """Go to a label; given a condition, only the lanes for which it is false do."""

    location: ir.Location
    label: Label
    condition: ir.Register | None = None


@dataclass(eq=False)
class Enter:
    """A loop begins."""

    location: ir.Location
    loop: LoopFacts


@dataclass(eq=False)
class Repeat:
    """Go back to a loop's head."""

    location: ir.Location
    label: Label
    loop: LoopFacts


type Node = ir.Statement | Jump | Enter | Repeat


@dataclass(eq=False)
class Instruction:
    """A node, with the registers that are needed before it and those that it is the last to use."""

    node: Node
    live: tuple[ir.Register, ...] = ()  # worked out only where groups can meet
    dead: tuple[ir.Register, ...] = ()
    bookkeeping: bool = False  # whether it only counts a `for` loop's trips


class LoopFacts:
    """What the scheduler needs to know to tell a loop that works from one that waits."""

    def __init__(self, loop: ir.Loop | ir.For, memory: MemoryUse) -> None:
        self._memory = memory
        self._statements = list(ir.walk([loop]))
        self.counted = isinstance(loop, ir.For)
        self.collective = any(isinstance(s, ir.Barrier | ir.Collective) for s in self._statements)

    @cached_property
    def _sources(self) -> dict[ir.Operand, list[ir.Operand]]:
        return dependencies(self._statements)

    @cached_property
    def _deciding(self) -> set[ir.Operand]:
        tests = [x for s in self._statements if isinstance(s, ir.If | ir.For) for x in s.reads]
        return reachable(tests, self._sources)

    @cached_property
    def watched(self) -> list[ir.MemoryAccess]:
        """The reads of changeable memory that its branches depend on."""
        return [
            access
            for access in self._statements
            if isinstance(access, ir.MemoryAccess)
            and self._deciding.intersection(access.targets)
            and self._memory.origins(access.address.base) & self._memory.written
        ]

    @cached_property
    def steering(self) -> set[ir.Operand]:
        """The registers that decide where its lanes go next."""
        accesses = [s for s in self._statements if self.watched and isinstance(s, ir.MemoryAccess)]
        return self._deciding | reachable([x for s in accesses for x in s.reads], self._sources)

    @cached_property
    def patience(self) -> int | None:
        """None for a loop that is sure to end by itself; little for one that polls one address."""
        leaves = any(isinstance(s, ir.Break | ir.Exit) for s in self._statements)
        if self.counted and not (leaves and self.watched):
            return None
        varying = {
            register
            for s in self._statements
            if isinstance(s, ir.Move) or not isinstance(s, PURE)
            for register in s.writes
        }
        polls = any(
            not varying & reachable(access.address.operands, self._sources)
            and getattr(access.address.base, "space", None) is not ir.Space.LOCAL
            for access in self.watched
        )
        return POLLING_PATIENCE if polls else PATIENCE


def flatten(kernel: ir.Kernel, memory: MemoryUse) -> list[Instruction]:
    """Lay a kernel out, and work out where each register is live."""
    layout = _Layout(memory)
    layout.body([*kernel.body, ir.Exit(kernel.location)])
    _find_live_registers(layout.code)
    return layout.code


class _Steps(NamedTuple):
    """How a `for` loop decides on another trip, and what it updates after each."""

    test: tuple[ops.Op, ir.Operand, ir.Operand]
    updates: list[tuple[ir.Register, ops.Op, ir.Operand]]


@dataclass
class _Layout:
    memory: MemoryUse
    code: list[Instruction] = field(default_factory=list)
    labels: dict[tuple[type, ir.Region], Label] = field(default_factory=dict)

    def add(self, node: Node, bookkeeping: bool = False) -> None:
        self.code.append(Instruction(node, bookkeeping=bookkeeping))

    def mark(self, label: Label) -> Label:
        label.position = len(self.code)
        return label

    def body(self, statements: ir.Body) -> None:
        for s in statements:
            match s:
                case ir.If():
                    otherwise, end = Label(), Label()
                    self.add(Jump(s.location, otherwise, s.condition))
                    self.body(s.then)
                    if s.otherwise:
                        self.add(Jump(s.location, end))
                    self.mark(otherwise)
                    self.body(s.otherwise)
                    self.mark(end)
                case ir.Block():
                    end = self.labels[ir.Break, s] = Label()
                    self.body(s.body)
                    self.mark(end)
                case ir.Fused():
                    self.body(s.body)
                case ir.Loop() | ir.For():
                    self.loop(s)
                case ir.Break() | ir.Continue():
                    self.add(Jump(s.location, self.labels[type(s), s.region]))
                case _:
                    self.add(s)

    def loop(self, loop: ir.Loop | ir.For) -> None:
        at, facts = loop.location, LoopFacts(loop, self.memory)
        again = self.labels[ir.Continue, loop] = Label()
        end = self.labels[ir.Break, loop] = Label()
        if facts.patience:
            self.add(Enter(at, facts))
        steps = self.for_steps(loop) if isinstance(loop, ir.For) else None
        head = self.mark(Label())
        if steps:
            self.add(Jump(at, end, self.compute(at, *steps.test)), True)
        self.body(loop.body)
        self.mark(again)
        for counter, op, amount in steps.updates if steps else ():
            self.add(ir.Compute(at, (counter,), (counter, amount), op), True)
        self.add(Repeat(at, head, facts))
        self.mark(end)

    def for_steps(self, loop: ir.For) -> _Steps:
        """Start a `for` loop. A step other than 1 could wrap past the stop, so count its trips."""
        at, variable, (start, stop, step) = loop.location, loop.variable, loop.reads
        self.add(ir.Move(at, (variable,), (start,)), True)
        if isinstance(step, ir.Constant) and step.value == 1:
            return _Steps((ops.LT, variable, stop), [(variable, ops.ADD, step)])

        compute, cast = partial(self.compute, at), partial(self.cast, at)
        zero, one = (ir.Constant(uint64, uint64(n)) for n in (0, 1))
        rises = compute(ops.GT, step, cast(zero, step.type))
        low, high = compute(ops.SELECT, rises, start, stop), compute(ops.SELECT, rises, stop, start)
        stride = cast(compute(ops.ABS, cast(step, int64)), uint64)
        moves = compute(ops.NE, stride, zero)
        self.add(ir.Assert(at, (), (moves,), "assertion", "the step of a range is 0"), True)
        last = compute(ops.SUB, compute(ops.SUB, cast(high, uint64), cast(low, uint64)), one)
        trips = compute(ops.ADD, compute(ops.FLOORDIV, last, stride), one)
        left = compute(ops.SELECT, compute(ops.LT, low, high), trips, zero)
        return _Steps((ops.NE, left, zero), [(variable, ops.ADD, step), (left, ops.SUB, one)])

    def compute(self, at: ir.Location, op: ops.Op, *operands: ir.Operand) -> ir.Register:
        target = ir.Register(op.result_type([each.type for each in operands]))
        self.add(ir.Compute(at, (target,), operands, op), True)
        return target

    def cast(self, at: ir.Location, operand: ir.Operand, to: Type) -> ir.Register:
        self.add(ir.Cast(at, (target := ir.Register(to),), (operand,)), True)
        return target


def _find_live_registers(code: list[Instruction]) -> None:
    """Go backwards until nothing changes: a register is live from its setting to its last use."""
    flow = [_flow(each.node, position) for position, each in enumerate(code)]
    meeting_points = {0}  # the only positions at which a group can wait
    for position, (_, _, successors) in enumerate(flow):
        if successors != [position + 1] or isinstance(
            code[position].node, ir.Barrier | ir.Collective
        ):
            meeting_points.update((position, *successors))
    changed = True
    while changed:
        changed, live = False, set[ir.Register]()
        for position in reversed(range(len(code))):
            instruction, (reads, writes, successors) = code[position], flow[position]
            if successors != [position + 1]:
                live = {register for each in successors for register in code[each].live}
            instruction.dead = tuple((reads | writes) - live)
            live -= writes
            live |= reads
            if position in meeting_points and len(live) != len(instruction.live):
                changed, instruction.live = True, tuple(live)


def _flow(node: Node, position: int) -> tuple[frozenset[ir.Register], set[ir.Register], list[int]]:
    """What a node reads and writes, and where it may go next."""
    match node:
        case Jump(_, label, ir.Register() as condition):
            return frozenset([condition]), set(), [label.position, position + 1]
        case Jump(_, label) | Repeat(_, label):
            return frozenset(), set(), [label.position]
        case Enter():
            return frozenset(), set(), [position + 1]
    reads = frozenset(x for x in node.reads if isinstance(x, ir.Register))
    return reads, set(node.writes), [] if isinstance(node, ir.Exit) else [position + 1]
