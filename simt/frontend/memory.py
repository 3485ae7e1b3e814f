"""Rules for arrays and pointers: declaring them, viewing them, loading and storing."""

import ast
import math
from functools import partial, reduce
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend.builder import operand
from simt.frontend.objects import Objects, rule
from simt.frontend.values import ArrayList, Value, describe, is_constant
from simt.ir import ops, types
from simt.ir.ops import AtomicOp
from simt.ir.types import PointerType, int64
from simt.language import overlaps, pointers, primitives, sequences
from simt.language.pointers import Pointer
from simt.launch import MAX_VECTOR_BYTES

_INTEGERS = (types.int32, types.int64, types.uint32, types.uint64)
_ATOMIC_TYPES = {
    **dict.fromkeys(AtomicOp, (*_INTEGERS, types.float32, types.float64)),
    **dict.fromkeys((AtomicOp.AND, AtomicOp.OR, AtomicOp.XOR), _INTEGERS),
    **dict.fromkeys((AtomicOp.EXCH, AtomicOp.CAS), _INTEGERS),
    **dict.fromkeys((AtomicOp.INC, AtomicOp.DEC), (types.uint32, types.uint64)),
}


def _row_major(t: Objects, shape: tuple[Value, ...]) -> tuple[Value, ...]:
    return tuple(_product(t, shape[axis + 1 :]) for axis in range(len(shape)))


def _product(t: Objects, factors: tuple[Value, ...]) -> Value:
    return reduce(partial(t.binary, "mul"), factors, 1)


@rule(primitives.allocate)
def _allocate(t: Objects, space: ir.Space, shape: Value, dtype: Value) -> ir.View:
    shape = t.constant(shape, f"the shape of a {space.value} array")
    extents = tuple(int(t.integer(n, "an extent")) for n in (shape if np.ndim(shape) else [shape]))
    dynamic = space is ir.Space.SHARED and extents == (0,)
    if not dynamic and min(extents, default=0) < 1:
        raise CompileError(f"each extent of an array must be at least 1, but the shape is {shape}")
    element = types.scalar(dtype)
    buffer = ir.Buffer(space, PointerType(element), math.prod(extents))
    if dynamic:
        return ir.View(buffer, (t.binary("floordiv", ir.DYNAMIC_SHARED_BYTES, element.itemsize),))
    view = ir.View(buffer, extents, _row_major(t, extents))
    user = t.frame.caller
    if space is ir.Space.SHARED and user and user.function in t.jitted:
        # Numba compiles a device function once, so all its calls share what it declares.
        return t.declared.setdefault((t.location[:3], extents, element), (view, None))[0]
    return view


@rule(np.ndarray.__array__)
def _constant_array(t: Objects, table: Any) -> ir.View:
    if id(table) not in t.declared:
        array = np.frombuffer(table, np.uint8) if isinstance(table, bytes) else table
        kind = PointerType(types.scalar(array.dtype))
        buffer = ir.Buffer(
            ir.Space.CONSTANT, kind, max(array.size, 1), "", np.resize(array, max(array.size, 1))
        )
        buffer.name = t.node.id if isinstance(t.node, ast.Name) else "constants"
        t.declared[id(table)] = ir.View(buffer, array.shape, _row_major(t, array.shape)), table
    return t.declared[id(table)][0]


def _name(t: Objects, view: ir.View) -> str:
    """What the user calls the array here."""
    if isinstance(t.node, ast.Subscript) and not t.frame.builtin:
        return t.node.value.id if isinstance(t.node.value, ast.Name) else ast.unparse(t.node.value)
    return view.base.name or "array"


def _indices(t: Objects, view: ir.View, index: Value) -> tuple[Value, ...]:
    """One index or slice for each axis, and None wherever a new axis goes."""
    given = t.items(index) if isinstance(index, tuple) else (index,)
    ndim = len(view.strides) + sum(each is None for each in given)
    place = next((i for i, each in enumerate(given) if each is ...), len(given))
    rest = given[place + 1 :]
    if place + len(rest) > ndim:
        raise CompileError(
            f"`{_name(t, view)}` is {describe(view)}, but has {len(given)} indices here"
        )
    return (*given[:place], *[slice(None)] * (ndim - place - len(rest)), *rest)


def _makes_view(indices: tuple[Value, ...]) -> bool:
    return any(each is None or isinstance(each, slice) for each in indices)


