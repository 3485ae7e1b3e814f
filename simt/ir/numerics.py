"""The arithmetic that a GPU has and numpy lacks, exact to the bit.

Every function takes numpy scalars or arrays that broadcast together, one element per lane, and
expects floating-point warnings to be off.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Values = Any  # a numpy scalar or array


def convert(x: Values, dtype: np.dtype[Any]) -> Values:
    """Cast as the hardware does: integers wrap, and a float too large for an integer saturates.

    Conversions to 8 and 16 bits go through 32 and then wrap. NaN becomes 0, or the integer with
    only its top bit set if either side is 64 bits wide. Floats are truncated, except that float16
    is rounded to the nearest integer, because Numba does so.

    >>> convert(np.float32([-1.9, 1e20, np.nan]), np.dtype("int32")).tolist()
    [-1, 2147483647, 0]
    """
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    x = np.rint(x) if x.itemsize == 2 else x
    wide = np.dtype(f"{dtype.kind}{max(dtype.itemsize, 4)}")
    limits = np.iinfo(wide)
    low, high = np.float64(limits.min), np.float64(limits.max + 1)
    if x.size and low <= x.min() and x.max() < high:
        return x.astype(wide).astype(dtype, copy=False)
    top_bit = np.uint64(1 << (limits.bits - 1)).astype(wide)
    result = np.where((low <= x) & (x < high), x, 0).astype(wide)
    result[x < low], result[x >= high] = limits.min, limits.max
    result[x != x] = top_bit if 8 in (x.itemsize, wide.itemsize) else 0
    return result.astype(dtype)[()]


def fma(a: Values, b: Values, c: Values) -> Values:
    """Compute a * b + c with a single rounding.

    >>> x = np.float32(1 + 2**-12)
    >>> float(x * x - np.float32(1)) == 2**-11, float(fma(x, x, np.float32(-1))) - 2**-11 == 2**-24
    (True, True)
    """
    if a.dtype == np.float64:
        return _fma64(*np.broadcast_arrays(a, b, c))[()]
    # The product is exact in float64. Rounding the sum twice errs only if the first rounding lands
    # midway between two float32 values, and such a sum ends in at least 28 zero bits.
    total = np.multiply(a, b, dtype=np.float64) + c
    result = total.astype(a.dtype)
    tail = total.view(np.uint64).astype(np.uint32) << np.uint32(4)
    if np.count_nonzero(tail) < tail.size:
        suspect = np.flatnonzero((tail == 0) & (result != total) & np.isfinite(total))
        if suspect.size:
            a, b, c = (x.take(suspect).astype(np.float64) for x in np.broadcast_arrays(a, b, c))
            result = np.array(result)
            result.flat[suspect] = _round_to_odd(*_two_sum(a * b, c))
    return result[()]


def _fma64(a: Values, b: Values, c: Values) -> Values:
    """Boldo and Melquiond's method: keep every rounding error, and add them up rounding to odd."""
    product, product_error = _two_product(a, b)
    total, total_error = _two_sum(product, c)
    errors = _round_to_odd(*_two_sum(product_error, total_error))
    result = np.where(errors == 0, total, total + errors)
    # Near overflow and underflow the errors themselves are rounded, so those lanes go the slow way.
    extreme = ~np.isfinite(result + product_error + total_error)
    extreme |= (abs(product) < 2.0**-900) & (a != 0) & (b != 0)
    if extreme.any():
        result[extreme] = np.vectorize(_fma_by_fractions)(a[extreme], b[extreme], c[extreme])
    return result


def _fma_by_fractions(a: float, b: float, c: float) -> float:
    from fractions import Fraction

    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if abs(exact) >= 2**1024 - 2**970:
        return math.inf if exact > 0 else -math.inf
    return float(exact) if exact else a * b + c


def _two_sum(a: Values, b: Values) -> tuple[Values, Values]:
    """Return a + b and what rounding it lost."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _two_product(a: Values, b: Values) -> tuple[Values, Values]:
    """Return a * b and what rounding it lost, by multiplying halves of 26 bits."""
    a_scaled, b_scaled = a * (2.0**27 + 1), b * (2.0**27 + 1)
    a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _round_to_odd(total: Values, error: Values) -> Values:
    """Make an inexact sum's last bit 1, so that rounding it again cannot mistake it for a tie."""
    inexact = error != 0
    too_large = inexact & ((error < 0) != (total < 0))
    return ((total.view(np.int64) - too_large) | inexact).view(np.float64)


