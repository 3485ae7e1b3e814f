"""Launch arguments, split into what selects a compiled kernel and what is passed to it.

`flatten` walks the host's values and returns their *forms*, which are hashable, and their *leaves*,
the numbers and arrays inside. `materialise` walks the forms in the same order, and declares one
kernel parameter for each leaf.
"""

import math
from collections.abc import Hashable
from functools import lru_cache
from types import BuiltinFunctionType
from typing import Any, NamedTuple

import numpy as np

from simt import ir
from simt.frontend import values
from simt.frontend.foreign import from_numba
from simt.frontend.objects import Objects
from simt.frontend.values import ArrayList, Value
from simt.ir.types import ArrayType, PointerType, Scalar, Type, int64, scalar
from simt.language.pointers import Pointer
from simt.launch import SimulatedArray, Table

Form = Hashable  # a Scalar, an ArrayType, or one of these:


class Known(NamedTuple):
    """A compile-time value, compiled into the kernel."""

    cls: type
    value: Hashable


class PointerForm(NamedTuple):
    """A pointer into an array of `element`, as the type `seen_as`."""

    element: Scalar
    seen_as: Scalar


class ListForm(NamedTuple):
    """A list of arrays."""

    element: Scalar
    ndim: int


class ObjectForm(NamedTuple):
    """An object or a tuple, whose fields are numbered."""

    cls: type
    fields: tuple[tuple[Any, Form], ...]


class Described(NamedTuple):
    """An array of any kind, on the host or a device."""

    array: Any
    type: ArrayType  # Its layout says which stride, if any, the kernel may take to be 1.
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    leaves: tuple[int, ...]  # the extents, and the strides that are not taken to be 1

    @property
    def element(self) -> Scalar:
        """The type of its elements."""
        return self.type.dtype


@lru_cache(maxsize=1024)
def _layout(dtype: Any, shape: tuple[int, ...], strides_bytes: tuple[int, ...] | None) -> Any:
    element, ndim = scalar(dtype), len(shape)
    if strides_bytes is None:
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(ndim))
    elif any(stride % element.itemsize for stride in strides_bytes):
        raise TypeError(f"its strides {strides_bytes} are not whole elements; pass a copy")
    else:
        strides = tuple(stride // element.itemsize for stride in strides_bytes)
    order = "C" if not ndim or strides[-1] == 1 else "F" if strides[0] == 1 else "A"
    kind = ArrayType(element, ndim, order)
    variable = (stride for axis, stride in enumerate(strides) if axis != _unit_axis(kind))
    return kind, shape, strides, (*shape, *variable)


def _unit_axis(kind: ArrayType) -> int | None:
    return {"C": kind.ndim - 1, "F": 0}.get(kind.layout)


def describe_array(value: Any) -> Described | None:
    """Recognise a numpy array, a device array or a tensor. For anything else, return None."""
    if isinstance(value, np.ndarray) or getattr(value, "__cuda_ndarray__", False):
        return Described(value, *_layout(value.dtype, value.shape, value.strides))
    if isinstance(value, SimulatedArray):
        return Described(value, *_layout(value.data.dtype, value.data.shape, value.data.strides))
    if face := getattr(value, "__cuda_array_interface__", None):
        return Described(
            value, *_layout(face["typestr"], tuple(face["shape"]), face.get("strides"))
        )
    if hasattr(type(value), "__dlpack__"):  # Older tensors export read-only, so ask for their view.
        viewed = value.detach().numpy() if hasattr(value, "detach") else np.from_dlpack(value)
        return describe_array(viewed)
    return None


def flatten(value: Any, leaves: list[Any]) -> Form:
    """Return an argument's form, and append its leaves. Raises TypeError for the unpassable."""
    if isinstance(value, values.NUMBERS):
        leaves.append(value)
        number: Scalar = values.type_of(value)
        return number
    if isinstance(value, values.STATIC):
        return Known(type(value), value)
    if isinstance(value, tuple):
        items = enumerate(tuple.__iter__(value))
        return ObjectForm(type(value), tuple([(i, flatten(item, leaves)) for i, item in items]))
    if isinstance(value, Pointer) and (found := describe_array(value.array)):
        elements, rest = divmod(value.offset_bytes, value.dtype.itemsize)
        if rest:
            raise TypeError(f"{value} points into the middle of an element")
        leaves += found.array, elements
        return PointerForm(found.element, value.dtype)
    if found := describe_array(value):
        leaves += found.array, *found.leaves
        return found.type
    if isinstance(value, list):
        return _flatten_list(value, leaves)
    if (names := values.frozen_fields(type(value))) is None:
        if hasattr(value, "py_func") or from_numba(value) is not value:
            return Known(type(value), from_numba(value))
        if isinstance(value, BuiltinFunctionType | np.ufunc):
            return Known(type(value), value)
        if type(value).__module__ == "builtins":
            raise TypeError(f"a {type(value).__name__} cannot be passed to a kernel")
        names = _attribute_names(value)
    return ObjectForm(type(value), tuple([(n, flatten(getattr(value, n), leaves)) for n in names]))


def _attribute_names(value: Any) -> tuple[str, ...]:
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    return tuple(name for name in (*getattr(value, "__dict__", ()), *slots) if hasattr(value, name))


def _flatten_list(items: list[Any], leaves: list[Any]) -> Form:
    found = [each for item in items if (each := describe_array(item))]
    if not found:
        return ObjectForm(list, (("items", flatten(tuple(items), leaves)),))
    forms = {ListForm(each.element, each.type.ndim) for each in found}
    if len(forms) > 1 or len(found) < len(items):
        raise TypeError("the arrays in a list must have one dtype and one number of axes")
    rows = tuple((*each.shape, *each.strides) for each in found)
    leaves += Table(tuple(each.array for each in found), rows), len(found)
    return forms.pop()


def materialise(t: Objects, form: Form, name: str, parameters: list[ir.Register]) -> Value:
    """Build the stand-in for an argument of this form, and append its parameters."""

    def parameter(kind: Type, suffix: str = "") -> ir.Register:
        parameters.append(register := ir.Register(kind, name + suffix))
        t.origins[register] = register
        return parameters[-1]

    match form:
        case Scalar():
            return parameter(form)
        case ArrayType(element, ndim):
            base, unit = parameter(PointerType(element)), _unit_axis(form)
            shape = tuple(parameter(int64, f"_shape{axis}") for axis in range(ndim))
            strides = (1 if i == unit else parameter(int64, f"_stride{i}") for i in range(ndim))
            return ir.View(base, shape, tuple(strides))
        case PointerForm(element, seen_as):
            base = t.reinterpret(parameter(PointerType(element)), PointerType(seen_as))
            return ir.View(t.offset(base, parameter(int64, "_offset")))
        case ListForm(element, ndim):
            rows = ir.View(parameter(PointerType(int64)))
            return ArrayList(rows, parameter(int64, "_length"), element, ndim)
        case ObjectForm(cls, fields):
            made = {key: materialise(t, each, f"{name}.{key}", parameters) for key, each in fields}
            if issubclass(cls, tuple) or values.frozen_fields(cls) is not None:
                return values.assemble(cls, made.values())
            return t.new(cls, **made)
    assert isinstance(form, Known)
    return form.value
