"""Run the real tile iterators on the host, one thread at a time, and note where they go.

Nothing here knows how a thread map or a predicate is computed. Each iterator walks a matrix that is
never read, whose rows are so far apart that a pointer's offset tells its row and its column.
"""

import operator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import simt
from simt import tile
from simt.tile.bounds import NO_EDGE
from simt.tile.gemm_shared import GemmSharedTileTraits
from simt.tile.gemm_swizzled import SwizzledTileTraits

PITCH = 1 << 32
MAX_TILE_ELEMENTS = 1 << 16
type Pair = tuple[int, int]


class Walk(NamedTuple):
    """One tile's accesses. The arrays are (threads, accesses), in the order they are made."""

    corner: Pair  # the tile's first row and column
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    size: int  # the elements of one access
    moved: NDArray[np.int64]  # how many of those are read: none if it is predicated off
    guards: list[Guard]  # for each thread, if there is a matrix


class Guard(NamedTuple):
    """A thread's predicates for a tile."""

    predicates: tile.PredicateVector
    before_residue: tile.PredicateVector | None  # if this is the tile that K cuts short
    byte_mask: int | None  # the int8 iterator's `mask_`


@dataclass(frozen=True)
class Subject:
    """What a tile figure is about: traits and, for predicates, the matrix that they walk."""

    traits: Any
    threads: int
    shape: Pair | None = None  # with the contiguous axis last
    name: str = "the matrix"
    axes: tuple[str, str] = ("row", "column")
    residue_first: bool = False  # whether a short last tile is taken before the others

    @staticmethod
    def of(source: Any, operand: str, shape: Any = None, threads: int | None = None) -> Subject:
        """Understand tile traits, an iterator, a GEMM's traits or a GEMM's plan."""
        if (operand := str(operand).upper()) not in ("A", "B"):
            raise ValueError(f'`operand` is "A" or "B", not {operand!r}')
        padding, parts, residue_first = 0, 1, False
        traits, size = getattr(source, "traits", source), getattr(source, "size", None)
        if hasattr(traits, "stream_a"):
            # For a row-major result the kernel computes the transpose, so its A is the user's B.
            swapped = getattr(source, "transposed", False)
            stream = traits.stream_a if (operand == "A") != swapped else traits.stream_b
            gemm, traits, residue_first = traits, stream.global_load, traits.residue_first
            if shape is None and size is not None:
                parts = source.params.parts
                first = int(gemm.part_length(size.k, parts)) if parts > 1 else size.k
                k, which = (first, "first") if first else (size.k, "last")  # which then has all
                _, rows, columns = traits.coord(k, size.m if traits.operand == "A" else size.n)
                # For tensor cores, a plan pads each row with zeros to the end of a vector.
                padding = -columns % traits.access_size if traits.whole_vectors else 0
                shape = rows, columns + padding
        elif isinstance(traits, SwizzledTileTraits):
            raise TypeError("a swizzled tile has no thread map; draw a profile of it with `banks`")
        elif isinstance(traits, tile.GemmGlobalTileTraits):
            operand = traits.operand
        elif not isinstance(traits, tile.TileTraits):
            raise TypeError(
                "expected tile traits, such as TileTraitsStandard(Shape(1, 4, 4), threads=8), or "
                f"the result of plan_gemm(a, b), not {type(source).__name__}"
            )
        if not (threads := threads or traits.threads):
            raise ValueError("these traits do not say how many threads share them; give `threads`")
        if traits.tile.hwc > MAX_TILE_ELEMENTS or not 1 <= threads <= 1024:
            raise ValueError(
                f"a figure takes up to 1,024 threads and {MAX_TILE_ELEMENTS:,} elements"
            )
        subject = Subject(traits, threads, None if shape is None else _extents(shape))
        if not isinstance(traits, tile.GemmGlobalTileTraits):
            return subject
        x = "m" if operand == "A" else "n"
        name = f"{operand} with its padding" if padding else operand
        name = f"the {which} of {parts} parts of {name}" if parts > 1 else name
        axes = (x, "k") if traits.k_contiguous else ("k", x)
        return replace(subject, name=name, axes=axes, residue_first=residue_first)

    @property
    def tile_shape(self) -> Pair:
        """A tile's rows and columns."""
        return self.traits.tile.h, self.traits.tile.wc

    @property
    def along(self) -> int:
        """The axis along which one tile follows another: 0 for down, 1 for across."""
        return int(self.traits.advance == "W")

    def require_matrix(self) -> Pair:
        """Check that there is a matrix to be guarded, and return its shape."""
        if isinstance(self.traits, GemmSharedTileTraits | tile.GemmGlobalTileCdTraits):
            raise TypeError(f"{type(self.traits).__name__} do not tile a matrix; try thread_map")
        if self.shape is None:
            raise ValueError(
                "give the matrix's `shape`, (rows, columns), to say where its edges are"
            )
        return self.shape

    def walk(self, corner: Pair = (0, 0), tiles: int = 1) -> list[Walk]:
        """Run every thread over some tiles in a row, starting from `corner`."""
        corners = [corner]
        for _ in range(tiles - 1):
            corners.append(self._moved(corners[-1], self.tile_shape[self.along]))
        runs = [self._run(thread, corners) for thread in range(self.threads)]
        walks = []
        for start, of_tile in zip(corners, zip(*runs, strict=True), strict=True):
            offsets, sizes, moved = np.array([made for made, _ in of_tile]).transpose(2, 0, 1)
            shared = isinstance(self.traits, GemmSharedTileTraits)
            rows, columns = np.divmod(offsets, self.traits.tile.wc if shared else PITCH)
            guards = [guard for _, guard in of_tile if guard]
            walks.append(Walk(start, rows, columns, int(sizes.max()), moved, guards))
        return walks

    def _moved(self, corner: Pair, distance: int) -> Pair:
        return corner[0] + distance * (1 - self.along), corner[1] + distance * self.along

    def _run(self, thread: int, corners: list[Pair]) -> list[tuple[Any, Guard | None]]:
        """An iterator with no edges finds where the accesses are; its twin, which are made."""
        free, guarded = self._iterator(thread, corners[0]), self._iterator(thread, corners[0])
        runs: list[tuple[Any, Guard | None]] = []
        for corner in corners:
            everywhere = made = _accesses(free, None)
            guard = self._guard(guarded, corner) if self.shape else None
            if guard:
                made = _accesses(guarded, guard.predicates)
            noted = [(*x, made[i][1] if i in made else 0) for i, x in everywhere.items()]
            runs.append((noted, guard))
        return runs

    def _iterator(self, thread: int, corner: Pair) -> Any:
        traits, start = self.traits, (0, *corner)
        dtype = getattr(traits, "dtype", None) or simt.int8
        memory = simt.pointer(np.empty(0, dtype.dtype))
        with simt.thread(thread):
            if isinstance(traits, GemmSharedTileTraits):
                return tile.TileLoadIterator(traits, memory)
            if isinstance(traits, tile.GemmGlobalTileCdTraits):
                ref = tile.TensorRef(memory, (1, PITCH))
                return tile.GemmGlobalIteratorCd(traits, ref, (1, NO_EDGE, NO_EDGE))
            if isinstance(traits, tile.GemmGlobalTileTraits):
                masks = isinstance(traits, tile.IgemmGlobalTileTraits) and traits.k_contiguous
                kind = tile.IgemmGlobalIteratorAb if masks else tile.GemmGlobalIteratorAb
                return kind(traits, kind.Params.initialize(traits, memory, PITCH), start)
            params = tile.TileLoadIterator.Params.initialize(traits, memory, 0, PITCH)
            return tile.TileLoadIterator(traits, params, start)

    def _guard(self, iterator: Any, corner: Pair) -> Guard:
        """Set the predicates as a kernel does: a GEMM once, at k = 0, and then for the residue."""
        shape = self.require_matrix()
        if self.traits.whole_vectors and shape[1] % self.traits.access_size:
            raise ValueError(f"these traits promise whole vectors, but {shape[1]} columns cut one")
        if not isinstance(iterator, tile.GemmGlobalIteratorAb):
            return Guard(iterator.make_predicates((1, *shape), (0, *corner)), None, None)
        iterator.initialize_predicates((1, *shape), (0, *self._moved(corner, -corner[self.along])))
        before, left = None, shape[self.along] - corner[self.along]
        if left < self.tile_shape[self.along]:
            before = deepcopy(iterator.predicates)
            iterator.residue(left)
        mask = int(iterator.mask_) if hasattr(iterator, "mask_") else None
        return Guard(deepcopy(iterator.predicates), before, mask)


def _accesses(iterator: Any, predicates: Any) -> dict[int, Pair]:
    """Walk one tile. Return each access's offset and length, by its place in the fragment."""
    found = {}

    def note(index: int, at: simt.Pointer, size: int, alignment: int, count: int | None) -> None:
        found[int(index)] = at.offset, size if count is None else int(np.clip(count, 0, size))

    iterator.walk(note, predicates)
    return found


def _extents(shape: Any) -> Pair:
    try:
        rows, columns = map(operator.index, getattr(shape, "shape", shape))
    except TypeError, ValueError:
        rows = columns = 0
    if not 0 < min(rows, columns) <= max(rows, columns) < NO_EDGE:
        raise ValueError(f"a matrix's shape is two positive integers, not {shape!r}")
    return rows, columns
