"""Predicates: one bit per access, saying whether it lies inside the matrix.

A thread works them out once and reuses them for every tile, so its main loop compares no
coordinates. They go four to a byte because the GPUs of 2018 could move that many into predicate
registers with one instruction:

    bit         31 ... 24   23 ... 16   15 .... 8   7 ..... 0
    predicate   ....FEDC    ....BA98    ....7654    ....3210        . is padding
"""

from collections import abc
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from simt import Number, Static, boolean, uint32, unroll
from simt.tile.cursor import Cursor
from simt.tile.shape import Shape


@dataclass(frozen=True)
class PredicateLayout(Static):
    """Which bit of which word holds each of `count` predicates."""

    count: int
    per_byte: int = 4
    start: int = 0

    def __post_init__(self) -> None:
        if self.count < 1:
            raise ValueError(f"a vector holds at least one predicate, not {self.count}")
        if not 0 <= self.start < self.start + self.per_byte <= 8:
            raise ValueError(f"a byte cannot hold {self.per_byte} predicates from bit {self.start}")

    @property
    def byte_count(self) -> int:
        """The bytes that hold predicates."""
        return -(-self.count // self.per_byte)

    @property
    def word_count(self) -> int:
        """The 32-bit words that hold predicates."""
        return -(-self.byte_count // 4)

    @cached_property
    def masks(self) -> tuple[int, ...]:
        """The bits of each word that are not padding."""
        masks = [0] * self.word_count
        for word, bit in map(self.locate, range(self.count)):
            masks[word] |= 1 << bit
        return tuple(masks)

    def locate(self, index: Number) -> tuple[Number, Number]:
        """The word and the bit of one predicate."""
        assert 0 <= index < self.count, "the vector has no such predicate"
        byte = index // self.per_byte
        word = byte // 4 if self.word_count > 1 else 0
        return word, byte % 4 * 8 + self.start + index % self.per_byte


class PredicateConstIterator(Cursor):
    """Reads a vector's predicates in turn. Two iterators are equal if their positions are."""

    def __init__(self, vector: PredicateVector, index: Number = 0) -> None:
        self.vector, self.index = vector, index

    def __getitem__(self, distance: Number) -> Number:
        return self.vector[self.index + distance]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PredicateConstIterator) and self.index == other.index

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.vector} at {self.index})"


class PredicateIterator(PredicateConstIterator):
    """Reads and writes a vector's predicates in turn."""

    def __setitem__(self, distance: Number, value: Number) -> None:
        self.vector[self.index + distance] = value

    def set(self, value: Number = True) -> None:
        """Write the predicate here."""
        self[0] = value


class TrivialIterator(Cursor):
    """Stands in for predicates where every access is valid, and costs nothing."""

    def __getitem__(self, distance: Number) -> Number:
        return True

    def __iadd__(self, distance: Number) -> Self:
        return self

    def __repr__(self) -> str:
        return "TrivialIterator()"


class PredicateVector:
    """`count` predicates, packed `per_byte` to a byte from bit `start` on. They begin as `value`.

    >>> predicates = PredicateVector(6, value=False)
    >>> predicates[0] = predicates[5] = True
    >>> predicates, hex(predicates.words[0])
    (PredicateVector(100001), '0x201')
    """

    Storage = uint32
    ConstIterator = PredicateConstIterator
    Iterator = PredicateIterator
    TrivialIterator = TrivialIterator

    def __init__(self, count: int, per_byte: int = 4, start: int = 0, value: Number = True) -> None:
        self.layout = PredicateLayout(count, per_byte, start)
        self.words = [uint32(0) for _ in range(self.layout.word_count)]
        self.fill(value)

    def fill(self, value: Number = True) -> None:
        """Set or clear every bit, padding included."""
        for i in unroll(range(len(self.words))):
            self.words[i] = uint32(0xFFFFFFFF if value else 0)

    def __getitem__(self, index: Number) -> Number:
        word, bit = self.layout.locate(index)
        return uint32(self.words[word] & uint32(1 << bit)) != uint32(0)

    at = __getitem__

    def set(self, index: Number, value: Number = True) -> None:
        """Write one predicate."""
        word, bit = self.layout.locate(index)
        others = self.words[word] & uint32(~(1 << bit))
        self.words[word] = uint32(others | uint32(boolean(value)) << bit)

    __setitem__ = set

    def is_zero(self) -> Number:
        """Tell whether every predicate is false, whatever the padding holds."""
        set_bits = [uint32(self.words[i] & self.layout.masks[i]) for i in range(len(self.words))]
        return not any(set_bits)

    def __iand__(self, other: PredicateVector) -> Self:
        for i in self._words_shared_with(other):
            self.words[i] = uint32(self.words[i] & other.words[i])
        return self

    def __ior__(self, other: PredicateVector) -> Self:
        for i in self._words_shared_with(other):
            self.words[i] = uint32(self.words[i] | other.words[i])
        return self

    def _words_shared_with(self, other: PredicateVector) -> tuple[int, ...]:
        if self.layout != other.layout:
            raise ValueError(f"cannot combine {self.layout} with {other.layout}")
        return unroll(range(len(self.words)))

    def begin(self) -> PredicateIterator:
        """An iterator at the first predicate."""
        return PredicateIterator(self, 0)

    def end(self) -> PredicateIterator:
        """An iterator just past the last predicate."""
        return PredicateIterator(self, len(self))

    def const_begin(self) -> PredicateConstIterator:
        """A read-only iterator at the first predicate."""
        return PredicateConstIterator(self, 0)

    def const_end(self) -> PredicateConstIterator:
        """A read-only iterator just past the last predicate."""
        return PredicateConstIterator(self, len(self))

    def __len__(self) -> int:
        return self.layout.count

    def __iter__(self) -> abc.Iterator[bool]:
        return (bool(self[i]) for i in range(len(self)))

    @property
    def bits(self) -> str:
        """The predicates as text, predicate 0 first. Only the host has text."""
        return "".join("01"[bit] for bit in self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.bits})"


class PredicateTileAdapter:
    """Addresses predicates by the iteration (d, h, w, c) that they guard."""

    def __init__(self, predicates: PredicateVector, iterations: Shape) -> None:
        self.predicates, self.iterations = predicates, iterations

    def at(self, d: Number, h: Number, w: Number, c: Number = 0) -> Number:
        """Read one predicate."""
        return self.predicates[self.iterations.offset(d, h, w, c)]

    def set(self, d: Number, h: Number, w: Number, c: Number, value: Number) -> None:
        """Write one predicate."""
        self.predicates[self.iterations.offset(d, h, w, c)] = value

    def __repr__(self) -> str:
        return f"PredicateTileAdapter({self.predicates} as {self.iterations})"
