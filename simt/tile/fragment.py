"""A fragment is one thread's share of a tile, held in its registers.

A register has 32 bits, so narrower elements are packed, the first in the lowest bits. That is how
they lie in memory, and how `dp4a` and `byte_perm` want them:

    registers[0]            registers[1]
    | 3 | 2 | 1 | 0 |       | 7 | 6 | 5 | 4 |       int8 elements
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from simt import (
    Number,
    Pointer,
    Static,
    bitcast,
    cuda,
    load_vector,
    store_vector,
    types,
    uint32,
    unroll,
)
from simt.tile.shape import Shape


@dataclass(frozen=True)
class FragmentType(Static):
    """What a fragment holds, and how that maps to registers."""

    dtype: Any
    size: int
    packed: bool = True

    def __post_init__(self) -> None:
        dtype = types.scalar(self.dtype)
        if self.size < 1:
            raise ValueError(f"a fragment holds at least one element, not {self.size}")
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "packed", self.packed and dtype.itemsize < 4 and dtype.kind != "b")

    @property
    def per_register(self) -> int:
        """How many elements share a register."""
        return 4 // self.dtype.itemsize if self.packed else 1

    @property
    def register_count(self) -> int:
        """How many registers the elements fill."""
        return -(-self.size // self.per_register)

    @property
    def register_dtype(self) -> types.Scalar:
        """The type of one register."""
        return uint32 if self.packed else types.scalar(self.dtype)

    @property
    def bits(self) -> types.Scalar:
        """The unsigned type as wide as one packed element."""
        return types.scalar(f"u{self.dtype.itemsize}")

    def locate(self, index: Number) -> tuple[Number, Number]:
        """The register and the lowest bit of a packed element."""
        if self.size % self.per_register:  # The last register has room for more than there are.
            assert -self.size <= index < self.size, "the fragment has no such element"
            index %= self.size
        return index // self.per_register, index % self.per_register * self.dtype.bitwidth


class Fragment:
    """A flat array of registers, uninitialised until it is cleared or loaded.

    >>> fragment = Fragment.of("int8", [1, 2, 3, -1])
    >>> fragment, hex(fragment.registers[0])
    (Fragment(int8, [1, 2, 3, -1]), '0xff030201')
    """

    def __init__(self, dtype: Any, size: int, packed: bool = True) -> None:
        self.type = FragmentType(dtype, size, packed)
        self.registers = cuda.local.array(self.type.register_count, self.type.register_dtype)
        if self.type.packed:
            self.clear()  # Setting one element reads the others in its register.

    @staticmethod
    def of(dtype: Any, values: Sequence[Number]) -> Fragment:
        """Make a fragment that holds these values."""
        fragment = Fragment(dtype, len(values))
        for i in unroll(range(len(values))):
            fragment[i] = values[i]
        return fragment

    @property
    def dtype(self) -> Any:
        """The type of an element."""
        return self.type.dtype

    def __len__(self) -> int:
        return self.type.size

    def __iter__(self) -> Iterator[Number]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Fragment({self.dtype}, [{', '.join(map(str, self))}])"

    def __getitem__(self, index: Number) -> Number:
        kind = self.type
        if not kind.packed:
            return self.registers[index]
        register, shift = kind.locate(index)
        return bitcast(kind.bits(self.registers[register] >> shift), kind.dtype)

    def __setitem__(self, index: Number, value: Number) -> None:
        kind = self.type
        if not kind.packed:
            self.registers[index] = kind.dtype(value)
        else:
            register, shift = kind.locate(index)
            others = self.registers[register] & uint32(~((2**kind.dtype.bitwidth - 1) << shift))
            bits = uint32(bitcast(kind.dtype(value), kind.bits))
            self.registers[register] = others | uint32(bits << shift)

    def clear(self) -> None:
        """Set every element to zero."""
        for i in range(self.type.register_count):
            self.registers[i] = 0

    def load(
        self, index: Number, source: Pointer, size: int, alignment: int, count: Number = None
    ) -> None:
        """Fill `size` elements from `index` on, reading `alignment` of them at a time.

        Given a `count`, only that many lie inside the matrix. They are read singly, and the rest
        become zero.
        """
        kind = self._matching(source)
        if count is not None:
            for i in range(size):
                self[index + i] = source[i] if i < count else kind.dtype(0)
        elif alignment < kind.per_register:
            for i in range(0, size, alignment):
                values = load_vector(source, i, alignment)
                for j in unroll(range(alignment)):
                    self[index + i + j] = values[j]
        else:
            first, width = index // kind.per_register, alignment // kind.per_register
            for i in range(0, size // kind.per_register, width):
                values = load_vector(source.view(kind.register_dtype), i, width)
                for j in unroll(range(width)):
                    self.registers[first + i + j] = values[j]

    def store(
        self, index: Number, target: Pointer, size: int, alignment: int, count: Number = None
    ) -> None:
        """Write elements by the rules of `load`. Those past `count` are not written."""
        kind = self._matching(target)
        if count is not None:
            for i in range(size):
                if i < count:
                    target[i] = self[index + i]
        elif alignment < kind.per_register:
            for i in range(0, size, alignment):
                store_vector(target, i, tuple([self[index + i + j] for j in range(alignment)]))
        else:
            first, width = index // kind.per_register, alignment // kind.per_register
            for i in range(0, size // kind.per_register, width):
                values = tuple([self.registers[first + i + j] for j in range(width)])
                store_vector(target.view(kind.register_dtype), i, values)

    def _matching(self, memory: Pointer) -> FragmentType:
        if memory.dtype is not self.type.dtype:
            raise TypeError(f"the fragment holds {self.dtype} and the memory {memory.dtype}")
        return self.type


class FragmentConstIterator:
    """Reads a fragment as the accesses that filled it: tuples of `access_size` elements.

    >>> FragmentConstIterator(Fragment.of("int32", range(8)), Shape(1, 2, 2), 2).at(0, 1, 0)
    (np.int32(4), np.int32(5))
    """

    def __init__(self, fragment: Fragment, iterations: Shape, access_size: int = 1) -> None:
        self.fragment, self.iterations = fragment, iterations
        self.fragment_shape = iterations * Shape(c=access_size)
        if self.fragment_shape.count > len(fragment):
            raise ValueError(f"{self.fragment_shape} does not fit in {len(fragment)} elements")

    @property
    def access_size(self) -> int:
        """The elements of one access."""
        return self.fragment_shape.c // self.iterations.c

    def __getitem__(self, access: Number) -> tuple[Number, ...]:
        size = self.access_size
        return tuple([self.fragment[access * size + i] for i in range(size)])

    def at(self, d: Number, h: Number, w: Number, c: Number = 0) -> tuple[Number, ...]:
        """The elements of the access made at this iteration."""
        return self[self.iterations.offset(d, h, w, c)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.fragment} as {self.fragment_shape})"


class FragmentIterator(FragmentConstIterator):
    """Reads and writes a fragment, one access at a time."""

    def __setitem__(self, access: Number, values: Sequence[Number]) -> None:
        for i in unroll(range(self.access_size)):
            self.fragment[access * self.access_size + i] = values[i]

    def set(self, values: Sequence[Number], d: Number, h: Number, w: Number, c: Number = 0) -> None:
        """Replace the elements of the access made at this iteration."""
        self[self.iterations.offset(d, h, w, c)] = values
