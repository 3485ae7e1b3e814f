"""Rules for the language's primitives, and for the parts of Python that need the compiler's help.

Whatever can be written as kernel code is, in `simt.language`, and is only named here.
"""

import copy
import dataclasses
import math
import operator
import typing
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend import memory, values
from simt.frontend.builder import operand
from simt.frontend.expressions import OPERATORS
from simt.frontend.objects import RULES, Objects, rule
from simt.frontend.values import Instance, Super, Value, class_of, is_number, type_of
from simt.ir import ops, types
from simt.language import functions, primitives, sequences, static

_PYTHON_NUMBERS = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def _inlined(substitute: Any) -> Any:
    return lambda t, *args, **kwargs: t.call(substitute, *args, **kwargs)


def _run(function: Any) -> Any:
    return lambda t, *args, **kwargs: t.run(function, args, kwargs)


def _operator(name: str) -> Any:
    return lambda t, left, right: t.binary(name, left, right)


RULES.update({ours: _inlined(kernel) for ours, kernel in functions.SUBSTITUTES.items()})
RULES.update({ours: _inlined(kernel) for ours, kernel in sequences.SUBSTITUTES.items()})
RULES.update(
    (function, _run(function))
    for function in (
        *(str, repr, format, sorted, issubclass, ord, chr, np.dtype, np.iinfo, np.finfo),
        *(types.scalar, math.gcd, math.lcm, math.comb, math.factorial, math.isqrt),
    )
)
RULES.update(
    (function, _operator(name))
    for name in OPERATORS.values()
    for function in (getattr(operator, f"__{prefix}{name}__", None) for prefix in ("", "i"))
    if function and name not in ("neg", "pos", "invert")
)
RULES[pow] = _operator("pow")


@rule(primitives.special, operator.index, iter)
def _identity(t: Objects, value: Value) -> Value:
    return value


@rule(typing.cast)
def _typing_cast(t: Objects, annotation: Value, value: Value) -> Value:
    return value


@rule(primitives.typeof)
def _typeof(t: Objects, value: Value) -> Value:
    return type_of(value)


@rule(primitives.is_known)
def _is_known(t: Objects, value: Value) -> Value:
    return values.is_constant(value)


@rule(primitives.compute)
def _compute(t: Objects, op: ops.Op, *operands: Value) -> Value:
    return t.compute(op, *operands)


@rule(primitives.bitcast)
def _bitcast(t: Objects, value: Value, dtype: Value) -> Value:
    return t.reinterpret(value, types.scalar(dtype))


@rule(primitives.collective)
def _collective(t: Objects, op: ops.WarpOp, results: Value, *operands: Value) -> Value:
    return t.assign(ir.Collective, results, operands, op)


@rule(primitives.barrier)
def _barrier(t: Objects, scope: str, *predicate: Value) -> Value:
    counted = t.assign(ir.Barrier, (types.int32,) * len(predicate), predicate, scope)
    return counted[0] if counted else None


@rule(primitives.fence)
def _fence(t: Objects, scope: Any) -> None:
    t.emit(ir.Fence(t.location, scope))


@rule(primitives.fused)
def _fused(t: Objects, name: str, meaning: Value, *operands: Value) -> Value:
    outside, t.body = t.body, []
    results = t.call(meaning, *operands)
    body, t.body = t.body, outside
    bases = (each.base if isinstance(each, ir.View) else each for each in operands)
    t.emit(ir.Fused(t.location, results or (), tuple(map(operand, bases)), name, body))
    return results


@rule(primitives.await_copies)
def _await_copies(t: Objects, pending: Value) -> None:
    t.emit(ir.AwaitCopies(t.location, t.constant(pending, "the number of pending groups")))


@rule(primitives.sleep)
def _sleep(t: Objects, nanoseconds: Value) -> None:
    t.assign(ir.Sleep, (), (nanoseconds,))


@rule(print)
def _print(t: Objects, *items: Value) -> None:
    parts: list[str | None] = []
    for item in items:
        if not is_number(item) and not values.is_constant(item):
            raise CompileError(f"cannot print {values.describe(item)}", "print its numbers.")
        parts.append(None if is_number(item) else str(item))
    t.assign(ir.Print, (), tuple(filter(is_number, items)), tuple(parts))


