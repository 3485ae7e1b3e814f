"""How a GEMM's sums get from the threads' accumulators to the column-major matrix D.

A thread's accumulators are scattered over the tile, so storing them directly would waste most of
each sector. Instead the block works in passes. In each, every thread puts one of its columns into
a *staging* tile in shared memory; then each warp reads whole columns back and stores them, with
neighbouring lanes on neighbouring rows.

    accumulators --store--> staging tile --load--> scale, add C --GemmGlobalIteratorCd--> D

As everywhere in this package, W is the contiguous axis. Here it is M, and H is N.
"""

import math
from dataclasses import dataclass
from typing import Any

from simt import Number, Pointer, Static, int32, int64
from simt.tile.fragment import Fragment
from simt.tile.gemm_shared import (
    ALL_BANKS_BYTES,
    GemmSharedTileTraits,
    GemmThreadMap,
    shared_offset,
)
from simt.tile.iterators import ORIGIN, Predicates, TileParams, TileStoreIterator, Visitor
from simt.tile.predicates import PredicateVector
from simt.tile.shape import Coord, Point, Shape
from simt.tile.tensor_ref import TensorRef
from simt.tile.traits import WARP_SIZE, MemorySpace, TiledThreadOffset, TileTraits


@dataclass(frozen=True)
class GemmStagingTile(Static):
    """The columns of one pass, on their way to a matrix of `dtype`.

    Neighbouring lanes hold neighbouring columns, so even and odd columns go to separate rows, which
    the skew sets half the banks apart.
    """

    thread_map: GemmThreadMap
    dtype: Any
    rows = 2

    @property
    def columns(self) -> int:
        """The columns of D in one pass."""
        return self.thread_map.threads.n

    @property
    def skew(self) -> int:
        """The unused elements of a row."""
        return int(ALL_BANKS_BYTES // 2 // self.dtype.itemsize)

    @property
    def slice_size(self) -> int:
        """The elements of a row that the warps of one slice of K fill."""
        return self.columns // self.rows * self.thread_map.tile.m

    @property
    def shape(self) -> Shape:
        """One stage, its rows and their pitch."""
        return Shape(1, self.rows, self.slice_size * self.thread_map.threads.k + self.skew)

    def offset(self, m: Number, column: Number, k_slice: Number = 0) -> Number:
        """Where one partial sum lies."""
        along = k_slice * self.slice_size + column // self.rows * self.thread_map.tile.m + m
        return int32(column % self.rows * self.shape.w + along)

    @property
    def readers(self) -> Shape:
        """How the threads lie when they read: H across the columns, W down each, C to a vector."""
        threads, rows = self.thread_map.count, self.thread_map.tile.m
        widest = max(1, 4 // self.dtype.itemsize)
        choices = [
            Shape(1, self.columns // each, threads * each // self.columns, size)
            for size in (4, 2, 1)
            for each in (4, 2, 1)  # columns a thread
            if size <= widest and rows % (threads * each // self.columns * size) == 0
        ]
        if not choices:
            raise ValueError(
                f"the epilogue stores {self.columns} columns of {rows} elements at a time, "
                f"which {threads} threads cannot share evenly"
            )
        return min(choices, key=lambda shape: abs(math.log2(shape.w / WARP_SIZE)))


class WmmaStagingTile(GemmStagingTile):
    """After `mma`, four neighbouring lanes hold four columns. Each gets a quarter of the banks."""

    rows = 4

    @property
    def skew(self) -> int:
        """The unused elements of a row. Sums have four bytes."""
        return ALL_BANKS_BYTES // 4 // self.rows


@dataclass(frozen=True)
class _StoreOffset(Static):
    tile: GemmStagingTile

    def __call__(self, thread: Number) -> Coord:
        m, n, k = self.tile.thread_map.position(thread)
        return shared_offset(self.tile.offset(m * self.tile.thread_map.run.m, n, k))


class GemmSharedStoreTileDTraits(GemmSharedTileTraits):
    """Each thread stores one column of its accumulators, a run at a time."""

    def __init__(self, tile: GemmStagingTile) -> None:
        thread_map, run = tile.thread_map, tile.thread_map.run.m
        iterations = Shape(w=thread_map.thread_shape.m // run)
        strides = Shape(0, 0, thread_map.threads.m * run)
        super().__init__(tile, _StoreOffset(tile), iterations, strides, run)


@dataclass(frozen=True)
class _LoadOffset(Static):
    tile: GemmStagingTile

    def __call__(self, thread: Number) -> Coord:
        _, down, across, size = tuple(self.tile.readers)
        column = thread // across * (self.tile.columns // down)
        return shared_offset(self.tile.offset(thread % across * size, column))


class GemmSharedLoadTileDTraits(GemmSharedTileTraits):
    """Each thread loads the vectors that it will store to D. C counts the slices of K."""

    def __init__(self, tile: GemmStagingTile) -> None:
        readers, rows = tile.readers, tile.thread_map.tile.m
        columns = tile.columns // readers.h
        abreast = min(columns, tile.rows)
        slices = tile.thread_map.threads.k
        iterations = Shape(columns // abreast, abreast, rows // readers.wc, slices)
        strides = Shape(rows, tile.shape.w, readers.wc, tile.slice_size)
        super().__init__(tile, _LoadOffset(tile), iterations, strides, readers.c)


@dataclass(frozen=True, init=False)
class GemmGlobalTileCdTraits(TileTraits):
    """The elements of C or D in one pass, whose columns lie `column_step` apart in the matrix.

    `alignment` promises that the address, the column stride and M are multiples of so many
    elements. `contiguous` promises a row stride of 1.
    """

    column_step: int = 1
    contiguous: bool = True
    thread_offset: TiledThreadOffset

    def __init__(self, tile: GemmStagingTile, alignment: int = 1, contiguous: bool = True) -> None:
        thread_map, readers = tile.thread_map, tile.readers
        columns, step = tile.columns // readers.h, thread_map.run.n
        vars(self).update(column_step=step, contiguous=contiguous)
        super().__init__(
            Shape(1, tile.columns, thread_map.tile.m),
            Shape(0, 0, readers.wc),
            Shape(1, columns, thread_map.tile.m // readers.wc),
            TiledThreadOffset(Shape(1, readers.h, readers.w), Shape(1, columns * step, readers.c)),
            readers.c,
            immediate_offset_strides=Shape(0, 0, readers.wc, readers.c),
            alignment=alignment if contiguous else 1,
            threads=thread_map.count,
            memory_space=MemorySpace.GLOBAL,
        )

    @property
    def vectorized_tile(self) -> Shape:
        """The pass, counted in vectors."""
        return self.tile.reshape(self.access_size)

    @property
    def threads_shape(self) -> Shape:
        """How many threads lie across the columns, and down each."""
        return self.thread_offset.shape

    @property
    def threads_delta(self) -> Shape:
        """The distance between neighbouring threads, in whole shares of columns and in rows."""
        return Shape(w=self.access_size)

    def locate(self, element: Number) -> tuple[Number, Number]:
        """How many rows and columns past a fragment's first element another one lies."""
        access, lane = element // self.access_size, element % self.access_size
        h, w = access // self.iterations.w, access % self.iterations.w
        return w * self.delta.w + lane, h * self.column_step


class GemmGlobalIteratorCd(TileStoreIterator):
    """Reads C or writes D, one pass at a time. Each pass starts one column after the last.

    `ref` is indexed by (row, column); `bounds` is (1, N, M) and `block_offset` (0, n, m). Rows are
    guarded by a predicate for each piece of a vector, and columns by a countdown.
    """

    def __init__(
        self,
        traits: GemmGlobalTileCdTraits,
        ref: TensorRef,
        bounds: Point,
        block_offset: Point = ORIGIN,
        thread: Number = None,
    ) -> None:
        row_stride, ld = 1 if traits.contiguous else int64(ref.stride[0]), int64(ref.stride[1])
        inc_h = ld * traits.column_step
        inc_advance = ld - inc_h * (traits.iterations.h - 1)
        params = TileParams(ref.pointer, 0, ld, row_stride, 0, inc_h, 0, inc_advance)
        super().__init__(traits, params, block_offset, thread)
        _, column, row = self._start(block_offset)
        self.column_step = traits.column_step
        self.predicate_offset = int32(bounds[1] - column)
        pieces = traits.iterations.w * traits.access_size // traits.alignment
        self.predicates = PredicateVector(pieces)
        for piece in range(pieces):
            self.predicates[piece] = row + traits.locate(piece * traits.alignment)[0] < bounds[2]

    def valid(self, d: Number, h: Number, w: Number, c: Number = 0) -> Number:
        """Whether element `c` of access `w` in the current column is inside the matrix."""
        piece = (w * self.traits.access_size + c) // self.traits.alignment
        return self.predicates[piece] & (self.predicate_offset > 0)

    def address(self, d: Number, h: Number, w: Number, c: Number = 0) -> Pointer:
        """Where element `c` of access `w` in the current column lies."""
        start: Pointer = self.pointer + (w * self.traits.delta.w + c) * self.params.stride_w
        return start

    def inc_h(self) -> None:
        """Move to this thread's next column."""
        super().inc_h()
        self.predicate_offset = int32(self.predicate_offset - self.column_step)

    def inc_advance(self) -> None:
        """Move from this thread's last column of a pass to its first of the next."""
        super().inc_advance()
        travelled = self.column_step * (self.traits.iterations.h - 1)
        self.predicate_offset = int32(self.predicate_offset + travelled - 1)

    def load(self, fragment: Fragment, predicates: Predicates = None) -> None:
        """Read this thread's share of the pass, and stay."""
        self._staying(fragment.load)

    def store(self, fragment: Fragment, predicates: Predicates = None) -> None:
        """Write this thread's share of the pass, and stay."""
        self._staying(fragment.store)

    def _staying(self, visit: Visitor) -> None:
        pointer, countdown = self.pointer, self.predicate_offset
        self.walk(visit)
        self.pointer, self.predicate_offset = pointer, countdown

    def walk(self, visit: Visitor, predicates: Predicates = None) -> None:
        """Visit the pieces of one pass that this iterator's own guards admit, and move on."""
        iterations = self.traits.iterations
        for h in range(iterations.h):
            for w in range(iterations.w):
                self._visit_one(visit, 0, h, w, 0)
            if h < iterations.h - 1:
                self.inc_h()
        self.inc_advance()

    def _visit_one(self, visit: Visitor, d: Number, h: Number, w: Number, c: Number) -> None:
        size, piece = self.traits.access_size, self.traits.alignment
        index = (h * self.traits.iterations.w + w) * size
        for i in range(0, size, piece):
            if self.valid(d, h, w, i):
                visit(index + i, self.address(d, h, w, i), piece, piece, None)
