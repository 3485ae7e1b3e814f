"""The faults that end a launch at once, in words: what happened, to whom, and what to try."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from simt import ir
from simt.errors import Finding
from simt.ir.numerics import Values
from simt.sim.events import VERBS, name_element
from simt.sim.groups import Group, Registers
from simt.sim.lanes import Lanes
from simt.sim.memory import Window
from simt.sim.program import Repeat

if TYPE_CHECKING:
    from simt.sim.batch import Batch


def _kernel(batch: Batch) -> str:
    return batch.simulation.launch.kernel.name


def _affected(batch: Batch, threads: int) -> str:
    """Say how many threads do something, which is a lower bound if some have yet to start."""
    if batch.simulation.started_blocks < batch.simulation.blocks:
        return f"At least {threads:,} {'thread does' if threads == 1 else 'threads do'} this."
    return "One thread does this." if threads == 1 else f"{threads:,} threads do this."


def bad_access(
    batch: Batch, kind: str, node: ir.MemoryAccess, lanes: Lanes, values: Registers, window: Window
) -> Finding:
    """An access that is "out-of-bounds" or "misaligned" for these lanes."""
    address, itemsize = node.address, node.address.element.itemsize
    subscripts = [values[index] for index in address.indices]
    terms = (
        i.astype("int64") * values[s] for i, s in zip(subscripts, address.strides, strict=True)
    )
    offset_bytes = values[address.base] - window.address + sum(terms) * itemsize
    name, size = window.name if address.shape is None else address.name, node.count * itemsize
    if kind == "misaligned":
        explanation = (
            f"An access of {size} bytes must start at a multiple of {size}, "
            f"and this one starts at byte {lanes.first(offset_bytes)} of the allocation."
        )
        hint = "use a narrower access here, or pad each row to a whole number of vectors."
    elif address.shape is None:
        explanation = (
            f"`{name}` has {_extent(window, itemsize)}; a pointer may reach only those elements."
        )
        hint = "check the predicate that should have skipped this access."
    else:
        shape = tuple(int(lanes.first(values[extent])) for extent in address.shape)
        explanation = f"`{name}` has shape {shape}."
        if node.count > 1:
            explanation += f" A vector needs {node.count} adjacent elements within one axis."
        hint = "guard the access: a grid usually has more threads than the array has elements."
        if len(shape) > 1:
            hint = "guard each index with its own axis's length, and check their order."
        if window in batch.simulation.addresses.dynamic:
            hint = "give dynamic shared memory a size: kernel[grid, block, 0, size_in_bytes]."
            if given := window.size_bytes:
                hint = (
                    f"check the index, and the launch's fourth item: its {given:,} counts bytes, "
                    f"and each element takes {itemsize}."
                )
    element = name_element(node, window, lanes, subscripts, offset_bytes)
    return Finding(
        kind,
        f"{kind} access to {batch.storage[window].space.value} array `{name}` in {_kernel(batch)}",
        (batch.party(node.location, lanes, f"{VERBS[type(node)]} {element}"),),
        f"{explanation} {_affected(batch, lanes.count)}",
        hint,
        lanes.count,
    )


def _extent(window: Window, itemsize: int) -> str:
    if (array := window.array) is None:
        return f"{window.size_bytes // itemsize} elements"
    if array.flags.forc:
        return f"{array.size} elements, in shape {array.shape}"
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return f"shape {array.shape} and strides {strides}, in elements"


def failed_check(batch: Batch, node: ir.Assert, lanes: Lanes, values: Registers) -> Finding:
    """An `assert`, or a bound that no load checks, fails for these lanes."""
    message = node.message.format(*(lanes.first(values[x]) for x in node.operands[1:]))
    explanation, hint = "A GPU does not check this.", "guard the index with the length."
    if node.kind == "assertion":
        explanation = "On a GPU such a thread ends here, silently."
        hint = "look at this thread in `simt.trace`."
    return Finding(
        node.kind,
        f"{message}, in {_kernel(batch)}",
        (batch.party(node.location, lanes, "fails here"),),
        f"{explanation} {_affected(batch, lanes.count)}",
        hint,
        lanes.count,
    )


def barrier_divergence(batch: Batch, parked: list[Group], block: Values) -> Finding:
    """The threads for which `block` is true are spread over these groups' barriers."""
    ordered = sorted(parked, key=lambda group: group.position)
    waiting = [(group, lanes) for group in ordered if (lanes := group.lanes.where(block)).count]
    return Finding(
        "barrier-divergence",
        f"barrier divergence in {_kernel(batch)}",
        tuple(
            batch.party(batch.node_at(group).location, lanes, f"waits here, one of {lanes.count}")
            for group, lanes in waiting
        ),
        "The threads of one block wait at different barriers. A GPU may hang, or pair them up "
        "and carry on as if they were one.",
        "move the barrier out of the `if`, or give the loop the same number of trips in every "
        "thread, and guard only the work between barriers.",
        sum(lanes.count for _, lanes in waiting),
    )


def absent_lanes(batch: Batch, group: Group, absent: int) -> Finding:
    """A group waits at a warp-wide operation, and its first lane for those in the mask `absent`."""
    node, lanes = batch.node_at(group), group.lanes
    first_absent = (absent & -absent).bit_length() - 1
    partner = batch.table.id == lanes.ids[0] - lanes.threads[0] % ir.WARP_SIZE + first_absent
    elsewhere = (
        batch.party(batch.node_at(other).location, found, "waits here instead")
        for other in batch.parked.values()
        if (found := other.lanes.where(partner)).count
    )
    return Finding(
        "warp-mask",
        f"`{node.op.value}` waits for lanes that never come, in {_kernel(batch)}",
        (batch.party(node.location, lanes, f"waits for lanes {absent:#010x}"), *elsewhere),
        "Every running lane that the mask names must make the same call.",
        "move the call out of the branch, or name only the lanes that take it, with "
        "`mask = cuda.ballot_sync(0xFFFFFFFF, condition)` before the branch.",
        lanes.count,
    )


def partial_warp(batch: Batch, node: ir.Collective, lanes: Lanes, present: int) -> Finding:
    """Lanes have come to a tensor-core instruction, the first with only the mask `present`."""
    return Finding(
        "warp-mask",
        f"`{node.op.value}` without a whole warp, in {_kernel(batch)}",
        (batch.party(node.location, lanes, f"is here with lanes {present:#010x} only"),),
        "All 32 lanes hold parts of its matrices, so all must run this very call.",
        "launch whole warps, let no lane return early, and give zeros for what lies "
        "outside the matrix.",
        lanes.count,
    )


def deadlock(stuck: Sequence[tuple[Batch, Group, Repeat]]) -> Finding:
    """These groups can never leave their loops."""
    parties = {
        node.location: batch.party(node.location, group.lanes, "loops for ever")
        for batch, group, node in reversed(stuck)
    }
    batch, _, node = stuck[0]
    explanation = "Nothing that decides whether this loop ends changes from trip to trip."
    hint = "update the variable that its condition tests."
    if node.loop.watched:
        explanation = "This loop waits for memory to change, and no running thread will change it."
        hint = "make sure that the lock is released, or the flag set, on every path."
        if unstarted := batch.simulation.blocks - batch.simulation.started_blocks:
            explanation += f" The grid's other {unstarted:,} cannot start until a block ends."
            hint = "wait only for blocks that start earlier, or launch fewer."
    summary, count = f"deadlock in {_kernel(batch)}", sum(each[1].lanes.count for each in stuck)
    return Finding("deadlock", summary, tuple(parties.values()), explanation, hint, count)