def select(condition: Values, if_true: Values, if_false: Values) -> Values:
    """Choose per lane. A uniform condition passes its choice on in whatever shape it has."""
    if condition.ndim == 0:
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


def floor_divide(a: Values, b: Values) -> Values:
    """Divide, rounding down. The two quotients that do not exist, x / 0 and MIN / -1, are 0."""
    if a.dtype.kind == "i" and (b == -1).any():
        return select((b == -1) & (a == np.iinfo(a.dtype).min), a.dtype.type(0), a // b)
    return a // b


def modulo(a: Values, b: Values) -> Values:
    """The remainder with the divisor's sign, or 0 for a divisor of 0."""
    # numpy divides by a scalar with SIMD instructions, but has no such path for `%`.
    return a - a // b * b if b.ndim == 0 and b != 0 else a % b


def minimum(a: Values, b: Values) -> Values:
    """The lesser operand. A NaN loses to any number, and -0.0 is less than 0.0."""
    if a.dtype.kind != "f":
        return np.minimum(a, b)
    return select((a < b) | (b != b) | ((a == b) & np.signbit(a)), a, b)


def maximum(a: Values, b: Values) -> Values:
    """The greater operand, by the rules of `minimum`."""
    return np.maximum(a, b) if a.dtype.kind != "f" else -minimum(-a, -b)


def quieted(function: Callable[..., Values]) -> Callable[..., Values]:
    """Treat all NaNs alike, as a GPU does. C's `hypot` and `pow` single out signalling ones."""
    return lambda *operands: function(*(x * 1 for x in operands))


def make_complex(real: Values, imag: Values) -> Values:
    """Pair two floats. `real + 1j * imag` would turn an infinite part into NaN."""
    result = np.empty(np.broadcast(real, imag).shape, f"c{2 * real.itemsize}")
    result.real, result.imag = real, imag
    return result[()]


def _unsigned(x: Values) -> Values:
    return x.view(f"u{x.itemsize}")


def count_ones(x: Values) -> Values:
    """Count the set bits."""
    return np.bitwise_count(_unsigned(x)).astype(x.dtype)


def count_leading_zeros(x: Values) -> Values:
    """Copy the top set bit into every lower place, then count the places still clear."""
    bits = _unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift
    return np.bitwise_count(~bits).astype(x.dtype)


def reverse_bits(x: Values) -> Values:
    """Reverse the bytes, then swap ever smaller halves within each."""
    bits = _unsigned(x).byteswap()
    for shift, pattern in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        low = int.from_bytes(bytes([pattern]) * x.itemsize)
        bits = (bits & low) << shift | (bits >> shift) & low
    return bits.view(x.dtype)


def dp4a(a: Values, b: Values, c: Values) -> Values:
    """Add to c the dot product of the four signed bytes of a and of b.

    >>> int(dp4a(np.int32(0x010203FF), np.int32(0x01010102), np.int32(100)))
    104
    """
    for shift in (8, 16, 24):
        c = c + (a << shift >> 24) * (b << shift >> 24)
    return c + (a >> 24) * (b >> 24)


def byte_permute(low: Values, high: Values, selector: Values) -> Values:
    """Pick four of the eight bytes of two words, each by three bits of one selector nibble.

    >>> hex(byte_permute(np.uint32(0x33221100), np.uint32(0x77665544), np.uint32(0x5140)))
    '0x55114400'
    """
    result = np.uint32(0)
    for place in range(4):
        choice = selector >> 4 * place & 7
        result = result | (select(choice < 4, low, high) >> 8 * (choice & 3) & 0xFF) << 8 * place
    return result


def lane_by_lane(function: Callable[..., float]) -> Callable[..., Values]:
    """Borrow from `math` a function that numpy lacks, with NaN and infinity for its exceptions."""

    def total(*operands: float) -> float:
        try:
            return function(*operands)
        except OverflowError:
            return math.copysign(math.inf, operands[0])
        except ValueError:
            return _at_pole(function, operands[0])

    return lambda *operands: np.vectorize(total, [operands[0].dtype])(*operands)[()]


def _at_pole(function: Callable[..., float], x: float) -> float:
    if function is math.lgamma:
        return math.inf
    return math.copysign(math.inf, x) if function is math.gamma and x == 0 else math.nan
