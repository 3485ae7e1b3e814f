"""How Numba spells each statement of a restructured kernel."""

import functools
from collections.abc import Sequence
from typing import assert_never

from simt import ir
from simt.gpu import expressions
from simt.gpu.expressions import Expression, call, constant, infix, negate
from simt.gpu.ranges import Ranges
from simt.gpu.structure import JUMPS
from simt.gpu.unrolling import is_small_local, loops_to_unroll
from simt.gpu.writer import INDENT, MEMORY, Waiting, Writer
from simt.ir.analysis import MemoryUse, flows
from simt.ir.text import Line
from simt.ir.types import PointerType, float16, float32, int32, int64

FENCES = {"block": "threadfence_block", "device": "threadfence", "system": "threadfence_system"}

# Under `debug=True` a last parameter points to a failure's number, its blockIdx and its threadIdx.
FAILURE = ir.Register(PointerType(int32), "failure")


class Statements(Writer):
    """Writes statements. A failure of one of the `reported` checks is recorded for the host."""

    def __init__(self, kernel: ir.Kernel, ranges: Ranges, reported: Sequence[ir.Assert]) -> None:
        super().__init__(kernel, ranges)
        self.memory = MemoryUse(kernel)
        self.unrolled = loops_to_unroll(kernel.body, self.memory, ranges)
        self.rules = expressions.FAST_OPS if kernel.options.get("fastmath") else expressions.OPS
        self.failures = {check: number for number, check in enumerate(reported, 1)}
        self.offsets: dict[ir.Operand, list[Expression]] = {}  # each `p + n` as its two parts

    def statements(self, body: ir.Body) -> None:
        """Write a body at the current indentation."""
        for s in body:
            self.current, self.needs = s, set()
            self._statement(s)
        self.settle()

    def _suite(self, header: str, body: ir.Body, at: ir.Location) -> int:
        """Write a compound statement, and return the place of its header among the lines."""
        self.settle()
        if header == "else":
            self.lines.append(Line(f"{self.indent}else:", at))
        else:
            self.write(f"{header}:", at)
        place = len(self.lines) - 1
        self.indent += INDENT
        self.statements(body)
        if len(self.lines) == place + 1:
            self.lines.append(Line(f"{self.indent}pass", at))
        self.indent = self.indent.removesuffix(INDENT)
        return place

    def _statement(self, s: ir.Statement) -> None:
        at = s.location
        if isinstance(s, ir.Move):
            return self._move(s)
        if isinstance(s, JUMPS):
            self.settle()
        operands = [self.read(x) for x in s.operands] if isinstance(s, ir.Assignment) else []
        match s:
            case ir.Compute():
                self.define(s.targets[0], self.rules[s.op](*operands), at)
            case ir.Cast():
                rule = expressions.reinterpret if s.reinterpret else expressions.cast
                self.define(s.targets[0], rule(operands[0], s.targets[0].type), at)
            case ir.Offset():
                self.offsets[s.targets[0]] = operands
                self.define(s.targets[0], infix(operands[0], "+", operands[1]), at)
            case ir.Load():
                self._load(s)
            case ir.Store():
                self._store(s, operands)
            case ir.Atomic():
                base, index = self._element(s.address)
                place = base if index.text == "0" else infix(base, "+", index)
                self.effect(s, expressions.ATOMICS[s.op](place, *operands))
            case ir.Collective():
                self.effect(s, expressions.WARP_OPS[s.op](*operands))
            case ir.Fused():
                self.effect(s, expressions.FUSED[s.name](*operands))
            case ir.AwaitCopies():
                self.settle([MEMORY])
                waits = s.pending is not None
                self.write(f"wait_copies({s.pending})" if waits else "commit_copies()", at)
            case ir.Barrier() if operands:
                self.effect(s, f"cuda.syncthreads_count(int32({operands[0]}))")
            case ir.Barrier():
                self.effect(s, "cuda.syncthreads()" if s.scope == "block" else "sync_grid()")
            case ir.Fence():
                self.settle([MEMORY])
                self.write(f"cuda.{FENCES[s.scope]}()", at)
            case ir.Sleep():
                self.effect(s, f"cuda.nanosleep({operands[0]})")
            case ir.Print():
                values = iter(operands)
                parts = (_printable(next(values)) if p is None else repr(p) for p in s.parts)
                self.effect(s, f"print({', '.join(parts)})")
            case ir.Assert():
                self._check(s, operands[0])
            case ir.If():
                self._branch(s)
            case ir.For():
                self._counted_loop(s)
            case ir.Loop():
                self._loop(s)
            case ir.Break() | ir.Continue():
                self.write(type(s).__name__.lower(), at)
            case ir.Exit():
                self.write("return", at)
            case ir.Block() | ir.Step():
                raise AssertionError("`restructure` has removed these")
            case _:
                assert_never(s)
        return None

    def _move(self, s: ir.Move) -> None:
        """Copy one register at a time, unless that would overwrite a value still to be copied."""
        copies = []
        for target, (source,) in flows(s):
            if target is not source:
                self.needs = set()
                at = self.waiting[source].location if source in self.waiting else s.location
                copies.append((target, Waiting(self.read(source), self.needs, at)))
        targets = [target for target, _ in copies]
        if any(c.needs.intersection(targets[:place]) for place, (_, c) in enumerate(copies)):
            self.assign(targets, ", ".join(c.value.text for _, c in copies), s.location)
            return
        for target, (value, self.needs, at) in copies:
            self.define(target, value, at)

    def _element(self, address: ir.Address) -> tuple[Expression, Expression]:
        """Spell an address as a pointer and one index."""
        folded = address.base in self.waiting and self.offsets.get(address.base)
        base, terms = self.read(address.base), []
        if folded:  # `p[i]` reads better than `(p + i)[0]`.
            base, terms = folded[0], [folded[1].bare._replace(type=int64)]
        for axis, (index, stride) in enumerate(zip(address.indices, address.strides, strict=True)):
            term, factor = self.read(index), self.read(stride)
            if address.shape and term.bounds.low < 0:
                term = call("wrap", int64, term.bare, self.read(address.shape[axis]))
            term = term.bare._replace(type=int64)
            if "0" not in (term.text, factor.text):
                terms.append(term if factor.text == "1" else infix(term, "*", factor))
        total = functools.reduce(lambda a, b: infix(a, "+", b), terms or [constant(int64, 0)])
        return base, total

    def _places(self, address: ir.Address, count: int, at: ir.Location) -> list[str]:
        """Spell `count` consecutive elements, one by one."""
        base, index = self._element(address)
        if count == 1:
            return [f"{base.above(expressions.SIGN)}[{index}]"]
        first = ir.Register(base.type)
        self.assign([first], infix(base, "+", index), at)
        return [f"{self.name(first)}[{k}]" for k in range(count)]

    def _is_vector(self, address: ir.Address, count: int) -> bool:
        """Registers have no vector accesses, so a local array's are written out."""
        return count > 1 and not is_small_local(address.base, self.memory)

    def _load(self, s: ir.Load) -> None:
        count = len(s.targets)
        if self._is_vector(s.address, count):
            base, index = self._element(s.address)
            self.assign(s.targets, f"load_vector({base}, {index}, {count})", s.location)
            return
        for target, place in zip(
            s.targets, self._places(s.address, count, s.location), strict=True
        ):
            self.needs.add(MEMORY)
            value = Expression(place, s.address.element)
            if isinstance(target.type, PointerType):
                value = expressions.reinterpret(value, target.type)
            self.define(target, value, s.location)

    def _store(self, s: ir.Store, values: list[Expression]) -> None:
        if self._is_vector(s.address, len(values)):
            base, index = self._element(s.address)
            self.effect(s, f"store_vector({base}, {index}, ({', '.join(map(str, values))}))")
        else:
            places = self._places(s.address, len(values), s.location)
            self.effect(s, f"{', '.join(places)} = {', '.join(map(str, values))}")

    def _check(self, s: ir.Assert, condition: Expression) -> None:
        self.settle()
        self.write(f"if {negate(condition)}:", s.location)
        if self.failures:
            failure, who = self.name(FAILURE), (*ir.BLOCK_IDX, *ir.THREAD_IDX)
            claim = f"atomic_cas({failure}, int32(0), int32({self.failures[s]}))"
            self.write(f"{INDENT}if {claim} == 0:", s.location)
            for place, register in enumerate(who, 1):
                self.write(f"{INDENT * 2}{failure}[{place}] = {self.read(register)}", s.location)
        self.write(f"{INDENT}return", s.location)

    def _branch(self, s: ir.If) -> None:
        condition, then, otherwise = self.read(s.condition), s.then, s.otherwise
        if otherwise and not then:
            condition, then, otherwise = negate(condition), otherwise, then
        self._suite(f"if {condition}", then, s.location)
        if not otherwise:
            return
        place = self._suite("else", otherwise, s.location)
        inner = self.indent + INDENT
        code = self._code_after(place, inner)
        if code[0].startswith("if ") and all(
            line.startswith(("elif ", "else:")) for line in code[1:]
        ):
            nested = [Line(text[len(INDENT) :], at) for text, at in self.lines[place + 1 :]]
            first = next(k for k, line in enumerate(nested) if line.text.lstrip() == code[0])
            nested[first] = nested[first]._replace(text=f"{self.indent}el{code[0]}")
            self.lines[place:] = nested

    def _code_after(self, place: int, indent: str) -> list[str]:
        """The lines of code since this one that are indented just so far."""
        texts = (line.text.removeprefix(indent) for line in self.lines[place + 1 :])
        return [text for text in texts if not text.startswith((" ", "#"))]

    def _counted_loop(self, s: ir.For) -> None:
        bounds = [self.read(x) for x in (s.start, s.stop, s.step)]
        if bounds[2].bare.text == "1":
            bounds = bounds[1:2] if bounds[0].bare.text == "0" else bounds[:2]
        values = f"range({', '.join(map(str, bounds))})"
        values = f"unrolled({values})" if s in self.unrolled else values
        self._suite(f"for {self.name(s.variable)} in {values}", s.body, s.location)

    def _loop(self, s: ir.Loop) -> None:
        """Write `while True`, and move a test that comes first in the body up into the header."""
        place = self._suite("while True", s.body, s.location)
        code = [
            k for k in range(place + 1, len(self.lines)) if self.lines[k].text.strip()[0] != "#"
        ]
        test, jump, after = [*(self.lines[k].text.strip() for k in code[:3]), "", ""][:3]
        if test.startswith("if ") and jump == "break" and after[:5] not in ("", "else:", "elif "):
            test = test[3:-1]
            test = test[4:] if test.startswith("not ") else f"not {test}"
            self.lines[place : code[1] + 1] = [Line(f"{self.indent}while {test}:", s.location)]


def _printable(x: Expression) -> str:
    if x.type.kind == "c":
        return f"({x.above(expressions.SIGN)}.real, {x.above(expressions.SIGN)}.imag)"
    return str(expressions.cast(x, float32) if x.type is float16 else x)
