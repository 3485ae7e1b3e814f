"""The commonly used part of NVIDIA's math library.

As in C, `exp` works in float64 and `expf` in float32. The `fast_` functions are here the accurate
ones, and of the rounding modes there is only `_rn`, to nearest.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from simt.ir import ops
from simt.ir.types import float32, float64, int32, int64, uint32, uint64
from simt.language import intrinsics
from simt.language.primitives import Number, bitcast, compute, typeof

_FUNCTIONS: dict[str, Callable[..., Number]] = {}


def _define(name: str, function: Callable[..., Number], result: Any, *operands: Any) -> None:
    """Operands are cast to the given types, of which the last stands for all the rest."""
    kinds = (*operands, *operands[-1:] * 2)
    _FUNCTIONS[name] = lambda *given: result(
        function(*[kind(x) for kind, x in zip(kinds, given, strict=False)])
    )


def _rint(x: Number) -> Number:
    return compute(ops.RINT, x)


def _round_half_away(x: Number) -> Number:
    whole = math.trunc(x)
    return whole + math.copysign(1, x) if abs(x - whole) >= 0.5 else whole


def _both(first: Callable[..., Number], second: Callable[..., Number]) -> Callable[..., Any]:
    return lambda x: (first(x), second(x))


def _same(x: Number) -> Number:
    return x


_IN_MATH = (
    "acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc exp exp2 expm1 fabs "
    "floor fmod hypot lgamma log log10 log1p log2 nextafter pow remainder sin sinh sqrt tan tanh "
    "trunc"
)
_REAL: dict[str, Callable[..., Number]] = {name: getattr(math, name) for name in _IN_MATH.split()}
_REAL |= {
    "cbrt": intrinsics.cbrt, "fma": intrinsics.fma, "tgamma": math.gamma,
    "fmin": min, "fmax": max,
    "rint": _rint, "nearbyint": _rint, "round": _round_half_away,
    "rsqrt": lambda x: 1 / math.sqrt(x), "exp10": lambda x: typeof(x)(10) ** x,
    "normcdf": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
}  # fmt: skip
_ROUNDED: dict[str, Callable[..., Number]] = {
    "add": operator.add, "mul": operator.mul, "div": operator.truediv, "sqrt": math.sqrt,
    "rcp": lambda x: typeof(x)(1) / x,
}  # fmt: skip

for _real, _suffix, _prefix in ((float32, "f", "f"), (float64, "", "d")):
    for _name, _function in _REAL.items():
        _define(_name + _suffix, _function, _real, _real)
    for _name, _function in _ROUNDED.items():
        _define(f"{_prefix}{_name}_rn", _function, _real, _real)
    _define(f"fma{_suffix}_rn", intrinsics.fma, _real, _real)
    _FUNCTIONS[f"sincos{_suffix}"] = _both(_FUNCTIONS[f"sin{_suffix}"], _FUNCTIONS[f"cos{_suffix}"])
    _define(f"ldexp{_suffix}", math.ldexp, _real, _real, int32)
    _define(f"powi{_suffix}", operator.pow, _real, _real, int32)
    _define(f"isnan{_prefix}", math.isnan, int32, _real)
    _define(f"isinf{_prefix}", math.isinf, int32, _real)

for _name in ("cosf", "sinf", "tanf", "expf", "exp10f", "logf", "log2f", "log10f", "powf"):
    _FUNCTIONS[f"fast_{_name}"] = _FUNCTIONS[_name]
_define("fast_fdividef", operator.truediv, float32, float32)
_define("fsub_rn", operator.sub, float32, float32)
_define("saturatef", lambda x: min(max(x, 0.0), 1.0), float32, float32)

for _name in ("popc", "clz", "ffs"):
    _define(_name, getattr(intrinsics, _name), int32, int32)
    _define(f"{_name}ll", getattr(intrinsics, _name), int32, int64)
_define("brev", intrinsics.brev, int32, uint32)
_define("brevll", intrinsics.brev, int64, uint64)
_define("byte_perm", intrinsics.byte_perm, int32, int32)
_define("mulhi", lambda a, b: a * b >> 32, int32, int32)
_define("umulhi", lambda a, b: a * b >> 32, int32, uint32)
for _prefix, _integer in (("", int32), ("ll", int64), ("u", uint32), ("ull", uint64)):
    _signed = int64 if "ll" in _prefix else int32  # Numba declares even the unsigned ones signed.
    _define(f"{_prefix}min", min, _signed, _integer)
    _define(f"{_prefix}max", max, _signed, _integer)
_define("abs", abs, int32, int32)
_define("llabs", abs, int64, int64)
_define("float_as_int", lambda x: bitcast(x, int32), int32, float32)
_define("int_as_float", lambda x: bitcast(x, float32), float32, int32)
_define("double_as_longlong", lambda x: bitcast(x, int64), int64, float64)
_define("longlong_as_double", lambda x: bitcast(x, float64), float64, int64)
_define("float2int_rn", _rint, int32, float32)
_define("float2int_rz", _same, int32, float32)

__all__ = list(_FUNCTIONS)


def __getattr__(name: str) -> Callable[..., Number]:
    if name not in _FUNCTIONS:
        raise AttributeError(f"libdevice's `{name}` is not supported; docs/numba.md lists what is")
    return _FUNCTIONS[name]
