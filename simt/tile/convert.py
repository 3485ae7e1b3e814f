"""Transformers turn one fragment into another without touching memory.

They change the elements' type, or their order: a thread loads elements in the order that global
memory has them, and the multiply instruction may want another.
"""

from dataclasses import dataclass
from typing import Any

from simt import Number, Static, byte_perm, float16, float32, int8, unroll
from simt.tile.fragment import Fragment, FragmentType
from simt.tile.shape import Shape


@dataclass(frozen=True, init=False)
class Convert(Static):
    """Casts `size` elements: floats truncate to integers, integers wrap, the rest rounds to even.

    >>> Convert("float32", "int8", 2)(Fragment.of("float32", [-1.9, 300]))
    Fragment(int8, [-1, 44])
    """

    input_fragment: FragmentType
    output_fragment: FragmentType

    def __init__(self, input_dtype: Any, output_dtype: Any, size: int) -> None:
        object.__setattr__(self, "input_fragment", FragmentType(input_dtype, size))
        object.__setattr__(self, "output_fragment", FragmentType(output_dtype, size))

    def __repr__(self) -> str:
        source, target = self.input_fragment, self.output_fragment
        return f"{type(self).__name__}({source.size} {source.dtype} to {target.dtype})"

    def convert(self, value: Number) -> Number:
        """Convert one element."""
        return self.output_fragment.dtype(value)

    def transform(self, source: Fragment, target: Fragment, offset: Number = 0) -> None:
        """Fill `target` from the elements of `source` that start at `offset`."""
        self.check(source.type, target.type)
        for i in range(self.output_fragment.size):
            target[i] = self.convert(source[i + offset])

    def __call__(self, source: Fragment) -> Fragment:
        """Transform into a new fragment."""
        target = Fragment(self.output_fragment.dtype, self.output_fragment.size)
        self.transform(source, target)
        return target

    def check(self, source: FragmentType, target: FragmentType) -> None:
        """Refuse fragments that are too short, or of other types."""
        for given, wanted in (source, self.input_fragment), (target, self.output_fragment):
            if given.dtype is not wanted.dtype or given.size < wanted.size:
                raise TypeError(f"{self} was given a fragment of {given.size} {given.dtype}")


class Copy(Convert):
    """Copies `size` elements as they are."""

    def __init__(self, dtype: Any, size: int) -> None:
        super().__init__(dtype, dtype, size)

    def transform(self, source: Fragment, target: Fragment, offset: Number = None) -> None:
        """Fill `target` from the elements of `source` that start at `offset`."""
        if offset is None and source.type == target.type == self.output_fragment:
            for i in range(target.type.register_count):
                target.registers[i] = source.registers[i]
        else:
            super().transform(source, target, 0 if offset is None else offset)


class IgemmFloatToInt8Converter(Convert):
    """Clamps to the range of int8, then truncates toward zero. NaN becomes 127."""

    def __init__(self, size: int) -> None:
        super().__init__(float32, int8, size)

    def convert(self, value: Number) -> Number:
        """Convert one element."""
        capped = value if value < float32(127) else float32(127)
        return int8(max(capped, float32(-128)))


class IgemmInt8ToFloatConverter(Convert):
    """Widens signed bytes to float32."""

    def __init__(self, size: int) -> None:
        super().__init__(int8, float32, size)


@dataclass(frozen=True, init=False, repr=False)
class _Swizzle(Convert):
    """Reorders a packed fragment, seen as `fragment_shape`, by permuting the bytes of words."""

    fragment_shape: Shape

    def __init__(self, dtype: Any, fragment_shape: Shape) -> None:
        super().__init__(dtype, dtype, fragment_shape.count)
        object.__setattr__(self, "fragment_shape", fragment_shape)

    def check(self, source: FragmentType, target: FragmentType) -> None:
        """Refuse fragments whose elements do not share words."""
        super().check(source, target)
        if not (source.packed and target.packed):
            raise TypeError(f"{self} works on packed fragments")


class IgemmSwizzle(_Swizzle):
    """Transposes 4 x 4 blocks of bytes, so that each word holds four values of k for `dp4a`.

    >>> IgemmSwizzle(Shape(1, 4, 1, 4))(Fragment.of("int8", range(16)))
    Fragment(int8, [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15])
    """

    def __init__(self, fragment_shape: Shape) -> None:
        if fragment_shape.h % 4 or fragment_shape.wc % 4:
            raise ValueError(f"a thread that holds {fragment_shape} has no whole 4 x 4 blocks")
        super().__init__(int8, fragment_shape)

    def transform(self, source: Fragment, target: Fragment) -> None:  # type: ignore[override]
        """Fill `target`, which may be `source`."""
        self.check(source.type, target.type)
        shape, words, out = self.fragment_shape, source.registers, target.registers
        pitch = shape.wc // 4
        for block_row in range(shape.d * shape.h // 4):
            for column in range(pitch):
                first = 4 * block_row * pitch + column
                a, b, c, d = [words[first + row * pitch] for row in range(4)]
                # Interleave bytes, a0 b0 a1 b1 and a2 b2 a3 b3, then pairs of bytes.
                ab_low, ab_high = byte_perm(a, b, 0x5140), byte_perm(a, b, 0x7362)
                cd_low, cd_high = byte_perm(c, d, 0x5140), byte_perm(c, d, 0x7362)
                out[first] = byte_perm(ab_low, cd_low, 0x5410)
                out[first + pitch] = byte_perm(ab_low, cd_low, 0x7632)
                out[first + 2 * pitch] = byte_perm(ab_high, cd_high, 0x5410)
                out[first + 3 * pitch] = byte_perm(ab_high, cd_high, 0x7632)


class HgemmSwizzle(_Swizzle):
    """Reorders float16 from [d][row][k] to [k][d][row], so that each word holds two rows."""

    def __init__(self, fragment_shape: Shape) -> None:
        if (fragment_shape.h, fragment_shape.wc) != (2, 2):
            raise ValueError(f"a thread must hold 2 rows by 2 values of k, not {fragment_shape}")
        super().__init__(float16, fragment_shape)

    def transform(self, source: Fragment, target: Fragment) -> None:  # type: ignore[override]
        """Fill `target`, which may be `source`."""
        self.check(source.type, target.type)
        pairs = self.fragment_shape.d
        words = [source.registers[i] for i in range(2 * pairs)]
        for d in unroll(range(pairs)):
            target.registers[d] = byte_perm(words[2 * d], words[2 * d + 1], 0x5410)
            target.registers[pairs + d] = byte_perm(words[2 * d], words[2 * d + 1], 0x7632)
