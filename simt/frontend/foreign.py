"""Numba's own objects, understood as ours. Numba is looked at only if the user has imported it."""

import importlib
import sys
from dataclasses import dataclass
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from simt.ir import types
from simt.language.static import unroll

# Numba's modules that have a stand-in of the same name, such as `simt.cuda.random`.
_MIRRORED = ("cuda", "cuda.random", "cuda.fp16", "cuda.libdevice")
_LOOPS = {"prange": range, "literal_unroll": unroll}


@dataclass(frozen=True)
class Jitted:
    """What matters of a function that Numba has wrapped, for the CPU or a GPU."""

    py_func: FunctionType
    declared: tuple[types.Signature, ...]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run it as plain Python."""
        return self.py_func(*args, **kwargs)


def from_numba(value: Any) -> Any:
    """Translate one of Numba's names, types or functions. Return anything else as it is."""
    owner = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if not (_is_numba(owner) or _is_numba(type(value).__module__)):
        return value
    if hasattr(value, "gpu_data"):  # A device array: the common case, at every launch.
        return value
    loaded = tuple(name for name in _MIRRORED if f"numba.{name}" in sys.modules)
    if (twin := _twins(loaded).get(id(value))) is not None:
        return twin
    if hasattr(type(value), "cast_python_value"):
        return _type(value)
    if hasattr(type(value), "return_type"):
        return _signature(value)
    if hasattr(type(value), "nopython_signatures"):
        declared = () if value._can_compile else value.nopython_signatures
        return Jitted(value.py_func, tuple(map(_signature, declared)))
    return _LOOPS.get(getattr(value, "__name__", ""), value)


def _is_numba(module: Any) -> bool:
    return isinstance(module, str) and module.startswith("numba.")


def _type(theirs: Any) -> Any:
    match type(theirs).__name__:
        case "Boolean" | "Integer" | "Float" | "Complex":
            return types.scalar(theirs.name)
        case "Array":
            return types.ArrayType(_type(theirs.dtype), theirs.ndim, theirs.layout)
        case "Tuple" | "UniTuple":
            return types.TupleType(tuple(map(_type, theirs.types)))
        case "NoneType":
            return None
    raise TypeError(f"Numba's type `{theirs}` is not supported")


def _signature(theirs: Any) -> types.Signature:
    result = None if theirs.return_type is None else _type(theirs.return_type)
    return types.Signature(result, tuple(map(_type, theirs.args)))


@cache
def _twins(modules: tuple[str, ...]) -> dict[int, Any]:
    """Pair each name in our stand-in modules with Numba's object of the same name."""
    twins: dict[int, Any] = {}

    def pair(theirs: Any, ours: Any) -> None:
        twins[id(theirs)] = ours
        if isinstance(ours, ModuleType | type):
            for name in getattr(ours, "__all__", vars(ours)):
                member = vars(theirs).get(name)
                if not name.startswith("_") and member is not None and id(member) not in twins:
                    pair(member, getattr(ours, name))

    for name in modules:
        pair(sys.modules[f"numba.{name}"], importlib.import_module(f"simt.{name}"))
    return twins
