"""Traits are all that tells one GEMM from another. They run as plain Python, while compiling.

From the types, the layouts, a block's tile and a thread's share of it, they work out every
iterator of the pipeline, or say why there can be none.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from simt import LaunchError, Number, Static, float16, int8
from simt.launch import MAX_SHARED_BYTES, MAX_VECTOR_BYTES
from simt.tile import (
    Convert,
    Copy,
    FragmentType,
    GemmGlobalIteratorAb,
    GemmGlobalTileCdTraits,
    GemmGlobalTileTraits,
    GemmShape,
    GemmSharedLoadTileAbTraits,
    GemmSharedLoadTileDTraits,
    GemmSharedStoreTileAbTraits,
    GemmSharedStoreTileDTraits,
    GemmSharedTile,
    GemmStagingTile,
    GemmThreadMap,
    HgemmGlobalTileTraits,
    HgemmSwizzle,
    IgemmGlobalIteratorAb,
    IgemmGlobalTileTraits,
    IgemmSwizzle,
    MatrixLayout,
    TileTraits,
    Transpose,
    ZipConvert,
    ZipFragment,
)

from .multiply_add import IgemmMultiplyAdd, SplitComplexMultiplyAdd, ThreadMultiplyAdd

REGISTERS_PER_SM, MAX_THREAD_REGISTERS = 65536, 255


class Storage(NamedTuple):
    """What a kernel may assume of a matrix. Only C and D can have no layout, and so any strides.

    The address, every stride but the unit one, and the extent along that one are multiples of
    `alignment` elements. A or B may make up that extent with zeros.
    """

    layout: MatrixLayout | None = MatrixLayout.COLUMN_MAJOR
    alignment: int = 1


UNALIGNED = Storage()


@dataclass(frozen=True)
class StreamTraits(Static):
    """One operand's way from global memory, through shared memory, to the multiply-add."""

    iterator: type[GemmGlobalIteratorAb]
    global_load: GemmGlobalTileTraits
    transformer: Any
    shared_dtype: Any
    shared_store: TileTraits
    shared_load: TileTraits
    planes: int

    @property
    def shared_bytes(self) -> int:
        """The shared memory that all stages take."""
        return int(self.planes * self.shared_store.tile.count * self.shared_dtype.itemsize)


@dataclass(frozen=True)
class EpilogueTraits(Static):
    """The sums' way from the accumulators, through shared memory, to D."""

    shared_store: TileTraits
    shared_load: TileTraits
    global_c: GemmGlobalTileCdTraits
    global_d: GemmGlobalTileCdTraits


