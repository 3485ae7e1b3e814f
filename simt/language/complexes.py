"""`cmath` in a kernel, from the real functions.

These are the textbook formulas, worked in complex128. They follow `cmath` on its branch cuts, but
not in every special case of an infinite or NaN part.
"""

import cmath
import math
from collections.abc import Callable
from typing import Any

from simt.ir.types import complex128
from simt.language.primitives import Number, typeof
from simt.language.promotion import fit


def _exp(z: Number) -> Number:
    return _rect(math.exp(z.real), z.imag)


def _rect(length: Number, angle: Number) -> Number:
    return complex(length * math.cos(angle), length * math.sin(angle) if angle else angle * length)


def _phase(z: Number) -> Number:
    return math.atan2(z.imag, z.real)


def _log(z: Number, base: Number = None) -> Number:
    natural = complex(math.log(abs(z)), _phase(z))
    return natural if base is None else natural / _log(base)


def _sqrt(z: Number) -> Number:
    """Find the larger part first, and the smaller from it, so that nothing cancels."""
    larger = math.sqrt(abs(z.real) / 2 + abs(z) / 2)
    smaller = abs(z.imag) / (2 * larger) if larger else 0.0
    real, imag = (larger, smaller) if z.real >= 0 else (smaller, larger)
    return complex(real, math.copysign(imag, z.imag))


def _sinh(z: Number) -> Number:
    return complex(math.sinh(z.real) * math.cos(z.imag), math.cosh(z.real) * math.sin(z.imag))


def _cosh(z: Number) -> Number:
    return complex(math.cosh(z.real) * math.cos(z.imag), math.sinh(z.real) * math.sin(z.imag))


def _tanh(z: Number) -> Number:
    a, b = math.tanh(z.real), math.tan(z.imag)
    return complex(a, b) / complex(1.0, a * b)


def _roots(z: Number) -> tuple[Number, Number]:
    """The square roots of 1 - z and 1 + z, from which Kahan's formulas make the inverses."""
    return _sqrt(complex(1 - z.real, -z.imag)), _sqrt(complex(1 + z.real, z.imag))


def _asin(z: Number) -> Number:
    below, above = _roots(z)
    real = math.atan2(z.real, (below * above).real)
    return complex(real, math.asinh((below.conjugate() * above).imag))


def _acos(z: Number) -> Number:
    below, above = _roots(z)
    real = 2 * math.atan2(below.real, above.real)
    return complex(real, math.asinh((above.conjugate() * below).imag))


def _acosh(z: Number) -> Number:
    angle = _acos(z)
    return complex(abs(angle.imag), math.copysign(angle.real, z.imag))


def _atanh(z: Number) -> Number:
    x, y = abs(z.real), z.imag
    real = math.copysign(math.log1p(4 * x / ((1 - x) ** 2 + y * y)) / 4, z.real)
    return complex(real, math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def _times_i(z: Number) -> Number:
    return complex(-z.imag, z.real)


def _rotated(function: Callable[[Number], Number]) -> Callable[[Number], Number]:
    """Turn a hyperbolic function into the circular one, or the reverse: -i f(iz)."""
    return lambda z: -_times_i(function(_times_i(z)))


def _in_its_width(function: Callable[..., Number]) -> Callable[..., Number]:
    def evaluate(*given: Number) -> Number:
        operands = fit("F D FF DD", *given)
        return typeof(operands[0])(function(*[complex128(z) for z in operands]))

    return evaluate


def _polar(z: Number) -> tuple[Number, Number]:
    (z,) = fit("F D", z)
    return abs(z), _phase(z)


_COMPLEX: dict[Any, Callable[..., Number]] = {
    cmath.exp: _exp, cmath.sqrt: _sqrt, cmath.log: _log,
    cmath.sinh: _sinh, cmath.cosh: _cosh, cmath.tanh: _tanh,
    cmath.sin: _rotated(_sinh), cmath.cos: lambda z: _cosh(_times_i(z)), cmath.tan: _rotated(_tanh),
    cmath.asin: _asin, cmath.acos: _acos, cmath.atan: _rotated(_atanh),
    cmath.asinh: _rotated(_asin), cmath.acosh: _acosh, cmath.atanh: _atanh,
}  # fmt: skip

SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    **{name: _in_its_width(function) for name, function in _COMPLEX.items()},
    cmath.log10: lambda z: cmath.log(z) / math.log(10),
    cmath.rect: lambda length, angle: _rect(*fit("dd ff", length, angle)),
    cmath.polar: _polar,
    cmath.phase: lambda z: _polar(z)[1],
    cmath.isnan: lambda z: z != z,
    cmath.isinf: lambda z: math.isinf(z.real) | math.isinf(z.imag),
    cmath.isfinite: lambda z: math.isfinite(z.real) & math.isfinite(z.imag),
}
