"""Unrolling by NVVM, since Numba's compile time grows faster than its input."""

from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, extending, types
from numba.cuda.core.imputils import RefType, iternext_impl

from simt.gpu.intrinsics.calls import (
    Call,
    Type,
    Value,
    i64,
    returns,
)


class _Unrolled(types.SimpleIteratorType):  # type: ignore[misc]
    """A range as a pointer to its next value, its stop and its step."""


@extending.register_model(_Unrolled)  # type: ignore[untyped-decorator]
def _unrolled_model(manager: Any, type: Type) -> Any:
    fields = llvm.LiteralStructType([i64.as_pointer(), i64, i64])
    return extending.core_models.PrimitiveModel(manager, type, fields)


@extending.lower_builtin("iternext", _Unrolled)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.BORROWED)  # type: ignore[untyped-decorator]
def _next_trip(context: Any, b: Any, signature: Any, values: Any, result: Any) -> None:
    slot, stop, step = cgutils.unpack_tuple(b, values[0], 3)
    index = b.load(slot)
    b.store(b.add(index, step), slot)
    below, above = (b.icmp_signed(relation, index, stop) for relation in "<>")
    result.set_valid(b.select(b.icmp_signed(">", step, i64(0)), below, above))
    result.yield_(context.cast(b, index, types.int64, signature.args[0].yield_type))


@returns(lambda loop: _Unrolled(f"unrolled {loop}", loop.dtype))
def unrolled(call: Call, loop: Value) -> Value:
    """`for i in unrolled(range(n))` is a loop under CUDA C's `#pragma unroll`."""
    b, counter = call.builder, call.result.yield_type
    bounds = cgutils.unpack_tuple(b, loop, 3)
    start, stop, step = (call.context.cast(b, x, counter, types.int64) for x in bounds)
    _request_unrolling(b)
    return cgutils.make_anonymous_struct(b, [cgutils.alloca_once_value(b, start), stop, step])


def _request_unrolling(builder: Any) -> None:
    """Mark the jumps back to the top of the loop that starts here, as Numba comes to emit them."""
    module, terminate, tops = builder.module, builder._set_terminator, list[Value]()
    request = llvm.MDValue(module, [], name=str(len(module.metadata)))
    request.operands = (request, module.add_metadata(["llvm.loop.unroll.full"]))

    def mark(jump: Value) -> Value:
        if not tops:  # The first jump enters the loop.
            tops.extend(jump.operands)
        elif any(target is tops[0] for target in jump.operands):
            jump.set_metadata("llvm.loop", request)
        return terminate(jump)

    builder._set_terminator = mark
