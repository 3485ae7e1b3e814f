"""Float16 arithmetic under CUDA's names: `hadd(a, b)` is `float16(a) + float16(b)`."""

import math
import operator
from collections.abc import Callable
from typing import Any

from simt.ir import ops
from simt.ir.types import boolean, float16, float32
from simt.language.primitives import Number, compute


def _on_halves(function: Any, result: Any = float16) -> Callable[..., Number]:
    return lambda *operands: result(function(*[float16(x) for x in operands]))


def _instruction(op: ops.Op) -> Callable[..., Number]:
    return _on_halves(lambda *operands: compute(op, *operands))


def _through_float32(function: Callable[[Number], Number]) -> Callable[..., Number]:
    return _on_halves(lambda x: function(float32(x)))


hadd, hsub, hmul = map(_on_halves, (operator.add, operator.sub, operator.mul))
hdiv, habs = _on_halves(operator.truediv), _on_halves(abs)
hfma, hmin, hmax = (_instruction(op) for op in (ops.FMA, ops.MIN, ops.MAX))
hneg = _on_halves(lambda x: -x)
heq, hne, hlt, hle, hgt, hge = (
    _on_halves(getattr(operator, name), boolean) for name in ("eq", "ne", "lt", "le", "gt", "ge")
)
hsin, hcos, htanh, hsqrt = map(_on_halves, (math.sin, math.cos, math.tanh, math.sqrt))
hlog, hlog2, hlog10 = map(_on_halves, (math.log, math.log2, math.log10))
hexp, hexp2 = map(_on_halves, (math.exp, math.exp2))
hfloor, hceil, htrunc = map(_on_halves, (math.floor, math.ceil, math.trunc))
hrint = _through_float32(lambda x: compute(ops.RINT, x))
hexp10 = _through_float32(lambda x: float32(10) ** x)
hrcp = _through_float32(lambda x: float32(1) / x)
hrsqrt = _through_float32(lambda x: float32(1) / math.sqrt(x))

__all__ = [name for name in dir() if name.startswith("h")]
