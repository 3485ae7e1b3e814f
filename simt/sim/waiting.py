"""Lanes that wait for others: at a barrier, or at a warp-wide operation.

A group that arrives early is parked. Whenever no group can run, the batch asks here which of the
parked lanes may go on. Threads that have ended are waited for by nobody, as on sm_70 and later.
"""

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from simt import ir
from simt.ir.numerics import Values
from simt.ir.ops import WarpOp
from simt.sim import faults, tensor_cores, warps
from simt.sim.events import Exchange
from simt.sim.groups import Group
from simt.sim.lanes import Lanes, blend

if TYPE_CHECKING:
    from simt.sim.batch import Batch


def _mask(lanes: Lanes) -> Values:
    return np.True_ if lanes.mask is None else lanes.mask


def _union(groups: list[Group]) -> Lanes:
    if len(groups) == 1:
        return groups[0].lanes
    return Lanes(groups[0].lanes.table, reduce(np.logical_or, (_mask(g.lanes) for g in groups)))


def _per_block(lanes: Lanes) -> Values:
    """Count each block's lanes."""
    return np.count_nonzero(lanes.expand(_mask(lanes)), axis=1, keepdims=True)


def pass_barrier(batch: Batch, group: Group) -> None:
    """Let through a group that holds all the running threads of its blocks."""
    barrier = batch.node_at(group)
    assert isinstance(barrier, ir.Barrier)
    if barrier.targets:
        votes = group.lanes.where(group.values[barrier.operands[0]])
        group.values[barrier.targets[0]] = _per_block(votes).astype(np.int32)
    for synchronized in batch.simulation.hooks.synchronized:
        synchronized(batch, barrier, group.lanes)
    batch.complete(group)


def release_barriers(batch: Batch, scope: str) -> list[Group]:
    """Unpark the blocks whose running threads are all at one barrier of this scope."""
    parked = [g for g in batch.parked.values() if isinstance(batch.node_at(g), ir.Barrier)]
    if not parked:
        return []
    running, released = _per_block(batch.running), []
    counts = [_per_block(group.lanes) for group in parked]
    if (split := (sum(counts) == running) & (np.max(counts, axis=0) < running)).any():
        block = batch.table.block == split.argmax()
        batch.simulation.fail(faults.barrier_divergence(batch, parked, block))
    for group, count in zip(parked, counts, strict=True):
        if (
            batch.node_at(group).scope == scope
            and (ready := group.lanes.where(count == running)).count
        ):
            released.append(batch.unpark(group, ready))
            pass_barrier(batch, released[-1])
    return released


def _operand(batch: Batch, groups: list[Group], place: int) -> Values:
    """One operand of a warp-wide operation, gathered from all the groups that take part."""
    value = None
    for group in groups:
        own = group.values[batch.node_at(group).operands[place]]
        value = own if value is None else blend(group.lanes.mask, own, value)
    return value


def missing_lanes(batch: Batch, groups: list[Group]) -> Values:
    """For each lane, the mask of those that it names which are still running somewhere else."""
    elsewhere = batch.running - _union(groups)
    if not elsewhere.count:
        return np.uint32(0)
    return _operand(batch, groups, 0) & warps.ballot(elsewhere.mask, batch.threads)


def exchange(batch: Batch, groups: list[Group]) -> None:
    """Carry out one warp-wide operation for groups whose partners are all among them."""
    nodes = [batch.node_at(group) for group in groups]
    op, lanes, threads = nodes[0].op, _union(groups), batch.threads
    arrived = warps.ballot(_mask(lanes), threads)
    members, *operands = [_operand(batch, groups, i) for i in range(len(nodes[0].operands))] or [
        arrived
    ]
    source = warps.source_lane(op, batch.lane_id, operands[1]) if op in warps.SHUFFLES else None
    parts = [(node, group.lanes) for node, group in zip(nodes, groups, strict=True)]
    for exchanging in batch.simulation.hooks.exchanging:
        exchanging(batch, Exchange(parts, lanes, members, arrived, source))
    match op:
        case WarpOp.SYNC:
            results = []
        case WarpOp.ACTIVE_MASK:
            results = [arrived]
        case WarpOp.BALLOT:
            results = [warps.ballot(operands[0], threads) & arrived & members]
        case WarpOp.MATCH:
            results = [warps.match(operands[0], threads) & arrived & members]
        case _ if op in tensor_cores.OPS:
            _require_whole_warps(batch, groups)
            results = tensor_cores.evaluate(op, [lanes.expand(each) for each in operands])
        case _:
            results = [warps.shuffle(operands[0], source, threads)]
    for node, group in zip(nodes, groups, strict=True):
        group.values.update(zip(node.targets, results, strict=True))
        batch.complete(group)


def _require_whole_warps(batch: Batch, groups: list[Group]) -> None:
    for group in groups:
        node, present = batch.node_at(group), warps.ballot(_mask(group.lanes), batch.threads)
        if (lanes := group.lanes.where(present != 0xFFFFFFFF)).count:
            batch.simulation.fail(
                faults.partial_warp(batch, node, lanes, int(lanes.first(present)))
            )


def release_warps(batch: Batch) -> list[Group]:
    """Unpark the lanes whose partners have all arrived, if need be at another line with that op."""
    released: list[Group] = []
    for parked in _parked_warps(batch):
        complete = missing_lanes(batch, parked) == 0
        ready = [batch.unpark(g, some) for g in parked if (some := g.lanes.where(complete)).count]
        if ready:
            exchange(batch, ready)
            released += ready
    return released


def _parked_warps(batch: Batch) -> list[list[Group]]:
    alike: dict[Any, list[Group]] = {}
    for group in batch.parked.values():
        if isinstance(node := batch.node_at(group), ir.Collective):
            alike.setdefault((node.op, *(x.type for x in node.operands)), []).append(group)
    return list(alike.values())


def check_warps(batch: Batch) -> None:
    """Fail if lanes are left waiting at a warp-wide operation when nothing else can happen."""
    for parked in _parked_warps(batch):
        absent = int(parked[0].lanes.first(missing_lanes(batch, parked)))
        batch.simulation.fail(faults.absent_lanes(batch, parked[0], absent))
