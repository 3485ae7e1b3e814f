"""Copies that a kernel cannot tell from the originals: same strides, overlaps and alignment."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.frontend.values import STATIC
from simt.launch import MAX_VECTOR_BYTES, Launch, SimulatedArray, Table, spans

_LEAF_MARKS = ("py_func", "__dlpack__", "__cuda_array_interface__")  # of kernels and arrays


def copy_arrays(arrays: Iterable[NDArray[Any]]) -> dict[int, NDArray[Any]]:
    """Copy arrays with the memory between their elements, and list the copies by original `id`."""
    copies: dict[int, NDArray[Any]] = {}
    for span in spans(arrays):
        room = np.empty(span.nbytes + MAX_VECTOR_BYTES, np.uint8)
        memory = room[(span.address - room.ctypes.data) % MAX_VECTOR_BYTES :][: span.nbytes]
        memory[:] = span.bytes()
        for array in span.arrays:
            offset = array.ctypes.data - span.address if array.size else 0
            twin = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
            twin.flags.writeable = array.flags.writeable
            copies[id(array)] = twin
    return copies


def copy_arguments[T](arguments: T) -> T:
    """Copy whatever can be passed to a kernel, however deep in it the arrays lie."""
    leaves = list(_leaves(arguments, set()))
    arrays = {id(leaf): array for leaf in leaves if (array := _as_array(leaf)) is not None}
    copies = copy_arrays(arrays.values())
    # `deepcopy` uses what its memo holds for an object, and copies only the containers.
    memo = {id(leaf): leaf for leaf in leaves} | {key: copies[id(a)] for key, a in arrays.items()}
    return copy.deepcopy(arguments, memo)


def _leaves(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, STATIC) or any(hasattr(value, mark) for mark in _LEAF_MARKS):
        yield value
    else:
        for part in _parts(value):
            yield from _leaves(part, seen)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | list | dict):
        return value.values() if isinstance(value, dict) else value
    slots = (name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()))
    return [getattr(value, name, None) for name in (*getattr(value, "__dict__", ()), *slots)]


def _as_array(leaf: Any) -> NDArray[Any] | None:
    if isinstance(leaf, STATIC):
        return None
    if hasattr(leaf, "__cuda_array_interface__"):
        raise TypeError("the simulator cannot read an array on a GPU; pass a copy on the host")
    if isinstance(leaf, np.ndarray):
        return None if leaf.dtype.hasobject else leaf
    if hasattr(leaf, "__dlpack__"):
        return np.from_dlpack(leaf.detach() if hasattr(leaf, "detach") else leaf)
    return None


def arrays_of(argument: Any) -> list[NDArray[Any]]:
    """The arrays behind one of a launch's arguments: none, one, or those of a list."""
    items = argument.arrays if isinstance(argument, Table) else [argument]
    items = [item.data if isinstance(item, SimulatedArray) else item for item in items]
    return [item for item in items if isinstance(item, np.ndarray)]


def copy_launch(launch: Launch) -> Launch:
    """The same launch, on copies in host memory and on the default stream."""
    copies = copy_arrays(array for each in launch.arguments for array in arrays_of(each))

    def copied(argument: Any) -> Any:
        arrays = tuple(copies[id(array)] for array in arrays_of(argument))
        if isinstance(argument, Table):
            return argument._replace(arrays=arrays)
        return arrays[0] if arrays else argument

    arguments = tuple(map(copied, launch.arguments))
    return replace(launch, config=replace(launch.config, stream=0), arguments=arguments)
