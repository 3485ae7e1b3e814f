"""A zip is a pair that acts as one: it passes each call to `first`, then to `second`.

Code written for one matrix then handles two, such as the real and imaginary planes of a complex
one. The halves may differ in type and length, and may be zips themselves.
"""

from dataclasses import dataclass
from typing import Any, Self

from simt import Number
from simt.tile.fragment import Fragment
from simt.tile.iterators import Predicates
from simt.tile.shape import Coord, Point


@dataclass(frozen=True)
class ZipFragment:
    """Two fragments, or two `FragmentType`s."""

    first: Any
    second: Any

    def clear(self) -> None:
        """Set every element of both to zero."""
        self.first.clear()
        self.second.clear()


@dataclass(frozen=True)
class ZipTensorRef:
    """Two references."""

    first: Any
    second: Any


def make_fragment(kind: Any) -> Any:
    """Declare a fragment of a `FragmentType`, or of a zip of them."""
    if isinstance(kind, ZipFragment):
        return ZipFragment(make_fragment(kind.first), make_fragment(kind.second))
    return Fragment(kind.dtype, kind.size, kind.packed)


@dataclass(frozen=True)
class ZipConvert:
    """Two converters.

    >>> from simt.tile import Convert, Copy
    >>> both = ZipConvert(Convert("float32", "int32", 2), Copy("int8", 1))
    >>> both(ZipFragment(Fragment.of("float32", [1.5, -2.5]), Fragment.of("int8", [7])))
    ZipFragment(first=Fragment(int32, [1, -2]), second=Fragment(int8, [7]))
    """

    first: Any
    second: Any

    @property
    def input_fragment(self) -> ZipFragment:
        """The types that the halves take."""
        return ZipFragment(self.first.input_fragment, self.second.input_fragment)

    @property
    def output_fragment(self) -> ZipFragment:
        """The types that the halves give."""
        return ZipFragment(self.first.output_fragment, self.second.output_fragment)

    def transform(self, source: ZipFragment, target: ZipFragment) -> None:
        """Fill each half of `target` from that half of `source`."""
        self.first.transform(source.first, target.first)
        self.second.transform(source.second, target.second)

    def __call__(self, source: ZipFragment) -> Any:
        """Transform into a new pair of fragments."""
        target = make_fragment(self.output_fragment)
        self.transform(source, target)
        return target


class ZipTileIterator:
    """Two iterators with one thread map, and so one set of predicates: those of `first`."""

    def __init__(self, first: Any, second: Any) -> None:
        self.first, self.second = first, second

    def __repr__(self) -> str:
        return f"ZipTileIterator({self.first}, {self.second})"

    @property
    def traits(self) -> Any:
        """The thread map."""
        return self.first.traits

    @property
    def predicates(self) -> Predicates:
        """The predicates that `first` keeps for itself, if it does."""
        return self.first.predicates

    def make_fragment(self) -> ZipFragment:
        """Declare registers for this thread's share of both tiles."""
        return ZipFragment(self.first.make_fragment(), self.second.make_fragment())

    def make_predicates(self, *bounds_and_offset: Any) -> Predicates:
        """As for `first`."""
        return self.first.make_predicates(*bounds_and_offset)

    def initialize_predicates(self, *arguments: Any) -> None:
        """As for `first`."""
        self.first.initialize_predicates(*arguments)

    def residue(self, k: Number) -> None:
        """As for `first`."""
        self.first.residue(k)

    def stride_advance(self) -> Coord:
        """The pair of strides along which the tiles advance. It can be scaled by a number."""
        return Coord(self.first.stride_advance(), self.second.stride_advance())

    def add_pointer_offset(self, elements: tuple[Any, Any]) -> None:
        """Move each half by its own number of elements."""
        self.first.add_pointer_offset(elements[0])
        self.second.add_pointer_offset(elements[1])

    def __iadd__(self, offset: Point) -> Self:
        self.first.__iadd__(offset)
        self.second.__iadd__(offset)
        return self

    def inc_stage(self) -> None:
        """Move both to their next stage."""
        self.first.inc_stage()
        self.second.inc_stage()

    def load_post_increment(self, fragment: ZipFragment, predicates: Predicates = None) -> None:
        """Read both tiles, and move to the next."""
        self.first.load_post_increment(fragment.first, predicates)
        self.second.load_post_increment(fragment.second, self._shared(predicates))

    def load(self, fragment: ZipFragment, predicates: Predicates = None) -> None:
        """Read both tiles, and stay."""
        self.first.load(fragment.first, predicates)
        self.second.load(fragment.second, self._shared(predicates))

    def load_step(self, fragment: ZipFragment, d: Number) -> None:
        """Read one step of both tiles."""
        self.first.load_step(fragment.first, d)
        self.second.load_step(fragment.second, d)

    def store_post_increment(self, fragment: ZipFragment, predicates: Predicates = None) -> None:
        """Write both tiles, and move to the next."""
        self.first.store_post_increment(fragment.first, predicates)
        self.second.store_post_increment(fragment.second, self._shared(predicates))

    def store(self, fragment: ZipFragment, predicates: Predicates = None) -> None:
        """Write both tiles, and stay."""
        self.first.store(fragment.first, predicates)
        self.second.store(fragment.second, self._shared(predicates))

    def store_step(self, fragment: ZipFragment, d: Number) -> None:
        """Write one step of both tiles."""
        self.first.store_step(fragment.first, d)
        self.second.store_step(fragment.second, d)

    def _shared(self, predicates: Predicates) -> Predicates:
        return self.predicates if predicates is None else predicates
