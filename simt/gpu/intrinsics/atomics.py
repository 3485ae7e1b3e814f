"""Atomics, each of which takes a pointer and returns the old value, and the grid barrier."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, nvvmutils, types

from simt.gpu.intrinsics.calls import (
    Call,
    Value,
    i32,
    returns,
    suffix,
)


def _swap(builder: Any, p: Value, expected: Value, new: Value) -> tuple[Value, Value]:
    """Compare and swap bit patterns. Return the old value, and whether it was the expected one."""
    bits = llvm.IntType({"float": 32, "double": 64}.get(str(new.type)) or new.type.width)
    operands = builder.bitcast(expected, bits), builder.bitcast(new, bits)
    outcome = builder.cmpxchg(builder.bitcast(p, bits.as_pointer()), *operands, "monotonic")
    old, swapped = cgutils.unpack_tuple(builder, outcome, 2)
    return builder.bitcast(old, new.type), swapped


def _retry(call: Call, p: Value, update: Callable[[Value], Value]) -> Value:
    """Where the hardware has no instruction, swap `update(old)` in until no thread interferes."""
    b = call.builder
    guess, before = b.load(p), b.block
    again, done = b.append_basic_block(), b.append_basic_block()
    b.branch(again)
    b.position_at_end(again)
    old = b.phi(guess.type)
    found, swapped = _swap(b, p, old, update(old))
    old.add_incoming(guess, before)
    old.add_incoming(found, again)
    b.cbranch(swapped, done, again)
    b.position_at_end(done)
    return found


def _atomic(emit: Callable[..., Value]) -> Any:
    return returns(lambda p, *operands: p.dtype)(emit)


def _bitwise_atomic(name: str) -> Any:
    def update(call: Call, p: Value, x: Value) -> Value:
        """Combine the bits of x with those in memory."""
        return call.builder.atomic_rmw(name, p, x, "monotonic")

    return _atomic(update)


def _extreme_atomic(name: str, beats: str, replaces_nan: bool) -> Any:
    def update(call: Call, p: Value, x: Value) -> Value:
        """Store x if it beats the value in memory."""
        b = call.builder
        if isinstance(call.result, types.Integer):
            return b.atomic_rmw(name if call.result.signed else f"u{name}", p, x, "monotonic")

        def better(old: Value) -> Value:
            kept = b.select(b.fcmp_unordered("uno", old, old), x, old) if replaces_nan else old
            return b.select(call.compare(beats, x, old), x, kept)

        return _retry(call, p, better)

    return _atomic(update)


atomic_and, atomic_or, atomic_xor, atomic_exch = map(_bitwise_atomic, ("and", "or", "xor", "xchg"))
atomic_min, atomic_nanmin = (_extreme_atomic("min", "<", nan) for nan in (False, True))
atomic_max, atomic_nanmax = (_extreme_atomic("max", ">", nan) for nan in (False, True))


def _nvvm_atomic(call: Call, name: str, p: Value, x: Value) -> Value:
    type = llvm.FunctionType(x.type, [p.type, x.type])
    function = cgutils.get_or_insert_function(call.builder.module, type, f"llvm.nvvm.atomic.{name}")
    return call.builder.call(function, [p, x])


@_atomic
def atomic_add(call: Call, p: Value, x: Value) -> Value:
    """Add x."""
    if isinstance(call.result, types.Integer):
        return call.builder.atomic_rmw("add", p, x, "monotonic")
    return _nvvm_atomic(call, "load.add.{0}.p0{0}".format(suffix(call.result)), p, x)


@_atomic
def atomic_inc(call: Call, p: Value, limit: Value) -> Value:
    """Count up to the limit, then start again from 0."""
    if call.result == types.uint32:
        return _nvvm_atomic(call, "load.inc.32.p0i32", p, limit)
    b, zero, one = call.builder, limit.type(0), limit.type(1)
    return _retry(call, p, lambda n: b.select(call.compare(">=", n, limit), zero, b.add(n, one)))


@_atomic
def atomic_dec(call: Call, p: Value, limit: Value) -> Value:
    """Count down to 0, then start again from the limit."""
    if call.result == types.uint32:
        return _nvvm_atomic(call, "load.dec.32.p0i32", p, limit)
    b = call.builder

    def previous(n: Value) -> Value:
        restarts = b.or_(call.compare("==", n, n.type(0)), call.compare(">", n, limit))
        return b.select(restarts, limit, b.sub(n, n.type(1)))

    return _retry(call, p, previous)


@_atomic
def atomic_cas(call: Call, p: Value, expected: Value, new: Value) -> Value:
    """Store `new` if memory holds the bits of `expected`."""
    return _swap(call.builder, p, expected, new)[0]


@returns(lambda: types.void)
def sync_grid(call: Call) -> None:
    """`cuda.cg.this_grid().sync()`, which Numba cannot compile without a GPU."""
    b = call.builder
    call.context.active_code_library.use_cooperative = True
    grid = b.call(nvvmutils.declare_cudaCGGetIntrinsicHandle(b.module), [i32(1)])
    b.call(nvvmutils.declare_cudaCGSynchronize(b.module), [grid, i32(0)])
