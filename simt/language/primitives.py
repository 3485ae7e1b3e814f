"""The few functions that the front end turns into IR itself.

The rest of the language is written in terms of these, and inlined like any user's code. Their
bodies say what they mean on the host, where one thread at a time can run as plain Python.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from simt import ir
from simt.ir import ops, types

Number = Any  # a Python or numpy number on the host, a register in a kernel
Array = Any  # a numpy array on the host, a view of device memory in a kernel

_special_registers: ContextVar[dict[ir.Register, int]] = ContextVar("special_registers")


@contextmanager
def thread(
    index: int | tuple[int, ...],
    block: int | tuple[int, ...] = 0,
    *,
    block_dim: int | tuple[int, ...] | None = None,
    grid_dim: int | tuple[int, ...] | None = None,
) -> Iterator[None]:
    """Run kernel code as plain Python, as the thread with this `threadIdx` and `blockIdx`.

    >>> from simt import cuda
    >>> with thread(5, block=2, block_dim=128):
    ...     print(cuda.grid(1))
    261
    """
    known: dict[ir.Register, int] = {}
    for registers, given, rest in (
        (ir.THREAD_IDX, index, 0),
        (ir.BLOCK_IDX, block, 0),
        (ir.BLOCK_DIM, block_dim, 1),
        (ir.GRID_DIM, grid_dim, 1),
    ):
        if given is not None:
            known.update(zip(registers, (*np.ravel(given), rest, rest), strict=False))
    token = _special_registers.set(known)
    try:
        yield
    finally:
        _special_registers.reset(token)


def special(register: ir.Register) -> Number:
    """Read a register that the hardware fills in."""
    known = _special_registers.get({})
    if register not in known:
        raise RuntimeError(
            f"{register.name} has a value only in a kernel, or on the host inside "
            "`with simt.thread(index, block, block_dim=..., grid_dim=...):`"
        )
    return int(known[register])


def typeof(value: Number) -> types.Scalar:
    """The type that a number has in a kernel. It is known while compiling.

    >>> typeof(1), typeof(1.0), typeof(np.uint8(1))
    (int64, float64, uint8)
    """
    if type(value) is int:
        if not -(2**63) <= value < 2**64:
            raise OverflowError(
                f"an integer of {math.ceil(math.log2(abs(value)))} bits is too wide"
            )
        return types.int64 if value < 2**63 else types.uint64
    return types.scalar(np.result_type(value))


def is_known(value: Any) -> bool:
    """Whether a value is known while compiling, as on the host all are."""
    return True


def compute(op: ops.Op, *operands: Number) -> Number:
    """Apply an op to operands that already have the types it needs."""
    op.result_type([typeof(operand) for operand in operands])
    with np.errstate(all="ignore"):
        return op.evaluate(*(typeof(operand)(operand) for operand in operands))


def bitcast(value: Number, dtype: Any) -> Number:
    """Read a number's bits as another type of the same width.

    >>> hex(bitcast(np.float32(1), np.uint32))
    '0x3f800000'
    """
    return typeof(value)(value).view(types.scalar(dtype).dtype)


def allocate(space: ir.Space, shape: Any, dtype: Any) -> Array:
    """Declare an array of a size known while compiling."""
    return np.zeros(shape, types.scalar(dtype).dtype)


def atomic(op: ops.AtomicOp, array: Array, index: Any, *operands: Number) -> Number:
    """Update one element indivisibly, and return its old value."""
    _needs_a_launch(f"atomic.{op.value}")


def collective(op: ops.WarpOp, results: tuple[types.Scalar, ...], *operands: Number) -> Any:
    """Exchange values within a warp, and return a tuple with the given types."""
    _needs_a_launch(op.value)


def barrier(scope: str, *predicate: Number) -> Number:
    """Wait for the "block" or the "grid"; count the threads whose predicate, if given, holds."""
    _needs_a_launch("a barrier")


def fence(scope: str) -> None:
    """Order this thread's accesses. One thread alone always sees its own in order."""


def fused(name: str, meaning: Callable[..., Any], *operands: Any) -> Any:
    """Do `meaning(*operands)`, for which a GPU has the single instruction of this name."""
    return meaning(*operands)


def await_copies(pending: int | None) -> None:
    """Close a group of asynchronous copies, or wait for some. On the host they end at once."""


def sleep(nanoseconds: Number) -> None:
    """Give way to other threads, of which the host has none."""


def _needs_a_launch(what: str) -> NoReturn:
    raise RuntimeError(f"{what} involves other threads, so it works only in a launched kernel")
