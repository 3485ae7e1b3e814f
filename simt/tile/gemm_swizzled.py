"""How a GEMM's operands pass through shared memory on their way to tensor cores.

A tile is copied as it lies in global memory, 16 bytes at a time. `ldmatrix` then reads the same 16
bytes of eight rows, which would all be in the same four banks. A skew would cure that, at a cost in
space. A *swizzle* costs none: each row keeps its vectors in an order of its own.

    row 0   0 1 2 3 4 5 6 7
    row 1   1 0 3 2 5 4 7 6         Vector v of row r lies at v ^ r, so each
    row 2   2 3 0 1 6 7 4 5         row, and each column, covers all the banks.
    row 3   3 2 1 0 7 6 5 4
"""

from dataclasses import dataclass
from typing import Any

from simt import Number, Pointer, Static, copy_async, int32, unroll
from simt.tile.fragment import Fragment
from simt.tile.gemm_global import GemmGlobalIteratorAb, GemmGlobalTileTraits, GemmOperand
from simt.tile.gemm_shared import (
    ALL_BANKS_BYTES,
    LANES_N,
    GemmShape,
    GemmSharedTileTraits,
    GemmThreadMap,
    shared_offset,
)
from simt.tile.iterators import TileStoreIterator
from simt.tile.matrices import MATRIX_X, MatrixFragment, WmmaMatrix
from simt.tile.shape import Coord, Shape
from simt.tile.traits import WARP_SIZE


@dataclass(frozen=True)
class WmmaThreadMap(GemmThreadMap):
    """Which sums each thread holds, where `mma` decides that within a warp.

    Its lanes too lie 8 along M by 4 along N, so the usual epilogue serves. Of each 16 x 8 result a
    lane has one row in either half, and two adjacent columns.

    >>> a, b = WmmaMatrix("A", "float16", True), WmmaMatrix("B", "float16", True)
    >>> threads = WmmaThreadMap(GemmShape(16, 16, 32), GemmShape(2, 4, 32), 4, a, b)
    >>> threads.rows(5), threads.columns(5)
    ([1, 9], [2, 3, 10, 11])
    """

    a: WmmaMatrix
    b: WmmaMatrix

    def __post_init__(self) -> None:
        if any(extent.bit_count() != 1 for extent in self.tile):
            raise ValueError("on tensor cores a tile's extents are powers of two, for the swizzle")
        if self.thread_shape.m % 2 or self.thread_shape.n % 4:
            raise ValueError("a warp takes 16 x 16 at a time, so a thread takes multiples of 2 x 4")
        super().__post_init__()

    @property
    def run(self) -> GemmShape:
        """How many of a thread's rows are adjacent, and how many of its columns."""
        return GemmShape(2 if self.a.interleaved else 1, 4 if self.b.interleaved else 2, 1)

    def lane_position(self, lane: Number) -> tuple[Number, Number]:
        """A lane's place in its warp, along M and N."""
        return lane // LANES_N, lane % LANES_N


