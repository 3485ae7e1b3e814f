"""How a GEMM reads its operands from global memory.

An iterator's W axis is always the one that is contiguous in memory, so the four layouts come down
to two. With X for the M of A or the N of B:

    K-strided: column-major A, row-major B        K-contiguous: row-major A, column-major B
    rows are k, columns are x                     rows are x, columns are k
    tiles advance down, along H                   tiles advance across, along W

Predicates are computed for the first tile and serve for all, since the edge in X never moves. The
one tile that K cuts short, the *residue*, clears some more.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import simt
from simt import Array, Number, int32, int64, types, uint32
from simt.tile.fragment import Fragment
from simt.tile.iterators import (
    ORIGIN,
    TileLoadIterator,
    TileParams,
)
from simt.tile.shape import Coord, Point, Shape
from simt.tile.traits import (
    WARP_SIZE,
    IteratorAdvance,
    MemorySpace,
    Split,
    TiledThreadOffset,
    TileTraits,
)


class GemmOperand(StrEnum):
    """A is M x K and B is K x N."""

    A = "A"
    B = "B"


class MatrixLayout(StrEnum):
    """Whether a matrix's rows or its columns are contiguous."""

    ROW_MAJOR = "row_major"
    COLUMN_MAJOR = "column_major"


@dataclass(frozen=True, init=False)
class GemmGlobalTileTraits(TileTraits):
    """How `threads` threads share one operand's part of `output_tile`, a Shape(K, N, M).

    >>> traits = GemmGlobalTileTraits("A", "row_major", "float32", Shape(8, 64, 128), threads=128)
    >>> traits.tile, traits.threads_shape, traits.iterations
    (Shape(1, 128, 8, 1), Shape(1, 16, 8, 1), Shape(1, 8, 1, 1))
    """

    operand: GemmOperand = GemmOperand.A
    layout: MatrixLayout = MatrixLayout.COLUMN_MAJOR
    dtype: Any = None
    thread_offset: TiledThreadOffset

    def __init__(
        self,
        operand: str,
        layout: str,
        dtype: Any,
        output_tile: Shape,
        threads: int,
        access_size: int = 1,
        *,
        alignment: int | None = None,
        whole_vectors: bool = False,
        threads_across: int | None = None,
    ) -> None:
        vars(self).update(
            operand=GemmOperand(operand), layout=MatrixLayout(layout), dtype=types.scalar(dtype)
        )
        k, x = output_tile.d, output_tile.w if self.operand is GemmOperand.A else output_tile.h
        tile = Shape(1, x, k) if self.k_contiguous else Shape(1, k, x)
        split, group = Split(tile, threads, access_size), self.rows_per_thread
        across = min(threads_across or self._most_threads_across(k), split.width)
        down = split.exactly(threads, "threads", across, "threads on a row")
        passes = split.exactly(tile.h, "rows", down * group, "rows covered at once")
        steps = split.exactly(split.width, "vectors of a row", across, "threads on it")
        span = across * access_size
        if group == 1:
            delta, iterations = Shape(0, down, span), Shape(1, passes, steps)
        else:
            # CUTLASS counts this W in vectors, which is harmless only while no step is taken.
            delta = Shape(down * group, 1, span if steps > 1 else across, access_size)
            iterations = Shape(passes, group, steps)
        super().__init__(
            tile,
            delta,
            iterations,
            TiledThreadOffset(Shape(1, down, across), Shape(1, group, access_size)),
            access_size,
            immediate_offset_strides=Shape(0, 0, span, access_size),
            advance=IteratorAdvance.W if self.k_contiguous else IteratorAdvance.H,
            alignment=access_size if alignment is None else alignment,
            whole_vectors=whole_vectors,
            threads=threads,
            memory_space=MemorySpace.GLOBAL,
        )
        self.check_dtype(self.dtype)

    def _most_threads_across(self, k: int) -> int:
        return k if self.k_contiguous else WARP_SIZE

    @property
    def rows_per_thread(self) -> int:
        """How many adjacent rows a thread takes."""
        return 1

    @property
    def k_contiguous(self) -> bool:
        """Whether neighbours in memory are neighbours in k."""
        return (self.operand is GemmOperand.A) == (self.layout is MatrixLayout.ROW_MAJOR)

    @property
    def vectorized_tile(self) -> Shape:
        """The tile, counted in vectors."""
        return self.tile.reshape(self.access_size)

    @property
    def threads_shape(self) -> Shape:
        """How many threads lie down and across the tile."""
        return self.thread_offset.shape

    @property
    def threads_delta(self) -> Shape:
        """The distance between neighbouring threads."""
        return self.thread_offset.delta

    def coord(self, k: Number, x: Number, d: Number = 0) -> Coord:
        """Put K and X in the iterator's order: a block offset or, with `d=1`, bounds."""
        return Coord(d, x, k) if self.k_contiguous else Coord(d, k, x)


class IgemmGlobalTileTraits(GemmGlobalTileTraits):
    """A thread takes four adjacent rows, so that it holds whole 4 x 4 blocks of bytes."""

    def _most_threads_across(self, k: int) -> int:
        return WARP_SIZE

    @property
    def rows_per_thread(self) -> int:
        """How many adjacent rows a thread takes."""
        return 4


