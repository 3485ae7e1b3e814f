"""Warp-wide operations whose mask does not match the lanes that take part."""

from typing import NamedTuple

import numpy as np

from simt import ir
from simt.errors import Finding
from simt.ir import ops
from simt.ir.analysis import flows
from simt.ir.numerics import Values
from simt.observers.sanitizer.clocks import over_batch
from simt.observers.sanitizer.report import Report, line_of
from simt.observers.sanitizer.survey import FULL_MASK
from simt.sim.batch import Batch
from simt.sim.events import Exchange, Observer
from simt.sim.groups import Group
from simt.sim.lanes import Lanes
from simt.sim.program import Instruction


def _lacks(mask: Values, lane: Values) -> Values:
    return mask >> lane.astype(np.uint32) & 1 == 0


class Masks(Observer):
    """Every caller must be in the mask that it gives."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def exchanging(self, batch: Batch, exchange: Exchange) -> None:
        if exchange.members.ndim or exchange.members != FULL_MASK:
            outside = _lacks(exchange.members, batch.lane_id)
            for node, lanes in exchange.parts:
                if (callers := lanes.where(outside)).count:
                    self._count(batch, node, callers, int(callers.first(exchange.members)))

    def _count(self, batch: Batch, node: ir.Collective, callers: Lanes, mask: int) -> None:
        def describe() -> Finding:
            action = f"is lane {callers.first(batch.lane_id)}, and gives the mask {mask:#010x}"
            return Finding(
                "warp-mask",
                f"`{node.op.value}` is called by a lane outside its mask, "
                f"in {batch.simulation.launch.kernel.name}",
                (batch.party(node.location, callers, action),),
                "The result is undefined unless each caller's own bit is set.",
                "name every lane that makes the call, or let only the named lanes make it.",
            )

        self._report.tally(("caller", line_of(node)), "call", describe).count += callers.count


class Garbage(NamedTuple):
    """The lanes in which a register holds what a shuffle took from an absent lane."""

    lanes: Values  # a mask over the whole batch
    node: ir.Collective
    exchange: Exchange


class Shuffles(Observer):
    """A value taken from a lane that is not taking part is undefined, and must not be used.

    Taking it is harmless: `v = shfl_down_sync(mask, x, d)` may be followed by `if lane + d < n`.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self._garbage: dict[Batch, dict[ir.Operand, Garbage]] = {}
        self._taken: dict[ir.Collective, Garbage] = {}  # by shuffles that have yet to complete

    def exchanging(self, batch: Batch, exchange: Exchange) -> None:
        if exchange.source is not None:
            absent = _lacks(exchange.members & exchange.arrived, exchange.source)
            for node, lanes in exchange.parts:
                if (takers := lanes.where(absent)).count:
                    self._taken[node] = Garbage(over_batch(batch, takers), node, exchange)
                    self._garbage.setdefault(batch, {})

    def batch_finished(self, batch: Batch) -> None:
        self._garbage.pop(batch, None)

    def executed(self, batch: Batch, instruction: Instruction, group: Group) -> None:
        held, node = self._garbage.get(batch), instruction.node
        if held is None or not isinstance(node, ir.Assignment):
            return
        taken = self._taken.pop(node, None) if isinstance(node, ir.Collective) else None
        if not taken and held.keys().isdisjoint((*node.reads, *node.writes)):
            return
        here, made = over_batch(batch, group.lanes), {node.targets[0]: taken} if taken else {}
        if isinstance(node, ir.Move | ir.Cast):  # A copy is not yet a use.
            made = {target: held[source] for target, (source,) in flows(node) if source in held}
        else:
            for place, operand in enumerate(node.reads):
                if operand in held:
                    users = over_batch(batch, _users(node, place, group)) & held[operand].lanes
                    self._count(batch, held[operand], Lanes(batch.table, users))
        for target in node.targets:
            old, new = held.pop(target, None), made.get(target)
            lanes = np.where(here, new.lanes if new else False, old.lanes if old else False)
            if (latest := new or old) and lanes.any():
                held[target] = latest._replace(lanes=lanes)

    def _count(self, batch: Batch, garbage: Garbage, users: Lanes) -> None:
        node, exchange = garbage.node, garbage.exchange

        def describe() -> Finding:
            source, mask = (int(users.first(x)) for x in (exchange.source, exchange.members))
            why = "is not in the mask"
            if mask >> source & 1:
                lane = users.threads[0] // ir.WARP_SIZE * ir.WARP_SIZE + source
                exists = lane < batch.threads
                why = "has returned or skips this" if exists else "is past the end of the block"
            return Finding(
                "warp-mask",
                f"`{node.op.value}` reads a lane that is not taking part, "
                f"in {batch.simulation.launch.kernel.name}",
                (batch.party(node.location, users, f"reads lane {source}, which {why}"),),
                "The value that it gets is undefined, and it goes on to use it.",
                "keep whole warps running, and give the spare lanes a neutral value such as 0; "
                "or use the result only if the source lane takes part.",
            )

        if users.count:
            self._report.tally(("source", line_of(node)), "use", describe).count += users.count


def _users(node: ir.Assignment, place: int, group: Group) -> Lanes:
    """The lanes that use an operand: all of them, unless it is one side of a choice."""
    if isinstance(node, ir.Compute) and node.op is ops.SELECT and place:
        return group.lanes.where(group.values[node.operands[0]] == (place == 1))
    return group.lanes
