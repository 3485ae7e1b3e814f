"""Python's object model, at compile time: attributes, operators and iteration.

Everything comes down to calling a method. Arrays, pointers and tuples need no cases of their own,
since their methods (`np.ndarray.__getitem__`, `Pointer.__add__`) have *rules* that translate them.
"""

import ast
import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend import values
from simt.frontend.foreign import from_numba
from simt.frontend.paths import Paths
from simt.frontend.values import (
    STATIC,
    UNSET,
    Conflict,
    Frame,
    Instance,
    NeedsConstant,
    Super,
    Value,
    class_of,
    describe,
    is_constant,
    is_number,
    type_of,
)
from simt.ir import ops, types
from simt.language import operators, promotion
from simt.language.static import Static
from simt.launch import SimulatedArray

MAX_UNROLLED = 4096

type Rule = Callable[..., Value]  # takes the translator, then the call's arguments
RULES: dict[Any, Rule] = {}

# For each operator on numbers: the op, and the type that both sides are cast to.
_BINARY: dict[str, tuple[ops.Op, Callable[..., types.Scalar]]] = {
    **{n: (ops.OPS[n], promotion.arithmetic) for n in ("add", "sub", "mul", "floordiv", "mod")},
    **{n: (ops.OPS[n], promotion.comparison) for n in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{n: (ops.OPS[n], promotion.bitwise) for n in ("and", "or", "xor")},
    "truediv": (ops.DIV, promotion.floating),
    "lshift": (ops.SHL, promotion.shift),
    "rshift": (ops.SHR, promotion.shift),
}
_SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def rule(*functions: Any) -> Callable[[Rule], Rule]:
    """Declare how calls of these functions are translated."""

    def register(translate: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, translate))
        return translate

    return register


def member_of(cls: type, name: str, after: type | None = None) -> Any:
    """Look a name up in a class's bases, or for `super()` in those after one. May be UNSET."""
    classes = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next((vars(each)[name] for each in classes if name in vars(each)), UNSET)


