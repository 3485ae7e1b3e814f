"""The GEMM kernel. A block computes one tile of D, walking along K a tile at a time.

    global memory --fetch--> registers --commit--> shared memory --load--> registers --> sums

Nothing waits for memory, because everything is asked for one turn early. While a block multiplies
the tile in one stage of shared memory, it fetches the next and commits it to the other stage. While
a thread multiplies one step, it loads the next into a second set of registers.

The design is that of NVIDIA's CUTLASS 1.2.
"""

from dataclasses import dataclass
from typing import Any

import simt
from simt import Number, Pointer, cuda, int32, unroll
from simt.tile import (
    Coord,
    GemmGlobalTileTraits,
    TensorRef,
    TileLoadIterator,
    TileStoreIterator,
    make_fragment,
)

from .gemm_epilogue import Output, epilogue
from .gemm_traits import GemmTraits, StreamTraits
from .planes import carve, iterate, select

MAX_STATIC_SHARED_BYTES = 48 * 1024


@dataclass(frozen=True)
class GemmParams:
    """What may change from one launch to the next. `a` and `b` are batches of matrices."""

    a: Any
    b: Any
    output: Output
    k: Number
    parts: Number  # Split-K cuts K into this many, and the last takes what is left over.


def gemm_kernel(traits: GemmTraits, params: GemmParams, first_y: Number, first_z: Number) -> None:
    """Compute D = alpha * A @ B + beta * C."""
    z, row, column = locate(traits, first_y, first_z)
    shared = declare_shared(traits)
    a, b, k = open_streams(traits, params, shared, z, row, column)
    sums = main_loop(traits, a, b, k)
    epilogue(traits, params.output, sums, shared, z, row, column)


def locate(traits: GemmTraits, first_y: Number, first_z: Number) -> tuple[Number, Number, Number]:
    """Find this block's layer, row and column. A very large grid takes several launches."""
    row = int32(cuda.blockIdx.x * traits.tile.m)
    column = int32((first_y + cuda.blockIdx.y) * traits.tile.n)
    return int32(first_z + cuda.blockIdx.z), row, column


def main_loop(traits: GemmTraits, a: Stream, b: Stream, k: Number) -> Any:
    """Sum this thread's products over all of K."""
    prologue(traits, a, b, k)
    sums = make_fragment(traits.accumulators)
    sums.clear()
    tile_k, last_step = traits.tile.k, traits.steps - 1

    stage, left = int32(0), int32(k - tile_k)  # the stage to multiply; how much of K is to fetch
    while left > 0:
        if not traits.residue_first and left < tile_k:
            a.trim(left)
            b.trim(left)
        left = int32(left - tile_k)
        a.fetch()
        b.fetch()
        multiply_steps(traits, a, b, sums)
        a.commit()
        b.commit()
        cuda.syncthreads()  # The next tile is complete, and nobody still reads this one.
        a.swap_stages(stage)
        b.swap_stages(stage)
        stage = int32(stage ^ 1)
        a.load(0)
        b.load(0)
        traits.multiply_add(a.operand(last_step), b.operand(last_step), sums)

    # The last tile has none to fetch after it. If K is 0, it is the prologue's tile of zeros.
    multiply_steps(traits, a, b, sums)
    cuda.syncthreads()  # The epilogue may now reuse the shared memory.
    traits.multiply_add(a.operand(last_step), b.operand(last_step), sums)
    return sums


def multiply_steps(traits: GemmTraits, a: Stream, b: Stream, sums: Any) -> None:
    """Multiply all of a tile's steps but the last, which will hide the next tile's first load."""
    for step in unroll(range(traits.steps - 1)):
        a.load(step + 1)
        b.load(step + 1)
        traits.multiply_add(a.operand(step), b.operand(step), sums)


def prologue(traits: GemmTraits, a: Stream, b: Stream, k: Number) -> None:
    """Bring the first tile to shared memory, and its first step to registers."""
    fetch_first(traits, a, b, k)
    for stream in a, b:
        stream.commit()
        stream.writer.inc_stage()  # From here on, the writer is at the stage the reader is not.
    cuda.syncthreads()  # The tile is complete before anyone reads it.
    a.load(0)
    b.load(0)


def fetch_first(traits: GemmTraits, a: Stream, b: Stream, k: Number) -> None:
    """Fetch the tile that is multiplied first.

    The *residue* is the tile that K cuts short. Taking it first keeps its test out of the loop.
    """
    residue = k % traits.tile.k
    starts_short = k < traits.tile.k or (traits.residue_first and residue != 0)
    for stream in a, b:
        if starts_short:
            stream.skip(k - residue)
            stream.trim(residue)
        stream.fetch()
        if starts_short:
            stream.skip(residue - k - traits.tile.k)  # back to k = 0
            stream.admit_whole_tiles()


