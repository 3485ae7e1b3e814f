"""Calls. A function with a *rule* is translated by that rule, one that belongs to compile time is
simply run, and any other is inlined. Calling a class makes an object, and inlines its `__init__`.
"""

import dataclasses
import inspect
import sys
from abc import abstractmethod
from annotationlib import Format
from collections.abc import Hashable, Mapping
from enum import Enum
from functools import lru_cache
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend import values
from simt.frontend.objects import RULES, Objects, is_generated, member_of
from simt.frontend.values import (
    UNSET,
    Closure,
    Value,
    class_of,
    describe,
    is_constant,
    is_number,
    type_of,
)
from simt.ir import types
from simt.language import promotion
from simt.language.static import Static

_RUNS_IN_PYTHON = (Static, Enum, str, np.dtype, *values.DICTS)
_NOT_KERNEL_CODE = sys.stdlib_module_names | {"numpy", "scipy", "numba", "torch", "cupy"}
_ONE_AT_A_TIME = (
    "a thread works on one number at a time: use a loop, `math`, and `cuda.local.array` for "
    "storage. To run it while compiling, call it from a `@simt.constexpr` function."
)
_DRAW_ON_THE_GPU = (
    "make a generator for each thread on the host, with cuda.random.create_xoroshiro128p_states, "
    "and draw with cuda.random.xoroshiro128p_uniform_float32(states, cuda.grid(1))."
)


