"""The operators that are several instructions on a GPU, spelled out so both back ends agree."""

import math

from simt.ir import ops
from simt.ir.types import float64, uint64
from simt.language.intrinsics import selp
from simt.language.primitives import Number, bitcast, compute, is_known, typeof
from simt.language.promotion import arithmetic, fit, overload
from simt.language.static import unroll

MAX_MULTIPLIED_POWER = 65536  # Past it, the products' rounding errors would add up.


class NumberMembers:
    """The attributes of a number."""

    @property
    def real(self: Number) -> Number:
        """The real part."""
        return compute(ops.REAL, self) if typeof(self).kind == "c" else self

    @property
    def imag(self: Number) -> Number:
        """The imaginary part."""
        return compute(ops.IMAG, self) if typeof(self).kind == "c" else typeof(self)(0)

    def conjugate(self: Number) -> Number:
        """The complex conjugate."""
        return compute(ops.COMPLEX, self.real, -self.imag) if typeof(self).kind == "c" else self

    def item(self: Number) -> Number:
        """The number itself."""
        return self

    def view(self: Number, dtype: Number) -> Number:
        """The same bits as another type."""
        return bitcast(self, dtype)

    def bit_count(self: Number) -> Number:
        """The number of ones in an integer's magnitude."""
        return compute(ops.POPC, abs(self))

    def bit_length(self: Number) -> Number:
        """The number of bits in an integer's magnitude."""
        return 64 - compute(ops.CLZ, abs(self + 0))


def complex_multiply(a: Number, b: Number) -> Number:
    """Four products and two sums, each rounded."""
    return compute(
        ops.COMPLEX, a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real
    )


def complex_divide(a: Number, b: Number) -> Number:
    """Smith's method, which scales by the divisor's larger part so that nothing overflows."""
    if abs(b.real) >= abs(b.imag):
        ratio = b.imag / b.real
        scale = b.real + b.imag * ratio
        real, imag = a.real + a.imag * ratio, a.imag - a.real * ratio
    else:
        ratio = b.real / b.imag
        scale = b.real * ratio + b.imag
        real, imag = a.real * ratio + a.imag, a.imag * ratio - a.real
    return compute(ops.COMPLEX, real / scale, imag / scale)


def _truncated_rest(a: Number, b: Number) -> Number:
    """A GPU has no remainder instruction. Unlike `fmod`, this is inexact for huge quotients."""
    rest = compute(ops.FMA, -compute(ops.FLOOR, abs(a) / abs(b)), abs(b), abs(a))
    return selp(a < 0, -rest, rest)


def float_modulo(a: Number, b: Number) -> Number:
    """The remainder with the divisor's sign."""
    a, b = fit("ff dd", a, b)
    rest, zero = _truncated_rest(a, b), typeof(a)(0)
    return selp(rest, selp((rest < 0) != (b < 0), rest + b, rest), selp(b < 0, -zero, zero))


def float_floor_divide(a: Number, b: Number) -> Number:
    """Take off the remainder, so that the quotient is a whole number but for rounding."""
    a, b = fit("ff dd", a, b)
    rest, one = _truncated_rest(a, b), typeof(a)(1)
    quotient = (a - rest) / b
    quotient = selp((rest != 0) & ((rest < 0) != (b < 0)), quotient - one, quotient)
    whole = compute(ops.FLOOR, quotient)
    whole = selp(quotient - whole > 0.5, whole + one, whole)
    return selp(b, selp(quotient, whole, quotient * quotient * a / b), a / b)


def power(base: Number, exponent: Number) -> Number:
    """`base ** exponent`. An integer exponent multiplies, and keeps a float base's type."""
    cases = "qq qQ Qq QQ fi fq fQ di dq dQ ff dd FF DD"
    kind, exponent_kind = overload(cases, typeof(base), typeof(exponent))
    if typeof(exponent).kind in "biu":
        kind = kind if kind.kind in "fc" else arithmetic(kind, exponent_kind)
        return _integer_power(kind(base), exponent + 0)
    if kind.kind == "c":
        return kind(_complex_power(kind(base), kind(exponent)))
    return compute(ops.POW, kind(base), kind(exponent))


def _integer_power(base: Number, exponent: Number) -> Number:
    kind, remaining = typeof(base), uint64(abs(exponent))
    if kind.kind == "f" and remaining > MAX_MULTIPLIED_POWER:
        return kind(compute(ops.POW, float64(base), float64(exponent)))
    result, square = kind(1), base
    if is_known(exponent):
        for bit in unroll(range(remaining.bit_length())):
            if remaining >> bit & 1:
                result = square if remaining % (1 << bit) == 0 else result * square
            square = square * square
    else:
        while remaining:
            result = selp(remaining & 1, result * square, result)
            square, remaining = square * square, remaining >> 1
    if exponent >= 0:
        return result
    if kind.kind in "fc":
        return kind(1) / result
    # Only 1 and -1 have whole reciprocals. For that of 0, Numba gives the least int64.
    return selp(abs(base) == 1, result, selp(base, kind(0), kind(-(2**63))))


def _complex_power(base: Number, exponent: Number) -> Number:
    length, angle = float64(abs(base)), math.atan2(float64(base.imag), float64(base.real))
    scale = length**exponent.real * math.exp(-angle * exponent.imag)
    turn = angle * exponent.real + (exponent.imag * math.log(length) if exponent.imag else 0.0)
    return complex(scale * math.cos(turn), scale * math.sin(turn))


# What to inline when an op has no single instruction for its operands' type.
EXPANSIONS = {
    ops.MUL: complex_multiply,
    ops.DIV: complex_divide,
    ops.MOD: float_modulo,
    ops.FLOORDIV: float_floor_divide,
}
