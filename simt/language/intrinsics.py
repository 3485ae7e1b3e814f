"""Single GPU instructions that Python has no operator for."""

from simt.ir import ops
from simt.ir.types import boolean, int32, uint32
from simt.language.primitives import Number, compute, typeof
from simt.language.promotion import fit, merged

_INTEGERS = "b h i q B H I Q"


def fma(a: Number, b: Number, c: Number) -> Number:
    """Compute `a * b + c` with one rounding instead of two."""
    return compute(ops.FMA, *fit("fff ddd", a, b, c))


def dp4a(a: Number, b: Number, c: Number) -> Number:
    """Add to the int32 `c` the dot product of the four signed bytes in each of two words."""
    return compute(ops.DP4A, int32(a), int32(b), int32(c))


def byte_perm(low: Number, high: Number, selector: Number) -> Number:
    """Build a uint32 whose byte i is the one of the eight that the selector's nibble i names."""
    return compute(ops.BYTE_PERM, uint32(low), uint32(high), uint32(selector))


def selp(predicate: Number, a: Number, b: Number) -> Number:
    """Choose `a` or `b` without branching. Both are evaluated."""
    common = merged(typeof(a), typeof(b))
    return compute(ops.SELECT, boolean(predicate), common(a), common(b))


def popc(x: Number) -> Number:
    """Count the bits that are set."""
    return compute(ops.POPC, *fit(_INTEGERS, x))


def clz(x: Number) -> Number:
    """Count the zeros above the highest set bit."""
    return compute(ops.CLZ, *fit(_INTEGERS, x))


def ffs(x: Number) -> Number:
    """Find the lowest set bit, counting from 1; 0 if there is none."""
    (x,) = fit(_INTEGERS, x)
    return uint32(selp(x, popc(typeof(x)(x ^ typeof(x)(x - 1))) + 0, 0))


def brev(x: Number) -> Number:
    """Reverse the bits of a uint32 or a uint64. Cast a signed integer first, to choose which."""
    return compute(ops.BREV, *fit("I Q", x))


def cbrt(x: Number) -> Number:
    """The cube root."""
    return compute(ops.OPS["cbrt"], *fit("f d", x))
