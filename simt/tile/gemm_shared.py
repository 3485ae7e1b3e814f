"""How a GEMM's operands pass through shared memory, on their way to the threads that multiply them.

Whatever its layout in global memory, an operand's shared tile has a row for each k, so that a
thread reads its values of x (the m of A, the n of B) as vectors. Where one instruction takes
several values of k, as `dp4a` does, those lie side by side and count as one row.

             x ->               skew
    stage 0  | k = 0            |..|      Storing a K-contiguous operand transposes it: the lanes
             | k = 1            |..|      of a warp write down a column. Rows a multiple of 128
             | ...              |..|      bytes long would put them all in one bank, so each row
    stage 1  | k = 0            |..|      gets a few unused elements, the *skew*.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from simt import LaunchError, Number, Static, int32
from simt.launch import MAX_BLOCK_THREADS, MAX_VECTOR_BYTES
from simt.tile.convert import Convert
from simt.tile.fragment import Fragment
from simt.tile.gemm_global import GemmGlobalTileTraits, GemmOperand
from simt.tile.shape import Coord, Shape
from simt.tile.traits import WARP_SIZE, MemorySpace, TileTraits

STAGES = 2
LANES_M, LANES_N = 8, 4
ALL_BANKS_BYTES = 128


class GemmShape(NamedTuple):
    """The size of a product, of a block's tile of it, or of a thread's share of that."""

    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    @property
    def knm(self) -> Shape:
        """The same size in CUTLASS's order."""
        return Shape(self.k, self.n, self.m)


