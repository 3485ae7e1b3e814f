"""What each instruction does, worked out once per kernel as a function to call.

The function takes the batch and a group whose position is already past the instruction. It returns
True if it has handed the group to the scheduler, and otherwise the group runs on.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from simt import ir
from simt.ir import numerics
from simt.ir.analysis import MemoryUse
from simt.sim import atomics, faults
from simt.sim.addressing import Site
from simt.sim.events import Access
from simt.sim.groups import Group
from simt.sim.lanes import blend
from simt.sim.program import Enter, Instruction, Jump, Repeat

if TYPE_CHECKING:
    from simt.sim.batch import Batch

type Action = Callable[[Batch, Group], bool | None]


def decode(instruction: Instruction, memory: MemoryUse, tables: set[ir.Operand]) -> Action:
    """Make an instruction executable. `tables` are the parameters that are lists of arrays."""
    match node := instruction.node:
        case ir.Compute():
            return _pure(node, node.op.evaluate)
        case ir.Cast(reinterpret=True):
            dtype = node.targets[0].type.dtype
            return _pure(node, lambda value: value.view(dtype))
        case ir.Cast():
            dtype = node.targets[0].type.dtype
            return _pure(node, lambda value: numerics.convert(value, dtype))
        case ir.Offset():
            itemsize = ir.View(node.targets[0]).element.itemsize
            return _pure(node, lambda pointer, elements: pointer + elements * itemsize)
        case ir.Move():
            return _move(node)
        case ir.MemoryAccess():
            origins = memory.origins(node.address.base)
            site = Site(node, origins, bool(origins & tables))
            if isinstance(node, ir.Atomic):
                return _access(
                    site, _atomic(node, want_old=node.targets[0] not in instruction.dead)
                )
            return _access(site, _load if isinstance(node, ir.Load) else _store)
        case Jump():
            return lambda batch, group: batch.jump(group, instruction)
        case Enter(_, loop):
            return lambda batch, group: batch.enter(loop)
        case Repeat():
            return lambda batch, group: batch.repeat(group, node)
        case ir.Barrier() | ir.Collective():
            return lambda batch, group: batch.meet(group)
        case ir.Exit():
            return lambda batch, group: batch.retire(group)
        case ir.Fence() | ir.AwaitCopies():
            return lambda batch, group: batch.fence(node, group)
        case ir.Assert():
            return lambda batch, group: _check(node, batch, group)
        case ir.Print():
            return lambda batch, group: _print(node, group)
        case ir.Sleep() | ir.Step():
            return lambda batch, group: None
    raise AssertionError(f"{type(node).__name__} should have been flattened")


def _pure(node: ir.Assignment, function: Callable[..., Any]) -> Action:
    (target,), operands = node.targets, node.operands

    def general(batch: Batch, group: Group) -> None:
        values = group.values
        values[target] = function(*[values[operand] for operand in operands])

    def binary(batch: Batch, group: Group) -> None:
        values = group.values
        values[target] = function(values[operands[0]], values[operands[1]])

    return binary if len(operands) == 2 else general


def _move(node: ir.Move) -> Action:
    def move(batch: Batch, group: Group) -> None:
        values = group.values
        values.update(zip(node.targets, [values[each] for each in node.operands], strict=False))

    return move


def _access(site: Site, perform: Callable[[Batch, Access], list[Any]]) -> Action:
    targets = site.node.targets

    def access(batch: Batch, group: Group) -> None:
        results = None
        for each in site.accesses(batch, group.lanes, group.values):
            for accessing in batch.simulation.hooks.accessing:
                accessing(batch, each)
            found = perform(batch, each)
            if results:  # The lanes point into different arrays.
                found = [blend(each.lanes.mask, *pair) for pair in zip(found, results, strict=True)]
            results = found
        if results:
            group.values.update(zip(targets, results, strict=False))

    return access


def _load(batch: Batch, access: Access) -> list[Any]:
    dtype, index, load = access.node.targets[0].type.dtype, access.index, access.storage.load
    if access.count == 1:
        return [load(dtype, index, access.lanes)]
    return [load(dtype, index + i, access.lanes) for i in range(access.count)]


def _store(batch: Batch, access: Access) -> list[Any]:
    for i, value in enumerate(access.operands):
        access.storage.store(access.index + i if i else access.index, value, access.lanes)
    batch.simulation.memory_version += 1
    return []


def _atomic(node: ir.Atomic, want_old: bool) -> Callable[[Batch, Access], list[Any]]:
    def atomic(batch: Batch, access: Access) -> list[Any]:
        lanes, simulation = access.lanes, batch.simulation
        cells, places = access.storage.cells(node.address.element.dtype, access.index, lanes)
        places, operands = lanes.pick(places), [lanes.pick(each) for each in access.operands]
        wanted, in_global = want_old or batch.traced, access.storage.space is ir.Space.GLOBAL
        old = atomics.update(node.op, cells, places, operands, wanted, in_global)
        # A failed attempt to take a lock changes nothing, and must not look like progress.
        simulation.memory_version += old is None or old.tobytes() != cells[places].tobytes()
        results = [] if old is None else [lanes.place(old)]
        for updated in simulation.hooks.updated:
            updated(batch, access, results[0] if results else None)
        return results

    return atomic


def _check(node: ir.Assert, batch: Batch, group: Group) -> None:
    condition = group.values[node.operands[0]]
    if (condition.ndim or not condition) and (failed := group.lanes.where(~condition)).count:
        batch.simulation.fail(faults.failed_check(batch, node, failed, group.values))


def _print(node: ir.Print, group: Group) -> None:
    columns = (group.lanes.pick(group.values[operand]) for operand in node.operands)
    texts = [
        [part] * group.lanes.count if part is not None else _format(next(columns))
        for part in node.parts or ("",)
    ]
    print("\n".join(map(" ".join, zip(*texts, strict=True))))


def _format(column: Any) -> list[str]:
    """Floats get six decimals, as from the `printf` that a GPU uses."""
    return [
        f"{x:f}" if np.issubdtype(column.dtype, np.inexact) else str(x) for x in column.tolist()
    ]