@rule(bool)
def _bool(t: Objects, value: Value = False) -> Value:
    return t.truth(value)


@rule(len)
def _len(t: Objects, value: Value) -> Value:
    return t.required(value, "__len__")


@rule(type)
def _type(t: Objects, value: Value) -> Value:
    return type_of(value) if is_number(value) else class_of(value)


@rule(isinstance)
def _isinstance(t: Objects, value: Value, classes: Value) -> Value:
    if isinstance(classes, tuple):
        return any(_isinstance(t, value, cls) for cls in classes)
    if isinstance(classes, types.Scalar):
        return is_number(value) and type_of(value) is classes
    if is_number(value) and issubclass(_PYTHON_NUMBERS[type_of(value).kind], classes):
        return True
    return issubclass(list if isinstance(value, values.ArrayList) else class_of(value), classes)


@rule(callable)
def _callable(t: Objects, value: Value) -> Value:
    return any("__call__" in vars(cls) for cls in class_of(value).__mro__)


@rule(hasattr)
def _hasattr(t: Objects, value: Value, name: str) -> Value:
    if isinstance(value, Instance):
        return t.read(value, name) is not values.UNSET or hasattr(value.cls, name)
    return hasattr(class_of(value), name) or name in getattr(value, "__dict__", ())


@rule(getattr)
def _getattr(t: Objects, value: Value, name: str, *default: Value) -> Value:
    return default[0] if default and not _hasattr(t, value, name) else t.attribute(value, name)


@rule(setattr)
def _setattr(t: Objects, target: Value, name: str, value: Value) -> None:
    t.set_attribute(target, name, value)


@rule(super)
def _super(t: Objects, *explicit: Value) -> Value:
    if explicit:
        return Super(*explicit)
    function, frame = t.frame.function, t.frame
    while frame.enclosing:
        frame = frame.enclosing
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    return Super(cells["__class__"].cell_contents, t.read(frame, code.co_varnames[0]))


@rule(object.__init__)
def _object_init(t: Objects, instance: Value, *args: Value, **kwargs: Value) -> None:
    if args or kwargs:
        name = instance.cls.__name__
        hint = f"call `cuda.{name}.array(shape, dtype)`." if hasattr(instance.cls, "array") else ""
        raise CompileError(f"`{name}` takes no arguments", hint)


@rule(copy.copy)
def _copy(t: Objects, value: Value) -> Value:
    if (
        custom := t.method(value, "__copy__") if isinstance(value, Instance) else value
    ) is not NotImplemented:
        return custom
    return t.new(value.cls, **{name: t.state[value, name] for name in value.names})


@rule(dataclasses.replace, copy.replace)
def _replace(t: Objects, value: Value, /, **changes: Value) -> Value:
    names = [field.name for field in dataclasses.fields(class_of(value)) if field.init]
    return t.call(class_of(value), **{name: t.attribute(value, name) for name in names} | changes)


@rule(slice)
def _slice(t: Objects, *bounds: Value) -> Value:
    return slice(*bounds)


@rule(range)
def _range(t: Objects, *bounds: Value) -> Value:
    if all(not isinstance(b, ir.Register) and type_of(b) is types.int64 for b in bounds):
        return range(*bounds)
    return t.call(sequences.make_range, *bounds)


@rule(tuple, static.unroll)
def _tuple(t: Objects, items: Value = ()) -> Value:
    return t.items(items)


@rule(list)
def _list(t: Objects, items: Value = ()) -> Value:
    return t.new(list, items=t.items(items))


@rule(map)
def _map(t: Objects, function: Value, *iterables: Value, strict: bool = False) -> Value:
    return tuple(t.call(function, *row) for row in zip(*map(t.items, iterables), strict=strict))


@rule(zip)
def _zip(t: Objects, *iterables: Value, strict: bool = False) -> Value:
    columns = tuple(map(t.sequence, iterables))
    lengths = tuple(_len(t, column) for column in columns)
    if values.is_constant(lengths) and any(isinstance(column, tuple) for column in columns):
        return tuple(zip(*map(t.items, columns), strict=strict))
    return sequences.Zip(columns)