def _address(t: Objects, view: Value, index: Value) -> ir.Address:
    if not isinstance(view, ir.View):
        raise CompileError(f"expected an array or a pointer, but this is {describe(view)}")
    indices = _indices(t, view, index)
    if _makes_view(indices):
        raise CompileError(f"`{_name(t, view)}` is {describe(view)}, so give it one index per axis")
    return ir.Address(
        _name(t, view),
        view.base,
        tuple(operand(t.integer(each, "an index")) for each in indices),
        tuple(map(operand, view.strides)),
        None if view.shape is None else tuple(map(operand, view.shape)),
    )


def _subview(t: Objects, view: ir.View, indices: tuple[Value, ...]) -> ir.View:
    assert view.shape is not None
    offset, shape, strides = 0, [], []
    axes = enumerate(zip(view.shape, view.strides, strict=True))
    for index in indices:
        if index is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(index, slice):
            bounds = (
                bound if bound is None else t.cast(t.integer(bound, "a slice bound"), int64)
                for bound in (index.start, index.stop, index.step)
            )
            first, length, step = t.call(sequences.clamp_slice, *bounds, extent)
            shape.append(length)
            strides.append(t.binary("mul", stride, step))
        else:
            first = checked_index(t, index, extent, f"axis {axis} of `{_name(t, view)}`")
        offset = t.binary("add", offset, t.binary("mul", first, stride))
    return ir.View(t.offset(view.base, offset), tuple(shape), tuple(strides))


def checked_index(t: Objects, index: Value, length: Value, what: str) -> Value:
    """Wrap a negative index, and have the simulator check it, where no load will."""
    wrapped, inside = t.call(
        sequences.wrap_index, t.cast(t.integer(index, "an index"), int64), length
    )
    t.check(inside, "out-of-bounds", f"index {{}} is outside {what}, of length {{}}", index, length)
    return wrapped


@rule(np.ndarray.__getitem__, Pointer.__getitem__)
def _get(t: Objects, view: ir.View, index: Value) -> Value:
    indices = _indices(t, view, index)
    if view.shape is not None and _makes_view(indices):
        return _subview(t, view, indices)
    return _load_vector(t, view, index, 1)[0]


@rule(np.ndarray.__setitem__, Pointer.__setitem__)
def _set(t: Objects, view: ir.View, index: Value, value: Value) -> None:
    indices = _indices(t, view, index)
    if view.shape is not None and _makes_view(indices):
        target = _subview(t, view, indices)
        within = isinstance(value, ir.View) and value.shape and t.may_overlap(target, value)
        t.call(overlaps.fill_from_within if within else sequences.fill, target, value)
    else:
        _store_vector(t, view, index, (value,))


def _check_width(address: ir.Address, count: int) -> None:
    size = count * address.element.itemsize
    if not 0 < size <= MAX_VECTOR_BYTES or size & (size - 1):
        raise CompileError(
            f"one access moves 1, 2, 4, 8 or 16 bytes, and {count} of {address.element} are {size}",
            "split it into several.",
        )


@rule(pointers.load_vector)
def _load_vector(t: Objects, source: Value, index: Value, count: Value) -> tuple[Value, ...]:
    address, count = _address(t, source, index), int(t.constant(count, "a vector's length"))
    _check_width(address, count)
    return t.assign(ir.Load, (address.element,) * count, (), address)


@rule(pointers.store_vector)
def _store_vector(t: Objects, target: Value, index: Value, values: Value) -> None:
    address, items = _address(t, target, index), t.items(values)
    _check_width(address, len(items))
    t.assign(ir.Store, (), tuple(t.cast(item, address.element) for item in items), address)


@rule(primitives.atomic)
def _atomic(t: Objects, op: AtomicOp, array: Value, index: Value, *operands: Value) -> Value:
    address = _address(t, array, index)
    if address.element not in _ATOMIC_TYPES[op]:
        allowed = ", ".join(map(str, _ATOMIC_TYPES[op]))
        raise CompileError(f"atomic.{op.value} works on {allowed}, not on {address.element}")
    operands = tuple(t.cast(each, address.element) for each in operands)
    return t.assign(ir.Atomic, (address.element,), operands, address, op)[0]


@rule(np.ndarray.shape)
def _shape(t: Objects, array: ir.View) -> Value:
    return array.shape


@rule(np.ndarray.ndim)
def _ndim(t: Objects, array: ir.View) -> Value:
    return len(array.strides)


@rule(np.ndarray.__len__)
def _length(t: Objects, array: ir.View) -> Value:
    return _shape(t, array)[0]


@rule(np.ndarray.size)
def _size(t: Objects, array: ir.View) -> Value:
    return _product(t, _shape(t, array))


@rule(np.ndarray.itemsize)
def _itemsize(t: Objects, array: ir.View) -> Value:
    return array.element.itemsize


