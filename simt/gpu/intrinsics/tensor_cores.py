"""Tensor cores, and the copies that feed them."""

from typing import Any

from numba.cuda import cgutils, types
from numba.cuda.cudadrv.nvvm import ADDRSPACE_GLOBAL, ADDRSPACE_SHARED

from simt.gpu.intrinsics.calls import (
    Call,
    Value,
    i32,
    i64,
    is_literal,
    returns,
)
from simt.launch import MAX_VECTOR_BYTES

_MMA = {
    types.float32: "m16n8k16.row.col.f32.f16.f16.f32",
    types.int32: "m16n8k32.row.col.s32.s8.s8.s32",
}


@returns(lambda a, b, c: types.UniTuple(c[0], 4))
def mma(call: Call, a: Value, b: Value, c: Value) -> Value:
    """This lane's four sums of A @ B + C, from four words of A, two of B and four sums."""
    operands = [x for part in (a, b, c) for x in cgutils.unpack_tuple(call.builder, part)]
    places = "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}"
    instruction = f"mma.sync.aligned.{_MMA[call.result.dtype]} {places};"
    return call.volatile(instruction, [operands[-1].type] * 4, *operands)


def _address(builder: Any, p: Value, space: int) -> Value:
    """A pointer as an instruction for one memory takes it. Shared addresses have 32 bits."""
    p = builder.addrspacecast(p, p.type.pointee.as_pointer(space))
    return builder.ptrtoint(p, i32 if space == ADDRSPACE_SHARED else i64)


def _ldmatrix(variant: str) -> Any:
    def load(call: Call, row: Value) -> Value:
        """One word of each of four 8x8 matrices, whose rows the warp's lanes point to."""
        instruction = f"ldmatrix.sync.aligned.m8n8.x4{variant}.shared.b16 {{$0, $1, $2, $3}}, [$4];"
        return call.volatile(instruction, [i32] * 4, _address(call.builder, row, ADDRSPACE_SHARED))

    return returns(lambda row: types.UniTuple(types.uint32, 4))(load)


ldmatrix, ldmatrix_transposed = map(_ldmatrix, ("", ".trans"))


@returns(lambda to, source, size, valid: types.void if is_literal(size) else None)
def copy_async(call: Call, to: Value, source: Value, size: Value, valid: Value) -> None:
    """Start to copy a literal number of bytes from global to shared memory, or to write zeros."""
    b, count = call.builder, call.types[2].literal_value
    caching = "cg" if count == MAX_VECTOR_BYTES else "ca"  # Only whole vectors can bypass L1.
    ends = _address(b, to, ADDRSPACE_SHARED), _address(b, source, ADDRSPACE_GLOBAL)
    instruction = f"cp.async.{caching}.shared.global [$0], [$1], {count}, $2;"
    call.volatile(instruction, [], *ends, b.select(valid, i32(count), i32(0)))


@returns(lambda: types.void)
def commit_copies(call: Call) -> None:
    """Close a group of asynchronous copies."""
    call.volatile("cp.async.commit_group;", [])


@returns(lambda pending: types.void if is_literal(pending) else None)
def wait_copies(call: Call, pending: Value) -> None:
    """Wait until at most a literal number of groups are under way."""
    call.volatile(f"cp.async.wait_group {call.types[0].literal_value};", [])
