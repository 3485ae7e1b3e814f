"""Tile iterators move a tile between memory and the fragments of a block's threads.

An iterator is one thread's pointer. It never multiplies coordinates by strides as it goes: the
distances from each access to the next are worked out once, as increments, and then only added.

    x --inc_w--> x --inc_w--> x
    .-----------inc_h---------'
    x --inc_w--> x --inc_w--> x
    .--------inc_advance------'
    x   the next tile
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import simt
from simt import Array, Number, Pointer, cuda, int32, int64
from simt.tile.bounds import NO_EDGE, RegularTilePredicateFunctor, TilePredicates
from simt.tile.fragment import Fragment
from simt.tile.predicates import PredicateConstIterator, TrivialIterator
from simt.tile.shape import Coord, Point, Shape
from simt.tile.tensor_ref import IDENTITY, TensorRef, TensorView
from simt.tile.traits import IteratorAdvance, TileTraits

Predicates = Any  # a PredicateVector, or one of its iterators
type Visitor = Callable[[Number, Pointer, int, int, Number], None]
ORIGIN = (0, 0, 0)


@dataclass(frozen=True, repr=False)
class TileParams:
    """What all threads' iterators have in common. Strides and increments count elements."""

    pointer: Any = None
    stride_d: Number = 0
    stride_h: Number = 0
    stride_w: Number = 1
    inc_d: Number = 0
    inc_h: Number = 0
    inc_w: Number = 0
    inc_advance: Number = 0

    @staticmethod
    def initialize(
        traits: TileTraits, memory: Any, stride_d: Number, stride_h: Number, stride_w: Number = 1
    ) -> TileParams:
        """Work out the increments for memory with these strides, on the host or in a kernel."""
        tile, delta, last = traits.tile, traits.delta, traits.iterations - 1
        sd, sh, sw = int64(stride_d), int64(stride_h), int64(stride_w)
        # How far the pointer has come at the end of each loop; the next increment takes that back.
        after_w = sw * (delta.w * last.w)
        after_h = sh * (delta.h * last.h) + after_w
        after_d = sh * (delta.d * last.d) + after_h
        if traits.advance is IteratorAdvance.D:
            step = sd * tile.d
        else:
            step = sh * tile.h if traits.advance is IteratorAdvance.H else sw * tile.w
        inc_d, inc_h, inc_w = sh * delta.d - after_h, sh * delta.h - after_w, sw * delta.w
        return TileParams(simt.pointer(memory), sd, sh, sw, inc_d, inc_h, inc_w, step - after_d)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class TileIteratorBase:
    """A thread's place in a tile, and the walk over its accesses.

    `params` may be just a pointer, as for shared memory: the thread then starts at the W of its
    thread offset, and only `immediate_offset_strides` tell its accesses apart.
    """

    Params: Any = TileParams
    BaseParams = TileParams
    Index, LongIndex = int32, int64
    TensorRef = TensorRef
    predicates: Predicates = None  # An iterator may keep its own, which then guard by default.

    def __init__(
        self,
        traits: TileTraits,
        params: Any = None,
        block_offset: Point = ORIGIN,
        thread: Number = None,
    ) -> None:
        self.traits = traits
        self.params = params if isinstance(params, TileParams) else TileParams(params)
        self.thread_offset = traits.thread_offset(cuda.threadIdx.x if thread is None else thread)
        self.block_offset = _point("block_offset", block_offset)
        self.stage = int32(0)
        if traits.tile.d == 2:
            self.to_other_stage = int32(traits.tile.hwc)
        self.pointer = self.params.pointer
        if self.pointer is not None:
            traits.check_dtype(self.pointer.dtype)
            self.pointer += self._distance(self._start(None))

    @classmethod
    def over(cls, traits: TileTraits, tensor: Any, block_offset: Point = ORIGIN) -> Self:
        """Start at (d, h, w) of an array, view or reference, whose last axes are H and W."""
        ref = tensor if isinstance(tensor, TensorRef) else TensorView.of(tensor).ref
        if len(ref.stride) != 2 and (len(ref.stride) != 3 or ref.layout != IDENTITY):
            raise TypeError("a tile iterator walks a tensor with two or three plain strides")
        stride_d = ref.stride[0] if len(ref.stride) == 3 else 0
        params = TileParams.initialize(
            traits, ref.pointer, stride_d, ref.stride[-2], ref.stride[-1]
        )
        if traits.access_size > 1:
            one_column = hasattr(tensor, "shape") and tensor.shape[-1] < 2
            assert params.stride_w == 1 or one_column, "vectors need adjacent columns"
        return cls(traits, params, block_offset)

    def __repr__(self) -> str:
        shared = ("traits", "params")
        own = [f"{name}={value}" for name, value in vars(self).items() if name not in shared]
        return f"{type(self).__name__}({', '.join(own)})"

    # What the traits and the memory imply.

    @property
    def dtype(self) -> Any:
        """The type of an element, in memory and in fragments."""
        return self.pointer.dtype

    @property
    def fragment_element(self) -> Any:
        """What a fragment is made of: numbers of `dtype`, unless a subclass loads matrices."""
        return self.dtype

    @property
    def tile(self) -> Shape:
        """The block's tile."""
        return self.traits.tile

    @property
    def iterations(self) -> Shape:
        """The accesses that this thread makes per tile."""
        return self.traits.iterations

    @property
    def delta(self) -> Shape:
        """The distance between them."""
        return self.traits.delta

    @property
    def access_size(self) -> int:
        """The elements of one access."""
        return self.traits.access_size

    @property
    def access_bytes(self) -> int:
        """The size of one access."""
        return int(self.access_size * self.dtype.itemsize)

    @property
    def requires_load_fence(self) -> bool:
        """With one stage, a barrier must part its readers from its next writers."""
        return self.tile.d == 1

    def make_fragment(self) -> Fragment:
        """Declare registers for this thread's share of a tile."""
        return Fragment(self.pointer.dtype, self.traits.fragment_shape.count)

    def make_storage(self) -> Array:
        """Declare shared memory for a whole tile."""
        return cuda.shared.array(self.traits.tile.count, self.pointer.dtype)

    # Predicates.

    def make_predicates(
        self, bounds: Any = None, block_offset: Point | None = None
    ) -> TilePredicates:
        """Declare a predicate per access: all true, or as `initialize_predicates` sets them."""
        predicates = TilePredicates(self.traits.iterations.count)
        if bounds is not None:
            self.compute_predicates(self.traits, predicates, bounds, self._start(block_offset))
        return predicates

    def initialize_predicates(
        self, predicates: Predicates, bounds: Any, block_offset: Point | None = None
    ) -> None:
        """Admit the accesses within `bounds`, a (D, H, W) size, or those that a functor admits.

        They are worked out for the tile at `block_offset`, by default the one it was built at.
        """
        self.compute_predicates(self.traits, predicates, bounds, self._start(block_offset))

    @staticmethod
    def compute_predicates(
        traits: TileTraits, predicates: Predicates, bounds: Any, offset: Point
    ) -> None:
        """`initialize_predicates` for a thread whose first access is at `offset`."""
        start, iterations = Coord(*offset), traits.iterations
        admits = bounds
        if not callable(bounds):
            admits = RegularTilePredicateFunctor(traits.delta, _point("bounds", bounds))
        for d in range(iterations.d):
            for h in range(iterations.h):
                for w in range(iterations.w):
                    index = (d * iterations.h + h) * iterations.w + w
                    predicates[index] = admits(Coord(d, h, w), start)

        vector, left = _vector(predicates), NO_EDGE
        if traits.access_size > 1 and isinstance(admits, RegularTilePredicateFunctor):
            if traits.whole_vectors:
                assert admits.bounds[2] % traits.access_size == 0, "the edge cuts a vector"
            elif not isinstance(vector, TilePredicates):
                raise TypeError("an edge can cut a vector, which only make_predicates() can record")
            assert start[2] >= 0 or start[2] % traits.access_size == 0, "column 0 cuts a vector"
            left = min(admits.bounds[2] - start[2], NO_EDGE)
        if isinstance(vector, TilePredicates):
            vector.columns_left = int32(left)

    def valid(self, d: Number, h: Number, w: Number, c: Number = 0) -> Number:
        """Whether to make this access. Only an iterator with predicates of its own says no."""
        return True

    # Moving.

    def inc_w(self) -> None:
        """Move to the next access in the row."""
        self.pointer += self.params.inc_w

    def inc_h(self) -> None:
        """Move from the last access of a row to the first of the next."""
        self.pointer += self.params.inc_h

    def inc_d(self) -> None:
        """Move from the last access of a group of rows to the first of the next."""
        self.pointer += self.params.inc_d

    def inc_advance(self) -> None:
        """Move from the last access of a tile to the first of the next."""
        self.pointer += self.params.inc_advance

    def inc_stage(self) -> None:
        """Move to the tile's next stage, and from the last back to the first."""
        tile = self.traits.tile
        if tile.d == 2:  # Double buffering, in two instructions: there and back again.
            self.pointer += self.to_other_stage
            self.to_other_stage, self.stage = int32(-self.to_other_stage), int32(1 - self.stage)
        elif tile.d > 2:
            wraps = self.stage == tile.d - 1
            self.pointer += int32(tile.hwc - tile.count if wraps else tile.hwc)
            self.stage = int32(0 if wraps else self.stage + 1)

    def stride_advance(self) -> Number:
        """The stride of a column if tiles advance along W, otherwise of a row."""
        along_w = self.traits.advance is IteratorAdvance.W
        return self.params.stride_w if along_w else self.params.stride_h

    def add_pointer_offset(self, elements: Number) -> None:
        """Move by a number of elements. Predicates stay as they are."""
        self.pointer += elements

    def __iadd__(self, offset: Point) -> Self:
        self.pointer += self._distance(offset)
        return self

    def _start(self, block_offset: Point | None) -> Point:
        d, h, w = (
            self.block_offset if block_offset is None else _point("block_offset", block_offset)
        )
        return d + self.thread_offset[0], h + self.thread_offset[1], w + self.thread_offset[2]

    def _distance(self, offset: Point) -> Number:
        d, h, w = offset
        params = self.params
        return int64(d) * params.stride_d + int64(h) * params.stride_h + int64(w) * params.stride_w

    # Accesses.

    def address(self, d: Number, h: Number, w: Number, c: Number = 0) -> Pointer:
        """Where an access starts, once the increments have brought the pointer to it."""
        start: Pointer = self.pointer + self.traits.immediate_offset_strides.dot(d, h, w, c)
        return start

    def walk(self, visit: Visitor, predicates: Predicates = None) -> None:
        """Visit the valid accesses of one tile, and move to the next tile.

        `visit` takes the arguments of `Fragment.load`. It is given a `count` only in the few
        threads whose vectors the edge cuts, so the rest pay one test per access.
        """
        guard = self.predicates if predicates is None else predicates
        vector = _vector(guard)
        may_be_cut = self.traits.cuts_vectors and isinstance(vector, TilePredicates)
        if may_be_cut and vector.cut_elements(self.traits) != 0:
            self._walk(visit, guard, vector.columns_left)
        else:
            self._walk(visit, TrivialIterator() if guard is None else guard, None)

    def _walk(self, visit: Visitor, predicates: Predicates, columns_left: Number) -> None:
        traits = self.traits
        iterations, size = traits.iterations, traits.access_size
        for d in range(iterations.d):
            for h in range(iterations.h):
                for w in range(iterations.w):
                    access = (d * iterations.h + h) * iterations.w + w
                    count = None if columns_left is None else columns_left - w * traits.delta.w
                    if predicates[access]:
                        for c in range(iterations.c):
                            index = (access * iterations.c + c) * size
                            visit(index, self.address(d, h, w, c), size, traits.alignment, count)
                    if w < iterations.w - 1:
                        self.inc_w()
                if h < iterations.h - 1:
                    self.inc_h()
            if d < iterations.d - 1:
                self.inc_d()
        self.inc_advance()

    def _visit_one(self, visit: Visitor, d: Number, h: Number, w: Number, c: Number) -> None:
        traits = self.traits
        index = traits.iterations.offset(d, h, w, c) * traits.access_size
        visit(index, self.address(d, h, w, c), traits.access_size, traits.alignment, None)

    def _visit_step(self, visit: Visitor, d: Number) -> None:
        traits = self.traits
        iterations, size = traits.iterations, traits.access_size
        for h in range(iterations.h):
            for w in range(iterations.w):
                for c in range(iterations.c):
                    index = ((h * iterations.w + w) * iterations.c + c) * size
                    visit(index, self.address(d, h, w, c), size, traits.alignment, None)