@rule(np.ndarray.nbytes)
def _nbytes(t: Objects, array: ir.View) -> Value:
    return t.binary("mul", _size(t, array), array.element.itemsize)


@rule(np.ndarray.strides)
def _strides(t: Objects, array: ir.View) -> Value:
    return tuple(t.binary("mul", stride, array.element.itemsize) for stride in array.strides)


@rule(np.ndarray.T, np.ndarray.transpose)
def _transpose(t: Objects, array: ir.View) -> Value:
    return ir.View(array.base, _shape(t, array)[::-1], array.strides[::-1])


def _check_packed(t: Objects, array: ir.View, what: str) -> None:
    packed = t.call(sequences.is_packed, _shape(t, array), array.strides)
    t.check(packed, "assertion", f"`{what}` needs a C-contiguous array")


@rule(np.ndarray.reshape)
def _reshape(t: Objects, array: ir.View, *extents: Value) -> Value:
    _check_packed(t, array, "reshape")
    given = extents[0] if isinstance(extents[0], tuple) else extents
    shape = t.call(sequences.resolve_shape, tuple(t.cast(n, int64) for n in given), _size(t, array))
    return ir.View(array.base, shape, _row_major(t, shape))


@rule(np.ndarray.ravel)
def _ravel(t: Objects, array: ir.View) -> Value:
    return _reshape(t, array, _size(t, array))


@rule(np.ndarray.view, Pointer.view)
def _view(t: Objects, view: ir.View, dtype: Value) -> Value:
    element = types.scalar(dtype)
    base = t.reinterpret(view.base, PointerType(element))
    if view.shape is None or element.itemsize == view.element.itemsize:
        return ir.View(base, view.shape, view.strides)
    _check_packed(t, view, "view")
    row_bytes = t.binary("mul", view.shape[-1], view.element.itemsize)
    shape = (*view.shape[:-1], t.binary("floordiv", row_bytes, element.itemsize))
    return ir.View(base, shape, _row_major(t, shape))


@rule(pointers.pointer)
def _pointer(t: Objects, array: Value) -> Value:
    if not isinstance(array, ir.View):
        raise CompileError(f"a pointer is made from an array, but this is {describe(array)}")
    return ir.View(array.base)


@rule(Pointer.__add__)
def _advance(t: Objects, pointer: ir.View, elements: Value) -> Value:
    return ir.View(t.offset(pointer.base, elements))


@rule(Pointer.__sub__)
def _retreat(t: Objects, pointer: ir.View, other: Value) -> Value:
    if not isinstance(other, ir.View):
        return _advance(t, pointer, t.binary("sub", 0, t.integer(other, "a pointer offset")))
    distance_bytes = t.binary("sub", *(t.reinterpret(p.base, int64) for p in (pointer, other)))
    return t.binary("floordiv", distance_bytes, pointer.element.itemsize)


@rule(Pointer.__eq__)
def _pointers_equal(t: Objects, pointer: ir.View, other: Value) -> Value:
    return isinstance(other, ir.View) and t.binary("eq", _retreat(t, pointer, other), 0)


@rule(Pointer.is_aligned)
def _is_aligned(t: Objects, pointer: ir.View, size_bytes: Value) -> Value:
    return t.binary("eq", t.binary("mod", t.reinterpret(pointer.base, int64), size_bytes), 0)


@rule(ArrayList.__len__)
def _list_length(t: Objects, arrays: ArrayList) -> Value:
    return arrays.length


@rule(ArrayList.__getitem__)
def _list_item(t: Objects, arrays: ArrayList, index: Value) -> Value:
    width = 1 + 2 * arrays.ndim
    row = t.binary("mul", checked_index(t, index, arrays.length, "the list of arrays"), width)
    (base,) = t.assign(ir.Load, (PointerType(arrays.element),), (), _address(t, arrays.rows, row))
    layout = tuple(_get(t, arrays.rows, t.binary("add", row, column)) for column in range(1, width))
    return ir.View(base, layout[: arrays.ndim], layout[arrays.ndim :])


def pick(t: Objects, items: tuple[Value, ...], index: Value) -> Value:
    """Index a tuple at run time: a table in constant memory if it is a long one, else selects."""
    index = checked_index(t, index, len(items), "the tuple")
    if len(items) > 8 and is_constant(items) and not isinstance(items[0], tuple):
        return _get(
            t, _constant_array(t, np.array(items, t.call(primitives.typeof, items[0]).dtype)), index
        )
    chosen = items[0]
    for place, item in enumerate(items[1:], 1):
        chosen = t.choose(t.compute(ops.EQ, index, place), item, chosen)
    return chosen
