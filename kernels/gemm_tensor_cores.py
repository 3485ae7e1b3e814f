"""The GEMM on tensor cores: `gemm_pipeline` with another main loop.

    global memory --copy_async--> shared memory --ldmatrix--> registers --mma--> sums

Tensor cores finish a tile in less time than global memory takes to answer, so asking one turn early
is not enough. Shared memory becomes a ring of stages, and all but one are being filled at any time.
No registers could hold so much, and none have to: an asynchronous copy goes straight there.

    | tile 4: multiplying | tile 5: arriving | tile 6: just asked for, in the stage that 3 left |
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simt import Number, Pointer, Static, commit_copies, cuda, int32, mma, unroll, wait_copies
from simt.launch import MAX_SHARED_BYTES
from simt.tile import (
    GemmGlobalIteratorAb,
    GemmGlobalTileTraits,
    GemmOperand,
    MatrixFragment,
    MatrixLayout,
    MatrixLoadIterator,
    SwizzledTile,
    SwizzledTileIterator,
    WmmaMatrix,
    WmmaSharedLoadTileTraits,
    WmmaSharedStoreTileTraits,
    WmmaStagingTile,
    WmmaThreadMap,
    make_fragment,
)

from .gemm_epilogue import epilogue
from .gemm_pipeline import GemmParams, Stream, declare_shared, fetch_first, locate, open_streams
from .gemm_traits import GemmTraits, Storage, StreamTraits


def tensor_core_kernel(
    traits: TensorCoreTraits, params: GemmParams, first_y: Number, first_z: Number
) -> None:
    """Compute D = alpha * A @ B + beta * C."""
    z, row, column = locate(traits, first_y, first_z)
    shared = declare_shared(traits)
    a, b, k = open_streams(traits, params, shared, z, row, column, AsyncStream)
    sums = main_loop(traits, a, b, k)
    epilogue(traits, params.output, sums, shared, z, row, column)


def main_loop(traits: TensorCoreTraits, a: AsyncStream, b: AsyncStream, k: Number) -> Any:
    """Sum this warp's products over all of K."""
    tiles = int32((k + traits.tile.k - 1) // traits.tile.k)
    left = int32(tiles * traits.tile.k if traits.residue_first else k)  # of K, still to fetch
    fetch_first(traits, a, b, k)
    commit_copies()
    for _ in range(traits.stages - 2):
        left = int32(left - traits.tile.k)
        fetch(traits, a, b, left)
    await_tile(traits)
    a.load(0)
    b.load(0)

    sums = make_fragment(traits.accumulators)
    sums.clear()
    for _ in range(tiles):
        left = int32(left - traits.tile.k)
        for step in unroll(range(traits.steps)):
            if step == traits.steps - 1:  # This step is in registers, so the stage is done with.
                await_tile(traits)
                a.reader.inc_stage()
                b.reader.inc_stage()
            a.load((step + 1) % traits.steps)
            b.load((step + 1) % traits.steps)
            if step == 0:
                fetch(traits, a, b, left)
            traits.multiply_add(a.operand(step), b.operand(step), sums)
    wait_copies(0)  # The epilogue reuses the shared memory, where zeros are still arriving.
    return sums


def fetch(traits: TensorCoreTraits, a: AsyncStream, b: AsyncStream, left: Number) -> None:
    """Ask for the next tile, as one group of copies, when `left` of K is still to fetch."""
    for stream in a, b:
        if left <= 0:  # Tiles of zeros, which read nothing, keep the count of groups simple.
            stream.source.predicates.fill(False)
        elif not traits.residue_first and left < traits.tile.k:
            stream.trim(left)
        stream.fetch()
    commit_copies()


def await_tile(traits: TensorCoreTraits) -> None:
    """Wait for the oldest tile that is on its way."""
    wait_copies(traits.stages - 2)  # This thread's share has arrived,
    cuda.syncthreads()  # and so has everyone's. Nobody still reads the tile before it.


class AsyncStream(Stream):
    """Brings one operand to this warp, as matrices."""

    def open_shared(self, traits: StreamTraits, shared: Pointer) -> None:
        """Make the iterators that write and read the ring of stages."""
        assert isinstance(traits.shared_store, WmmaSharedStoreTileTraits)
        assert isinstance(traits.shared_load, WmmaSharedLoadTileTraits)
        self.writer = SwizzledTileIterator(traits.shared_store, shared)
        self.reader = MatrixLoadIterator(traits.shared_load, shared)

    def trim(self, k: Number) -> None:
        """Fetch only the first `k` of each tile from now on, and zeros for the rest."""
        self.source.residue(k)

    def fetch(self) -> None:
        """Start copying this thread's share of the next tile to the next stage."""
        self.writer.copy_from(self.source)
        self.writer.inc_stage()


@dataclass(frozen=True)
class WarpMultiplyAdd(Static):
    """One step: each of a warp's matrices of A times each half of each of its matrices of B.

    A thread's `rows` x `columns` sums are kept column by column, as the epilogue takes them.
    """

    rows: int
    columns: int

    def __call__(self, a: MatrixFragment, b: MatrixFragment, sums: Any) -> None:
        for j in range(self.columns // 4):
            words = b.matrix(j)
            for half in unroll(range(2)):
                first, apart = (half, 2) if b.element.interleaved else (2 * half, 1)
                for i in range(self.rows // 2):
                    left = (4 * j + first) * self.rows + 2 * i
                    right = left + apart * self.rows
                    old = sums[left], sums[right], sums[left + 1], sums[right + 1]
                    new = mma(a.matrix(i), words[2 * half : 2 * half + 2], old)
                    sums[left], sums[right], sums[left + 1], sums[right + 1] = new


class TensorCoreTraits(GemmTraits):
    """A GEMM on tensor cores. A warp takes 8 x 4 thread shapes, as in any other.

    A and B must be in whole, aligned vectors of 16 bytes, with zeros where one passes an edge.
    """

    staging_tile = WmmaStagingTile

    @property
    def stages(self) -> int:
        """The tiles that shared memory holds."""
        stage_bytes = (self.tile.m + self.tile.n) * self.tile.k * self.dtype.itemsize
        if 4 * stage_bytes <= MAX_SHARED_BYTES // 2:  # A second block must still fit on the SM.
            return 4
        return 3 if 3 * stage_bytes <= MAX_SHARED_BYTES else 2

    @property
    def instruction_k(self) -> int:
        """How many values of k one instruction takes."""
        return self.thread_map.a.k

    @property
    def max_registers(self) -> int:
        """Shared memory limits the blocks on an SM before registers do."""
        return self.register_limit

    def part_length(self, k: Number, parts: Number) -> Number:
        """Split-K must not cut a vector."""
        vector = self.thread_map.a.per_lane
        return int32(k // parts // vector * vector)

    @cached_property
    def thread_map(self) -> WmmaThreadMap:
        """Which sums each thread holds."""
        a = WmmaMatrix(GemmOperand.A, self.dtype, self.a.layout is MatrixLayout.ROW_MAJOR)
        b = WmmaMatrix(GemmOperand.B, self.dtype, self.b.layout is MatrixLayout.COLUMN_MAJOR)
        return WmmaThreadMap(self.tile, self.thread_shape, 4, a, b)

    @cached_property
    def multiply_add(self) -> Any:
        """One step."""
        return WarpMultiplyAdd(self.thread_shape.m, self.thread_shape.n)

    def _stream(self, operand: str, storage: Storage) -> StreamTraits:
        layout, vector = str(storage.layout), self.thread_map.a.per_lane
        source = GemmGlobalTileTraits(
            operand, layout, self.dtype, self.tile.knm, self.threads, vector, whole_vectors=True
        )
        tile = SwizzledTile(source, self.stages)
        store, load = (
            WmmaSharedStoreTileTraits(tile),
            WmmaSharedLoadTileTraits(tile, self.thread_map),
        )
        return StreamTraits(GemmGlobalIteratorAb, source, None, self.dtype, store, load, planes=1)
