"""Declared signatures: reading them, and fitting a launch's arguments to one.

A kernel with signatures is compiled for those alone. A number is cast to the declared type, as in
C, but an array must already be what was declared.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from simt import types
from simt.errors import LaunchError
from simt.frontend.arguments import Described, Form, ObjectForm, describe_array
from simt.frontend.foreign import from_numba
from simt.frontend.values import is_number, type_of
from simt.ir.types import ArrayType, Scalar, Signature, TupleType
from simt.language.promotion import best_signature


def read(given: Any) -> Signature:
    """Understand a string, a signature object, or a tuple of argument types; ours or Numba's."""
    given = types.signature(given) if isinstance(given, str) else from_numba(given)
    given = types.void(*given) if isinstance(given, tuple) else given
    if not isinstance(given, Signature):
        raise TypeError(f'a signature looks like "void(float32[:], int32)", not {given!r}')
    args = tuple(map(from_numba, given.args))
    for kind in args:
        if not isinstance(kind, Scalar | ArrayType | TupleType):
            raise TypeError(f"a signature is made of types such as simt.float32, not {kind!r}")
    return Signature(given.return_type, args)


def form_of(kind: Any) -> Form:
    """The form of the arguments that have a declared type."""
    if isinstance(kind, TupleType):
        return ObjectForm(tuple, tuple((str(k), form_of(x)) for k, x in enumerate(kind.items)))
    assert isinstance(kind, Scalar | ArrayType)
    return kind


def match(
    name: str, declared: Sequence[Signature], arguments: Mapping[str, Any]
) -> tuple[Signature, list[Any]]:
    """Choose the signature that the arguments fit best, and return it with their leaves."""
    fitting, misfits = {}, []
    for signature in declared:
        leaves: list[Any] = []
        pairs = zip(arguments.items(), signature.args, strict=True)
        for (parameter, value), kind in pairs:
            if not _fit(value, kind, leaves):
                misfits.append(f"`{parameter}` is declared {kind}, but is {_describe(value)}")
                break
        else:
            fitting[signature] = leaves
    if not fitting:
        raise LaunchError(
            f"the arguments fit no signature of `{name}`: {'; '.join(misfits)}. "
            "Convert the array, or leave the signature out"
        )
    if len(fitting) == 1:
        return fitting.popitem()
    given = [type_of(value) if is_number(value) else None for value in arguments.values()]
    best = best_signature(list(fitting), given)
    return best, fitting[best]


def _fit(value: Any, kind: Any, leaves: list[Any]) -> bool:
    """Append a value's leaves under a declared type, and tell whether it can have that type."""
    if isinstance(kind, TupleType):
        alike = isinstance(value, tuple) and len(value) == len(kind.items)
        return alike and all(_fit(*pair, leaves) for pair in zip(value, kind.items, strict=True))
    if isinstance(kind, Scalar):
        if fits := is_number(value) and (type_of(value).kind != "c" or kind.kind == "c"):
            leaves.append(kind(value))
        return fits
    array = None if is_number(value) else describe_array(value)
    if not array or (array.element, len(array.shape)) != (kind.dtype, kind.ndim):
        return False
    unit = {"C": kind.ndim - 1, "F": 0}.get(kind.layout)
    strides = [stride for axis, stride in enumerate(array.strides) if axis != unit]
    leaves += [array.array, *array.shape, *strides]
    return _has_layout(array, kind.layout)


def _has_layout(array: Described, layout: str) -> bool:
    if layout == "A" or 0 in array.shape:
        return True
    axes, packed = list(zip(array.shape, array.strides, strict=True)), 1
    for extent, stride in reversed(axes) if layout == "C" else axes:
        if extent != 1 and stride != packed:
            return False
        packed *= extent
    return True


def _describe(value: Any) -> str:
    if is_number(value):
        return str(type_of(value))
    if array := describe_array(value):
        layout = next(each for each in "CFA" if _has_layout(array, each))
        return str(ArrayType(array.element, len(array.shape), layout))
    return f"a {type(value).__name__}"