class Stream:
    """Brings one operand to this thread. X is its M or N, and the block's tile starts at `x`."""

    def __init__(
        self, traits: StreamTraits, matrix: Any, shared: Pointer, x: Number, size: Number, k: Number
    ) -> None:
        self.bounds = self.readable(traits.global_load, k, size)
        self.block_offset = traits.global_load.coord(0, x)
        self.source = iterate(_global_iterator, traits, matrix, self.block_offset)
        self.admit_whole_tiles()
        self.open_shared(traits, shared.view(traits.shared_dtype))
        self.operands = self.reader.make_fragment(), self.reader.make_fragment()

    def readable(self, tile: GemmGlobalTileTraits, k: Number, size: Number) -> Coord:
        """The bounds of what may be read. Rows of whole vectors go on, with zeros, to end one."""
        d, h, w = tile.coord(k, size, 1)
        return Coord(d, h, w + -w % tile.access_size if tile.whole_vectors else w)

    def open_shared(self, traits: StreamTraits, shared: Pointer) -> None:
        """Make the way into shared memory, and out again."""
        # Accesses that are predicated off never touch this, so beyond the edges it stays zero.
        self.fetched = self.source.make_fragment()
        self.fetched.clear()
        self.transformer = traits.transformer
        tile = carve(shared, traits.shared_store.tile.count, traits.planes)
        self.writer = iterate(TileStoreIterator, traits.shared_store, tile)
        self.reader = iterate(TileLoadIterator, traits.shared_load, tile)

    def admit_whole_tiles(self) -> None:
        """Set the predicates by the matrix's edges alone."""
        self.source.initialize_predicates(self.bounds, self.block_offset)

    def trim(self, k: Number) -> None:
        """Fetch only the first `k` of each tile from now on, and zeros for the rest."""
        self.source.residue(k)
        self.fetched.clear()

    def skip(self, k: Number) -> None:
        """Move along K without fetching."""
        self.source.add_pointer_offset(self.source.stride_advance() * k)

    def fetch(self) -> None:
        """Read this thread's share of the next tile from global memory."""
        self.source.load_post_increment(self.fetched)

    def commit(self) -> None:
        """Write what was fetched to the stage that nobody is reading."""
        self.writer.store_step(self.transformer(self.fetched), 0)

    def load(self, step: int) -> None:
        """Read a step's values from shared memory, into the registers that are not in use."""
        self.reader.load_step(self.operand(step), step)

    def operand(self, step: int) -> Any:
        """The registers that hold a step's values."""
        return self.operands[step % 2]

    def swap_stages(self, stage: Number) -> None:
        """Turn the reader from `stage` to the one just written, and the writer to `stage`.

        This is `inc_stage` for both, but on one counter for the whole loop, which saves registers.
        """
        size = self.reader.traits.tile.hwc
        self.reader += (0, 0, int32(size if stage == 0 else -size))
        self.writer += (0, 0, int32(-size if stage == 0 else size))


def open_streams(
    traits: GemmTraits,
    params: GemmParams,
    shared: Pointer,
    z: Number,
    row: Number,
    column: Number,
    kind: type[Stream] = Stream,
) -> tuple[Any, Any, Number]:
    """Find the A and B of layer `z` of the grid, and the length of its part of K."""
    parts = int32(params.parts)
    batch, part, length = z // parts, z % parts, traits.part_length(int32(params.k), parts)
    start = part * length
    k = int32(params.k - start if part == parts - 1 else length)
    a, b = select(params.a, batch, (0, start)), select(params.b, batch, (start, 0))
    shared_b = shared.view(simt.uint8) + traits.stream_a.shared_bytes
    return (
        kind(traits.stream_a, a, shared, row, params.output.m, k),
        kind(traits.stream_b, b, shared_b, column, params.output.n, k),
        k,
    )


def _global_iterator(traits: StreamTraits, matrix: TensorRef, block_offset: Any) -> Any:
    tile = traits.global_load
    ld = matrix.stride[0 if tile.layout == "row_major" else 1]
    params = traits.iterator.Params.initialize(tile, matrix.pointer, ld)
    return traits.iterator(tile, params, block_offset)


def declare_shared(traits: GemmTraits) -> Pointer:
    """Declare the block's shared memory. More than 48 KiB has to come from the launch."""
    static_bytes = traits.shared_bytes - dynamic_shared_bytes(traits)
    shared = cuda.shared.array(static_bytes // traits.accumulate.itemsize, traits.accumulate)
    return simt.pointer(shared)


@simt.constexpr
def dynamic_shared_bytes(traits: GemmTraits) -> int:
    """The shared memory that the launch must ask for."""
    return traits.shared_bytes if traits.shared_bytes > MAX_STATIC_SHARED_BYTES else 0
