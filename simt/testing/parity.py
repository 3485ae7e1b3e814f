"""Running each launch on both back ends, from the same bytes, and comparing what they wrote.

The program itself runs once, on the simulator. A GPU repeats each of its launches on a copy of that
launch's inputs, so a difference is caught where it arises and never carried into the next kernel.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.errors import Party, SimtError
from simt.ir.ops import AtomicOp
from simt.launch import Launch, Table
from simt.runtime import backend
from simt.sim.batch import Batch
from simt.sim.events import Access, Observer
from simt.sim.memory import GlobalStorage
from simt.sim.simulate import Simulation, simulate
from simt.testing.copies import arrays_of, copy_arguments, copy_launch
from simt.testing.values import INCOMPARABLE, ulp_distance


class Disagreement(SimtError, AssertionError):
    """The first element that the two back ends left with different values."""

    kernel: str
    array: str  # the kernel's name for it
    index: tuple[int, ...]
    simulated: Any
    on_gpu: Any
    count: int  # how many of the array's elements differ
    writer: Party | None  # the last thread to write it in the simulator


def assert_same[R](function: Callable[..., R], /, *args: Any, ulps: int = 0, **kwargs: Any) -> R:
    """Call `function` on copies of its arguments, and check its launches against a GPU.

    It is `kernel[grid, block]`, or host code that launches kernels, such as `gemm`; its result is
    returned. Floats may differ by `ulps` steps, and NaNs in their sign and payload. Anything more
    raises `Disagreement`.
    """
    if hasattr(function, "py_func"):
        raise TypeError("give the kernel a grid and a block: assert_same(kernel[grid, block], ...)")
    args, kwargs = copy_arguments((args, kwargs))
    with cross_check(ulps):
        return function(*args, **kwargs)


@contextmanager
def cross_check(ulps: int = 0) -> Iterator[None]:
    """Simulate the launches in this block as usual, and check each as `assert_same` does."""
    from simt.gpu import driver

    if not isinstance(ulps, int | np.integer) or not 0 <= ulps < INCOMPARABLE:
        raise ValueError(f"`ulps` is a count of steps between floats, not {ulps!r}")
    driver.require()
    checker = _Checker(driver.run, ulps)
    with backend.backend("sim", backend.current().check), backend.watching(checker):
        yield
    if not checker.launches:
        raise AssertionError("no kernel was launched, so there was nothing to compare")


class _Checker(backend.Watcher, Observer):
    def __init__(self, run_on_gpu: Callable[[Launch], None], ulps: int) -> None:
        self.run_on_gpu, self.ulps, self.launches = run_on_gpu, ulps, 0

    def observers(self, launch: Launch) -> list[Observer]:
        return [self]

    def launch_started(self, simulation: Simulation) -> None:
        self.before = copy_launch(simulation.launch)
        self.launches += 1

    def launch_finished(self, simulation: Simulation) -> None:
        if simulation.findings or simulation.finished_blocks < simulation.blocks:
            return  # A faulty kernel has no right answer, and could hang the GPU.
        self.run_on_gpu(repeated := copy_launch(self.before))
        theirs = _written(repeated)
        for name, ours in _written(simulation.launch).items():
            if (differs := ulp_distance(ours, theirs[name]) > self.ulps).any():
                raise _explain(self.before, name, ours, theirs[name], differs)


def _written(launch: Launch) -> dict[str, NDArray[Any]]:
    """The arrays that a launch may write to, by name."""
    found: dict[str, NDArray[Any]] = {}
    for parameter, argument in zip(launch.kernel.parameters, launch.arguments, strict=True):
        for place, array in enumerate(arrays_of(argument) * (parameter in launch.memory.written)):
            name = parameter.name + (f"[{place}]" if isinstance(argument, Table) else "")
            while name in found:  # `p.x` and `p_x` are both called p_x.
                name += "'"
            found[name] = array
    return found


def _explain(
    before: Launch, name: str, ours: NDArray[Any], theirs: NDArray[Any], differs: NDArray[np.bool_]
) -> Disagreement:
    index = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
    simulate(before, [spy := _LastWriter(_written(before)[name], index)])
    count, steps = int(differs.sum()), ulp_distance(ours[index], theirs[index])
    lines = [
        f"the simulator and the GPU disagree about {name}{list(index)} in {before.kernel.name}",
        f"  simulator  {_show(ours[index])}",
        f"  GPU        {_show(theirs[index])}"
        + f", {steps:,} ULP away" * bool(steps < INCOMPARABLE),
    ]
    if writer := spy.writer:
        place = writer.location.user
        block, thread = (x[0] if len(x) == 1 else x for x in (writer.block, writer.thread))
        lines += [
            f"  {place}   {place.text.strip()}    block {block}, thread {thread} wrote it last"
        ]
    else:
        lines += ["  No thread wrote it in the simulator."]
    lines += [f"{count:,} of {differs.size:,} elements differ.", f"Try: {_hint(before.kernel)}"]

    error = Disagreement("\n".join(lines))
    error.kernel, error.array, error.index, error.count = before.kernel.name, name, index, count
    error.simulated, error.on_gpu, error.writer = ours[index], theirs[index], writer
    return error


def _show(value: np.generic) -> str:
    if value.dtype.kind != "f":
        return str(value)
    return f"{value!s} ({value.view(f'u{value.itemsize}'):#0{2 + 2 * value.itemsize}x})"


def _hint(kernel: ir.Kernel) -> str:
    """Name what in this kernel is allowed to differ."""
    nodes = list(ir.walk(kernel.body))
    inexact = sorted({n.op.name for n in nodes if isinstance(n, ir.Compute) and not n.op.exact})
    used = {operand for node in nodes for operand in node.reads}
    ordered = any(
        atomic.address.element.kind == "f"
        or atomic.op in (AtomicOp.EXCH, AtomicOp.CAS)
        or atomic.targets[0] in used
        for atomic in nodes
        if isinstance(atomic, ir.Atomic)
    )
    reasons = {
        "drop `fastmath`, which lets a GPU round differently": kernel.options.get("fastmath"),
        f"allow a few `ulps`, since a GPU only approximates {', '.join(inexact)}": inexact,
        "check whether the result depends on the order of the atomics": ordered,
    }
    hints = [hint for hint, applies in reasons.items() if applies]
    return "; or ".join(hints or ["look at that thread in `simt.trace`"]) + "."


class _LastWriter(Observer):
    """Follows one element by its address, so it sees writes through any alias or pointer."""

    def __init__(self, array: NDArray[Any], index: tuple[int, ...]) -> None:
        self.address = array.ctypes.data + int(np.dot(index, array.strides))
        self.size_bytes = array.itemsize
        self.writer: Party | None = None

    def accessing(self, batch: Batch, access: Access) -> None:
        if isinstance(access.storage, GlobalStorage) and not isinstance(access.node, ir.Load):
            start = self.address - access.storage.allocation.bytes.ctypes.data
            offsets = access.lanes.pick(np.asarray(access.offset_bytes)).astype(np.int64) - start
            hits = np.flatnonzero((-access.size_bytes < offsets) & (offsets < self.size_bytes))
            if hits.size:
                block = batch.first_block + access.lanes.blocks[hits[-1]]
                thread = access.lanes.threads[hits[-1]]
                self.writer = batch.simulation.party(access.node.location, block, thread, "writes")
