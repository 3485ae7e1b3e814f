"""Numba's rules for the type of a result.

They differ from numpy's in two ways that matter. A Python number is 64 bits wide, so `x * 2` leaves
float32. And integer arithmetic is always done in 64 bits, so only a cast or a store wraps sooner.
"""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from simt.ir.types import Scalar, Signature, boolean, float64, int8, int64, scalar, uint64
from simt.language.primitives import Number, typeof
from simt.language.static import constexpr


@constexpr
@cache
def merged(*types: Scalar) -> Scalar:
    """The type of a variable where paths meet, and of `min` and `max`.

    >>> from simt import float32, int32, uint16
    >>> merged(int32, float32), merged(int64, uint64)
    (float64, float64)
    """
    return scalar(reduce(np.promote_types, (each.dtype for each in types)))


@constexpr
@cache
def arithmetic(left: Scalar, right: Scalar) -> Scalar:
    """The type in which `+`, `-`, `*`, `//` and `%` work.

    >>> from simt import float32, int32, uint16
    >>> arithmetic(int32, int32), arithmetic(uint16, uint64), arithmetic(float32, int32)
    (int64, uint64, float64)
    """
    if left.kind in "biu" and right.kind in "biu":
        return uint64 if left.kind == right.kind == "u" else int64
    return merged(_signed(left), _signed(right))


def _signed(kind: Scalar) -> Scalar:
    """On its way to a float, an unsigned type counts as the signed one that holds it."""
    return merged(kind, int8) if kind.kind == "u" else kind


@constexpr
def floating(*types: Scalar) -> Scalar:
    """The type in which `/` and the `math` functions work: integers alone give float64."""
    common = reduce(arithmetic, types)
    return common if common.kind in "fc" else float64


@constexpr
def comparison(left: Scalar, right: Scalar) -> Scalar:
    """The type in which two numbers are compared."""
    return merged(left, right)


@constexpr
def widened(integer: Scalar) -> Scalar:
    """The 64-bit integer type of the same signedness."""
    return uint64 if integer.kind == "u" else int64


def bitwise(left: Scalar, right: Scalar) -> Scalar:
    """The type in which `&`, `|` and `^` work."""
    return boolean if left is right is boolean else arithmetic(left, right)


def shift(value: Scalar, count: Scalar) -> Scalar:
    """The type in which `<<` and `>>` work: 64 bits, signed if the value is."""
    common = arithmetic(value, count)
    return widened(value) if common.kind in "iu" else common


@constexpr
def counter(*bounds: Scalar) -> Scalar:
    """The type of a `range`'s variable."""
    return overload(" ".join(code * len(bounds) for code in "iqQ"), *bounds)[0]


def _cost(given: Sequence[Scalar | None], wanted: Sequence[Any]) -> tuple[int, ...]:
    """Count the casts that are impossible, that may lose, that change the kind, and that widen."""
    impossible = lossy = changes = widens = 0
    for source, target in zip(given, wanted, strict=True):
        if source is None or source is target or not isinstance(target, Scalar):
            continue
        holds = merged(_signed(source) if target.kind in "fc" else source, target) is target
        impossible += source.kind == "c" and target.kind != "c"
        lossy += not holds
        changes += holds and source.kind != target.kind
        widens += holds and source.kind == target.kind
    return impossible, lossy, changes, widens


def best_signature(signatures: Sequence[Signature], given: Sequence[Scalar | None]) -> Signature:
    """Choose the overload whose casts cost least, and of several such the first."""
    return min(signatures, key=lambda signature: _cost(given, signature.args))


@constexpr
@cache
def overload(cases: str, *given: Scalar) -> tuple[Scalar, ...]:
    """Choose in the same way among a built-in's operand types, written in numpy's letters.

    >>> from simt import int32
    >>> overload("ff dd", int8, int8), overload("ff dd", int8, int32)
    ((float32, float32), (float64, float64))
    """
    wanted = [tuple(map(scalar, case)) for case in cases.split() if len(case) == len(given)]
    if not wanted:
        raise TypeError(f"this function takes {len(cases.split()[0])} operands, not {len(given)}")
    best = min(wanted, key=lambda case: _cost(given, case))
    if _cost(given, best)[0]:
        raise TypeError("this takes real numbers; for complex ones there are `abs` and `cmath`")
    return best


def fit(cases: str, *operands: Number) -> tuple[Number, ...]:
    """Cast operands to the `overload` that suits them."""
    kinds = overload(cases, *[typeof(operand) for operand in operands])
    return tuple(kind(operand) for kind, operand in zip(kinds, operands, strict=True))
