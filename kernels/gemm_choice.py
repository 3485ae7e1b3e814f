"""Which member of the family runs, where the caller leaves that open.

Choices follow from the types and the size alone, never from the back end, so that the kernel that
is simulated is the kernel that a GPU runs.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from simt import float16, float32, float64, int8, int32, types
from simt.launch import MAX_VECTOR_BYTES
from simt.tile import GemmShape
from simt.tile.gemm_shared import LANES_M, LANES_N

from .gemm_tensor_cores import TensorCoreTraits
from .gemm_traits import GemmTraits, Storage

# An H100, roughly.
SM_COUNT = 132
LATENCY_SECONDS = 0.4e-6  # of global memory
LAUNCH_SECONDS = 4e-6
BYTES_PER_SECOND = 2e12

# Within both of these a GPU takes no longer than the call, whatever the tile.
SMALL_PRODUCTS, SMALL_K = 256**3, 512


class Tiling(NamedTuple):
    """A block's tile, a thread's share of it, and the 10^12 operations a second that they reach."""

    tile: GemmShape
    thread_shape: GemmShape | None = None
    rate: float = 1


def _tilings(*rows: tuple[tuple[int, int, int], tuple[int, int, int], float]) -> tuple[Tiling, ...]:
    return tuple(Tiling(GemmShape(*tile), GemmShape(*share), rate) for tile, share, rate in rows)


# The default tiles, the plainest first. Rates are from `benchmarks/gemm_gpu.py --tiles` on an H100.
# A small tile reads more memory for each product, but wastes less at the edges and makes more
# blocks. Where a tile is deeper than a thread's share, several warps take turns along K.
SINGLE = _tilings(
    ((32, 32, 8), (4, 4, 8), 30),
    ((32, 16, 64), (4, 4, 16), 24),  # measured where K is only 1,024
    ((32, 32, 64), (4, 4, 16), 25),
    ((64, 32, 32), (8, 4, 8), 38),
    ((32, 128, 8), (4, 8, 8), 37),
    ((128, 32, 8), (8, 4, 8), 44),
    ((64, 64, 16), (8, 8, 8), 48),
    ((128, 128, 8), (16, 8, 8), 50),
)
DOUBLE = _tilings(
    ((32, 32, 8), (4, 4, 8), 13),
    ((64, 64, 8), (8, 4, 8), 24),
    ((128, 128, 8), (8, 8, 8), 26),
)
BYTES = _tilings(
    ((32, 32, 32), (4, 4, 32), 99),
    ((32, 64, 32), (4, 8, 32), 104),
    ((64, 32, 32), (8, 4, 32), 102),
    ((64, 64, 32), (8, 4, 32), 112),
    ((128, 64, 32), (8, 8, 32), 117),
    ((128, 128, 32), (8, 8, 32), 124),
)
COMPLEX = _tilings(
    ((32, 32, 8), (4, 4, 8), 43),
    ((64, 64, 8), (8, 4, 8), 45),
)
TENSOR = _tilings(
    ((32, 32, 32), (4, 4, 32), 131),
    ((32, 16, 256), (4, 4, 64), 90),  # an estimate: it reaches 75 where K is only 1,024
    ((32, 32, 128), (4, 8, 32), 150),
    ((128, 32, 64), (4, 8, 64), 217),
    ((32, 128, 64), (4, 8, 64), 286),
    ((64, 64, 64), (4, 8, 64), 314),
    ((128, 64, 64), (8, 8, 64), 371),
    ((128, 128, 32), (8, 16, 32), 438),
    ((256, 128, 64), (8, 16, 64), 475),
)
# An int8 `mma` takes as many bytes as one of float16, in as much time.
TENSOR_BYTES = tuple(
    Tiling(tile._replace(k=2 * tile.k), share and share._replace(k=2 * share.k), 2 * rate)
    for tile, share, rate in TENSOR
)


class Family(NamedTuple):
    """What goes with an input type. The first of each is the default."""

    name: str
    accumulate: tuple[types.Scalar, ...]
    out: tuple[types.Scalar, ...]
    tilings: tuple[Tiling, ...]


FAMILIES = {
    float32: Family("SGEMM", (float32,), (float32,), SINGLE),
    float64: Family("DGEMM", (float64,), (float64,), DOUBLE),
    float16: Family("HGEMM", (float32, float16), (float16, float32), SINGLE),
    int8: Family("IGEMM", (int32,), (int32, float32, int8), BYTES),
}
TENSOR_CORE_FAMILIES = {
    float16: Family("Tensor-core HGEMM", (float32,), (float16, float32), TENSOR),
    int8: Family("Tensor-core IGEMM", (int32,), (int32, float32, int8), TENSOR_BYTES),
}


class Types(NamedTuple):
    """The types of a GEMM. In a complex one, they are those of each of the two planes."""

    dtype: types.Scalar
    accumulate: types.Scalar
    out: types.Scalar
    planes: int
    tensor_cores: bool = False

    @property
    def family(self) -> Family:
        """What goes with these types."""
        return (TENSOR_CORE_FAMILIES if self.tensor_cores else FAMILIES)[self.dtype]

    @property
    def tilings(self) -> tuple[Tiling, ...]:
        """The default tiles. Two planes need twice the registers, so theirs are smaller."""
        if self.planes == 1:
            return self.family.tilings
        return COMPLEX if self.dtype is float32 else DOUBLE[:1]

    def whole(self, plane: types.Scalar) -> np.dtype[Any]:
        """The type of an element whose planes have this type."""
        return plane.dtype if self.planes == 1 else np.dtype(f"c{2 * plane.itemsize}")

    @property
    def scalar(self) -> np.dtype[Any]:
        """The type of alpha and beta, in which sums are scaled."""
        narrow = self.out.itemsize < self.accumulate.itemsize
        return self.whole(float32 if narrow else self.out)


@functools.cache
def choose_types(
    dtype: np.dtype[Any], accumulate: Any, out_dtype: Any, tensor_cores: bool = False
) -> Types:
    """Check the caller's types, and fill in those that are None."""
    planes = 2 if dtype.kind == "c" else 1
    plane = types.scalar(np.finfo(dtype).dtype if planes == 2 else dtype)
    if tensor_cores and plane not in TENSOR_CORE_FAMILIES:
        raise TypeError(
            f"tensor cores multiply float16 or int8, not {dtype}; "
            "convert the matrices with astype(), or do without tensor cores"
        )
    if plane not in FAMILIES:
        raise TypeError(
            "gemm multiplies float32, float64, float16, int8, complex64 or complex128, "
            f"not {dtype}; convert the matrices with astype()"
        )
    base = Types(plane, plane, plane, planes, tensor_cores)
    family, where = base.family, " on tensor cores" * tensor_cores

    def pick(what: str, given: Any, choices: tuple[types.Scalar, ...]) -> types.Scalar:
        offered = {base.whole(choice): choice for choice in choices}
        wanted = next(iter(offered)) if given is None else types.scalar(given).dtype
        if wanted not in offered:
            names = " or ".join(map(str, offered))
            raise TypeError(f"for {dtype} matrices{where} {what} is {names}, not {wanted}")
        return offered[wanted]

    return base._replace(
        accumulate=pick("`accumulate`", accumulate, family.accumulate),
        out=pick("the type of the result", out_dtype, family.out),
    )