class TileLoadIterator(TileIteratorBase):
    """Reads tiles into fragments. An access that is predicated off leaves its elements alone.

    >>> import numpy as np
    >>> from simt.tile import TileTraitsStandard
    >>> matrix = np.arange(12, dtype=np.int32).reshape(3, 4)
    >>> with simt.thread(5):
    ...     source = TileLoadIterator.over(TileTraitsStandard(Shape(1, 4, 4), threads=8), matrix)
    >>> fragment, predicates = source.make_fragment(), source.make_predicates((1, 3, 4))
    >>> source.load(fragment, predicates)
    >>> predicates, fragment
    (TilePredicates(10), Fragment(int32, [5, 0]))
    """

    def load_post_increment(self, fragment: Fragment, predicates: Predicates = None) -> None:
        """Read this thread's share of the tile, and move to the next tile."""
        self.walk(fragment.load, predicates)

    def load(self, fragment: Fragment, predicates: Predicates = None) -> None:
        """Read this thread's share of the tile, and stay."""
        start = self.pointer
        self.load_post_increment(fragment, predicates)
        self.pointer = start

    def load_step(self, fragment: Fragment, d: Number) -> None:
        """Read the accesses (d, h, w, c) for one `d`, by immediate offsets alone."""
        self._visit_step(fragment.load, d)

    def load_element(
        self, fragment: Fragment, d: Number, h: Number, w: Number, c: Number = 0
    ) -> None:
        """Make one access, valid or not, into its place in the fragment."""
        self._visit_one(fragment.load, d, h, w, c)