class Objects(Paths, ABC):
    """Gives stand-ins the behaviour of the objects that they stand for."""

    def __init__(self, frame: Frame, node: ast.stmt | ast.expr) -> None:
        super().__init__(frame, node)
        self.declared: dict[Any, tuple[ir.View, Any]] = {}  # arrays that several uses share
        self.jitted: set[FunctionType] = set()  # the `@cuda.jit` functions called so far

    @abstractmethod
    def call(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        """Translate a call."""

    def adopt(self, value: Any) -> Value:
        """Bring a Python object into the kernel as a constant."""
        if isinstance(value, np.ndarray | bytes):
            return self.call(np.ndarray.__array__, value)
        if isinstance(value, SimulatedArray) or hasattr(type(value), "__cuda_array_interface__"):
            raise CompileError(
                "a device array cannot be a global or closure variable of a kernel",
                "pass it to the launch as an argument.",
            )
        return tuple(value) if type(value) is list else from_numba(value)

    def read(self, owner: values.Owner, name: str) -> Value:
        """Read a variable or a field, which may be UNSET."""
        return self.usable(self.state[owner, name], f"`{name}`")

    def usable(self, value: Value, what: str) -> Value:
        """Refuse a value that paths could not agree on."""
        if isinstance(value, Conflict):
            raise NeedsConstant(
                f"depending on the path taken, {what} is {value.candidates}",
                "give it one kind of value on all paths. Numbers, tuples, frozen dataclasses and "
                "arrays of one type and rank can be chosen at run time; for a mutable object, keep "
                "the object and change its fields.",
            )
        return value

    def attribute(self, value: Value, name: str) -> Value:
        """Translate `value.name`."""
        if isinstance(value, STATIC):
            return self.adopt(getattr(value, name))
        after = value.after if isinstance(value, Super) else None
        value = value.receiver if after else value
        cls = operators.NumberMembers if is_number(value) else class_of(value)
        member = member_of(cls, name, after)
        if inspect.isdatadescriptor(member) and member in RULES:
            return RULES[member](self, value)
        if isinstance(member, property | cached_property):
            return self.call(member.fget if isinstance(member, property) else member.func, value)
        if (own := UNSET if after else self._field(value, name)) is not UNSET:
            return own
        if isinstance(member, staticmethod | classmethod):
            return member.__get__(None, cls)
        if inspect.isroutine(member) or hasattr(member, "py_func"):
            return MethodType(member, value)
        if member is not UNSET and not inspect.isdatadescriptor(member):
            return self.adopt(member)
        if name == "__class__":
            return cls
        raise CompileError(f"{describe(value)} has no attribute `{name}` in a kernel")

    def _field(self, value: Value, name: str) -> Value:
        if isinstance(value, Instance):
            return self.read(value, name)
        if isinstance(value, ir.View):
            return self.adopt(value.element) if name == "dtype" else UNSET
        stored = name in getattr(value, "__dict__", ()) or name in getattr(value, "_fields", ())
        if stored or inspect.ismemberdescriptor(member_of(type(value), name)):
            return self.adopt(getattr(value, name))
        return UNSET

    def set_attribute(self, target: Value, name: str, value: Value) -> None:
        """Translate `target.name = value`."""
        member = member_of(class_of(target), name)
        if isinstance(member, property) and member.fset:
            self.call(member.fset, target, value)
        elif isinstance(target, Instance) and not isinstance(member, property):
            self.state[target, name] = value
        else:
            raise CompileError(
                f"`{name}` of {describe(target)} cannot be changed here",
                "only mutable objects made in the kernel, or passed to the launch, can change.",
            )

    def method(self, value: Value, name: str, *args: Value) -> Value:
        """Call a special method. Like Python, return NotImplemented if the class has none."""
        member = member_of(class_of(value), name)
        if (
            is_number(value)
            or member is UNSET
            or member is None
            or member is vars(object).get(name)
        ):
            return NotImplemented
        if name == "__eq__" and is_generated(member) and not isinstance(value, Static):
            return class_of(args[0]) is class_of(value) and self.binary(
                "eq", *(self._astuple(each) for each in (value, *args))
            )
        return self.call(MethodType(member, value), *args)

    def required(self, value: Value, name: str, *args: Value) -> Value:
        """Call a special method that the value must have."""
        if (result := self.method(value, name, *args)) is NotImplemented:
            raise CompileError(f"{describe(value)} does not support `{name}` in a kernel")
        return result

    def binary(self, name: str, left: Value, right: Value) -> Value:
        """Translate an operator, named as its special method is: "add", "lt", ..."""
        if is_number(left) and is_number(right) and name != "matmul":
            if name == "pow":
                return self.call(operators.power, left, right)
            op, typing = _BINARY[name]
            common = typing(type_of(left), type_of(right))
            if common.kind == "f" and name in ("and", "or", "xor", "lshift", "rshift"):
                raise CompileError(
                    f"`{_SIGNS[name]}` works on the bits of integers, and is not defined for "
                    f"{type_of(left)} and {type_of(right)}",
                    "a power is written `**`." if name == "xor" else "cast with `int(...)`.",
                )
            left, right = self.cast(left, common), self.cast(right, common)
            if common.kind not in op.kinds and op in operators.EXPANSIONS:
                return self.call(operators.EXPANSIONS[op], left, right)
            return self.compute(op, left, right)
        result = self.method(left, f"__{name}__", right)
        if result is NotImplemented:
            result = self.method(right, f"__{_MIRRORED.get(name, 'r' + name)}__", left)
        if result is not NotImplemented:
            return result
        if name in ("eq", "ne"):
            return left is right if name == "eq" else self.negate(self.binary("eq", left, right))
        message = f"`{_SIGNS[name]}` is not defined for {describe(left)} and {describe(right)}"
        raise CompileError(message, values.one_number(left, right))

    def truth(self, value: Value) -> Value:
        """Translate `bool(value)`."""
        if is_number(value):
            return self.cast(value, types.boolean)
        if isinstance(value, STATIC):
            return bool(value)
        for name in ("__bool__", "__len__"):
            if (result := self.method(value, name)) is not NotImplemented:
                return self.truth(result)
        return True

    def negate(self, value: Value) -> Value:
        """Translate `not value`."""
        return self.compute(ops.NOT, self.truth(value))

    def sequence(self, value: Value) -> Value:
        """Turn an iterable into a tuple, or into something with a length and an index."""
        if is_number(value):
            raise CompileError(
                f"expected several values, but this is {describe(value)}",
                "loop over `range(n)`, unpack `cuda.grid(2)`, or write a tuple such as `(x, y)`.",
            )
        if isinstance(value, Instance) and value.cls is list:
            return self.usable(self.state[value, "items"], "this list")
        if issubclass(type(value), (*STATIC, tuple, *values.DICTS)):
            return tuple(map(self.adopt, value))
        if isinstance(member_of(class_of(value), "__iter__"), FunctionType):
            return self.sequence(self.method(value, "__iter__"))
        return value

    def items(self, value: Value) -> tuple[Value, ...]:
        """List an iterable whose length is known while compiling."""
        if isinstance(value := self.sequence(value), tuple):
            return value
        length = self.constant(self.required(value, "__len__"), "the number of items")
        if length > MAX_UNROLLED:
            raise CompileError(f"cannot unroll {length:,} items; the limit is {MAX_UNROLLED:,}")
        if isinstance(value, range):
            return tuple(value)
        return tuple(self.required(value, "__getitem__", index) for index in range(length))

    def constant(self, value: Value, what: str) -> Any:
        """Insist that a value is known while compiling."""
        if isinstance(value, Instance) and value.cls is list:
            return list(self.constant(self.items(value), what))
        if not is_constant(value):
            raise NeedsConstant(
                f"{what} must be known while compiling, but depends on a run-time value",
                "compute it from literals, globals, closure variables or `simt.Static` traits.",
            )
        return value

    def new(self, cls: type, **fields: Value) -> Instance:
        """Make a mutable object."""
        instance = Instance(cls)
        self.state.update({(instance, name): value for name, value in fields.items()})
        return instance

    def run(self, function: Any, args: tuple[Value, ...], kwargs: Mapping[str, Value]) -> Value:
        """Call a function in Python, now."""
        what = f"each argument of `{function.__name__}`"
        known = {name: self.constant(value, what) for name, value in kwargs.items()}
        return self.adopt(function(*(self.constant(value, what) for value in args), **known))

    def _astuple(self, value: Value) -> tuple[Value, ...]:
        fields = dataclasses.fields(class_of(value))
        return tuple(self.attribute(value, field.name) for field in fields if field.compare)


def is_generated(function: Any) -> bool:
    """Tell whether `dataclass` wrote a method, which then has no source."""
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"
