"""What Python's numeric built-ins and `math` mean in a kernel, with Numba's result types."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from simt.ir import ops
from simt.ir.types import complex128, float16, float32, float64, int8, int32, int64
from simt.language import complexes, reductions, ufuncs
from simt.language.intrinsics import fma, selp
from simt.language.primitives import Number, compute, typeof
from simt.language.promotion import fit, floating, merged
from simt.language.static import constexpr


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, complex))


def _int(x: Any = 0) -> Number:
    if not _is_number(x):
        return x.__int__()
    return x if typeof(x).kind in "iu" else int64(x)


def _float(x: Any = 0.0) -> Number:
    if isinstance(x, str):
        return _parse_float(x)
    return x if typeof(x).kind == "f" else float64(x)


@constexpr
def _parse_float(text: str) -> float:
    return float(text)


def _complex(real: Number = 0.0, imag: Number = None) -> Number:
    if imag is None and typeof(real).kind == "c":
        return complex128(real)
    imag = typeof(real)(0) if imag is None else imag
    part = float32 if typeof(real) is typeof(imag) is float32 else float64
    return compute(ops.COMPLEX, part(real), part(imag))


def _abs(x: Any) -> Number:
    if not _is_number(x):
        return x.__abs__()
    if typeof(x).kind == "c":
        return compute(ops.HYPOT, x.real, x.imag)
    if typeof(x).kind == "b":
        return int8(x)
    return x if typeof(x).kind == "u" else compute(ops.ABS, x)


def _extreme(op: ops.Op, beats: ops.Op) -> Callable[..., Number]:
    def extreme(*given: Any) -> Number:
        items = given[0] if len(given) == 1 else given
        best = items[0]
        for item in items[1:]:
            common = merged(typeof(best), typeof(item))
            floats = typeof(best) in (float32, float64) and typeof(item) in (float32, float64)
            if common.kind != "f" or (floats and len(given) == 2):
                best = compute(op, common(best), common(item))
            else:  # Numba drops a NaN from two floats, but otherwise keeps one that comes first.
                best = selp(compute(beats, common(item), common(best)), item, best)
        return best

    return extreme


def _round(x: Number, ndigits: Number = None) -> Number:
    (x,) = fit("f d", x)
    if ndigits is None:
        return int64(compute(ops.RINT, x))
    scale = 10.0 ** abs(int64(ndigits))
    scaled = x * scale if ndigits >= 0 else x / scale
    whole = compute(ops.RINT, scaled) + 0.0  # Numba passes through an integer, which has no -0.
    rounded = whole / scale if ndigits >= 0 else whole * scale
    return typeof(x)(rounded if _isfinite(scaled) else x)


def _divmod(a: Number, b: Number) -> tuple[Number, Number]:
    a, b = fit("qq QQ ff dd", a, b)
    return a // b, a % b


def _real_function(op: ops.Op, cases: str) -> Callable[..., Number]:
    """Integers become float64. float16 has no functions of its own, so it borrows float32's."""

    def function(*given: Number) -> Number:
        operands = fit(cases, *given)
        real = floating(typeof(operands[0]))
        working = float32 if real is float16 else real
        return real(compute(op, *[working(x) for x in operands]))

    return function


def _pow(x: Number, y: Number) -> Number:
    x, y = fit("ff dd fi di", x, y)
    return x**y


def _log(x: Number, base: Number = None) -> Number:
    return _natural_log(x) if base is None else _natural_log(x) / _natural_log(base)


def _isnan(x: Number) -> Number:
    return x != x


def _isinf(x: Number) -> Number:
    return abs(x) == typeof(x)(math.inf) if typeof(x).kind == "f" else False


def _isfinite(x: Number) -> Number:
    return abs(x) < typeof(x)(math.inf) if typeof(x).kind == "f" else True


def _ldexp(x: Number, exponent: Number) -> Number:
    return compute(ops.LDEXP, *fit("fi di", x, exponent))


def _frexp(x: Number) -> tuple[Number, Number]:
    exponent = compute(ops.EXPONENT, *fit("f d", x))
    return _ldexp(x, int32(-exponent)), exponent


def _modf(x: Number) -> tuple[Number, Number]:
    (x,) = fit("d f", x)
    whole = math.trunc(x)
    return math.copysign(typeof(whole)(0) if _isinf(x) else x - whole, whole), whole


def _scaled(factor: float) -> Callable[[Number], Number]:
    def scaled(x: Number) -> Number:
        (x,) = fit(_UNARY, x)
        return x * floating(typeof(x))(factor)

    return scaled


# The operand types that Numba offers, in numpy's letters. Only some functions keep a float16, "e".
_UNARY = "q Q f d"
_KEEP_FLOAT16 = "abs ceil cos exp exp2 floor log log2 log10 sin sqrt tanh trunc"
_CASES = {
    **dict.fromkeys(ops.TRANSCENDENTAL, _UNARY),
    **{ops.OPS[name]: f"{_UNARY} e" for name in _KEEP_FLOAT16.split()},
    **dict.fromkeys((ops.COPYSIGN, ops.FMOD, ops.REMAINDER, ops.NEXTAFTER), "ff dd"),
    **dict.fromkeys((ops.ATAN2, ops.HYPOT), "qq QQ ff dd"),
}
_MATH: dict[str, Callable[..., Any]] = {
    op.name.replace("abs", "fabs"): _real_function(op, cases) for op, cases in _CASES.items()
}
_natural_log = _MATH["log"]
_MATH |= {
    "log": _log, "pow": _pow, "ldexp": _ldexp, "frexp": _frexp, "modf": _modf,
    "isnan": _isnan, "isinf": _isinf, "isfinite": _isfinite,
    "fma": fma, "signbit": lambda x: math.copysign(1.0, float(x)) < 0,
    "fmin": lambda x, y: np.fmin(*fit("ff dd", x, y)),
    "fmax": lambda x, y: np.fmax(*fit("ff dd", x, y)),
    "degrees": _scaled(180 / math.pi), "radians": _scaled(math.pi / 180),
}  # fmt: skip

SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    int: _int, float: _float, complex: _complex, abs: _abs, round: _round, divmod: _divmod,
    min: _extreme(ops.MIN, ops.LT), max: _extreme(ops.MAX, ops.GT),
    operator.neg: lambda x: -x, operator.pos: lambda x: +x, operator.invert: lambda x: ~x,
    operator.not_: lambda x: not x, operator.truth: bool, operator.abs: abs,
    # Python 3.14 lacks `signbit`, `fmin` and `fmax`.
    **{getattr(math, name): function for name, function in _MATH.items() if hasattr(math, name)},
    **complexes.SUBSTITUTES, **reductions.SUBSTITUTES, **ufuncs.SUBSTITUTES,
}  # fmt: skip
