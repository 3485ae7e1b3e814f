"""Who a thread is, and how it waits for and talks to the others. The names are Numba's."""

from typing import Any

from simt import ir
from simt.ir.ops import WarpOp
from simt.ir.types import boolean, int32, int64, uint32, uint64
from simt.language.primitives import (
    Number,
    barrier,
    bitcast,
    collective,
    fence,
    sleep,
    special,
    typeof,
)

FULL_MASK = 0xFFFFFFFF


class Dim3:
    """Three int32 coordinates that the hardware provides."""

    def __init__(self, registers: tuple[ir.Register, ...]) -> None:
        self.registers = registers

    @property
    def x(self) -> Number:
        """The coordinate that varies fastest."""
        return special(self.registers[0])

    @property
    def y(self) -> Number:
        """The second coordinate."""
        return special(self.registers[1])

    @property
    def z(self) -> Number:
        """The coordinate that varies slowest."""
        return special(self.registers[2])


threadIdx, blockIdx = Dim3(ir.THREAD_IDX), Dim3(ir.BLOCK_IDX)
blockDim, gridDim = Dim3(ir.BLOCK_DIM), Dim3(ir.GRID_DIM)
laneid: Number = ir.LANE_ID
warpsize: Number = int32(ir.WARP_SIZE)


def grid(ndim: int) -> Any:
    """This thread's position in the whole grid: one number, or a tuple of two or three."""
    x = blockIdx.x * blockDim.x + threadIdx.x
    if ndim == 1:
        return x
    return _first(
        ndim, x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z
    )


def gridsize(ndim: int) -> Any:
    """The number of threads along each axis of the whole grid."""
    x = gridDim.x * blockDim.x
    return x if ndim == 1 else _first(ndim, x, gridDim.y * blockDim.y, gridDim.z * blockDim.z)


def _first(ndim: int, *axes: Number) -> tuple[Number, ...]:
    if ndim not in (2, 3):
        raise ValueError(f"a grid has 1, 2 or 3 axes, not {ndim}")
    return axes[:ndim]


def syncthreads() -> None:
    """Wait until every thread of the block that is still running has reached this line."""
    barrier("block")


def syncthreads_count(predicate: Number) -> Number:
    """Wait like `syncthreads`, and count the threads whose predicate is true."""
    return barrier("block", boolean(predicate))


def syncthreads_and(predicate: Number) -> Number:
    """Wait like `syncthreads`, and return 1 if every thread's predicate is true."""
    return int32(syncthreads_count(not predicate) == 0)


def syncthreads_or(predicate: Number) -> Number:
    """Wait like `syncthreads`, and return 1 if any thread's predicate is true."""
    return int32(syncthreads_count(predicate) != 0)


class GridGroup:
    """All the threads of a launch."""

    def sync(self) -> None:
        """Wait for the whole grid, all of whose blocks must fit on the GPU at once."""
        barrier("grid")


class cg:
    """Cooperative groups."""

    @staticmethod
    def this_grid() -> GridGroup:
        """The group of all threads."""
        return GridGroup()


def threadfence() -> None:
    """Let every thread on the device see this thread's earlier writes before its later ones."""
    fence("device")


def threadfence_block() -> None:
    """Like `threadfence`, for the threads of this block only."""
    fence("block")


def threadfence_system() -> None:
    """Like `threadfence`, for the host and other devices too."""
    fence("system")


def nanosleep(ns: Number) -> None:
    """Pause for about this many nanoseconds."""
    sleep(uint32(ns))


def syncwarp(mask: Number = FULL_MASK) -> None:
    """Wait for the lanes of this warp that the mask names, and order memory among them."""
    collective(WarpOp.SYNC, (), uint32(mask))


def activemask() -> Number:
    """The lanes of this warp that are running this line together, one bit each."""
    return collective(WarpOp.ACTIVE_MASK, (uint32,))[0]


def lanemask_lt() -> Number:
    """The bits of the lanes before this one."""
    return uint32((1 << laneid) - 1)


def shfl_sync(mask: Number, value: Number, src_lane: Number) -> Number:
    """Take `value` from the given lane."""
    return _shuffle(WarpOp.SHUFFLE, mask, value, src_lane)


def shfl_up_sync(mask: Number, value: Number, delta: Number) -> Number:
    """Take `value` from the lane `delta` below, or keep one's own if there is none."""
    return _shuffle(WarpOp.SHUFFLE_UP, mask, value, delta)


def shfl_down_sync(mask: Number, value: Number, delta: Number) -> Number:
    """Take `value` from the lane `delta` above, or keep one's own if there is none."""
    return _shuffle(WarpOp.SHUFFLE_DOWN, mask, value, delta)


def shfl_xor_sync(mask: Number, value: Number, lane_mask: Number) -> Number:
    """Take `value` from lane `laneid ^ lane_mask`."""
    return _shuffle(WarpOp.SHUFFLE_XOR, mask, value, lane_mask)


def _shuffle(op: WarpOp, mask: Number, value: Number, lane: Number) -> Number:
    if typeof(value).kind not in "iuf" or typeof(value).itemsize < 4:
        raise TypeError(f"a shuffle moves 32- or 64-bit numbers; cast this {typeof(value)} first")
    return collective(op, (typeof(value),), uint32(mask), value, int32(lane))[0]


def ballot_sync(mask: Number, predicate: Number) -> Number:
    """The lanes in the mask whose predicate is true. It is an int32, so lane 31 is the sign."""
    return int32(collective(WarpOp.BALLOT, (uint32,), uint32(mask), boolean(predicate))[0])


def any_sync(mask: Number, predicate: Number) -> Number:
    """Whether the predicate is true for some lane in the mask."""
    return ballot_sync(mask, predicate) != 0


def all_sync(mask: Number, predicate: Number) -> Number:
    """Whether the predicate is true for every lane in the mask."""
    return ballot_sync(mask, not predicate) == 0


def eq_sync(mask: Number, predicate: Number) -> Number:
    """Whether the predicate is the same for every lane in the mask."""
    return all_sync(mask, predicate) | all_sync(mask, not predicate)


def match_any_sync(mask: Number, value: Number) -> Number:
    """The lanes in the mask whose value has the same bits as this lane's."""
    if typeof(value).kind == "f":
        value = bitcast(value, f"uint{typeof(value).bitwidth}")
    bits = uint64(int64(value)) if typeof(value).itemsize == 8 else uint32(value)
    return int32(collective(WarpOp.MATCH, (uint32,), uint32(mask), bits)[0])


def match_all_sync(mask: Number, value: Number) -> tuple[Number, Number]:
    """The lanes in the mask and True if they all hold one value, otherwise 0 and False."""
    same = match_any_sync(mask, value)
    agreed = same == ballot_sync(mask, True)
    return same if agreed else int32(0), agreed
