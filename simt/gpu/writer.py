"""Lines of source, and the values that have no line yet.

A temporary that is used once waits, as an expression, for the statement that uses it. It gets a
line of its own only if something that it depends on is about to change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from simt import ir
from simt.gpu import names
from simt.gpu.expressions import Expression, call, constant
from simt.gpu.ranges import Ranges
from simt.gpu.structure import unset_registers
from simt.ir.analysis import PURE, flows
from simt.ir.text import Line

INDENT = "    "
MAX_FOLDED_LENGTH = 64  # A longer expression gets a name.
MEMORY = object()  # what a load depends on, besides registers


class Waiting(NamedTuple):
    """A value that has no line yet."""

    value: Expression
    needs: set[object]  # what must not change before it is computed
    location: ir.Location


class Writer:
    """Collects the lines of a restructured kernel's body."""

    def __init__(self, kernel: ir.Kernel, ranges: Ranges) -> None:
        self.ranges, self.uses = ranges, _uses(kernel.body)
        self.unset = unset_registers(kernel.body, kernel.parameters)
        self.foldable = _foldable(kernel.body, self.uses).difference(self.unset, kernel.parameters)
        self.names = names.Names()
        self.lines: list[Line] = []
        self.indent = INDENT
        self.commented: tuple[str, int] | None = None
        self.waiting: dict[ir.Operand, Waiting] = {}
        self.current: ir.Statement  # the one being written
        self.needs: set[object] = set()  # what it depends on

    def name(self, x: ir.Operand) -> str:
        """The identifier of a register or a buffer."""
        assert not isinstance(x, ir.Constant)
        return self.names.of(x, x.name)

    def write(self, text: str, at: ir.Location) -> None:
        """Add a line, under a comment that quotes the source if that has moved on."""
        if self.commented != (at.file, at.line):
            self.commented = at.file, at.line
            self.lines.append(Line(self.indent + names.comment(f"{at}  {at.text.strip()}"), at))
        self.lines.append(Line(self.indent + text, at))

    def settle(self, changing: Iterable[object] | None = None) -> None:
        """Give a line to each waiting value that depends on these, or to all."""
        for register, (value, needs, at) in list(self.waiting.items()):
            if changing is None or not needs.isdisjoint(changing):
                del self.waiting[register]
                self.write(f"{self.name(register)} = {value}", at)

    def assign(self, targets: Sequence[ir.Register], value: object, at: ir.Location) -> None:
        """Set registers here and now."""
        self.settle(targets)
        self.write(f"{', '.join(map(self.name, targets))} = {value}", at)

    def define(self, target: ir.Register, value: Expression, at: ir.Location) -> None:
        """Set a register to a value that has no side effect."""
        if target in self.foldable and (
            len(value.text) <= MAX_FOLDED_LENGTH or isinstance(self.uses[target][0], ir.Move)
        ):
            self.waiting[target] = Waiting(value, self.needs, at)
        else:
            self.assign([target], value, at)

    def effect(self, s: ir.Assignment, value: object) -> None:
        """Write a statement that may change memory, or let other threads change it."""
        self.settle([MEMORY])
        if any(self.uses[target] for target in s.targets):
            self.assign(s.targets, value, s.location)
        else:
            self.write(str(value), s.location)

    def read(self, x: ir.Operand) -> Expression:
        """Spell an operand of the current statement."""
        if isinstance(x, ir.Constant):
            return constant(x.type, x.value)
        if x in self.waiting:
            value, needs, _ = self.waiting.pop(x)
            self.needs |= needs
        elif x is ir.DYNAMIC_SHARED_BYTES:
            value = call("dynamic_shared_bytes", x.type)
        else:
            self.needs.add(x)
            text = f"cuda.{x.name}" if x in ir.SPECIAL_REGISTERS else self.name(x)
            value = Expression(text, x.type)
        return value._replace(range=self.ranges.of(x, self.current))


def _uses(body: ir.Body) -> Mapping[ir.Operand, list[ir.Statement]]:
    """The statements that read each operand, once for each time that they do."""
    uses = defaultdict(list)
    for s in ir.walk(body):
        for x in s.reads:
            uses[x].append(s)
    return uses


def _foldable(body: ir.Body, uses: Mapping[ir.Operand, list[ir.Statement]]) -> set[ir.Register]:
    """The registers, set once and read once, whose names would tell the reader nothing."""
    statements = list(ir.walk(body))
    writes = Counter(x for s in statements for x in s.writes)
    moves = (pair for s in statements if isinstance(s, ir.Move) for pair in flows(s))
    renamed = {source for target, (source,) in moves if getattr(source, "name", "") == target.name}
    return {
        x
        for s in statements
        if isinstance(s, (*PURE, ir.Load))
        for x, sources in flows(s)
        if len(uses[x]) == writes[x] == 1 and (not x.name or x in renamed)
        if not all(isinstance(source, ir.Constant) for source in sources)  # or Python would fold it
    }
