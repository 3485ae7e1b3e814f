"""The types a register can have: a number, or a pointer to numbers.

As in Numba, a type has three more uses: `float32(x)` casts, `float32[:, ::1]` describes an array,
and `float32(float32, int32)` describes a function.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simt.ir.numerics import convert


class Scalar:
    """A number type. There is one instance of each, so `is` compares them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.dtype = np.dtype(name)
        self.type = self.dtype.type
        self.kind: str = self.dtype.kind  # numpy's letters: b, i, u, f or c
        self.itemsize: int = self.dtype.itemsize
        self.bitwidth = 8 * self.itemsize

    def __call__(self, *values: Any) -> Any:
        """Cast one number as a kernel would; given types instead, build a signature."""
        if all(isinstance(value, Declared) for value in values):
            return Signature(self, values)
        (value,) = values
        if isinstance(value, int):
            value = np.int64(value) if -(2**63) <= value < 2**63 else np.uint64(value % 2**64)
        with np.errstate(all="ignore"):
            return convert(np.asarray(value), self.dtype)[()]

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> ArrayType:
        axes = axes if isinstance(axes, tuple) else (axes,)
        layout = "C" if axes[-1].step == 1 else "F" if axes[0].step == 1 else "A"
        return ArrayType(self, len(axes), layout)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return scalar, (self.name,)


@dataclass(frozen=True)
class PointerType:
    """The address of an element. As a number it is 64 bits wide and counts bytes."""

    element: Scalar

    dtype: ClassVar[np.dtype[Any]] = np.dtype(np.int64)
    kind: ClassVar[str] = "p"
    itemsize: ClassVar[int] = 8

    def __repr__(self) -> str:
        return f"{self.element}*"


class _Compound:
    def __call__(self: Any, *args: Declared) -> Signature:
        """Build the signature of a function that returns this."""
        return Signature(self, args)


@dataclass(frozen=True)
class TupleType(_Compound):
    """A tuple, in a signature."""

    items: tuple[Declared, ...]


@dataclass(frozen=True)
class ArrayType(_Compound):
    """An array argument. Layout C or F promises a unit stride on the last or first axis."""

    dtype: Scalar
    ndim: int
    layout: str

    def __repr__(self) -> str:
        axes = [":"] * self.ndim
        if axes and self.layout != "A":
            axes[-1 if self.layout == "C" else 0] = "::1"
        return f"{self.dtype}[{', '.join(axes)}]"


@dataclass(frozen=True)
class Signature:
    """The declared types of a function. A return type of None is `void`, or left to inference."""

    return_type: Declared | None
    args: tuple[Declared, ...]


type Type = Scalar | PointerType  # of a register
Declared = Scalar | ArrayType | TupleType  # of a function's argument or result

boolean = Scalar("bool")
int8, int16, int32, int64 = map(Scalar, ("int8", "int16", "int32", "int64"))
uint8, uint16, uint32, uint64 = map(Scalar, ("uint8", "uint16", "uint32", "uint64"))
float16, float32, float64 = map(Scalar, ("float16", "float32", "float64"))
complex64, complex128 = map(Scalar, ("complex64", "complex128"))

INTEGERS = (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
SCALARS = (boolean, *INTEGERS, float16, float32, float64, complex64, complex128)
_BY_DTYPE = {each.dtype: each for each in SCALARS}


def scalar(spelling: Any) -> Scalar:
    """Find the type meant by one of ours, a numpy type or dtype, or a name.

    >>> scalar(np.float32), scalar("u1")
    (float32, uint8)
    """
    if isinstance(spelling, Scalar):
        return spelling
    dtype = np.dtype(spelling)
    if dtype not in _BY_DTYPE:
        what = "records (structured dtypes)" if dtype.names else f"dtype {dtype}"
        raise TypeError(f"kernels work on bools, integers, floats and complex numbers, not {what}")
    return _BY_DTYPE[dtype]
