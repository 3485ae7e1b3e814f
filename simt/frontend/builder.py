"""The bottom layer of the front end: emitting typed statements, and folding what is constant."""

import ast
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend.values import Frame, Value, type_of
from simt.ir import numerics, ops
from simt.ir.types import PointerType, Scalar, Type, boolean, float64, int64

MAX_STATEMENTS = 200_000

# The right operand that leaves an integer as it is.
_NEUTRAL = {ops.ADD: 0, ops.SUB: 0, ops.MUL: 1, ops.FLOORDIV: 1, ops.OR: 0, ops.SHL: 0, ops.SHR: 0}


class Builder:
    """Appends to `body`, attributing what it emits to `node` in `frame`."""

    def __init__(self, frame: Frame, node: ast.stmt | ast.expr) -> None:
        self.body: ir.Body = []
        self.frame, self.node = frame, node
        self.statements = 0
        self.origins: dict[Value, Value] = {}  # of pointers: a parameter or a buffer, if known

    @property
    def location(self) -> ir.Location:
        """The source being translated. Of a node that spans lines, its first line."""
        frame, node = self.frame, self.node
        if frame.builtin and frame.call_site:
            return frame.call_site
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        columns, file = (node.col_offset, end or 10**6), frame.function.__code__.co_filename
        return ir.Location(file, node.lineno, columns, frame.name, frame.library, frame.call_site)

    def emit(self, statement: ir.Statement) -> None:
        """Append a statement."""
        self.spend()
        self.body.append(statement)

    def spend(self) -> None:
        """Count one statement, read or emitted, against the limit."""
        self.statements += 1
        if self.statements > MAX_STATEMENTS:
            raise CompileError(
                f"inlined and unrolled, this kernel has over {MAX_STATEMENTS:,} statements",
                "unroll less: a loop over a `range` stays a loop unless its body needs the index "
                "while compiling.",
            )

    def assign(
        self, kind: Any, results: tuple[Type, ...], operands: tuple[Value, ...], *details: Any
    ) -> tuple[ir.Register, ...]:
        """Emit a kind of `ir.Assignment`, and return its new target registers."""
        targets = tuple(map(ir.Register, results))
        self.emit(kind(self.location, targets, tuple(map(operand, operands)), *details))
        return targets

    def compute(self, op: ops.Op, *values: Value) -> Value:
        """Apply an op to values that have the types it needs."""
        result = op.result_type([type_of(value) for value in values])
        if not any(isinstance(value, ir.Register | ir.Buffer) for value in values):
            return _plain(op.evaluate(*map(_numpy, values)))
        if op is ops.SELECT and not isinstance(values[0], ir.Register):
            return values[1] if values[0] else values[2]
        if result.kind in "biu" and len(values) == 2 and result is type_of(values[0]):
            return self._integer_op(op, *values)
        return self.assign(ir.Compute, (result,), values, op)[0]

    def _integer_op(self, op: ops.Op, left: Value, right: Value) -> Value:
        """Skip what generic code does with zeros and ones, and divide by shifting."""
        integer = type_of(left)
        if op in (ops.ADD, ops.MUL, ops.AND, ops.OR) and not isinstance(left, ir.Register):
            left, right = right, left
        if not isinstance(right, ir.Register):
            if right == _NEUTRAL.get(op) or (op is ops.AND and right is True):
                return left
            if op in (ops.MUL, ops.AND) and right == 0:
                return right
            if op in (ops.FLOORDIV, ops.MOD) and right > 0 and int(right).bit_count() == 1:
                shift, low_bits = int(right).bit_length() - 1, int(right) - 1
                op, right = (ops.SHR, shift) if op is ops.FLOORDIV else (ops.AND, low_bits)
                return self._integer_op(op, left, self.cast(right, integer))
        return self.assign(ir.Compute, (integer,), (left, right), op)[0]

    def cast(self, value: Value, to: Type) -> Value:
        """Convert a number, as a store or `float32(x)` does."""
        source = type_of(value)
        if source == to:
            return value
        if source.kind == "c" and to.kind not in "cb":
            raise CompileError(f"cannot convert {source} to {to}", "take `.real` or `abs(...)`.")
        if isinstance(value, ir.Register):
            return self.assign(ir.Cast, (to,), (value,))[0]
        return _plain(numerics.convert(_numpy(value), to.dtype))

    def reinterpret(self, value: Value, to: Type) -> Value:
        """Read a number's or a pointer's bits as another type."""
        if type_of(value) == to:
            return value
        if type_of(value).itemsize != to.itemsize:
            raise CompileError(f"{type_of(value)} and {to} differ in width")
        if isinstance(value, ir.Register | ir.Buffer):
            return self._derived(self.assign(ir.Cast, (to,), (value,), True)[0], value)
        return _plain(_numpy(value).view(to.dtype))

    def integer(self, value: Value, what: str) -> Value:
        """Check that an index or a count is an integer."""
        if type_of(value).kind not in "iu":
            raise CompileError(
                f"{what} must be an integer, but this one is {type_of(value)}",
                "divide with `//`, or cast with `int(...)`. A variable is also a float64 if one "
                "path gives it a float, or if paths mix uint64 and int64.",
            )
        return value

    def offset(self, base: ir.Register | ir.Buffer, elements: Value) -> ir.Register | ir.Buffer:
        """Move a pointer."""
        assert isinstance(base.type, PointerType)
        elements = self.cast(self.integer(elements, "a pointer offset"), int64)
        if not isinstance(elements, ir.Register) and elements == 0:
            return base
        return self._derived(self.assign(ir.Offset, (base.type,), (base, elements))[0], base)

    def _derived(self, register: ir.Register, source: ir.Register | ir.Buffer) -> ir.Register:
        self.origins[register] = self._origin(source)
        return register

    def _origin(self, pointer: ir.Register | ir.Buffer) -> Value:
        return pointer if isinstance(pointer, ir.Buffer) else self.origins.get(pointer)

    def may_overlap(self, one: ir.View, other: ir.View) -> bool:
        """Tell whether two arrays may be views of one. Two arguments are taken to be apart."""
        first, second = origins = self._origin(one.base), self._origin(other.base)
        dynamic = all(isinstance(each, ir.Buffer) and not each.size for each in origins)
        return first is None or second is None or first is second or dynamic

    def check(self, condition: Value, kind: str, message: str, *shown: Value) -> None:
        """Have the simulator report a finding of this kind unless the condition holds."""
        if isinstance(condition, ir.Register) or not condition:
            self.assign(ir.Assert, (), (condition, *shown), kind, message)


def operand(value: Value) -> ir.Operand:
    """Put a number or a view's base into the IR."""
    if isinstance(value, ir.Register | ir.Buffer):
        return value
    return ir.Constant(type_of(value), _numpy(value))


def _numpy(number: Value) -> Any:
    kind: Scalar = type_of(number)
    return kind.dtype.type(number)


def _plain(number: np.generic) -> Value:
    """Python's own numbers stand for the types that they have in a kernel."""
    return number.item() if type_of(number) in (int64, float64, boolean) else number
