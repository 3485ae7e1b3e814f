"""Getting a launch's arrays onto the GPU, and the results back.

Host arrays are copied in span by span, so that those which overlap still do. Only the elements of
arrays that the kernel may have written come back, and only once it has succeeded.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.gpu.compiler import numba_cuda
from simt.launch import Span, Table, spans


def _host_arrays(arguments: Iterable[Any]) -> list[NDArray[Any]]:
    arrays = (a for x in arguments for a in (x.arrays if isinstance(x, Table) else (x,)))
    return [array for array in arrays if isinstance(array, np.ndarray)]


class Transfer:
    """The device memory of one launch. `driver` is Numba's wrapper of the CUDA driver."""

    def __init__(self, driver: Any, stream: int, arguments: Sequence[Any]) -> None:
        self.driver, self.stream, self.arguments = driver, stream, arguments
        self.allocations: list[Any] = []  # freed with this object

    @functools.cached_property
    def copies(self) -> dict[int, tuple[Span, int]]:
        """Copy the host arrays in. By each one's id: its span, and that span's device address."""
        placed = [(span, self.upload(span.bytes())) for span in spans(_host_arrays(self.arguments))]
        return {id(array): (span, start) for span, start in placed for array in span.arrays}

    def upload(self, block: NDArray[Any]) -> int:
        """Copy contiguous host memory to a new allocation, and return its address."""
        self.allocations.append(numba_cuda().current_context().memalloc(max(block.nbytes, 1)))
        address = int(self.allocations[-1].device_pointer_value)
        if block.nbytes:
            self.driver.cuMemcpyHtoDAsync(address, block.ctypes.data, block.nbytes, self.stream)
        return address

    def download(self, address: int, block: NDArray[Any]) -> None:
        """Fill contiguous host memory from the device, after the stream has finished."""
        self.driver.cuMemcpyDtoH(block.ctypes.data, address, block.nbytes)

    def address(self, argument: Any) -> int:
        """Find where the kernel will see a pointer argument."""
        if isinstance(argument, np.ndarray):
            span, start = self.copies[id(argument)]
            return start + (argument.ctypes.data - span.address if argument.size else 0)
        if isinstance(argument, Table):
            return self.upload(argument.rows(map(self.address, argument.arrays)))
        if hasattr(argument, "__cuda_ndarray__"):  # Numba's own, whose interface is slow to build
            address, producer = argument.device_ctypes_pointer.value, int(argument.stream)
        else:
            interface = argument.__cuda_array_interface__
            address, producer = interface["data"][0], interface.get("stream")
        if producer and producer != self.stream:
            self.driver.cuStreamSynchronize(producer)
        return address or 0

    def bring_back(self, written: Iterable[Any]) -> None:
        """Update the host arrays behind these arguments."""
        for array in {id(a): a for a in _host_arrays(written) if a.size}.values():
            if array.flags.forc:
                self.download(self.address(array), array)
            else:
                np.copyto(array, self.fetch(array))

    def fetch(self, array: NDArray[Any]) -> NDArray[Any]:
        """Read a host array's copy from the device, into new memory with the same strides."""
        (own,) = spans([array])
        offset = array.ctypes.data - own.address
        self.download(self.address(array) - offset, block := np.empty(own.nbytes, np.uint8))
        return np.ndarray(array.shape, array.dtype, block, offset, array.strides)
