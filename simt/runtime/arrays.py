"""The simulator's device arrays, with the interface of Numba's.

Device memory is not the host's: data gets in by a copy and out by a copy, and there is no
arithmetic on whole arrays. A slice is a view, and shares its parent's allocation. The allocation
remembers which bytes have ever been written, so that the sanitizer can report reads of the others.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.launch import Allocation, SimulatedArray


def _of_the_data(name: str, meaning: str) -> Any:
    return property(lambda self: getattr(self.data, name), doc=meaning)


class DeviceArray(SimulatedArray):
    """An array in simulated global memory. Make one with `cuda.to_device` or `cuda.device_array`.

    >>> a = DeviceArray.empty((2, 3), np.int32)
    >>> a[:] = 7
    >>> a[1, ::2] = 0
    >>> a.copy_to_host().tolist()
    [[7, 7, 7], [0, 7, 0]]
    """

    shape = _of_the_data("shape", "The extent of each axis.")
    strides = _of_the_data("strides", "The step along each axis, in bytes.")
    dtype = _of_the_data("dtype", "The elements' numpy type.")
    ndim = _of_the_data("ndim", "The number of axes.")
    size = _of_the_data("size", "The number of elements.")
    nbytes = alloc_size = _of_the_data("nbytes", "The number of bytes that the elements take.")
    flags = _of_the_data("flags", "Whether it is `C_CONTIGUOUS` or `F_CONTIGUOUS`.")

    @classmethod
    def empty(cls, shape: Any, dtype: Any, order: Any = "C", strides: Any = None) -> DeviceArray:
        """Allocate memory that nothing has written yet."""
        nbytes = np.broadcast_to(np.empty((), dtype), shape).nbytes
        if strides is not None and nbytes:
            nbytes = int(np.dot(np.subtract(shape, 1), strides).sum()) + np.dtype(dtype).itemsize
        allocation = Allocation(np.zeros(nbytes, np.uint8), np.zeros(nbytes, np.bool_))
        return cls(np.ndarray(shape, dtype, allocation.bytes, 0, strides, order), allocation)

    def __repr__(self) -> str:
        return f"<simulated device array of {self.dtype}, shape {self.shape}>"

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the host cannot see a device array without copying it")
        return np.array(self.data, dtype)

    def __getitem__(self, index: Any) -> Any:
        part = self.data[_basic(index)]
        return DeviceArray(part, self.allocation) if isinstance(part, np.ndarray) else part

    def __setitem__(self, index: Any, value: Any) -> None:
        index = _basic(index)
        target = DeviceArray(self.data[index if ... in index else (*index, ...)], self.allocation)
        target._fill(value)

    def getitem(self, index: Any, stream: Any = 0) -> Any:
        """`self[index]`, in a stream."""
        return self[index]

    def setitem(self, index: Any, value: Any, stream: Any = 0) -> None:
        """`self[index] = value`, in a stream."""
        self[index] = value

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: Any = 0) -> NDArray[Any]:
        """Copy to a new numpy array, or into one of the same shape and dtype."""
        if ary is None:
            return np.array(self.data)
        self._check_compatible(ary)
        np.copyto(ary, self.data.reshape(ary.shape))
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """Fill this array from a host or device array of the same shape and dtype."""
        source = ary if isinstance(ary, DeviceArray) else np.asarray(ary)
        self._check_compatible(source)
        self.squeeze()._fill(source.squeeze())

    def is_c_contiguous(self) -> bool:
        """Whether the elements lie in row-major order without gaps."""
        return self.data.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        """Whether the elements lie in column-major order without gaps."""
        return self.data.flags.f_contiguous

    def reshape(self, *shape: Any, order: Any = "C") -> DeviceArray:
        """View the same elements in another shape."""
        data = self.data.reshape(*shape, order=order)
        if data.size and not np.may_share_memory(data, self.data):
            raise NotImplementedError("reshaping this device array would need a copy")
        return DeviceArray(data, self.allocation)

    def ravel(self, order: Any = "C", stream: Any = 0) -> DeviceArray:
        """View the same elements along one axis."""
        return self.reshape(self.size, order=order)

    def squeeze(self, axis: Any = None, stream: Any = 0) -> DeviceArray:
        """View the array without its axes of extent 1."""
        return DeviceArray(self.data.squeeze(axis), self.allocation)

    def view(self, dtype: Any) -> DeviceArray:
        """View the same bytes as another type."""
        return DeviceArray(self.data.view(np.dtype(dtype)), self.allocation)

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceArray]:
        """Cut the first axis into views of `section` elements; the last may be shorter."""
        return (
            self[k * section : (k + 1) * section] for k in range(math.ceil(len(self) / section))
        )

    def transpose(self, axes: Any = None) -> DeviceArray:
        """Permute the axes. As in Numba, and unlike numpy, the result is a row-major copy."""
        if axes is not None and tuple(axes) == tuple(range(self.ndim)):
            return self
        turned = DeviceArray(self.data.transpose(axes), self.allocation)
        copy = DeviceArray.empty(turned.shape, self.dtype)
        copy._fill(turned)
        return copy

    T = property(transpose)

    def bind(self, stream: Any = 0) -> DeviceArray:
        """Name a default stream, which makes no difference where all work finishes at once."""
        return self

    def _check_compatible(self, other: Any) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"cannot copy between dtypes {self.dtype} and {other.dtype}")
        if [n for n in other.shape if n != 1] != [n for n in self.shape if n != 1]:
            raise ValueError(f"cannot copy between shapes {self.shape} and {other.shape}")

    def _fill(self, value: Any) -> None:
        """Assign every element. A copy of what was never written counts as never written."""
        on_device = isinstance(value, DeviceArray)
        self.data[...] = value.data if on_device else value
        written = value._defined().all(axis=-1, keepdims=True) if on_device else True
        whole = self.allocation.bytes.size == self.nbytes
        if whole and np.all(written):
            self.allocation.defined = None
        elif self.allocation.defined is not None or not np.all(written):
            if self.allocation.defined is None:
                self.allocation.defined = np.ones(self.allocation.bytes.size, np.bool_)
            self._defined()[...] = written

    def _defined(self) -> NDArray[np.bool_]:
        """Which bytes have been written, with one more axis for those of each element."""
        if self.allocation.defined is None or not self.size:
            return np.ones(1, np.bool_)
        offset = self.data.ctypes.data - self.allocation.bytes.ctypes.data
        shape, strides = (*self.shape, self.dtype.itemsize), (*self.strides, 1)
        return np.ndarray(shape, np.bool_, self.allocation.defined, offset, strides)


def _basic(index: Any) -> tuple[Any, ...]:
    """Refuse the indices for which numpy would make a copy, since writes to it would be lost."""
    items = index if isinstance(index, tuple) else (index,)
    for item in items:
        if isinstance(item, bool) or not isinstance(
            item, int | np.integer | slice | type(...) | None
        ):
            raise TypeError(
                f"a device array is indexed by integers and slices, not a {type(item).__name__}; "
                "call copy_to_host() first"
            )
    return items
