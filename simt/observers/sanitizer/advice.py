"""Legal code that is probably not what was meant. It gets a warning, and the launch goes on."""

import warnings
from collections.abc import Hashable
from weakref import WeakKeyDictionary

from simt import ir
from simt.ir.analysis import flows
from simt.ir.types import PointerType, float32, float64
from simt.observers.sanitizer.report import line_of
from simt.sim.batch import Batch
from simt.sim.events import Access, Observer
from simt.sim.simulate import Simulation


class KernelAdvice(UserWarning):
    """A kernel is valid, but probably slower than intended, or not doing what was meant."""


_given: WeakKeyDictionary[ir.Kernel, set[Hashable]] = WeakKeyDictionary()


class Advice(Observer):
    """Each piece is given once for each compiled kernel, however often that is launched."""

    def launch_started(self, simulation: Simulation) -> None:
        kernel = simulation.launch.kernel
        first_launch = kernel not in _given
        self._given = _given.setdefault(kernel, set())
        if first_launch and (widened := _widened(kernel, simulation.launch.memory.buffers)):
            lines = sorted({line_of(node)[1] for node in widened} - {line_of(widened[0])[1]})
            also = f" (also on line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))})"
            _advise(
                widened[0],
                f"float64 arithmetic in {kernel.name}, whose arrays are float32"
                f"{also if lines else ''}. A Python number or an integer widens a float32, and "
                "most GPUs are many times slower at float64. Try: wrap each number, as in "
                "float32(0.5) or float32(1), and start a sum from float32(0).",
            )

    def accessing(self, batch: Batch, access: Access) -> None:
        if not access.wrapped or (node := access.node) in self._given:
            return
        for operand, index in zip(node.address.indices, access.subscripts, strict=True):
            if (
                not isinstance(operand, ir.Constant)
                and (lanes := access.lanes.where(index < 0)).count
            ):
                if line_of(node) not in self._given:
                    _advise(
                        node,
                        f"negative index in {batch.simulation.launch.kernel.name}: "
                        f"{access.element(lanes)} counts from the end of the axis. Try: guard the "
                        "index, or write `% n` if it is meant to wrap.",
                    )
                self._given |= {node, line_of(node)}


def _widened(kernel: ir.Kernel, buffers: list[ir.Buffer]) -> list[ir.Compute]:
    """In a kernel with no float64 memory, the arithmetic on float32 values widened unasked."""
    declared = [*(x.type for x in kernel.parameters), *(buffer.type for buffer in buffers)]
    elements = {each.element for each in declared if isinstance(each, PointerType)}
    if float64 in elements or float32 not in elements:
        return []
    found, wide = [], set[ir.Operand]()
    for s in ir.walk(kernel.body):
        if isinstance(s, ir.Cast) and (s.operands[0].type, s.targets[0].type) == (float32, float64):
            if not s.location.library and "float64" not in s.location.text:
                wide.add(s.targets[0])
        elif isinstance(s, ir.Move):
            wide.update(target for target, (source,) in flows(s) if source in wide)
        elif isinstance(s, ir.Compute) and s.targets[0].type is float64 and wide & set(s.operands):
            found.append(s)
    return found


def _advise(node: ir.Assignment, message: str) -> None:
    warnings.warn_explicit(message, KernelAdvice, *line_of(node))
