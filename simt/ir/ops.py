"""Every operation that works on one lane's registers: its name, its types and its meaning.

The meaning is a numpy function. The simulator runs it on all lanes, the front end runs it to fold
constants, and `simt.gpu` holds a table with the Numba spelling of each.

Operands never convert implicitly; the front end has already made the casts that Numba's rules ask
for. In a signature, T is one type of the op's `kinds`, R is T's real part, C is the complex type
made of two Ts, and any other letter is a numpy type code.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from simt.ir import numerics
from simt.ir.numerics import Values
from simt.ir.types import Type, scalar

OPS: dict[str, Op] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """A pure function of one lane's values. It is defined for all inputs, so it cannot fault."""

    name: str
    signature: str
    kinds: str
    evaluate: Callable[..., Values]
    exact: bool = True  # False if a GPU only approximates it, so the back ends may differ slightly

    def __post_init__(self) -> None:
        OPS[self.name] = self

    def __repr__(self) -> str:
        return self.name

    def result_type(self, operands: Sequence[Type]) -> Type:
        """Apply the signature, raising TypeError if the operands do not fit it."""
        letters, result = self.signature.split("->")
        generic = operands[max(letters.find("T"), 0)]
        wanted = [generic if letter == "T" else scalar(letter) for letter in letters]
        if list(operands) != wanted or ("T" in letters and generic.kind not in self.kinds):
            raise TypeError(f"`{self}` is not defined for {', '.join(map(str, operands))}")
        derived = {"R": f"f{generic.itemsize // 2}", "C": f"c{generic.itemsize * 2}"}
        return generic if result == "T" else scalar(derived.get(result, result))


# Floats round once per op. Only FMA fuses, which is why the two back ends agree to the bit.
ADD = Op("add", "TT->T", "iufc", operator.add)
SUB = Op("sub", "TT->T", "iufc", operator.sub)
MUL = Op("mul", "TT->T", "iuf", operator.mul)
DIV = Op("div", "TT->T", "f", operator.truediv)
FMA = Op("fma", "TTT->T", "f", numerics.fma)
FLOORDIV = Op("floordiv", "TT->T", "iu", numerics.floor_divide)
MOD = Op("mod", "TT->T", "iu", numerics.modulo)
NEG = Op("neg", "T->T", "iufc", operator.neg)
ABS = Op("abs", "T->T", "iuf", abs)
MIN = Op("min", "TT->T", "biuf", numerics.minimum)
MAX = Op("max", "TT->T", "biuf", numerics.maximum)

EQ = Op("eq", "TT->?", "biufc", operator.eq)
NE = Op("ne", "TT->?", "biufc", operator.ne)
LT = Op("lt", "TT->?", "biuf", operator.lt)
LE = Op("le", "TT->?", "biuf", operator.le)
GT = Op("gt", "TT->?", "biuf", operator.gt)
GE = Op("ge", "TT->?", "biuf", operator.ge)
SELECT = Op("select", "?TT->T", "biufcp", numerics.select)

AND = Op("and", "TT->T", "biu", operator.and_)
OR = Op("or", "TT->T", "biu", operator.or_)
XOR = Op("xor", "TT->T", "biu", operator.xor)
NOT = Op("not", "T->T", "biu", operator.invert)
# A count that is negative, or the operand's width or more, shifts every bit out.
SHL = Op("shl", "TT->T", "iu", operator.lshift)
SHR = Op("shr", "TT->T", "iu", operator.rshift)
POPC = Op("popc", "T->T", "iu", numerics.count_ones)
CLZ = Op("clz", "T->T", "iu", numerics.count_leading_zeros)
BREV = Op("brev", "T->T", "iu", numerics.reverse_bits)
DP4A = Op("dp4a", "iii->i", "", numerics.dp4a)
BYTE_PERM = Op("byte_perm", "III->I", "", numerics.byte_permute)

REAL = Op("real", "T->R", "c", np.real)
IMAG = Op("imag", "T->R", "c", np.imag)
COMPLEX = Op("complex", "TT->C", "f", numerics.make_complex)

SQRT = Op("sqrt", "T->T", "f", np.sqrt)
FLOOR = Op("floor", "T->T", "f", np.floor)
CEIL = Op("ceil", "T->T", "f", np.ceil)
TRUNC = Op("trunc", "T->T", "f", np.trunc)
RINT = Op("rint", "T->T", "f", np.rint)
COPYSIGN = Op("copysign", "TT->T", "f", np.copysign)
FMOD = Op("fmod", "TT->T", "f", np.fmod)
REMAINDER = Op("remainder", "TT->T", "f", numerics.lane_by_lane(math.remainder))
NEXTAFTER = Op("nextafter", "TT->T", "f", np.nextafter)
LDEXP = Op("ldexp", "Ti->T", "f", np.ldexp)
EXPONENT = Op("exponent", "T->i", "f", lambda x: np.frexp(x)[1])

POW = Op("pow", "TT->T", "f", numerics.quieted(np.power), exact=False)
ATAN2 = Op("atan2", "TT->T", "f", np.arctan2, exact=False)
HYPOT = Op("hypot", "TT->T", "f", numerics.quieted(np.hypot), exact=False)
TRANSCENDENTAL = tuple(
    Op(
        name,
        "T->T",
        "f",
        getattr(np, name, None) or numerics.lane_by_lane(getattr(math, name)),
        False,
    )
    for name in (
        *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"),
        *("sin", "cos", "tan", "asin", "acos", "atan"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
        *("erf", "erfc", "gamma", "lgamma"),
    )
)


class AtomicOp(Enum):
    """How an atomic combines its operand with memory. CAS takes (expected, replacement)."""

    ADD = "add"
    SUB = "sub"
    AND = "and_"
    OR = "or_"
    XOR = "xor"
    MIN = "min"
    MAX = "max"
    NANMIN = "nanmin"
    NANMAX = "nanmax"
    INC = "inc"
    DEC = "dec"
    EXCH = "exch"
    CAS = "cas"


class WarpOp(Enum):
    """An exchange among the lanes of a warp. The first operand, a uint32, names those lanes."""

    SYNC = "syncwarp"  # (mask)
    SHUFFLE = "shfl_sync"  # (mask, value, int32 lane) -> value
    SHUFFLE_UP = "shfl_up_sync"  # (mask, value, int32 distance) -> value
    SHUFFLE_DOWN = "shfl_down_sync"
    SHUFFLE_XOR = "shfl_xor_sync"
    BALLOT = "ballot_sync"  # (mask, bool) -> uint32
    MATCH = "match_any_sync"  # (mask, 32- or 64-bit integer) -> uint32
    ACTIVE_MASK = "activemask"  # () -> uint32; the one op that names no lanes and waits for none
    # These need all 32 lanes at one instruction. `fragments` has their layouts.
    MMA_FLOAT16 = "mma.f16"  # (mask, 4 words of A, 2 of B, 4 float32) -> 4 float32
    MMA_INT8 = "mma.s8"  # (mask, 4 words of A, 2 of B, 4 int32) -> 4 int32
    LDMATRIX = "ldmatrix"  # (mask, a row's 4 words) -> 4 words; only within a `Fused`
    LDMATRIX_TRANSPOSED = "ldmatrix.trans"
