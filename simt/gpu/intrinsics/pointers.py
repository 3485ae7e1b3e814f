"""Pointers, and the scalar and vector accesses through them."""

import operator
from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, extending, types
from numba.cuda.cudadrv.nvvm import ADDRSPACE_CONSTANT

from simt.gpu.intrinsics.calls import (
    Call,
    Value,
    i32,
    i64,
    is_literal,
    named_type,
    returns,
)
from simt.launch import MAX_VECTOR_BYTES


class Pointer(types.CPointer):  # type: ignore[misc]
    """A C pointer that also has `p + n`, and may point to bools."""


extending.register_model(Pointer)(extending.core_models.PointerModel)


@extending.type_callable(operator.add)  # type: ignore[untyped-decorator]
def _type_offset(context: Any) -> Any:
    return lambda p, n: p if isinstance(p, Pointer) and isinstance(n, types.Integer) else None


@extending.lower_builtin(operator.add, Pointer, types.Integer)  # type: ignore[untyped-decorator]
def _offset(context: Any, builder: Any, signature: Any, values: Any) -> Value:
    count = context.cast(builder, values[1], signature.args[1], types.int64)
    return builder.gep(values[0], [count])


@extending.lower_builtin(operator.getitem, Pointer, types.Integer)  # type: ignore[untyped-decorator]
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Value:
    place = _offset(context, builder, signature, values)
    return context.unpack_value(builder, signature.return_type, place)


@extending.lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)  # type: ignore[untyped-decorator]
def _store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    place = _offset(context, builder, signature, values)
    context.pack_value(builder, signature.args[2], values[2], place)


@returns(lambda array: Pointer(array.dtype))
def pointer(call: Call, array: Value) -> Value:
    """Point to an array's first element."""
    for each in call.builder.module.global_values:
        if each.type.addrspace == ADDRSPACE_CONSTANT:  # Numba has no argument for this.
            each.align = MAX_VECTOR_BYTES
    return call.context.make_array(call.types[0])(call.context, call.builder, array).data


@returns(lambda source, type: Pointer(named_type(type)))
def view(call: Call, source: Value, type: Value) -> Value:
    """Point to the same byte as another type. An int64 is an address in global memory."""
    result = call.context.get_value_type(call.result)
    if isinstance(call.types[0], Pointer):
        return call.builder.bitcast(source, result)
    # NVVM infers that this is global memory. Telling it so can send release 13.0 into a loop.
    return call.builder.inttoptr(source, result)


@returns(lambda type: Pointer(named_type(type)))
def unset_pointer(call: Call, type: Value) -> Value:
    """No pointer yet. Unlike a null one, it does not hide which memory later ones point into."""
    return call.context.get_value_type(call.result)(llvm.Undefined)


@returns(lambda index, extent: types.int64)
def wrap(call: Call, index: Value, extent: Value) -> Value:
    """Count a negative index from the end of its axis."""
    b = call.builder
    index = call.context.cast(b, index, call.types[0], types.int64)
    return b.select(b.icmp_signed("<", index, i64(0)), b.add(index, extent), index)


@returns(lambda: types.int32)
def dynamic_shared_bytes(call: Call) -> Value:
    """The fourth item of the launch configuration."""
    instruction = "mov.u32 $0, %dynamic_smem_size;"
    return call.builder.asm(llvm.FunctionType(i32, []), instruction, "=r", [], False)


def _vector(call: Call, p: Value, index: Value, count: int) -> tuple[Value, Value, Value, int]:
    """Point to a vector in memory, and make a scratch copy that reads as a vector or as elements.

    The copy ends up in registers. Small elements travel as 32-bit words, which keeps the access
    in one piece.
    """
    b, element = call.builder, p.type.pointee
    size = count * call.context.get_abi_sizeof(element)
    word = (
        element if str(element) in ("float", "double", "i64") else llvm.IntType(min(32, 8 * size))
    )
    words = size // call.context.get_abi_sizeof(word)
    vector = llvm.VectorType(word, words) if words > 1 else word
    scratch = cgutils.alloca_once(b, vector)
    place = b.gep(p, [call.context.cast(b, index, call.types[1], types.int64)])
    return b.bitcast(place, scratch.type), scratch, b.bitcast(scratch, p.type), size


@returns(lambda p, i, n: types.UniTuple(p.dtype, n.literal_value) if is_literal(n) else None)
def load_vector(call: Call, p: Value, index: Value, count: Value) -> Value:
    """Read a literal `count` of elements in one aligned access."""
    b, type = call.builder, call.result
    place, scratch, elements, size = _vector(call, p, index, len(type))
    b.store(b.load(place, align=size), scratch)
    places = [b.gep(elements, [i32(k)]) for k in range(len(type))]
    values = [call.context.unpack_value(b, type.dtype, each) for each in places]
    return call.context.make_tuple(b, type, values)


@returns(lambda p, index, values: types.void)
def store_vector(call: Call, p: Value, index: Value, values: Value) -> None:
    """Write a tuple of elements in one aligned access."""
    b = call.builder
    place, scratch, elements, size = _vector(call, p, index, len(call.types[2]))
    for k, value in enumerate(cgutils.unpack_tuple(b, values, len(call.types[2]))):
        call.context.pack_value(b, call.types[0].dtype, value, b.gep(elements, [i32(k)]))
    b.store(b.load(scratch), place, align=size)


@returns(named_type)
def bitcast(call: Call, x: Value, type: Value) -> Value:
    """Read a number's bits, or a pointer's address, as another type of the same width."""
    source, target = call.types[0], call.result
    if isinstance(source, Pointer):
        return call.builder.ptrtoint(x, i64)
    slot = cgutils.alloca_once(call.builder, call.context.get_data_type(source))
    call.context.pack_value(call.builder, source, x, slot)
    slot = call.builder.bitcast(slot, call.context.get_data_type(target).as_pointer())
    return call.context.unpack_value(call.builder, target, slot, align=1)