class TileStoreIterator(TileLoadIterator):
    """Writes fragments to tiles. It can read them too."""

    def store_post_increment(self, fragment: Fragment, predicates: Predicates = None) -> None:
        """Write this thread's share of the tile, and move to the next tile."""
        self.walk(fragment.store, predicates)

    def store(self, fragment: Fragment, predicates: Predicates = None) -> None:
        """Write this thread's share of the tile, and stay."""
        start = self.pointer
        self.store_post_increment(fragment, predicates)
        self.pointer = start

    def store_step(self, fragment: Fragment, d: Number) -> None:
        """Write the accesses (d, h, w, c) for one `d`, by immediate offsets alone."""
        self._visit_step(fragment.store, d)

    def store_element(
        self, fragment: Fragment, d: Number, h: Number, w: Number, c: Number = 0
    ) -> None:
        """Make one access, valid or not, from its place in the fragment."""
        self._visit_one(fragment.store, d, h, w, c)


def _point(name: str, axes: Point) -> Coord:
    if len(axes) != 3:
        raise ValueError(f"`{name}` has three axes, (D, H, W), and not {len(axes)}")
    return Coord(*axes)


def _vector(predicates: Predicates) -> Any:
    return predicates.vector if isinstance(predicates, PredicateConstIterator) else predicates