class HgemmGlobalTileTraits(GemmGlobalTileTraits):
    """A thread takes two adjacent rows of a K-contiguous operand, to pair them up again by k."""

    @property
    def rows_per_thread(self) -> int:
        """How many adjacent rows a thread takes."""
        return 2 if self.k_contiguous else 1


class GemmGlobalParams:
    """Builds the params of a matrix, which has one stride: its leading dimension."""

    @staticmethod
    def initialize(traits: TileTraits, memory: Any, ld: Number) -> TileParams:
        """Work out the increments, on the host or in a kernel."""
        delta, last, stride = traits.delta, traits.iterations - 1, int64(ld)
        stride_w = 1 if traits.advance is IteratorAdvance.W else 0
        # Columns are reached by immediate offsets, so there are no moves along W to take back.
        after_h = stride * (delta.h * last.h)
        after_d = stride * (delta.d * last.d) + after_h
        step = traits.tile.w if stride_w else stride * traits.tile.h
        inc_d, inc_h, inc_w = stride * delta.d - after_h, stride * delta.h, stride_w * delta.w
        start = simt.pointer(memory)
        return TileParams(start, stride, stride, stride_w, inc_d, inc_h, inc_w, step - after_d)


class GemmGlobalIteratorAb(TileLoadIterator):
    """Reads the tiles of A or B along K, under predicates of its own, which start all true."""

    Params = GemmGlobalParams

    def __init__(
        self,
        traits: TileTraits,
        params: TileParams,
        block_offset: Point = ORIGIN,
        thread: Number = None,
    ) -> None:
        super().__init__(traits, params, block_offset, thread)
        self.predicates = self.make_predicates()

    @classmethod
    def over(cls, traits: TileTraits, matrix: Array, block_offset: Point = ORIGIN) -> Self:
        """Start at (0, row, column) of a 2-D array with adjacent columns, within its bounds."""
        rows, columns = matrix.shape
        size = matrix.dtype.itemsize
        assert matrix.strides[1] == size or columns < 2, "W must be the contiguous axis"
        params = GemmGlobalParams.initialize(traits, matrix, matrix.strides[0] // size)
        iterator = cls(traits, params, block_offset)
        iterator.initialize_predicates((1, rows, columns))
        return iterator

    def initialize_predicates(  # type: ignore[override]
        self, bounds: Any, block_offset: Point | None = None
    ) -> None:
        """Admit the accesses within `bounds`, a (1, H, W) size, or those that a functor admits."""
        self.predicates.fill(False)
        super().initialize_predicates(self.predicates, bounds, block_offset)

    def residue(self, k: Number) -> None:
        """Stop admitting whatever lies at `k` or beyond in the tile."""
        traits, predicates = self.traits, self.predicates
        iterations, delta = traits.iterations, traits.delta
        along_w = traits.advance is IteratorAdvance.W
        left = k - self.thread_offset[2 if along_w else 1]
        for d in range(iterations.d):
            for h in range(iterations.h):
                for w in range(iterations.w):
                    access = (d * iterations.h + h) * iterations.w + w
                    ahead = w * delta.w if along_w else d * delta.d + h * delta.h
                    predicates[access] = predicates[access] & (ahead < left)
        if along_w and traits.cuts_vectors:
            predicates.columns_left = int32(min(predicates.columns_left, left))

    def valid(self, d: Number, h: Number, w: Number, c: Number = 0) -> Number:
        """Whether this access starts inside the matrix."""
        return self.predicates[self.traits.iterations.offset(d, h, w, c)]

    def inc_w(self) -> None:
        """Stay: `address` reaches the columns by immediate offsets."""

    def load_element(
        self, fragment: Fragment, d: Number, h: Number, w: Number, c: Number = 0
    ) -> None:
        """Make one access, valid or not. What the edge cuts off a vector reads as zero."""
        traits = self.traits
        size, count = traits.access_size, self.predicates.columns_left - w * traits.delta.w
        if traits.cuts_vectors and 0 < count < size:
            index = traits.iterations.offset(d, h, w, c) * size
            fragment.load(index, self.address(d, h, w, c), size, traits.alignment, count)
        else:
            super().load_element(fragment, d, h, w, c)

    def _distance(self, offset: Point) -> Number:
        return int64(offset[1]) * self.params.stride_h + offset[2]


class IgemmGlobalIteratorAb(GemmGlobalIteratorAb):
    """Reads int8 operands a word at a time. `dp4a` sums all four bytes, so any past K must be 0.

    >>> import numpy as np
    >>> a = np.ones((16, 8), np.int8)[:, :6]
    >>> traits = IgemmGlobalTileTraits("A", "row_major", "int8", Shape(32, 16, 16), 32, 4)
    >>> with simt.thread(1):
    ...     source = IgemmGlobalIteratorAb.over(traits, a)
    >>> fragment = source.make_fragment()
    >>> source.load(fragment)
    >>> hex(source.mask_), hex(fragment.registers[0])
    ('0xffff', '0x101')
    """

    @property
    def mask_(self) -> Number:
        """The bytes of this thread's last word that a load keeps.

        CUTLASS reads the whole word and ANDs it with this. Here the other bytes are never read.
        """
        kept = self.predicates.cut_elements(self.traits) % 4
        return uint32((1 << 8 * kept) - 1 if kept else 0xFFFFFFFF)
