"""How Numba spells each op, cast and constant, with exactly the IR's type and result.

Numba does integer arithmetic in 64 bits, so a narrower result is cast back, as in `int32(a + b)`,
which the optimiser then does in 32. Names that are not Python's or Numba's are in `intrinsics`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simt.gpu.ranges import Range
from simt.ir import ops
from simt.ir.ops import AtomicOp, WarpOp
from simt.ir.types import (
    PointerType,
    Scalar,
    Type,
    boolean,
    float16,
    float32,
    float64,
    int32,
    int64,
    scalar,
    uint32,
    uint64,
)

NOT, COMPARISON, SIGN, ATOM = 0, 1, 8, 9
_PRECEDENCE = {"|": 2, "^": 3, "&": 4, "<<": 5, ">>": 5, "+": 6, "-": 6}
_PRECEDENCE |= dict.fromkeys(("*", "/", "//", "%"), 7)


class Expression(NamedTuple):
    """Python source, and what is known of its value."""

    text: str
    type: Type
    precedence: int = ATOM
    range: Range | None = None
    uncast: Expression | None = None  # without a cast that an integer operator would make anyway

    def __str__(self) -> str:
        return self.text

    def above(self, precedence: int) -> str:
        """The text, in brackets unless it binds more tightly than this."""
        return self.text if self.precedence > precedence else f"({self.text})"

    @property
    def bare(self) -> Expression:
        """The shortest form that will do as an operand of integer arithmetic."""
        return self.uncast or self

    @property
    def bounds(self) -> Range:
        """The values that an integer can have."""
        return self.range or Range.of(self.type)


type Rule = Callable[..., Expression]


def spell(type: Type) -> str:
    """Name a type."""
    if isinstance(type, PointerType):
        return f"Pointer({spell(type.element)})"
    return "boolean" if type is boolean else type.name


def call(function: str, type: Type, *arguments: object) -> Expression:
    """Apply a function whose result has this type."""
    return Expression(f"{function}({', '.join(map(str, arguments))})", type)


def infix(a: Expression, symbol: str, b: Expression) -> Expression:
    """Apply an operator, and keep its result from widening."""
    precedence = _PRECEDENCE.get(symbol, COMPARISON)
    left = a.bare.above(max(precedence - 1, COMPARISON))
    text = f"{left} {symbol} {b.bare.above(precedence)}"
    if precedence == COMPARISON:
        return Expression(text, boolean, precedence)
    return _narrowed(Expression(text, a.type, precedence))


def _narrowed(x: Expression) -> Expression:
    return call(spell(x.type), x.type, x) if x.type.kind in "iu" and x.type.itemsize < 8 else x


def constant(type: Scalar, value: Any) -> Expression:
    """Spell a number so that it keeps every bit."""
    value = type.dtype.type(value)
    if type.kind == "c":
        part = scalar(value.real.dtype)
        return call("complex", type, constant(part, value.real), constant(part, value.imag))
    if type.kind == "f":
        return _float_constant(type, value)
    known = None if type is boolean else Range.around(int(value))
    literal = Expression(str(value), int64 if known else type, SIGN if value < 0 else ATOM, known)
    if type is literal.type:
        return literal
    return Expression(f"{type}({value})", type, ATOM, known, None if type is uint64 else literal)


def _float_constant(type: Scalar, value: Any) -> Expression:
    if np.isnan(value) and value.tobytes() != type(math.nan).tobytes():
        bits = scalar(f"u{type.itemsize}")
        return call("bitcast", type, f"{bits}({value.view(bits.dtype):#x})", type)
    # Python reads the digits as a float64, and the shortest ones do not always survive that.
    text = str(value) if type(float(str(value))) == value else str(float(value))
    text = text.replace("inf", "math.inf").replace("nan", "math.nan")
    return cast(Expression(text, float64, SIGN if text.startswith("-") else ATOM), type)


def cast(x: Expression, type: Type) -> Expression:
    """Convert by the rules of `numerics.convert`."""
    source = x.type
    if source == type:
        return x
    if source is float16 and type is not float32:
        wide = cast(x, float32)
        return cast(OPS[ops.RINT](wide) if type.kind in "iu" else wide, type)
    if type is boolean:
        return call("bool", type, x.bare)
    if source.kind == "c" and type.kind != "c":
        return cast(_part("real")(x), type)
    if type is float16 and source.kind != "f":
        return cast(cast(x, float32), type)
    if source.kind == "f" and type.kind in "iu" and type.itemsize < 4:
        return cast(cast(x, scalar(f"{type.kind}4")), type)
    if source.kind == "f" and (type.kind in "iu" or float16 in (source, type)):
        return call("convert", type, x, type)
    widens = source.kind == type.kind == "i" and source.itemsize < type.itemsize
    if x.uncast and x.uncast.type is type:
        return x.uncast
    return call(spell(type), type, x.bare)._replace(uncast=x.bare if widens else None)


def reinterpret(x: Expression, type: Type) -> Expression:
    """Keep the bits, and change their type."""
    if isinstance(type, PointerType):
        return call("view", type, x, spell(type.element))
    if x.type.kind in "iu" and type.kind in "iu":
        return cast(x, type)
    return call("bitcast", type, x, spell(type))


def negate(x: Expression) -> Expression:
    """Logical or bitwise not."""
    if x.type is not boolean:
        return _narrowed(Expression(f"~{x.above(SIGN)}", x.type, SIGN))
    if x.precedence == NOT:
        inner = x.text.removeprefix("not ")
        return Expression(inner, boolean, ATOM if inner.isidentifier() else COMPARISON)
    return Expression(f"not {x.above(NOT)}", boolean, NOT)


def _operator(symbol: str) -> Rule:
    return lambda a, b: infix(a, symbol, b)


def _function(name: str, result: Type | None = None) -> Rule:
    return lambda *operands: call(name, result or operands[-1].type, *operands)


def _in_float32(rule: Rule) -> Rule:
    """Work on float16 in float32, which is wide enough that rounding twice does no harm."""

    def widened(*operands: Expression) -> Expression:
        if operands[0].type is not float16:
            return rule(*operands)
        result = rule(*(cast(x, float32) if x.type is float16 else x for x in operands))
        return cast(result, float16) if result.type is float32 else result

    return widened


def _by_kind(**rules: Rule) -> Rule:
    """Choose by the letters of the first operand's kind; `h` is float16, and `rest` the default."""

    def choose(*operands: Expression) -> Expression:
        type = operands[0].type
        kind = "h" if type is float16 and "h" in rules else type.kind
        chosen = (rule for kinds, rule in rules.items() if kinds == "rest" or kind in kinds)
        return next(chosen)(*operands)

    return choose


