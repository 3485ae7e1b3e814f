"""The end of a GEMM: sums are scaled, C is added, a user's functor has its say, and D is stored.

`epilogue` does that for a block's accumulators, and `reduce_parts` for the partial sums that
split-K leaves in a workspace. Both finish an element in the same way.
"""

from dataclasses import dataclass
from typing import Any

from simt import Number, Pointer, Static, cuda, int8, typeof
from simt.tile import (
    GemmGlobalIteratorCd,
    IgemmFloatToInt8Converter,
    TileLoadIterator,
    TileStoreIterator,
    make_fragment,
)

from .gemm_traits import GemmTraits
from .planes import carve, iterate, read, select, write

SATURATE = IgemmFloatToInt8Converter(1)


@dataclass(frozen=True)
class Convention(Static):
    """How to call a functor: with how many arguments, and whether the kernel's D is transposed."""

    arguments: int
    transposed: bool

    def refuse_none(self) -> None:
        """Fail while compiling. A `raise` in kernel code would wait for a thread to reach it."""
        raise TypeError("the `epilogue` returns nothing; it must return the new value")


@dataclass(frozen=True)
class Output:
    """The batches C and D, their size, and what becomes of a sum.

    The scaling is done in the type of `alpha` and `beta`.
    """

    c: Any
    d: Any
    m: Number
    n: Number
    alpha: Number
    beta: Number
    functor: Any = None
    convention: Any = None

    @property
    def reads_c(self) -> Number:
        """Whether C counts. If it does not, even a NaN in it is harmless."""
        return self.beta != typeof(self.beta)(0)

    def finish(
        self, dtype: Any, total: Number, c: Number, batch: Number, row: Number, column: Number
    ) -> Number:
        """Turn a sum into an element of a D of `dtype`."""
        scalar = typeof(self.alpha)
        if not self.reads_c:
            value = scalar(self.alpha * scalar(total))
        elif scalar.kind == "f":
            value = cuda.fma(self.alpha, scalar(total), self.beta * scalar(c))
        else:
            value = scalar(self.alpha * total + self.beta * c)

        # A functor may index its own arrays, so it never sees a place outside the matrix.
        if self.functor is not None and row < self.m and column < self.n:
            place = (column, row, batch) if self.convention.transposed else (row, column, batch)
            result = self.functor(value, *place[: self.convention.arguments - 1])
            if result is None:
                self.convention.refuse_none()
            value = scalar(result)
        return SATURATE.convert(value) if dtype is int8 else value


def epilogue(
    traits: GemmTraits,
    output: Output,
    sums: Any,
    shared: Pointer,
    batch: Number,
    row: Number,
    column: Number,
) -> None:
    """Store the tile of D that starts at (row, column), one of each thread's columns at a time."""
    tiles, rows, run = traits.epilogue, traits.thread_shape.m, traits.thread_map.run.n
    staging = carve(shared, tiles.shared_store.tile.count, traits.planes)
    writer = iterate(TileStoreIterator, tiles.shared_store, staging)
    reader = iterate(TileLoadIterator, tiles.shared_load, staging)
    mine = make_fragment(traits.sums(rows))
    staged = make_fragment(traits.sums(tiles.shared_load.fragment_shape.count))
    count, bounds = tiles.global_d.fragment_shape.count, (1, output.n, output.m)
    _, my_column, my_row, _ = tiles.global_d.thread_offset(cuda.threadIdx.x)

    for first in range(0, traits.thread_shape.n, run):
        start = (0, column + first * traits.thread_map.threads.n, row)
        c = iterate(GemmGlobalIteratorCd, tiles.global_c, select(output.c, batch), bounds, start)
        d = iterate(GemmGlobalIteratorCd, tiles.global_d, select(output.d, batch), bounds, start)
        old, new = c.make_fragment(), d.make_fragment()
        old.clear()
        for j in range(run):
            if output.reads_c:
                c.load_post_increment(old)
            for i in range(rows):
                write(mine, i, read(sums, (first + j) * rows + i))
            cuda.syncthreads()  # Nobody still reads what is about to be overwritten.
            writer.store(mine)
            cuda.syncthreads()  # The columns are complete.
            reader.load(staged)
            for i in range(count):
                down, across = tiles.global_d.locate(i)
                place = batch, row + my_row + down, start[1] + j + my_column + across
                total = _join_slices(tiles.shared_load, staged, i)
                write(new, i, output.finish(traits.out_dtype, total, read(old, i), *place))
            d.store_post_increment(new)


def _join_slices(traits: Any, staged: Any, element: Number) -> Number:
    """Add up what the warps that took turns along K have for one element."""
    size, slices = traits.access_size, traits.iterations.c
    first = element // size * slices * size + element % size
    total = read(staged, first)
    for i in range(1, slices):
        total = typeof(total)(total + read(staged, first + i * size))
    return total


def reduce_parts(dtype: Any, workspace: Any, parts: Number, output: Output, count: Number) -> None:
    """Add the partial products in order, one thread to each of the `count` elements of D."""
    index = cuda.grid(1)
    if index < count:
        batch, rest = index // (output.m * output.n), index % (output.m * output.n)
        place = rest % output.m, rest // output.m
        total = read(select(workspace, batch * parts), place)
        for part in range(1, parts):
            total = typeof(total)(total + read(select(workspace, batch * parts + part), place))
        c = typeof(output.alpha)(0)
        if output.reads_c:
            c = typeof(c)(read(select(output.c, batch), place))
        write(select(output.d, batch), place, output.finish(dtype, total, c, batch, *place))
