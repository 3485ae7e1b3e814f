"""Allocating memory and copying to it, under the names that `numba.cuda` uses.

The simulator reads host arrays in place, so pinned, mapped and managed arrays are ordinary ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.frontend.arguments import describe_array
from simt.frontend.foreign import from_numba
from simt.ir.types import scalar
from simt.launch import Allocation, SimulatedArray, spans
from simt.runtime.arrays import DeviceArray
from simt.runtime.forward import forwarded, real_cuda
from simt.runtime.streams import Stream

# The one record that kernels can be given: a random generator's state. They see it as a complex128.
RANDOM_STATE = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)


def In(value: Any) -> Any:
    """Pass an array whose changes are not copied back."""
    return to_device(value)


def InOut(value: Any) -> Any:
    """Pass an array that is copied both ways, as any is that the kernel writes."""
    return value


Out = InOut


def without_records(argument: Any) -> Any:
    """Turn an array of generator states into one that a kernel can index."""
    dtype = getattr(argument, "dtype", None)
    is_states = getattr(dtype, "names", None) and dtype == RANDOM_STATE
    return argument.view(np.complex128) if is_states else argument


def _dtype(spelling: Any) -> np.dtype[Any]:
    dtype = np.dtype(from_numba(spelling))
    return dtype if dtype == RANDOM_STATE else scalar(dtype).dtype


def _layout_of(array: Any) -> dict[str, Any]:
    array = array if is_cuda_array(array) else np.asarray(array)
    flags = getattr(array, "flags", None)
    fortran = flags is not None and flags["F_CONTIGUOUS"] and not flags["C_CONTIGUOUS"]
    return {"shape": array.shape, "dtype": array.dtype, "order": "F" if fortran else "C"}


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> Any:
    """Allocate global memory. Like `np.empty`, it holds nothing that a kernel may rely on."""
    if cuda := real_cuda():
        return cuda.device_array(shape, _dtype(dtype), strides, order, stream)
    return DeviceArray.empty(shape, _dtype(dtype), order, strides)


def device_array_like(ary: Any, stream: Any = 0) -> Any:
    """Allocate global memory with the shape, dtype and order of a host or device array."""
    return device_array(**_layout_of(ary), stream=stream)


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: Any = None) -> Any:
    """Copy an array to new global memory, or into `to`. A device array is returned as it is."""
    cuda = real_cuda()
    if not is_cuda_array(obj) or (cuda and isinstance(obj, SimulatedArray)):
        obj = np.asarray(obj)
        obj = np.asarray(obj, _dtype(obj.dtype.newbyteorder("=")), "A" if obj.flags.forc else "C")
    elif to is None:
        return as_cuda_array(obj)
    if cuda:
        return cuda.to_device(obj, stream, copy, to)
    if stream and not isinstance(stream, Stream):
        raise TypeError(f"`to_device` takes a stream second, not {stream!r}; use astype() first")
    to = device_array_like(obj) if to is None else to
    if copy:
        to.copy_to_device(obj)
    return to


def is_cuda_array(obj: Any) -> bool:
    """Whether an array is in global memory, real or simulated."""
    return isinstance(obj, SimulatedArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> Any:
    """View another library's array as a device array. The simulator's are on the CPU."""
    if cuda := real_cuda():
        return cuda.as_cuda_array(obj, sync)
    if isinstance(obj, SimulatedArray):
        return obj
    if is_cuda_array(obj):
        raise TypeError('this array is on a GPU; use it inside `with simt.backend("cuda"):`')
    if not (found := describe_array(obj)):
        raise TypeError(f"a {type(obj).__name__} is not an array; copy it with cuda.to_device")
    (span,) = spans([found.array])
    return DeviceArray(found.array, Allocation(span.bytes()))


def _host_allocator(name: str, meaning: str) -> Any:
    def allocate(
        shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C", **options: Any
    ) -> Any:
        if cuda := real_cuda():
            return getattr(cuda, name)(shape, _dtype(dtype), strides, order, **options)
        return DeviceArray.empty(shape, _dtype(dtype), order, strides).data

    allocate.__name__, allocate.__qualname__, allocate.__doc__ = name, name, meaning
    return allocate


pinned_array = _host_allocator("pinned_array", "Allocate host memory that copies faster.")
mapped_array = _host_allocator("mapped_array", "Allocate host memory that a GPU can address.")
managed_array = _host_allocator("managed_array", "Allocate memory that moves to whoever uses it.")


def pinned_array_like(ary: Any) -> Any:
    """`pinned_array` with another array's shape, dtype and order."""
    return pinned_array(**_layout_of(ary))


def mapped_array_like(ary: Any, **options: Any) -> Any:
    """`mapped_array` with another array's shape, dtype and order."""
    return mapped_array(**_layout_of(ary), **options)


@forwarded
@contextmanager
def pinned(*arylist: NDArray[Any]) -> Iterator[None]:
    """Pin host arrays for the length of a block."""
    yield


@forwarded
@contextmanager
def mapped(*arylist: NDArray[Any], stream: Any = 0) -> Iterator[Any]:
    """View host arrays as device arrays for the length of a block."""
    views = [as_cuda_array(array) for array in arylist]
    yield views[0] if len(views) == 1 else views
