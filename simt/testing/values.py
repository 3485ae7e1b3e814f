"""How far apart two numbers are, and numbers on which two machines are likely to differ.

Values come from a hash of a key, so they are the same under every version of every library.
"""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from simt.ir.numerics import make_complex

type Shape = int | tuple[int, ...]
INCOMPARABLE = np.iinfo(np.uint64).max


def ulp_distance(a: ArrayLike, b: ArrayLike) -> NDArray[np.uint64]:
    """Count the steps from each float to its partner, through the numbers that their type has.

    Any two NaNs are 0 apart, and -0.0 is one step below 0.0. Unequal integers, and a NaN and a
    number, are `INCOMPARABLE`. Complex numbers are as far apart as their farther parts.

    >>> ulp_distance(np.float32([1, -0.0, np.nan]), np.float32([1 + 2**-22, 0.0, -np.nan])).tolist()
    [2, 1, 0]
    """
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype != b.dtype:
        raise TypeError(f"a distance needs numbers of one type, not {a.dtype} and {b.dtype}")
    if a.dtype.kind == "c":
        return np.maximum(ulp_distance(a.real, b.real), ulp_distance(a.imag, b.imag))
    if a.dtype.kind != "f":
        return np.where(a == b, np.uint64(0), np.uint64(INCOMPARABLE))
    steps = np.maximum(x := _rank(a), y := _rank(b)) - np.minimum(x, y)
    return np.where(np.isnan(a) | np.isnan(b), ulp_distance(np.isnan(a), np.isnan(b)), steps)


def _rank(x: NDArray[Any]) -> NDArray[np.uint64]:
    """Number the floats in order. Their bits already do, but backwards below zero."""
    bits = x.view(f"u{x.itemsize}")
    return np.where(np.signbit(x), ~bits, bits | 1 << 8 * x.itemsize - 1).astype(np.uint64)


def _noise(shape: Shape, key: object) -> NDArray[np.uint64]:
    shape = shape if isinstance(shape, tuple) else (shape,)
    stream = hashlib.shake_128(str(key).encode()).digest(8 * math.prod(shape))
    return np.frombuffer(stream, "<u8").reshape(shape)


def ordinary_values(shape: Shape, dtype: DTypeLike, key: object = 0) -> NDArray[Any]:
    """Any integers, or floats between -4 and 4 that use all their bits, so that sums round."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = (ordinary_values(shape, f"f{dtype.itemsize // 2}", (key, part)) for part in "ri")
        return np.asarray(make_complex(*parts))
    bits = _noise(shape, key).view(np.int64)
    if dtype.kind == "f":
        return np.asarray(bits / 2.0**61, dtype)
    return np.asarray(bits < 0 if dtype.kind == "b" else bits.astype(dtype))


def awkward_values(
    shape: Shape, dtype: DTypeLike, key: object = 0, share: float = 0.4
) -> NDArray[Any]:
    """Small numbers, with a `share` of extreme ones and of arbitrary bit patterns among them.

    The extremes are NaN, infinities, both zeros, subnormals and the limits of the integer types.

    >>> x = awkward_values(1000, np.float32)
    >>> bool(np.isnan(x).any() and np.isinf(x).any() and (x == 2.0**-149).any())
    True
    """
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = (awkward_values(shape, f"f{dtype.itemsize // 2}", (key, p), share) for p in "ri")
        return np.asarray(make_complex(*parts))
    if dtype.kind == "b":
        return ordinary_values(shape, dtype, key)
    lot, choice, bits = (_noise(shape, (key, use)) for use in ("lot", "choice", "bits"))
    small = ((choice % 41).astype(np.int64) - 20).astype(dtype)
    if dtype.kind == "f":
        small = np.where(lot % 2, small, ordinary_values(shape, dtype, key))
    extremes, patterns = _extremes(dtype), bits.astype(f"u{dtype.itemsize}").view(dtype)
    hard = np.where(lot % 2, extremes[choice % len(extremes)], patterns)
    return np.where(lot / 2.0**64 < share, hard, small)


def _extremes(dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([0, 1, low, low + 1, high, high // 2 + 1], dtype)
    limits = np.finfo(dtype)
    sizes = [0, 0.5, 1, 1 + limits.eps, 2.5, 2.0**31, 2.0**32, 2.0**63, limits.max, np.inf, np.nan]
    sizes += [limits.smallest_subnormal, limits.tiny * 0.75, limits.tiny]
    with np.errstate(over="ignore"):
        return np.array([*sizes, *(-size for size in sizes)], dtype)