@rule(enumerate)
def _enumerate(t: Objects, iterable: Value, start: Value = 0) -> Value:
    items = t.sequence(iterable)
    return _zip(t, _range(t, start, t.binary("add", start, _len(t, items))), items)


@rule(reversed)
def _reversed(t: Objects, iterable: Value) -> Value:
    items = t.sequence(iterable)
    return items[::-1] if isinstance(items, tuple | range) else sequences.Reversed(items)


@rule(tuple.__len__, list.__len__, range.__len__)
def _tuple_length(t: Objects, items: Value) -> Value:
    return len(items if isinstance(items, range) else _contents(t, items))


def _contents(t: Objects, items: Value) -> tuple[Value, ...]:
    return t.items(items) if isinstance(items, Instance) else tuple(tuple.__iter__(items))


@rule(range.__getitem__)
def _range_item(t: Objects, items: range, index: Value) -> Value:
    if values.is_constant(index):
        return items[index]
    return t.required(sequences.Range(items.start, items.stop, items.step), "__getitem__", index)


@rule(tuple.__getitem__, list.__getitem__)
def _tuple_item(t: Objects, container: Value, index: Value) -> Value:
    items = _contents(t, container)
    if isinstance(index, tuple):
        raise CompileError("a list or a tuple takes one index at a time", "write `x[i][j]`.")
    if isinstance(index, slice):
        t.constant((index.start, index.stop, index.step), "a tuple's slice")
        if isinstance(container, Instance):
            return _list(t, items[index])
    if isinstance(index, ir.Register):
        if len(kinds := {type_of(item) if is_number(item) else type(item) for item in items}) != 1:
            t.constant(index, f"an index into a tuple of {len(kinds)} different types")
        return t.usable(memory.pick(t, tuple(map(t.adopt, items)), index), "this item")
    return t.adopt(items[index])


@rule(list.__setitem__)
def _set_list_item(t: Objects, container: Instance, index: Value, value: Value) -> None:
    items = list(t.items(container))
    if isinstance(index, ir.Register):
        index = memory.checked_index(t, index, len(items), "the list")
        items = [t.choose(t.binary("eq", index, at), value, old) for at, old in enumerate(items)]
    else:
        items[index] = value
    t.state[container, "items"] = tuple(t.usable(item, "this item") for item in items)


@rule(list.append)
def _append(t: Objects, container: Instance, value: Value) -> None:
    t.state[container, "items"] = (*t.items(container), value)


@rule(list.extend, list.__iadd__)
def _extend(t: Objects, container: Instance, more: Value) -> Value:
    t.state[container, "items"] = (*t.items(container), *t.items(more))
    return container


@rule(list.copy)
def _copy_list(t: Objects, container: Instance) -> Value:
    return _list(t, container)


@rule(tuple.__add__, list.__add__)
def _concatenate(t: Objects, left: Value, right: Value) -> Value:
    if is_number(right):
        return NotImplemented
    items = _contents(t, left) + _contents(t, right)
    return items if isinstance(left, tuple) else _list(t, items)


@rule(tuple.__mul__, tuple.__rmul__, list.__mul__, list.__rmul__)
def _repeat(t: Objects, container: Value, count: Value) -> Value:
    items = _contents(t, container) * len(t.items(range(t.constant(count, "the repeat count"))))
    return items if isinstance(container, tuple) else _list(t, items)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")


@rule(*(vars(np.ndarray)[f"__{side}{name}__"] for name in _ARITHMETIC for side in ("", "r", "i")))
@rule(*(vars(np.ndarray)[f"__{name}__"] for name in ("eq", "ne", "lt", "le", "gt", "ge", "bool")))
def _whole_array(t: Objects, array: ir.View, *other: Value) -> Value:
    raise CompileError(
        f"a kernel cannot compute with a whole array at once, and this is {values.describe(array)}",
        "give one index for each axis, so that a thread takes single elements: `a[i] + b[i, j]`.",
    )