@dataclass(frozen=True)
class SwizzledTile(Static):
    """The shared memory that holds `stages` of the tiles that `source` loads."""

    source: GemmGlobalTileTraits
    stages: int
    skew = 0

    @property
    def matrix(self) -> WmmaMatrix:
        """What is loaded from it."""
        return WmmaMatrix(self.source.operand, self.source.dtype, self.source.k_contiguous)

    @property
    def shape(self) -> Shape:
        """Stages, rows and columns."""
        return Shape(self.stages, self.source.tile.h, self.source.tile.w)

    @property
    def bank_bits(self) -> int:
        """The bits of an offset that choose among the eight vectors that cover the banks."""
        return 7 * self.matrix.per_lane

    def offset(self, k: Number, x: Number) -> Number:
        """Where an element would lie in a stage, but for the swizzle."""
        return x * self.shape.w + k if self.source.k_contiguous else k * self.shape.w + x

    def swizzle(self, offset: Number) -> Number:
        """Where it does lie. Rows too short to cover the banks share an order until they do."""
        pitch = self.shape.w
        if self.matrix.interleaved:
            # Rows 0 1 4 5 8 9 12 13 are read together. Swapping two bits makes them neighbours.
            offset ^= (offset // (2 * pitch) ^ offset // (8 * pitch)) % 2 * (0b1010 * pitch)
        row = offset // max(pitch, ALL_BANKS_BYTES // self.source.dtype.itemsize)
        return int32(offset ^ row % 8 * self.matrix.per_lane)


@dataclass(frozen=True, init=False)
class SwizzledTileTraits(GemmSharedTileTraits):
    """Accesses of 16 bytes, whose offsets and strides are given as if there were no swizzle."""

    storage: Any = None

    def __init__(
        self, tile: SwizzledTile, thread_offset: Any, iterations: Shape, strides: Shape
    ) -> None:
        vars(self).update(storage=tile)
        super().__init__(tile, thread_offset, iterations, strides, tile.matrix.per_lane)


@dataclass(frozen=True)
class _StoreOffset(Static):
    tile: SwizzledTile

    def __call__(self, thread: Number) -> Coord:
        _, h, w, _ = self.tile.source.thread_offset(thread)
        return shared_offset(h * self.tile.shape.w + w)


class WmmaSharedStoreTileTraits(SwizzledTileTraits):
    """Each thread writes the vectors that it reads from global memory."""

    def __init__(self, tile: SwizzledTile) -> None:
        delta = tile.source.delta
        strides = Shape(0, delta.h * tile.shape.w, delta.w)
        super().__init__(tile, _StoreOffset(tile), tile.source.iterations, strides)


@dataclass(frozen=True)
class _LoadOffset(Static):
    tile: SwizzledTile
    thread_map: WmmaThreadMap
    axis: int

    def __call__(self, thread: Number) -> Coord:
        matrix, half = self.tile.matrix, MATRIX_X // 2
        warp = self.thread_map.warp_position(thread // WARP_SIZE)
        # Warps take turns along x, by halves of a matrix unless those are interleaved.
        k, x = matrix.row_start(thread % WARP_SIZE, half * self.thread_map.warps[self.axis])
        x += warp[self.axis] * (MATRIX_X if matrix.interleaved else half)
        return shared_offset(self.tile.offset(k + warp[2] * matrix.k, x))


class WmmaSharedLoadTileTraits(SwizzledTileTraits):
    """Each warp loads its matrices of one step along K. `load_step` says which step."""

    def __init__(self, tile: SwizzledTile, thread_map: WmmaThreadMap) -> None:
        axis = 0 if tile.source.operand is GemmOperand.A else 1
        warps, apart = thread_map.warps, thread_map.warps[axis] * MATRIX_X
        iterations = Shape(w=thread_map.tile[axis] // apart)
        strides = Shape(tile.offset(warps.k * tile.matrix.k, 0), 0, tile.offset(0, apart), 0)
        super().__init__(tile, _LoadOffset(tile, thread_map, axis), iterations, strides)


class SwizzledTileIterator(TileStoreIterator):
    """Reaches a swizzled tile. Its pointer stays at the start of a stage."""

    traits: SwizzledTileTraits

    def __init__(self, traits: SwizzledTileTraits, memory: Pointer, thread: Number = None) -> None:
        super().__init__(traits, memory, thread=thread)
        self.pointer = memory
        self.first = traits.storage.swizzle(self.thread_offset[2])

    def address(self, d: Number, h: Number, w: Number, c: Number = 0) -> Pointer:
        """Where an access starts.

        The thread and the access set different bits of the offset, so each can be swizzled alone.
        Their ^ is then a + in all but three bits, and a GPU folds that + into the instruction.
        """
        tile = self.traits.storage
        ahead = tile.swizzle(self.traits.immediate_offset_strides.dot(d, h, w, c))
        banks, rest = int32(self.first ^ ahead & tile.bank_bits), int32(ahead & ~tile.bank_bits)
        start: Pointer = self.pointer + banks + rest
        return start

    def copy_from(self, source: GemmGlobalIteratorAb) -> None:
        """Start copying this thread's share of a tile, and move `source` to its next.

        The data skips the registers. Accesses that `source` does not admit become zeros.
        """
        iterations, size = self.traits.iterations, self.traits.access_size
        for h in unroll(range(iterations.h)):
            if h > 0:
                source.inc_h()
            for w in unroll(range(iterations.w)):
                ends = self.address(0, h, w), source.address(0, h, w)
                copy_async(*ends, size, source.valid(0, h, w))
        source.inc_advance()


class MatrixLoadIterator(SwizzledTileIterator):
    """A load iterator whose fragments hold matrices."""

    @property
    def fragment_element(self) -> Any:
        """What one access loads."""
        return self.traits.storage.matrix

    def make_fragment(self) -> Fragment:
        """Declare registers for this lane's share of the warp's matrices."""
        return MatrixFragment(self.fragment_element, self.traits.iterations.count)