@dataclass(frozen=True)
class GemmTraits(Static):
    """One member of the family. With two `planes` it is split-complex, and the types are a plane's.

    >>> from simt import float32
    >>> shapes = GemmShape(128, 128, 8), GemmShape(8, 8, 8)
    >>> traits = GemmTraits(float32, float32, float32, *shapes)
    >>> traits.threads, traits.steps, traits.shared_bytes
    (256, 8, 16640)
    """

    dtype: Any
    accumulate: Any
    out_dtype: Any
    tile: GemmShape
    thread_shape: GemmShape
    a: Storage = UNALIGNED
    b: Storage = UNALIGNED
    c: Storage = UNALIGNED
    d: Storage = UNALIGNED
    residue_first: bool = True
    planes: int = 1

    def __post_init__(self) -> None:
        try:
            if self.thread_shape.k % (2 * self.instruction_k):
                raise ValueError(
                    f"a thread's K must be a multiple of {2 * self.instruction_k}: it alternates "
                    f"between two sets of registers, and takes {self.instruction_k} of K a step"
                )
            if self.shared_bytes > MAX_SHARED_BYTES:
                raise LaunchError(
                    f"it needs {self.shared_bytes:,} bytes of shared memory, "
                    f"and a block has at most {MAX_SHARED_BYTES:,}"
                )
            if (needed := self.accumulator_registers) > self.register_limit:
                raise LaunchError(
                    f"a thread's accumulators need {needed:,} registers, and each of "
                    f"{self.threads} threads has at most {self.register_limit}"
                )
        except ValueError as reason:
            what = f"tile {self.tile} with thread shape {self.thread_shape} (MxNxK)"
            raise type(reason)(f"{what} cannot work for {self.dtype}: {reason}") from None

    # The multiply-add, and the shared tiles that feed it. Tensor cores replace this part.

    @property
    def instruction_k(self) -> int:
        """How many values of k one instruction takes."""
        return 4 if self.dtype is int8 else 1

    @property
    def steps(self) -> int:
        """The outer products that a thread adds for each tile."""
        return self.thread_shape.k // self.instruction_k

    @cached_property
    def thread_map(self) -> GemmThreadMap:
        """Which products each thread sums."""
        longest_run = MAX_VECTOR_BYTES // self.accumulate.itemsize
        return GemmThreadMap(self.tile, self.thread_shape, longest_run)

    @cached_property
    def multiply_add(self) -> ThreadMultiplyAdd:
        """One step."""
        real = IgemmMultiplyAdd if self.dtype is int8 else ThreadMultiplyAdd
        kind = real if self.planes == 1 else SplitComplexMultiplyAdd
        return kind(self.thread_shape.m, self.thread_shape.n, self.accumulate)

    @property
    def accumulators(self) -> Any:
        """The type of a thread's sums, column by column."""
        return self.sums(self.thread_shape.m * self.thread_shape.n)

    def sums(self, count: int) -> Any:
        """The type of a fragment of so many sums."""
        plane = FragmentType(self.accumulate, count, packed=False)
        return plane if self.planes == 1 else ZipFragment(plane, plane)

    @cached_property
    def stream_a(self) -> StreamTraits:
        """How A reaches the threads."""
        return self._stream("A", self.a)

    @cached_property
    def stream_b(self) -> StreamTraits:
        """How B reaches the threads."""
        return self._stream("B", self.b)

    def _stream(self, operand: str, storage: Storage) -> StreamTraits:
        # Widening float16 before it is shared converts each value once, not once per reader.
        shared_dtype = int8 if self.dtype is int8 else self.accumulate
        source = self._global_load(operand, storage, shared_dtype)
        tile = GemmSharedTile(source, shared_dtype, self.instruction_k)
        transformer = _transformer(source, shared_dtype)
        masks_bytes = self.dtype is int8 and source.k_contiguous
        return StreamTraits(
            IgemmGlobalIteratorAb if masks_bytes else GemmGlobalIteratorAb,
            source,
            transformer if self.planes == 1 else ZipConvert(transformer, transformer),
            shared_dtype,
            GemmSharedStoreTileAbTraits(tile),
            GemmSharedLoadTileAbTraits(tile, self.thread_map),
            self.planes,
        )

    def _global_load(self, operand: str, storage: Storage, shared: Any) -> GemmGlobalTileTraits:
        """Find the widest access, and then the widest row of threads, that covers the tile."""
        packed = {int8: (IgemmGlobalTileTraits, [4]), float16: (HgemmGlobalTileTraits, [2])}
        widest = min(storage.alignment, MAX_VECTOR_BYTES // shared.itemsize)
        kind, sizes = packed.get(
            shared, (GemmGlobalTileTraits, [n for n in (4, 2, 1) if n <= widest])
        )
        threads, refusals = self.threads, []
        for size in sizes:
            for across in [None, *(n for n in range(threads, 0, -1) if threads % n == 0)]:
                try:
                    found = kind(
                        operand,
                        str(storage.layout),
                        self.dtype,
                        self.tile.knm,
                        threads,
                        size,
                        alignment=storage.alignment,
                        whole_vectors=storage.alignment >= size,
                        threads_across=across,
                    )
                except ValueError as refusal:
                    refusals.append(refusal)
                    continue
                # A swizzle orders the words of one vector per row, and no more.
                if found.rows_per_thread == 1 or found.iterations.w == 1:
                    return found
        raise ValueError(f"to load {operand}, {refusals[0]}")

    # The epilogue.

    staging_tile = GemmStagingTile

    @cached_property
    def epilogue(self) -> EpilogueTraits:
        """How the sums reach D."""
        tile = self.staging_tile(self.thread_map, self.out_dtype)
        c, d = (
            GemmGlobalTileCdTraits(tile, each.alignment, each.layout is MatrixLayout.COLUMN_MAJOR)
            for each in (self.c, self.d)
        )
        store, load = GemmSharedStoreTileDTraits(tile), GemmSharedLoadTileDTraits(tile)
        return EpilogueTraits(store, load, c, d)

    # The launch.

    def part_length(self, k: Number, parts: Number) -> Number:
        """How much of K each of split-K's parts takes. The last also takes what is left over."""
        return k // parts

    @cached_property
    def threads(self) -> int:
        """The threads of a block."""
        return self.thread_map.count

    @cached_property
    def shared_bytes(self) -> int:
        """A block's shared memory. The epilogue reuses the main loop's."""
        main_loop = self.stream_a.shared_bytes + self.stream_b.shared_bytes
        staging = self.planes * self.epilogue.shared_store.tile.count * self.accumulate.itemsize
        return int(max(main_loop, staging))

    @property
    def accumulator_registers(self) -> int:
        """The registers that a thread's sums take."""
        count = self.planes * self.thread_shape.m * self.thread_shape.n
        return int(count * math.ceil(self.accumulate.itemsize / 4))

    @property
    def register_limit(self) -> int:
        """The most registers a thread can have if a block is to fit on an SM."""
        warps_per_scheduler = math.ceil(self.threads / 128)
        return min(MAX_THREAD_REGISTERS, REGISTERS_PER_SM // 128 // warps_per_scheduler // 8 * 8)

    @cached_property
    def max_registers(self) -> int:
        """What to hold the compiler to. At 128, other blocks work while one waits."""
        narrow = self.planes * self.accumulate.itemsize <= 4
        modest = narrow and self.accumulator_registers <= min(64, self.threads // 4)
        return min(128 if modest else MAX_THREAD_REGISTERS, self.register_limit)


def _transformer(source: GemmGlobalTileTraits, shared_dtype: Any) -> Convert:
    """Choose what puts a fetched fragment in the order of the shared tile."""
    shape = source.fragment_shape
    if shared_dtype is int8:
        return Copy(int8, shape.count) if source.k_contiguous else IgemmSwizzle(shape)
    if shared_dtype is float16 and source.k_contiguous:
        return HgemmSwizzle(shape)
    if source.k_contiguous and shape.wc > 1:
        return Transpose(source.dtype, shared_dtype, shape)
    if source.dtype is shared_dtype:
        return Copy(shared_dtype, shape.count)
    return Convert(source.dtype, shared_dtype, shape.count)