def _math(name: str) -> Rule:
    return _in_float32(lambda x, *rest: call(f"math.{name}", x.type, x, *rest))


def _libdevice(name: str) -> Rule:
    return _in_float32(lambda x: call(f"libdevice.{name}{'f' * (x.type is float32)}", x.type, x))


def _part(name: str) -> Rule:
    return lambda z: Expression(f"{z.above(SIGN)}.{name}", scalar(f"f{z.type.itemsize // 2}"))


def _minus(x: Expression) -> Expression:
    return _narrowed(Expression(f"-{x.above(SIGN)}", x.type, SIGN))


def _shift(symbol: str, clamped: str) -> Rule:
    def shift(x: Expression, count: Expression) -> Expression:
        in_range = count.bounds.within(Range(0, 8 * x.type.itemsize - 1))
        return infix(x, symbol, count) if in_range else call(clamped, x.type, x, count)

    return shift


def _division(symbol: str, narrow: str) -> Rule:
    """Numba's `//` and `%` have the right results, but always divide in 64 bits."""

    def divide(a: Expression, b: Expression) -> Expression:
        type, (low, high) = a.type, b.bounds
        if symbol == "//" and type.kind == "i" and type is not int64 and low <= -1 <= high:
            spare = constant(int64, 64 - 8 * type.itemsize)  # MIN // -1 is 0 only at full width.
            quotient = infix(infix(cast(a, int64), "<<", spare), "//", b)
            return cast(infix(quotient, ">>", spare), type)
        if all(x.bounds.within(Range.of(int32)) for x in (a, b)):
            return cast(call(narrow, int64, a.bare, b.bare), type)
        return infix(a, symbol, b)

    return divide


def _reverse_bits(x: Expression) -> Expression:
    word = uint64 if x.type.itemsize == 8 else uint32
    result = call("cuda.brev", word, cast(x, word))
    spare = word.bitwidth - 8 * x.type.itemsize
    return cast(infix(result, ">>", constant(word, spare)) if spare else result, x.type)


_IN_MATH = (
    *(ops.SQRT, ops.FLOOR, ops.CEIL, ops.TRUNC, ops.COPYSIGN, ops.FMOD, ops.REMAINDER, ops.LDEXP),
    *(ops.POW, ops.ATAN2, ops.HYPOT, *ops.TRANSCENDENTAL),
)

