"""Arithmetic that is defined for all operands, as in `simt.ir.numerics`."""

from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, types

from simt.gpu.intrinsics.calls import (
    Call,
    Value,
    first_type,
    i16,
    i32,
    i64,
    named_type,
    returns,
    suffix,
)

# Floats. The assembler may fuse a multiply with an add, but not if they name their rounding mode.


def _instruction(name: str, doc: str) -> Any:
    def binary(call: Call, a: Value, b: Value) -> Value:
        if not isinstance(call.result, types.Complex):
            return call.ptx(f"{name}.{suffix(call.result)}", a, b)
        part = Call(call.context, call.builder, (), call.result.underlying_float)
        pairs = zip(*(cgutils.unpack_tuple(call.builder, x, 2) for x in (a, b)), strict=True)
        return cgutils.pack_struct(call.builder, [binary(part, *pair) for pair in pairs])

    binary.__doc__ = doc
    return returns(first_type)(binary)


fadd_rn = _instruction("add.rn", "Add, and round to the nearest.")
fsub_rn = _instruction("sub.rn", "Subtract, and round to the nearest.")
fmul_rn = _instruction("mul.rn", "Multiply, and round to the nearest.")
fmin = _instruction("min", "The lesser float. A NaN loses, and -0.0 is less than 0.0.")
fmax = _instruction("max", "The greater float, likewise.")


@returns(first_type)
def hfma(call: Call, a: Value, b: Value, c: Value) -> Value:
    """`cuda.fma` for float16."""
    return call.ptx("fma.rn.f16", a, b, c)


@returns(first_type)
def hnextafter(call: Call, x: Value, towards: Value) -> Value:
    """`math.nextafter` for float16, whose neighbours have neighbouring bit patterns."""
    b = call.builder
    here, there = (call.ptx("cvt.f32.f16", v, result=llvm.FloatType()) for v in (x, towards))
    zero = here.type(0)
    outwards = b.xor(b.fcmp_ordered("<", here, there), b.fcmp_ordered("<", here, zero))
    moved = b.add(x, b.select(outwards, i16(1), i16(-1)))
    smallest = b.or_(b.and_(towards, i16(0x8000)), i16(1))
    moved = b.select(b.fcmp_ordered("==", here, zero), smallest, moved)
    moved = b.select(b.fcmp_ordered("==", here, there), x, moved)
    return b.select(b.fcmp_unordered("uno", here, there), i16(0x7FFF), moved)


@returns(named_type)
def convert(call: Call, x: Value, type: Value) -> Value:
    """Convert a float as the hardware does: to or from float16, or saturating to an integer."""
    source, target = call.types[0], call.result
    narrows = target.bitwidth < source.bitwidth
    rounding = ".rzi" if isinstance(target, types.Integer) else ".rn" if narrows else ""
    return call.ptx(f"cvt{rounding}.{suffix(target)}.{suffix(source)}", x)


@returns(lambda condition, a, b: a)
def select(call: Call, condition: Value, a: Value, b: Value) -> Value:
    """`cuda.selp` for every type."""
    return call.builder.select(condition, a, b)


# Integers.


@returns(lambda: types.void)
def integers_wrap(call: Call) -> None:
    """Stop Numba from promising, in the rest of the kernel, that signed results never overflow."""
    for name in ("add", "sub", "mul"):
        emit = getattr(call.builder, name)
        setattr(call.builder, name, lambda a, b, name="", flags=(), emit=emit: emit(a, b, name))


def _shift(call: Call, shift: Any, x: Value, count: Value, emptied: Value) -> Value:
    in_range = call.builder.icmp_unsigned("<", count, count.type(count.type.width))
    return call.builder.select(in_range, shift(x, count), emptied)


@returns(first_type)
def shift_left(call: Call, x: Value, count: Value) -> Value:
    """`x << count`, where a count out of range shifts every bit out."""
    return _shift(call, call.builder.shl, x, count, x.type(0))


@returns(first_type)
def shift_right(call: Call, x: Value, count: Value) -> Value:
    """`x >> count`, likewise."""
    b = call.builder
    if call.result.signed:
        return _shift(call, b.ashr, x, count, b.ashr(x, x.type(x.type.width - 1)))
    return _shift(call, b.lshr, x, count, x.type(0))


def _divide(call: Call, *operands: Value) -> tuple[Value, Value]:
    """The floored quotient and the remainder, as int64. The hardware's division truncates."""
    b, zero = call.builder, i32(0)
    x, y = (
        call.context.cast(b, *pair, types.int32) for pair in zip(operands, call.types, strict=True)
    )
    by_zero, by_minus_one = b.icmp_signed("==", y, zero), b.icmp_signed("==", y, i32(-1))
    y = b.select(b.or_(by_zero, by_minus_one), i32(1), y)  # LLVM defines neither for every x.
    quotient, rest = b.sdiv(x, y), b.srem(x, y)
    signs_differ = b.icmp_signed("<", b.xor(rest, y), zero)
    too_high = b.sext(b.and_(signs_differ, cgutils.is_true(b, rest)), i32)
    quotient = b.sext(b.select(by_zero, zero, b.add(quotient, too_high)), i64)
    rest = b.sext(b.add(rest, b.and_(y, too_high)), i64)
    return b.select(by_minus_one, b.neg(quotient), quotient), rest


@returns(lambda x, y: types.int64)
def floordiv32(call: Call, x: Value, y: Value) -> Value:
    """`x // y` for numbers that fit in an int32, without the 64-bit division that Numba uses."""
    return _divide(call, x, y)[0]


@returns(lambda x, y: types.int64)
def mod32(call: Call, x: Value, y: Value) -> Value:
    """`x % y`, likewise."""
    return _divide(call, x, y)[1]


@returns(first_type)
def dp4a(call: Call, a: Value, b: Value, c: Value) -> Value:
    """Add to c the dot product of the four signed bytes of a and of b."""
    return call.ptx("dp4a.s32.s32", a, b, c)


@returns(first_type)
def byte_perm(call: Call, low: Value, high: Value, selector: Value) -> Value:
    """Pick four of eight bytes. A nibble's top bit would ask `prmt` to copy the byte's sign."""
    return call.ptx("prmt.b32", low, high, call.builder.and_(selector, i32(0x7777)))
