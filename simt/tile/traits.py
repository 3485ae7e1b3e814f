"""Traits say how a block's threads share a tile.

A thread starts at its *thread offset* and makes `iterations` accesses, `delta` apart. For a 4 x 4
tile and 8 threads, `TileTraitsStrideMajor` gives each thread two accesses, two rows apart:

    0 1 2 3
    4 5 6 7         iterations = Shape(1, 2, 1)
    0 1 2 3         delta.h = 2
    4 5 6 7

Neighbouring threads take neighbouring columns, so that a warp's accesses coalesce.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from simt import Number, Static, int32
from simt.launch import MAX_BLOCK_THREADS, MAX_VECTOR_BYTES
from simt.tile.shape import Coord, Shape

WARP_SIZE = 32
ONES, ZEROS = Shape(), Shape(0, 0, 0, 0)


class IteratorAdvance(StrEnum):
    """The axis along which an iterator moves from one tile to the next."""

    D = "D"
    H = "H"
    W = "W"


class MemorySpace(StrEnum):
    """Where an iterator's tile lies. It is a label: a pointer knows its own memory."""

    GENERIC = "generic"
    SHARED = "shared"
    GLOBAL = "global"


@dataclass(frozen=True)
class TiledThreadOffset(Static):
    """Lays threads out as `shape`, C fastest, with neighbours `delta` apart.

    >>> TiledThreadOffset(Shape(1, 2, 4))(6)
    Coord(0, 1, 2, 0)
    """

    shape: Shape
    delta: Shape = ONES

    def __call__(self, thread: Number) -> Coord:
        shape, delta = self.shape, self.delta
        return Coord(
            int32(thread // shape.hwc * delta.d if shape.d > 1 else 0),
            int32(thread // shape.wc % shape.h * delta.h),
            int32(thread // shape.c % shape.w * delta.w),
            int32(thread % shape.c * delta.c if shape.c > 1 else 0),
        )


@dataclass(frozen=True)
class WarpRakeThreadOffset(Static):
    """Gives each warp a strip of one row, `warps_across` strips to the row."""

    warps_across: int
    strip_width: int
    access_size: int

    def __call__(self, thread: Number) -> Coord:
        warp, lane = thread // WARP_SIZE, thread % WARP_SIZE
        column = warp % self.warps_across * self.strip_width + lane * self.access_size
        return Coord(int32(0), int32(warp // self.warps_across), int32(column), int32(0))


@dataclass(frozen=True)
class TileTraits(Static):
    """Any thread map, spelled out. The subclasses work one out from a tile and a thread count.

    `delta.d` and `delta.h` both count rows. Access (d, h, w, c) is further moved by its dot
    product with `immediate_offset_strides`, which a GPU folds into the instruction.

    An access is `access_size` adjacent elements. If memory is not aligned to that many, give the
    `alignment` that it has, in elements: each access is then made in pieces of that size.
    `whole_vectors` promises that no edge cuts a vector, and leaves out the code for one that does.
    """

    tile: Shape
    delta: Shape
    iterations: Shape
    thread_offset: Callable[[Number], Coord]
    access_size: int = 1
    _: KW_ONLY
    immediate_offset_strides: Shape = ZEROS
    advance: IteratorAdvance = IteratorAdvance.H
    alignment: int = MAX_VECTOR_BYTES
    whole_vectors: bool = False
    threads: int | None = None
    memory_space: MemorySpace = MemorySpace.GENERIC
    skew: int = 0

    def __post_init__(self) -> None:
        check_vector("access_size", self.access_size)
        if min(*self.tile, *self.iterations) < 1:
            raise ValueError(f"no thread has work in {self.iterations} iterations of {self.tile}")
        object.__setattr__(self, "advance", IteratorAdvance(self.advance))
        object.__setattr__(self, "alignment", min(self.alignment, self.access_size))
        check_vector("alignment", self.alignment)

    @property
    def fragment_shape(self) -> Shape:
        """The elements that one thread holds."""
        return self.iterations * Shape(c=self.access_size)

    @property
    def cuts_vectors(self) -> bool:
        """Whether an access can lie partly outside the matrix."""
        return self.access_size > 1 and not self.whole_vectors

    def check_dtype(self, dtype: Any) -> None:
        """Refuse elements so wide that no instruction moves a vector of them."""
        if self.alignment * dtype.itemsize > MAX_VECTOR_BYTES:
            raise ValueError(
                f"a thread moves at most {MAX_VECTOR_BYTES} bytes at once, and a vector of "
                f"{self.alignment} {dtype} has {self.alignment * dtype.itemsize}"
            )


class TileTraitsStrideMajor(TileTraits):
    """The threads cover several whole rows at once, and step down the tile."""

    def __init__(self, tile: Shape, threads: int, access_size: int = 1, **options: Any) -> None:
        split = Split(tile, threads, access_size)
        rows = split.exactly(threads, "threads", split.width, "vectors of a row")
        iterations = Shape(1, split.exactly(tile.h, "rows", rows, "rows covered at once"))
        offset = TiledThreadOffset(Shape(1, rows, split.width), Shape(w=access_size))
        delta = Shape(1, rows, access_size)
        super().__init__(tile, delta, iterations, offset, access_size, threads=threads, **options)


class TileTraitsContiguousMajor(TileTraits):
    """The threads cover part of one row at once, and step along it before going down."""

    def __init__(self, tile: Shape, threads: int, access_size: int = 1, **options: Any) -> None:
        split = Split(tile, threads, access_size)
        steps = split.exactly(split.width, "vectors of a row", threads, "threads")
        offset = TiledThreadOffset(Shape(w=threads), Shape(w=access_size))
        delta, iterations = Shape(w=threads * access_size), Shape(1, tile.h, steps)
        super().__init__(tile, delta, iterations, offset, access_size, threads=threads, **options)


class TileTraitsWarpRake(TileTraits):
    """Each warp rakes along a row of its own. Warps share rows only if there are too few."""

    def __init__(self, tile: Shape, threads: int, access_size: int = 1, **options: Any) -> None:
        split = Split(tile, threads, access_size)
        warps = split.exactly(threads, "threads", WARP_SIZE, "lanes of a warp")
        rows = min(warps, tile.h)
        across = split.exactly(warps, "warps", rows, "rows")
        iterations = Shape(
            h=split.exactly(tile.h, "rows", rows, "warps"),
            w=split.exactly(split.width, "vectors of a row", WARP_SIZE * across, "threads on it"),
        )
        delta = Shape(1, rows, WARP_SIZE * access_size)
        offset = WarpRakeThreadOffset(across, delta.w * iterations.w, access_size)
        super().__init__(tile, delta, iterations, offset, access_size, threads=threads, **options)


class TileTraitsStandard(TileTraits):
    """Whichever of the three maps suits the tile's width.

    >>> traits = TileTraitsStandard(Shape(1, 8, 128), threads=128)
    >>> traits.iterations, traits.delta, traits.thread_offset(37)
    (Shape(1, 2, 4, 1), Shape(1, 4, 32, 1), Coord(0, 1, 5, 0))
    """

    def __init__(self, tile: Shape, threads: int, access_size: int = 1, **options: Any) -> None:
        width = Split(tile, threads, access_size).width
        chosen: Callable[..., TileTraits] = TileTraitsContiguousMajor
        if width < WARP_SIZE:
            chosen = TileTraitsStrideMajor
        elif width % WARP_SIZE == 0:
            chosen = TileTraitsWarpRake
        super().__init__(**vars(chosen(tile, threads, access_size, **options)))


class Split:
    """Divides a tile among threads, and says in their terms why when it cannot."""

    def __init__(self, tile: Shape, threads: int, access_size: int) -> None:
        if not isinstance(tile, Shape):
            raise TypeError(f"a tile is a Shape(1, rows, columns), not {tile!r}")
        check_vector("access_size", access_size)
        self.problem = f"{threads} threads cannot share a tile of {tile.h} rows by {tile.w} columns"
        if not 1 <= threads <= MAX_BLOCK_THREADS:
            raise ValueError(f"{self.problem}: a block has 1 to {MAX_BLOCK_THREADS} threads")
        if tile.d != 1 or tile.c != 1 or min(tile) < 1:
            raise ValueError(
                f"threads share a tile of the form Shape(1, rows, columns), not {tile}"
            )
        self.width = self.exactly(tile.w, "columns", access_size, "elements of a vector")

    def exactly(self, count: int, things: str, divisor: int, parts: str) -> int:
        """Divide with nothing left over."""
        if count % divisor:
            raise ValueError(
                f"{self.problem}: the {count} {things} are not a multiple of the {divisor} {parts}"
            )
        return count // divisor


def check_vector(name: str, elements: int) -> None:
    """Refuse a vector length that no instruction has."""
    if elements not in (1, 2, 4, 8, 16):
        raise ValueError(f"{name} is 1, 2, 4, 8 or 16 elements, not {elements}")
