"""numpy's elementwise functions in a kernel: `np.sin(x)` on a number, `np.sin(a, out)` on arrays.

They take their types from numpy's own table of loops, so they differ from `math` and the operators:
`np.maximum(x, 0)` keeps a float32, and `np.left_shift` of two int8 is an int8.
"""

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from simt.ir.types import Scalar, scalar
from simt.language.intrinsics import selp
from simt.language.primitives import Number, typeof
from simt.language.static import constexpr


@constexpr
def _loop(ufunc: np.ufunc, *given: Scalar) -> tuple[Scalar, ...]:
    """The types of the first loop that holds the operands, and of its result.

    Numba has no loops for float16, and lets any integer join a float of any width.
    """
    inexact = any(kind.kind in "fc" for kind in given)
    for loop in (each.replace("->", "") for each in ufunc.types):
        if set(loop) <= set("?bBhHiIlLqQfdFD") and all(
            np.can_cast(kind.dtype, code) or (inexact and kind.kind in "iu" and code in "fdFD")
            for kind, code in zip(given, loop, strict=False)
        ):
            return tuple(map(scalar, loop))
    raise TypeError(f"np.{ufunc.__name__} is not defined for {', '.join(map(str, given))}")


def _elementwise(ufunc: np.ufunc, function: Callable[..., Number]) -> Callable[..., Any]:
    count = ufunc.nin

    def apply(*given: Any) -> Any:
        operands = given[:count]
        if len(given) > count:
            out = given[count]
            for index in range(len(out)):
                row = [_broadcast(operand, out, index) for operand in operands]
                if out.ndim == 1:
                    out[index] = apply(*row)
                else:
                    apply(*row, out[index])
            return out
        kinds = _loop(ufunc, *[typeof(operand) for operand in operands])
        return kinds[-1](function(*[kind(x) for kind, x in zip(kinds, operands, strict=False)]))

    return apply


def _broadcast(operand: Any, out: Any, index: Number) -> Any:
    if not isinstance(operand, np.ndarray) or operand.ndim < out.ndim:
        return operand
    return operand[0 if len(operand) == 1 else index]


def _real_or_complex(name: str) -> Callable[[Number], Number]:
    return lambda x: getattr(cmath if typeof(x).kind == "c" else math, name)(x)


def _extreme(wins: Callable[..., Number], keeps_nan: bool) -> Callable[..., Number]:
    return lambda a, b: selp(wins(a, b) | (a != a if keeps_nan else b != b), a, b)


def _rounding(function: Callable[[Number], Number]) -> Callable[[Number], Number]:
    return lambda x: function(x) if typeof(x).kind == "f" else x


_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_FUNCTIONS: dict[np.ufunc, Callable[..., Number]] = {
    **{getattr(np, name): _real_or_complex(name) for name in (*_TRIGONOMETRIC, "exp", "sqrt")},
    **{getattr(np, name): _real_or_complex(name) for name in ("log", "log10", "isinf", "isfinite")},
    **{getattr(np, f"arc{name}"): _real_or_complex(f"a{name}") for name in _TRIGONOMETRIC},
    **{getattr(np, name): getattr(math, name) for name in ("exp2", "expm1", "log1p", "cbrt")},
    **{getattr(np, name): getattr(math, name) for name in ("fabs", "copysign", "hypot")},
    **{getattr(np, name): _rounding(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
    np.log2: lambda x: cmath.log(x) / math.log(2) if typeof(x).kind == "c" else math.log2(x),
    np.arctan2: math.atan2, np.isnan: lambda x: x != x, np.abs: abs,
    np.radians: math.radians, np.deg2rad: math.radians,
    np.degrees: math.degrees, np.rad2deg: math.degrees,
    np.fmin: _extreme(operator.le, False), np.minimum: _extreme(operator.le, True),
    np.fmax: _extreme(operator.ge, False), np.maximum: _extreme(operator.ge, True),
    np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul,
    np.divide: operator.truediv, np.power: operator.pow, np.conjugate: lambda x: x.conjugate(),
    np.less: operator.lt, np.less_equal: operator.le, np.equal: operator.eq,
    np.greater: operator.gt, np.greater_equal: operator.ge, np.not_equal: operator.ne,
    np.bitwise_and: operator.and_, np.bitwise_or: operator.or_, np.bitwise_xor: operator.xor,
    np.invert: lambda x: ~x, np.left_shift: operator.lshift, np.right_shift: operator.rshift,
    np.logical_and: lambda a, b: bool(a) & bool(b), np.logical_or: lambda a, b: bool(a) | bool(b),
    np.logical_xor: lambda a, b: bool(a) ^ bool(b), np.logical_not: lambda x: not x,
}  # fmt: skip

SUBSTITUTES = {ufunc: _elementwise(ufunc, function) for ufunc, function in _FUNCTIONS.items()}