@dataclass(frozen=True)
class GemmThreadMap(Static):
    """Which products each thread of a block sums.

    A warp is 8 lanes along M by 4 along N. A thread's rows, and likewise its columns, come in
    *runs* that one vector can load, with the other threads' runs in between. If the tile is deeper
    than the thread shape, several warps take turns along K, and the epilogue adds up their sums.

    >>> threads = GemmThreadMap(GemmShape(64, 32, 8), GemmShape(8, 8, 8), longest_run=4)
    >>> threads.count, threads.rows(2), threads.columns(2)
    (32, [4, 5, 6, 7, 36, 37, 38, 39], [0, 1, 2, 3, 16, 17, 18, 19])
    """

    tile: GemmShape
    thread_shape: GemmShape
    longest_run: int

    def __post_init__(self) -> None:
        for axis, extent, share, lanes in zip(
            "MNK", self.tile, self.thread_shape, (LANES_M, LANES_N, 1), strict=True
        ):
            if extent % (share * lanes):
                raise ValueError(
                    f"a warp covers {share * lanes} along {axis} ({lanes} x {share} a thread), "
                    f"and the tile's {extent} is not a multiple of that"
                )
        if self.count > MAX_BLOCK_THREADS:
            raise LaunchError(
                f"it takes {self.count:,} threads, and a block has at most {MAX_BLOCK_THREADS:,}"
            )

    @property
    def threads(self) -> GemmShape:
        """How many threads lie along each axis."""
        tile, share = self.tile, self.thread_shape
        return GemmShape(tile.m // share.m, tile.n // share.n, tile.k // share.k)

    @property
    def warps(self) -> GemmShape:
        """How many warps lie along each axis."""
        return GemmShape(self.threads.m // LANES_M, self.threads.n // LANES_N, self.threads.k)

    @property
    def count(self) -> int:
        """The threads of a block."""
        return math.prod(self.threads)

    @property
    def run(self) -> GemmShape:
        """How many of a thread's rows are adjacent, and how many of its columns."""
        share, longest = self.thread_shape, self.longest_run
        return GemmShape(math.gcd(share.m, longest), math.gcd(share.n, longest), 1)

    def position(self, thread: Number) -> tuple[Number, Number, Number]:
        """A thread's place among the `threads`, along M, N and K."""
        warp, lane = self.warp_position(thread // WARP_SIZE), self.lane_position(thread % WARP_SIZE)
        return warp[0] * LANES_M + lane[0], warp[1] * LANES_N + lane[1], warp[2]

    def warp_position(self, warp: Number) -> tuple[Number, Number, Number]:
        """A warp's place among the `warps`."""
        warps = self.warps
        return warp % warps.m, warp // warps.m % warps.n, warp // (warps.m * warps.n)

    def lane_position(self, lane: Number) -> tuple[Number, Number]:
        """A lane's place in its warp, along M and N."""
        # Pairs of lanes read the same vector of A, which shared memory then serves only once.
        return lane // 2 % LANES_M, lane // 16 * 2 + lane % 2

    def rows(self, thread: int) -> list[int]:
        """The rows of the tile for which a thread has accumulators. For use on the host."""
        return self._owned(thread, axis=0)

    def columns(self, thread: int) -> list[int]:
        """Likewise its columns."""
        return self._owned(thread, axis=1)

    def _owned(self, thread: int, axis: int) -> list[int]:
        run, place = self.run[axis], self.position(thread)[axis]
        starts = range(place * run, self.tile[axis], self.threads[axis] * run)
        return [start + i for start in starts for i in range(run)]


@dataclass(frozen=True)
class GemmSharedTile(Static):
    """The shared memory that holds the tiles that `source` loads, as `dtype`."""

    source: GemmGlobalTileTraits
    dtype: Any
    instruction_k: int = 1

    @property
    def extents(self) -> tuple[int, int]:
        """The tile's K, and its M or N."""
        tile = self.source.tile
        return (tile.w, tile.h) if self.source.k_contiguous else (tile.h, tile.w)

    @property
    def skew(self) -> int:
        """The unused elements of a row: whole vectors, to spread a column over the banks."""
        if not self.source.k_contiguous:
            return 0
        vectors = max(1, ALL_BANKS_BYTES // MAX_VECTOR_BYTES // self.extents[0])
        return int(vectors * MAX_VECTOR_BYTES // self.dtype.itemsize)

    @property
    def pitch(self) -> int:
        """The elements from one row to the next."""
        return self.extents[1] * self.instruction_k + self.skew

    @property
    def shape(self) -> Shape:
        """Stages, rows and pitch."""
        return Shape(STAGES, self.extents[0] // self.instruction_k, self.pitch)

    def offset(self, k: Number, x: Number) -> Number:
        """Where an element lies in a stage."""
        depth = self.instruction_k
        return int32(k // depth * self.pitch + x * depth + k % depth)


def shared_offset(elements: Number) -> Coord:
    """The thread offset of a shared-memory iterator, which needs only a W."""
    return Coord(int32(0), int32(0), int32(elements), int32(0))


class GemmSharedTileTraits(TileTraits):
    """Accesses to shared memory need no increments: each is a constant away from the first."""

    def __init__(
        self, tile: Any, thread_offset: Any, iterations: Shape, strides: Shape, access_size: int
    ) -> None:
        super().__init__(
            tile.shape.reshape(access_size),
            strides,
            iterations,
            thread_offset,
            access_size,
            immediate_offset_strides=strides,
            whole_vectors=True,
            memory_space=MemorySpace.SHARED,
            skew=tile.skew,
        )


@dataclass(frozen=True)
class _StoreOffset(Static):
    tile: GemmSharedTile

    def __call__(self, thread: Number) -> Coord:
        _, h, w, _ = self.tile.source.thread_offset(thread)
        k, x = (w, h) if self.tile.source.k_contiguous else (h, w)
        return shared_offset(self.tile.offset(k, x))


class GemmSharedStoreTileAbTraits(GemmSharedTileTraits):
    """Each thread stores the elements that it fetched, once they are ordered by k and then by x."""

    def __init__(self, tile: GemmSharedTile) -> None:
        source, depth, pitch = tile.source, tile.instruction_k, tile.pitch
        _, down, across, _ = source.threads_shape
        passes, steps = source.iterations.d * source.iterations.h, source.iterations.w
        if source.k_contiguous:
            size = source.rows_per_thread * depth
            rows = source.access_size // depth  # that one fetched vector is spread over
            iterations = Shape(steps, rows, passes // source.rows_per_thread)
            strides = Shape(across * rows * pitch if steps > 1 else 0, pitch, down * size)
        else:
            size = source.access_size * depth
            iterations = Shape(1, passes // depth, steps)
            strides = Shape(0, down * pitch, across * size)
        super().__init__(tile, _StoreOffset(tile), iterations, strides, size)


@dataclass(frozen=True)
class _LoadOffset(Static):
    tile: GemmSharedTile
    thread_map: GemmThreadMap
    axis: int

    def __call__(self, thread: Number) -> Coord:
        position = self.thread_map.position(thread)
        x = position[self.axis] * self.thread_map.run[self.axis]
        return shared_offset(self.tile.offset(position[2] * self.tile.instruction_k, x))


class GemmSharedLoadTileAbTraits(GemmSharedTileTraits):
    """Each thread loads its runs of one row. `load_step` says which row."""

    def __init__(self, tile: GemmSharedTile, thread_map: GemmThreadMap) -> None:
        axis = 0 if tile.source.operand is GemmOperand.A else 1
        threads, run = thread_map.threads, thread_map.run[axis]
        size = run * tile.instruction_k
        iterations = Shape(w=thread_map.thread_shape[axis] // run)
        strides = Shape(threads.k * tile.pitch, 0, threads[axis] * size, 0)
        super().__init__(tile, _LoadOffset(tile, thread_map, axis), iterations, strides, size)


@dataclass(frozen=True, init=False, repr=False)
class Transpose(Convert):
    """Converts a fragment of `fragment_shape`, and reorders it from [x][k] to [k][x].

    >>> Transpose("int32", "int32", Shape(1, 2, 1, 4))(Fragment.of("int32", range(8)))
    Fragment(int32, [0, 4, 1, 5, 2, 6, 3, 7])
    """

    fragment_shape: Shape

    def __init__(self, input_dtype: Any, output_dtype: Any, fragment_shape: Shape) -> None:
        super().__init__(input_dtype, output_dtype, fragment_shape.count)
        object.__setattr__(self, "fragment_shape", fragment_shape)

    def transform(self, source: Fragment, target: Fragment, offset: Number = 0) -> None:
        """Fill `target`, which is not `source`."""
        self.check(source.type, target.type)
        rows, columns = self.fragment_shape.d * self.fragment_shape.h, self.fragment_shape.wc
        for k in range(columns):
            for x in range(rows):
                target[k * rows + x] = self.convert(source[offset + x * columns + k])
