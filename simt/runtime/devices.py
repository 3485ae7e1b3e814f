"""Asking about the GPU. The simulator answers as a machine with one H100 would."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from simt import ir, launch
from simt.runtime.forward import forwarded
from simt.sim.simulate import MULTIPROCESSORS


class _Name(str):
    def decode(self, encoding: str = "utf-8") -> str:
        """Older versions of Numba gave bytes, so many scripts decode a device's name."""
        return str(self)


class Device:
    """The simulated GPU, whose limits are those that launches are held to."""

    id = 0
    name = _Name("simt simulator")
    compute_capability = COMPUTE_CAPABILITY = (9, 0)
    COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = compute_capability
    supports_float16 = COOPERATIVE_LAUNCH = True
    WARP_SIZE = ir.WARP_SIZE
    MULTIPROCESSOR_COUNT = MULTIPROCESSORS
    MAX_THREADS_PER_MULTI_PROCESSOR = MAX_THREADS_PER_MULTIPROCESSOR = 2048
    MAX_REGISTERS_PER_BLOCK = MAX_REGISTERS_PER_MULTIPROCESSOR = 64 * 1024
    MAX_THREADS_PER_BLOCK = launch.MAX_BLOCK_THREADS
    MAX_BLOCK_DIM_X, MAX_BLOCK_DIM_Y, MAX_BLOCK_DIM_Z = launch.MAX_BLOCK
    MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z = launch.MAX_GRID
    MAX_SHARED_MEMORY_PER_BLOCK = launch.MAX_STATIC_BYTES[ir.Space.SHARED]
    MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = launch.MAX_SHARED_BYTES
    TOTAL_CONSTANT_MEMORY = launch.MAX_STATIC_BYTES[ir.Space.CONSTANT]

    def __repr__(self) -> str:
        return f"<device {self.id} {self.name!r}>"

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def reset(self) -> None:
        """Give up the device's resources. Simulated arrays are freed like any Python object."""


class MemoryInfo(NamedTuple):
    """Global memory, in bytes."""

    free: float
    total: float


class Context:
    """A process's state on the device."""

    device = Device()
    deallocations: ClassVar[list[object]] = []  # Nothing waits to be freed; scripts `clear` it.

    def synchronize(self) -> None:
        """Wait for the work in all streams."""

    def get_memory_info(self) -> MemoryInfo:
        """An H100's 80 GB. The real limit is the host's memory, so no account is kept."""
        return MemoryInfo(80 * 10**9, 80 * 10**9)


class DeviceList(tuple[Device]):
    """All the devices."""

    current = Context.device


@forwarded
def is_available() -> bool:
    """Whether kernels can be launched, as on the simulator they always can."""
    return True


@forwarded
def is_float16_supported() -> bool:
    """Whether kernels can compute in float16."""
    return True


@forwarded
def detect() -> bool:
    """Print the devices, and tell whether any is supported."""
    print(f"Found 1 device\nid 0: {Device.name}, compute capability {Device.compute_capability}")
    return True


@forwarded
def list_devices() -> Any:
    """All the devices, which `cuda.gpus` also gives."""
    return DeviceList([Context.device])


@forwarded
def get_current_device() -> Any:
    """The device that this host thread launches on."""
    return Context.device


@forwarded
def select_device(device_id: int) -> Any:
    """Choose the device that this host thread launches on."""
    if device_id != Device.id:
        raise IndexError(f"the simulator has one device, number 0, and none numbered {device_id}")
    return Context.device


@forwarded
def current_context() -> Any:
    """This host thread's context."""
    return Context()


@forwarded
def close() -> None:
    """Give up this host thread's contexts."""


@forwarded
def profile_start() -> None:
    """Have NVIDIA's profiler start recording. For the simulator's, see `simt.profile`."""


@forwarded
def profile_stop() -> None:
    """Have NVIDIA's profiler stop recording."""


@forwarded
@contextmanager
def profiling() -> Iterator[None]:
    """Have NVIDIA's profiler record a block."""
    yield


@forwarded
@contextmanager
def defer_cleanup() -> Iterator[None]:
    """Put off freeing memory, which makes a GPU wait, until the end of a block."""
    yield