OPS: dict[ops.Op, Rule] = {
    **{op: _math(op.name) for op in _IN_MATH},
    ops.ADD: _by_kind(fc=_function("fadd_rn"), rest=_operator("+")),
    ops.SUB: _by_kind(fc=_function("fsub_rn"), rest=_operator("-")),
    ops.MUL: _by_kind(f=_function("fmul_rn"), rest=_operator("*")),
    ops.DIV: _in_float32(_operator("/")),
    ops.FMA: _by_kind(h=_function("hfma"), rest=_function("cuda.fma")),
    ops.FLOORDIV: _division("//", "floordiv32"),
    ops.MOD: _division("%", "mod32"),
    ops.NEG: _in_float32(_minus),
    ops.ABS: _by_kind(u=lambda x: x, rest=_in_float32(_function("abs"))),
    ops.MIN: _by_kind(b=_operator("&"), f=_in_float32(_function("fmin")), rest=_function("min")),
    ops.MAX: _by_kind(b=_operator("|"), f=_in_float32(_function("fmax")), rest=_function("max")),
    ops.EQ: _in_float32(_operator("==")),
    ops.NE: _in_float32(_operator("!=")),
    ops.LT: _in_float32(_operator("<")),
    ops.LE: _in_float32(_operator("<=")),
    ops.GT: _in_float32(_operator(">")),
    ops.GE: _in_float32(_operator(">=")),
    ops.SELECT: _function("select"),
    ops.AND: _operator("&"),
    ops.OR: _operator("|"),
    ops.XOR: _operator("^"),
    ops.NOT: negate,
    ops.SHL: _shift("<<", "shift_left"),
    ops.SHR: _shift(">>", "shift_right"),
    ops.POPC: _function("cuda.popc"),
    ops.CLZ: _function("cuda.clz"),
    ops.BREV: _reverse_bits,
    ops.DP4A: _function("dp4a"),
    ops.BYTE_PERM: _function("byte_perm"),
    ops.REAL: _part("real"),
    ops.IMAG: _part("imag"),
    ops.COMPLEX: lambda a, b: call("complex", scalar(f"c{2 * a.type.itemsize}"), a, b),
    ops.RINT: _libdevice("rint"),
    ops.NEXTAFTER: _by_kind(h=_function("hnextafter"), rest=_math("nextafter")),
    ops.EXPONENT: _in_float32(lambda x: Expression(f"math.frexp({x})[1]", int32)),
    ops.OPS["cbrt"]: _libdevice("cbrt"),
}

# With plain operators, the compiler is free to fuse and to reorder.
FAST_OPS: dict[ops.Op, Rule] = OPS | {
    op: _by_kind(h=OPS[op], rest=_operator(symbol))
    for op, symbol in ((ops.ADD, "+"), (ops.SUB, "-"), (ops.MUL, "*"))
}

# Each takes the element's address, then the operands.
ATOMICS: dict[AtomicOp, Rule] = {
    AtomicOp.ADD: _function("atomic_add"),
    AtomicOp.SUB: lambda p, x: call("atomic_add", x.type, p, OPS[ops.NEG](x)),
    AtomicOp.AND: _function("atomic_and"),
    AtomicOp.OR: _function("atomic_or"),
    AtomicOp.XOR: _function("atomic_xor"),
    AtomicOp.MIN: _function("atomic_min"),
    AtomicOp.MAX: _function("atomic_max"),
    AtomicOp.NANMIN: _function("atomic_nanmin"),
    AtomicOp.NANMAX: _function("atomic_nanmax"),
    AtomicOp.INC: _function("atomic_inc"),
    AtomicOp.DEC: _function("atomic_dec"),
    AtomicOp.EXCH: _function("atomic_exch"),
    AtomicOp.CAS: _function("atomic_cas"),
}


def _signed(x: Expression) -> Expression:
    """Numba's warp functions refuse an unsigned number, or make a float of it."""
    return cast(x, scalar(f"i{x.type.itemsize}")) if x.type.kind == "u" else x


def _shuffle(name: str) -> Rule:
    return lambda mask, x, lane: cast(call(name, _signed(x).type, mask, _signed(x), lane), x.type)


def _mma(mask: Expression, *words: Expression) -> Expression:
    a, b, c = (", ".join(map(str, part)) for part in (words[:4], words[4:6], words[6:]))
    return call("mma", words[-1].type, f"({a}), ({b}), ({c})")


WARP_OPS: dict[WarpOp, Rule] = {
    WarpOp.SYNC: _function("cuda.syncwarp"),
    WarpOp.SHUFFLE: _shuffle("cuda.shfl_sync"),
    WarpOp.SHUFFLE_UP: _shuffle("cuda.shfl_up_sync"),
    WarpOp.SHUFFLE_DOWN: _shuffle("cuda.shfl_down_sync"),
    WarpOp.SHUFFLE_XOR: _shuffle("cuda.shfl_xor_sync"),
    WarpOp.BALLOT: lambda mask, x: cast(call("cuda.ballot_sync", int32, mask, x), uint32),
    WarpOp.MATCH: lambda mask, x: cast(
        call("cuda.match_any_sync", int32, mask, _signed(x)), uint32
    ),
    WarpOp.ACTIVE_MASK: _function("cuda.activemask", uint32),
    WarpOp.MMA_FLOAT16: _mma,
    WarpOp.MMA_INT8: _mma,
}

# By the name of an `ir.Fused`.
FUSED: dict[str, Rule] = {
    WarpOp.LDMATRIX.value: _function("ldmatrix"),
    WarpOp.LDMATRIX_TRANSPOSED.value: _function("ldmatrix_transposed"),
    "cp.async": _function("copy_async"),
}
