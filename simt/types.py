"""The stand-in for `numba.types`. Each type is a dtype, a cast and a signature builder.

>>> void(float32[:, ::1], intp) == signature("void(f4[:, ::1], int64)")
True
"""

import ast
from typing import Any

from simt.ir.types import (
    ArrayType,
    Scalar,
    Signature,
    TupleType,
    boolean,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    scalar,
    uint8,
    uint16,
    uint32,
    uint64,
)

__all__ = [
    "Array", "ArrayType", "Scalar", "Signature", "Tuple", "TupleType", "UniTuple",
    "b1", "bool_", "boolean", "byte", "c8", "c16", "char", "complex64", "complex128", "double",
    "f2", "f4", "f8", "float16", "float32", "float64", "i1", "i2", "i4", "i8",
    "int8", "int16", "int32", "int64", "int_", "intc", "intp", "long_", "longlong", "none",
    "scalar", "short", "signature", "size_t", "ssize_t", "u1", "u2", "u4", "u8", "uchar",
    "uint", "uint8", "uint16", "uint32", "uint64", "uintc", "uintp", "ulong", "ulonglong",
    "ushort", "void",
]  # fmt: skip

# The short names count bytes, and the C names are those of 64-bit Linux.
b1 = bool_ = boolean
i1 = char = int8
i2 = short = int16
i4 = intc = int32
i8 = int_ = intp = long_ = longlong = ssize_t = int64
u1 = byte = uchar = uint8
u2 = ushort = uint16
u4 = uintc = uint32
u8 = uint = uintp = ulong = ulonglong = size_t = uint64
f2, f4, f8, double = float16, float32, float64, float64
c8, c16 = complex64, complex128


def void(*args: Any) -> Signature:
    """The signature of a function that returns nothing, as every kernel does."""
    return Signature(None, args)


none = void


def Array(dtype: Scalar, ndim: int, layout: str, readonly: bool = False) -> ArrayType:
    """An array type, spelled out: `Array(float32, 2, "C")` is `float32[:, ::1]`."""
    return ArrayType(dtype, ndim, layout)


def Tuple(types: Any) -> TupleType:
    """The type of a tuple with these items."""
    return TupleType(tuple(types))


def UniTuple(dtype: Any, count: int) -> TupleType:
    """The type of a tuple whose items are all alike."""
    return TupleType((dtype,) * count)


def signature(text: str) -> Signature:
    """Read a signature string. Argument types alone leave the result to be inferred."""

    def read(node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in __all__ or name == "bool":
                return globals().get(name, boolean)
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(read, items))
            case ast.Slice(None, None, step):
                return slice(None, None, read(step))
            case ast.Subscript(element, axes):
                return read(element)[read(axes)]
            case ast.Call(function, args, keywords):
                return read(function)(
                    *map(read, args), **{str(k.arg): read(k.value) for k in keywords}
                )
        raise TypeError(f"`{ast.unparse(node)}` is not a type that simt supports")

    try:
        found = read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, ValueError, AttributeError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise TypeError(f"cannot read the signature {text!r}: {reason}") from None
    if isinstance(found, Signature):
        return found
    return void(*found) if isinstance(found, tuple) else void(found)
