"""Warp-wide matrix instructions, and the asynchronous copies that feed them (sm_80 and later).

Operands travel as uint32 words of packed elements; `simt.fragment_layout` says which lane has what.
"""

from typing import Any

from simt.ir.ops import WarpOp
from simt.ir.types import float32, int32, uint32
from simt.language.pointers import Pointer, load_vector, store_vector
from simt.language.primitives import Number, await_copies, collective, fused, typeof
from simt.language.threads import FULL_MASK


def mma(a: Any, b: Any, c: Any) -> tuple[Number, ...]:
    """Return this lane's four elements of A @ B + C, computed by the whole warp on a tensor core.

    `a` is four words and `b` two. If the four sums in `c` are float32, the words hold float16 and
    the shape is 16x8x16 (MxNxK); if they are int32, the words hold int8 and it is 16x8x32.
    """
    if (len(a), len(b), len(c)) != (4, 2, 4):
        raise ValueError("mma takes 4 words of A, 2 words of B and 4 sums from each lane")
    sums = typeof(c[0])
    if sums is not float32 and sums is not int32:
        raise TypeError(f"mma sums in float32 or int32, not in {sums}")
    for word in (*a, *b):
        if typeof(word).kind not in "iu":
            raise TypeError("A and B go to mma as uint32 words; load them through `p.view(uint32)`")
    op = WarpOp.MMA_FLOAT16 if sums is float32 else WarpOp.MMA_INT8
    operands = (*map(uint32, a), *map(uint32, b), *map(sums, c))
    return tuple(collective(op, (sums,) * 4, uint32(FULL_MASK), *operands))


def ldmatrix(row: Pointer, transpose: bool = False) -> tuple[Number, ...]:
    """Load four 8x8 matrices of 16-bit elements from shared memory, as one word of each per lane.

    Lanes 8j to 8j + 7 each point to one 16-byte row of matrix j. Lane l receives word l % 4 of row
    l // 4, which is how `mma` wants it; with `transpose`, of each matrix's transpose.
    """
    op = WarpOp.LDMATRIX_TRANSPOSED if transpose else WarpOp.LDMATRIX

    def meaning(words: Pointer) -> Any:
        return collective(op, (uint32,) * 4, uint32(FULL_MASK), *load_vector(words, 0, 4))

    return tuple(fused(op.value, meaning, row.view(uint32)))


def copy_async(destination: Pointer, source: Pointer, count: int, valid: Number = True) -> None:
    """Start copying `count` elements, 4, 8 or 16 bytes, from global to shared memory.

    If `valid` is false, nothing is read and zeros are written. Nobody may touch the destination
    until this thread has called `commit_copies` and `wait_copies`; others need a barrier too.
    """
    size_bytes = count * source.dtype.itemsize
    if size_bytes not in (4, 8, 16):
        raise ValueError(f"an asynchronous copy moves 4, 8 or 16 bytes, not {size_bytes}")

    def meaning(to: Pointer, start: Pointer, size: int, enabled: Number) -> None:
        words = load_vector(start, 0, size // 4) if enabled else (uint32(0),) * (size // 4)
        store_vector(to, 0, words)

    fused(
        "cp.async", meaning, destination.view(uint32), source.view(uint32), size_bytes, bool(valid)
    )


def commit_copies() -> None:
    """Close a group: the asynchronous copies that this thread has started since the last one."""
    await_copies(None)


def wait_copies(pending: int = 0) -> None:
    """Wait until at most the `pending` latest of this thread's groups are still under way."""
    await_copies(pending)
