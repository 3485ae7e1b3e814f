"""Declaring shared, local and constant arrays, and updating memory atomically."""

from collections.abc import Callable
from typing import Any

from simt import ir
from simt.ir.ops import AtomicOp
from simt.language import primitives
from simt.language.primitives import Array, Number, allocate


class shared:
    """Memory that the threads of one block have in common."""

    @staticmethod
    def array(shape: Any, dtype: Any, alignment: int | None = None) -> Array:
        """Declare an uninitialised array, 16-byte aligned. The launch sizes one of shape 0."""
        return allocate(ir.Space.SHARED, shape, dtype)


class local:
    """Memory private to a thread. A GPU keeps it in registers if every index is a constant."""

    @staticmethod
    def array(shape: Any, dtype: Any, alignment: int | None = None) -> Array:
        """Declare an uninitialised array."""
        return allocate(ir.Space.LOCAL, shape, dtype)


class const:
    """Read-only memory, filled while compiling."""

    @staticmethod
    def array_like(ndarray: Array) -> Array:
        """Use a global or closure numpy array in a kernel, as merely naming it also does."""
        return ndarray


def _update(op: AtomicOp, effect: str) -> Callable[[Array, Any, Number], Number]:
    def update(ary: Array, idx: Any, val: Number) -> Number:
        return primitives.atomic(op, ary, idx, val)

    update.__name__ = update.__qualname__ = op.value
    update.__doc__ = f"Set `ary[idx]` to {effect}, indivisibly, and return the old value."
    return staticmethod(update)


class atomic:
    """Updates that no other thread can interrupt. Operands are cast to the array's type."""

    add = _update(AtomicOp.ADD, "`old + val`")
    sub = _update(AtomicOp.SUB, "`old - val`")
    and_ = _update(AtomicOp.AND, "`old & val`")
    or_ = _update(AtomicOp.OR, "`old | val`")
    xor = _update(AtomicOp.XOR, "`old ^ val`")
    min = _update(AtomicOp.MIN, "`val` if `val < old`")
    max = _update(AtomicOp.MAX, "`val` if `val > old`")
    nanmin = _update(AtomicOp.NANMIN, "`val` if `val < old` or `old` is NaN")
    nanmax = _update(AtomicOp.NANMAX, "`val` if `val > old` or `old` is NaN")
    inc = _update(AtomicOp.INC, "`0 if old >= val else old + 1`")
    dec = _update(AtomicOp.DEC, "`val if old == 0 or old > val else old - 1`")
    exch = _update(AtomicOp.EXCH, "`val`")

    @staticmethod
    def cas(ary: Array, idx: Any, old: Number, val: Number) -> Number:
        """Set `ary[idx]` to `val` if it holds `old`, and return what it held."""
        return primitives.atomic(AtomicOp.CAS, ary, idx, old, val)

    @staticmethod
    def compare_and_swap(ary: Array, old: Number, val: Number) -> Number:
        """`cas` on the first element."""
        return primitives.atomic(AtomicOp.CAS, ary, 0, old, val)