class Calls(Objects):
    """Decides what each call becomes."""

    @abstractmethod
    def inline(
        self, function: FunctionType | Closure, args: tuple[Value, ...], kwargs: Mapping[str, Value]
    ) -> Value:
        """Translate a function's body in place of its call."""

    def call(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        if isinstance(function, MethodType):
            function, args = function.__func__, (function.__self__, *args)
            owner = args[0] if isinstance(args[0], type) else type(args[0])
            if issubclass(owner, _RUNS_IN_PYTHON) and is_constant((*args, *kwargs.values())):
                return self.run(function, args, kwargs)
        if isinstance(function, types.Scalar | np.dtype) or (
            isinstance(function, type) and issubclass(function, np.generic)
        ):
            (value,) = args
            return self.cast(value, types.scalar(function))
        if isinstance(function, Hashable) and callable(function) and function in RULES:
            return RULES[function](self, *args, **kwargs)
        if getattr(function, "is_constexpr", False) or isinstance(
            getattr(function, "__self__", None), _RUNS_IN_PYTHON
        ):
            return self.run(function, args, kwargs)
        if hasattr(function, "py_func"):
            return self._call_device_function(function, args, kwargs)
        if isinstance(function, Closure):
            return self.inline(function, args, kwargs)
        if inspect.isroutine(function) or isinstance(function, type | np.ufunc):
            return self._call_python(function, args, kwargs)
        if (member := member_of(class_of(function), "__call__")) is UNSET:
            raise CompileError(f"{describe(function)} cannot be called")
        return self.call(MethodType(member, function), *args, **kwargs)

    def _call_python(
        self, function: Any, args: tuple[Value, ...], kwargs: dict[str, Value]
    ) -> Value:
        module = getattr(function, "__module__", None) or "builtins"
        if isinstance(function, type) and issubclass(function, Static | Enum):
            return self.run(function, args, kwargs)
        if module.startswith("simt.runtime."):
            raise _host_only(function.__qualname__)
        if not isinstance(function, type | FunctionType) or _is_foreign(module):
            name = f"{module}.{function.__qualname__}".removeprefix("builtins.")
            hint = _DRAW_ON_THE_GPU if "random" in name.lower() else _ONE_AT_A_TIME
            raise CompileError(f"`{name}` cannot be called in a kernel", hint)
        if isinstance(function, type):
            return self._instantiate(function, args, kwargs)
        if function.__name__ == "__init__" and is_generated(function):
            return self._initialise_dataclass(function, args, kwargs)
        return self.inline(function, args, kwargs)

    def _call_device_function(self, jitted: Any, args: tuple[Value, ...], kwargs: Any) -> Value:
        """A declared signature casts silently. Of several, the first that fits best is used."""
        self.jitted.add(jitted.py_func)
        signatures = [s for s in getattr(jitted, "declared", ()) if len(s.args) == len(args)]
        if not signatures:
            return self.inline(jitted.py_func, args, kwargs)
        given = [type_of(each) if is_number(each) else None for each in args]
        signature = promotion.best_signature(signatures, given)
        coerced = tuple(map(self._coerce, args, signature.args, strict=True))
        return self._coerce(self.inline(jitted.py_func, coerced, kwargs), signature.return_type)

    def _coerce(self, value: Value, declared: types.Declared | None) -> Value:
        match declared, value:
            case None, _:
                return value
            case types.Scalar(), _:
                return self.cast(value, declared)
            case types.TupleType(items), tuple() if len(value) == len(items):
                return tuple(map(self._coerce, value, items, strict=True))
            case types.ArrayType(dtype, ndim), ir.View() if (
                value.element is dtype and len(value.strides) == ndim
            ):
                return value
        raise CompileError(f"the signature says {declared}, but this is {describe(value)}")

    def _instantiate(self, cls: type, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        if issubclass(cls, tuple):
            return cls(*args, **kwargs)
        if values.frozen_fields(cls) is None:
            instance = self.new(cls)
            self.call(member_of(cls, "__init__"), instance, *args, **kwargs)
            return instance
        if not is_generated(initialise := member_of(cls, "__init__")):
            raise CompileError(
                f"the frozen dataclass `{cls.__name__}` has an `__init__` of its own",
                "keep the generated one, and add a classmethod.",
            )
        record = values.assemble(cls, self._bind_fields(initialise, cls, args, kwargs).values())
        self.method(record, "__post_init__")
        return record

    def _initialise_dataclass(self, init: Any, args: tuple[Value, ...], kwargs: Any) -> None:
        instance = args[0]
        owner = next(c for c in instance.cls.__mro__ if vars(c).get("__init__") is init)
        for name, value in self._bind_fields(init, owner, args[1:], kwargs).items():
            self.state[instance, name] = value
        self.method(instance, "__post_init__")

    def _bind_fields(self, init: Any, cls: Any, args: Any, kwargs: Any) -> dict[str, Value]:
        """Do what a dataclass's generated `__init__` does, as it has no source to inline."""
        given = signature_of(init).bind(None, *args, **kwargs).arguments
        return {
            field.name: given[field.name] if field.name in given
            else self.call(field.default_factory) if callable(field.default_factory)
            else UNSET if field.default is dataclasses.MISSING else self.adopt(field.default)
            for field in dataclasses.fields(cls)
        }  # fmt: skip


@lru_cache(maxsize=4096)
def signature_of(function: FunctionType) -> inspect.Signature:
    """A function's own parameters, not a wrapped one's. Its annotations may be undefined names."""
    return inspect.signature(function, follow_wrapped=False, annotation_format=Format.FORWARDREF)


def _host_only(name: str) -> CompileError:
    if name.startswith("Kernel."):
        hint = "launch both from the host, or call it as a device function, without `[...]`."
        return CompileError("a kernel cannot launch another", hint)
    hint = "call it before or after the launch."
    hint += " A block's threads wait for each other with cuda.syncthreads()." * ("sync" in name)
    return CompileError(f"`{name}` runs on the host, and cannot be called in a kernel", hint)


def _is_foreign(module: str) -> bool:
    """Tell a library's host code from a user's module that merely shares its name."""
    file = getattr(sys.modules.get(module), "__file__", None) or sys.base_prefix
    installed = file.startswith((sys.prefix, sys.base_prefix)) or "-packages" in file
    return installed and module.partition(".")[0] in _NOT_KERNEL_CODE