@functools.lru_cache(maxsize=1024)
def rank_tilings(kinds: Types, size: GemmShape, batch: int) -> tuple[Tiling, ...]:
    """List the default tilings, first the one that should finish soonest."""
    if _is_small(size, batch):
        return kinds.tilings
    return tuple(sorted(kinds.tilings, key=lambda tiling: _seconds(kinds, tiling, size, batch)))


@functools.lru_cache(maxsize=1024)
def choose_parts(kinds: Types, size: GemmShape, batch: int) -> int:
    """Find the `split_k` that should finish soonest."""

    def seconds(parts: int) -> float:
        part = size._replace(k=size.k // parts)
        tiling = rank_tilings(kinds, part, batch * parts)[0]
        # The launch lasts as long as the last part, which also takes what is left over.
        unit = parts * (MAX_VECTOR_BYTES // kinds.dtype.itemsize if kinds.tensor_cores else 1)
        last = size._replace(k=(size.k - size.k % unit) // parts + size.k % unit)
        workspace_bytes = size.m * size.n * batch * parts * kinds.whole(kinds.accumulate).itemsize
        reduction = LAUNCH_SECONDS + 2 * workspace_bytes / BYTES_PER_SECOND
        return _seconds(kinds, tiling, last, batch * parts) + (reduction if parts > 1 else 0)

    return 1 if _is_small(size, batch) else min((2**power for power in range(9)), key=seconds)


def _is_small(size: GemmShape, batch: int) -> bool:
    return math.prod(size) * batch <= SMALL_PRODUCTS and size.k <= SMALL_K


def _seconds(kinds: Types, tiling: Tiling, size: GemmShape, batch: int) -> float:
    """Estimate the time of the busiest SM. A tile takes at least one trip to global memory."""
    across, down, deep = (-(-whole // part) for whole, part in zip(size, tiling.tile, strict=True))
    blocks = -(-across * down * batch // SM_COUNT)
    operations = 2 * kinds.planes**2 * math.prod(tiling.tile)
    arithmetic = blocks * operations * SM_COUNT / (tiling.rate * 1e12)
    threads = blocks * math.prod(tiling.tile) // math.prod(tiling.thread_shape or ())
    if threads < 256:  # Each of an SM's four schedulers has one warp at most, and waits with it.
        arithmetic *= 1.15
    # Tensor cores have several tiles on their way at once. Filling the pipeline takes about a tile.
    return (deep + 1) * max(arithmetic, LATENCY_SECONDS / (2 if kinds.tensor_cores else 1))


@functools.lru_cache(maxsize=1024)
def choose_traits(
    kinds: Types,
    tilings: tuple[Tiling, ...],
    storage: tuple[Storage, Storage, Storage, Storage],
    residue_first: bool,
) -> GemmTraits:
    """Build traits for the first of the tilings that can work, or say why the first cannot."""
    kind, refusals = TensorCoreTraits if kinds.tensor_cores else GemmTraits, []
    for tile, thread_shape, _ in tilings:
        for share in [thread_shape] if thread_shape else _thread_shapes(kinds, tile):
            try:
                return _traits(kind, *kinds[:3], tile, share, *storage, residue_first, kinds.planes)
            except ValueError as refusal:
                refusals.append(refusal)
    raise refusals[0]


@functools.lru_cache(maxsize=1024)
def _traits(kind: type[GemmTraits], *fields: Any) -> GemmTraits:
    return kind(*fields)


def _thread_shapes(kinds: Types, tile: GemmShape) -> Iterator[GemmShape]:
    """Offer large shares first, for their reuse, unless they leave a block too few threads."""
    largest = 64 if kinds.planes == 1 else 128 // kinds.accumulate.itemsize
    largest = 128 if kinds.tensor_cores else largest
    largest = min(largest, max(16, tile.m * tile.n // 128))
    shares = [
        (m, n)
        for m in range(16, 0, -1)
        for n in range(16, 0, -1)
        if tile.m % (LANES_M * m) == 0 and tile.n % (LANES_N * n) == 0
    ]

    def imbalance(m: int, n: int) -> int:
        """What should be square: a thread's share, or on tensor cores a warp's."""
        return max(m * LANES_M, n * LANES_N) if kinds.tensor_cores else max(m, n)

    shares.sort(key=lambda s: (s[0] * s[1] > largest, abs(s[0] * s[1] - largest), imbalance(*s)))
    # The steps of a tile are unrolled, so a deep tile is dealt out to several warps.
    deepest = 2 * kinds.tilings[0].tile.k
    depths = [tile.k // slices for slices in (1, 2, 4, 8) if tile.k % slices == 0]
    for k in sorted(depths, key=lambda k: abs(k - deepest) if k > deepest else 0):
        for m, n in shares or [(1, 1)]:
            yield GemmShape(m, n, k)
