"""Handing a launch to the chosen back end, after the checks that both of them need."""

from dataclasses import replace
from typing import Any

import numpy as np

from simt import ir
from simt.errors import LaunchError
from simt.launch import MAX_SHARED_BYTES, Launch, SimulatedArray, Table
from simt.observers import progress, sanitizer
from simt.runtime import backend
from simt.runtime.arrays import DeviceArray
from simt.runtime.streams import Stream
from simt.sim.simulate import simulate


def dispatch(launch: Launch) -> None:
    """Run a launch, in front of whoever is watching."""
    if launch.config.shared_bytes:
        _check_shared_memory(launch)
    written = _written_arrays(launch)
    observers = [each for watcher in backend.watchers() for each in watcher.observers(launch)]
    if (chosen := backend.current()).name == "sim":
        _check_stream(launch.config.stream)
        checks = sanitizer.observers(launch) if chosen.check else []
        if not chosen.check:
            _assume_defined(written)
        simulate(launch, [*checks, *observers, *progress.observers()])
    elif observers:
        raise LaunchError('profiles and traces come from the simulator; use backend("sim")')
    else:
        _assume_defined(written)
        _run_on_gpu(launch)


def _check_shared_memory(launch: Launch) -> None:
    total_bytes = launch.memory.static_bytes(ir.Space.SHARED) + launch.config.shared_bytes
    if total_bytes > MAX_SHARED_BYTES:
        raise LaunchError(
            f"this launch asks for {total_bytes:,} bytes of shared memory per block, "
            f"and the limit is {MAX_SHARED_BYTES:,}"
        )


def _check_stream(stream: Any) -> None:
    if stream and not isinstance(stream, Stream):
        raise LaunchError(
            f"a launch's third item is 0 or a stream, not {stream!r}; "
            "dynamic shared memory comes fourth: kernel[grid, block, 0, shared_bytes]"
        )


def _written_arrays(launch: Launch) -> list[Any]:
    """List the arrays that the kernel may write to, having checked that it is allowed to."""
    arrays = []
    for parameter, argument in zip(launch.kernel.parameters, launch.arguments, strict=True):
        if parameter in launch.memory.written:
            for array in argument.arrays if isinstance(argument, Table) else [argument]:
                data = array.data if isinstance(array, SimulatedArray) else array
                if isinstance(data, np.ndarray) and not data.flags.writeable:
                    raise LaunchError(
                        f"`{launch.kernel.name}` writes to `{parameter.name}`, but that array is "
                        "read-only; pass a copy"
                    )
                arrays.append(array)
    return arrays


def _assume_defined(written: list[Any]) -> None:
    """Only the sanitizer notes which bytes a kernel writes. Without it, they all may have been."""
    for array in written:
        if isinstance(array, SimulatedArray):
            array.allocation.defined = None


def _run_on_gpu(launch: Launch) -> None:
    """To a GPU, simulated device memory is host memory, and simulated streams are one stream."""
    from simt.gpu import driver

    if not {Table, SimulatedArray, DeviceArray}.isdisjoint(map(type, launch.arguments)):
        launch = replace(launch, arguments=tuple(map(_on_the_host, launch.arguments)))
    if isinstance(launch.config.stream, Stream):
        launch = replace(launch, config=replace(launch.config, stream=0))
    driver.run(launch)


def _on_the_host(leaf: Any) -> Any:
    if isinstance(leaf, Table):
        return leaf._replace(arrays=tuple(map(_on_the_host, leaf.arrays)))
    return leaf.data if isinstance(leaf, SimulatedArray) else leaf
