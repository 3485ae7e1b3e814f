"""The IR as a listing: one statement to a line, nested by indentation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, assert_never

from simt.ir import nodes as ir
from simt.ir.analysis import MemoryUse


class Line(NamedTuple):
    """A line of a listing, and the source that it came from."""

    text: str
    location: ir.Location


def listing(kernel: ir.Kernel) -> list[Line]:
    """List a kernel."""
    return list(_Printer().kernel(kernel))


def to_text(kernel: ir.Kernel) -> str:
    """List a kernel, noting in the margin wherever the source line changes."""
    lines, previous = [], ""
    for text, location in listing(kernel):
        lines.append(text if str(location) == previous else f"{text:<76}  # {location}")
        previous = str(location)
    return "\n".join(lines)


class _Printer:
    def __init__(self) -> None:
        self.names: dict[object, str] = {}
        self.uses: Counter[str] = Counter()

    def unique(self, thing: object, stem: str) -> str:
        if thing not in self.names:
            count = self.uses[stem]
            self.names[thing] = f"%{count}" if not stem else f"{stem}.{count}" if count else stem
            self.uses[stem] += 1
        return self.names[thing]

    def name(self, x: ir.Operand) -> str:
        return str(x.value) if isinstance(x, ir.Constant) else self.unique(x, x.name)

    def several(self, operands: Iterable[ir.Operand]) -> str:
        return ", ".join(map(self.name, operands))

    def typed(self, registers: Iterable[ir.Register]) -> str:
        return ", ".join(f"{self.name(each)}: {each.type}" for each in registers)

    def label(self, region: ir.Region) -> str:
        return self.unique(region, "@block" if isinstance(region, ir.Block) else "@loop")

    def address(self, address: ir.Address) -> str:
        return f"{self.name(address.base)}[{self.several(address.indices)}]"

    def kernel(self, kernel: ir.Kernel) -> Iterator[Line]:
        yield Line(f"kernel {kernel.name}({self.typed(kernel.parameters)}):", kernel.location)
        for buffer in MemoryUse(kernel).buffers:
            declaration = f"{self.name(buffer)}: {buffer.type.element}[{buffer.size or 'dynamic'}]"
            yield Line(f"  {buffer.space.value} {declaration}", kernel.location)
        yield from self.body(kernel.body, "  ")

    def body(self, body: ir.Body, indent: str) -> Iterator[Line]:
        for statement in body:
            if isinstance(statement, ir.Step):
                continue
            assigns = isinstance(statement, ir.Assignment) and statement.writes
            targets = f"{self.typed(statement.writes)} = " if assigns else ""
            yield Line(indent + targets + self.statement(statement), statement.location)
            for place, nested in enumerate(statement.bodies):
                if place and nested:
                    yield Line(f"{indent}else:", statement.location)
                yield from self.body(nested, indent + "  ")

    def statement(self, s: ir.Statement) -> str:
        operands = self.several(s.operands) if isinstance(s, ir.Assignment) else ""
        match s:
            case ir.Compute():
                return f"{s.op}({operands})"
            case ir.Cast():
                return f"{'reinterpret' if s.reinterpret else 'cast'}({operands})"
            case ir.Move():
                return operands
            case ir.Offset() | ir.Sleep() | ir.Print() | ir.Exit() | ir.Step():
                return f"{type(s).__name__.lower()}({operands})"
            case ir.Load():
                return f"load {self.address(s.address)}"
            case ir.Store():
                return f"store {self.address(s.address)} = {operands}"
            case ir.Atomic():
                return f"atomic.{s.op.value}({self.address(s.address)}, {operands})"
            case ir.Collective():
                return f"{s.op.value}({operands})"
            case ir.Barrier() | ir.Fence():
                return f"{type(s).__name__.lower()}.{s.scope}({operands})"
            case ir.AwaitCopies():
                return "commit_copies()" if s.pending is None else f"wait_copies({s.pending})"
            case ir.Fused():
                return f"{s.name}({operands}), which means:"
            case ir.Assert():
                return f"assert {operands}, {s.message!r}"
            case ir.If():
                return f"if {self.name(s.condition)}:"
            case ir.For():
                return (
                    f"{self.label(s)} for {self.typed(s.writes)} in range({self.several(s.reads)}):"
                )
            case ir.Block() | ir.Loop():
                return f"{self.label(s)}:"
            case ir.Break() | ir.Continue():
                return f"{type(s).__name__.lower()} {self.label(s.region)}"
            case _:
                assert_never(s)
