"""Control flow: following each path through the source, and merging them where they meet.

Variables and object fields live in one journalled table. To translate a branch, we translate one
side, note what it changed, roll back, and translate the other. Each way of arriving at a meeting
point is an `Edge`. Whatever the edges disagree about gets a new register, which each of them sets:

    if c: x = 1          if c:   x.1 = 1.0         The types merge as in Numba,
    else: x = y * 0.5    else:   x.1 = y * 0.5     and the constant is one no more.

A loop's head is such a point too, but its back edges are unknown until the body has been
translated. So we assume that nothing changes, and translate again while that proves wrong.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from simt import ir
from simt.frontend.builder import Builder, operand
from simt.frontend.merge import Moves, merge
from simt.frontend.values import (
    CLOCK,
    UNSET,
    Conflict,
    Frame,
    Instance,
    Owner,
    Value,
    is_number,
    same,
    type_of,
)
from simt.ir import ops
from simt.ir.analysis import PURE
from simt.ir.types import boolean

type Key = tuple[Owner, str]
type Changes = dict[Key, Value]

MAX_SPECULATED = 24  # statements on one side of a conditional expression that becomes a select


class Departed(Exception):
    """The current path has jumped or ended, so what follows in its block is unreachable."""


class State:
    """The variables and fields on the current path."""

    def __init__(self) -> None:
        self.table: Changes = {}
        self.journal: list[tuple[Key, Value]] = []  # each write, with the value it replaced
        self.reads: list[tuple[Key, Value]] = []
        self.touched: set[Owner] = set()  # whose entries have changed since `Scopes` last looked

    def __getitem__(self, key: Key) -> Value:
        value = self.table.get(key, UNSET)
        self.reads.append((key, value))
        return value

    def __setitem__(self, key: Key, value: Value) -> None:
        self.journal.append((key, self.table.get(key, UNSET)))
        self.table[key] = value
        key[0].names[key[1]] = None
        self.touched.add(key[0])

    @property
    def now(self) -> int:
        """A position in the journal, to compare with or roll back to."""
        return len(self.journal)

    def update(self, changes: Changes) -> None:
        """Write several values."""
        for key, value in changes.items():
            self[key] = value

    def changes(self, since: int) -> Changes:
        """What has been written since then and can still be read."""
        written = (key for key, _ in self.journal[since:])
        return {key: self.table[key] for key in written if not key[0].finished}

    def roll_back(self, to: int) -> None:
        """Undo the writes since then."""
        self.table.update(reversed(self.journal[to:]))
        self.touched.update(owner for (owner, _), _ in self.journal[to:])
        del self.journal[to:]


@dataclass(eq=False)
class Target:
    """A place to jump to: the end of a region, or the next trip of a loop."""

    region: ir.Region
    since: int
    jump: type[ir.Break | ir.Continue] = ir.Break


@dataclass(eq=False)
class Edge:
    """One way to arrive at a meeting point. Its moves are added to `body` once all are known."""

    body: ir.Body
    location: ir.Location
    changes: Changes
    result: Value = None
    target: Target | None = None  # None if it falls through
    moves: Moves = field(default_factory=dict)


class Paths(Builder):
    """Builds structured control flow from callbacks that translate its parts."""

    def __init__(self, frame: Frame, node: ast.stmt | ast.expr) -> None:
        super().__init__(frame, node)
        self.state = State()
        self.steps = False  # whether a debugger will look at variables that the code does not read
        # What each loop carried last time, so that a nest is not translated 2**depth times.
        self._carried: dict[object, list[Key]] = {}
        self.jumps: list[Edge] = []  # those whose targets are still being translated
        self.guessed: list[tuple[str, ir.Location]] = []  # reads that only a back edge can justify

    def jump(self, target: Target, result: Value = None) -> NoReturn:
        """Leave the current path for a target."""
        changes = self.state.changes(target.since)
        self.jumps.append(Edge(self.body, self.location, changes, result, target))
        raise Departed

    def branch(
        self,
        condition: Value,
        then: Callable[[], Value],
        otherwise: Callable[[], Value],
        may_select: bool = False,
    ) -> Value:
        """Translate an `if`. With `may_select`, short pure sides both run, and nobody diverges."""
        if not isinstance(condition, ir.Register):
            return then() if condition else otherwise()
        node = ir.If(self.location, condition, [], [])
        edges = self._follow(node.then, then) + self._follow(node.otherwise, otherwise)
        changes, result = self._join(edges)
        if may_select and len(edges) == 2 and all(map(_can_speculate, node.bodies)):
            self.body += node.then + node.otherwise
            yes, no = (edge.moves for edge in edges)
            for to, either in (yes | no).items():
                self._select(to, condition, yes.get(to, either), no.get(to, either))
        else:
            self._close(edges)
            self.emit(node)
        return self._resume(edges, changes, result)

    def choose(self, condition: Value, yes: Value, no: Value) -> Value:
        """Select between two values that have both been evaluated."""
        return self.branch(condition, lambda: yes, lambda: no, may_select=True)

    def block(self, translate: Callable[[Target], Value]) -> Value:
        """Translate code that may jump to its own end, as `return` does."""
        end = Target(ir.Block(self.location, []), self.state.now)
        edges = self._follow(end.region.body, lambda: translate(end)) + self._arrivals(end)
        changes, result = self._join(edges)
        self._close(edges)
        if all(edge.body is end.region.body for edge in edges):
            self.body += end.region.body
            for edge in self.jumps:  # One that ended that body now ends this one.
                if edge.body is end.region.body:
                    edge.body = self.body
        else:
            assert isinstance(end.region, ir.Block)
            self.emit(end.region)
        return self._resume(edges, changes, result)

    def loop(self, node: ir.Loop | ir.For, translate: Callable[[Target, Target], None]) -> None:
        """Translate a loop's body, which is given where `break` and `continue` lead."""
        start, began, site = self.state.now, next(CLOCK), (self.frame, self.node)
        head: Changes = {
            key: ir.Register(type_of(entry), key[1])
            for key in self._carried.get(site, ())
            if is_number(entry := self.state[key])
        }
        end, again = Target(node, start), Target(node, start, ir.Continue)
        first_jump, first_guess = len(self.jumps), len(self.guessed)
        while True:
            node.body, first_read = [], len(self.state.reads)
            edges = [Edge(self.body, self.location, {})]
            edges += self._follow(node.body, lambda: translate(end, again), head)
            jumped = len(self.jumps) > first_jump
            read = {
                key
                for key, value in self.state.reads[first_read:]
                if value is head.get(key, self.state.table.get(key, UNSET))
            }
            edges += self._arrivals(again)
            assumed, head = head, self._join(edges, head, began)[0]
            # A wrong assumption matters only if the body read it, or could leave with it intact.
            if all(
                same(value, assumed.get(key, self.state.table.get(key, UNSET)))
                for key, value in head.items()
                if jumped
                or key in read
                or (self.steps and self.state.table.get(key, UNSET) is not UNSET)
            ):
                break
            del self.jumps[first_jump:], self.guessed[first_guess:]

        self._carried[site] = [
            key for key, x in head.items() if type(x) is ir.Register and x in edges[0].moves
        ]
        breaks = self._arrivals(end)
        if isinstance(node, ir.Loop):
            leaving, after = breaks, self._join(breaks)[0]
        else:  # A `for` can also run out, after any of the edges that lead to its head.
            leaving, after = edges, self._join(edges + breaks, head, began)[0] if breaks else head
        self._close(edges + breaks)
        self.emit(node)
        self._resume(leaving, after, None)

    def _follow(
        self, body: ir.Body, translate: Callable[[], Value], given: Changes | None = None
    ) -> list[Edge]:
        """Translate one path into `body`, and return its edge if it falls off the end."""
        start, outside = self.state.now, (self.body, self.frame, self.node)
        self.body = body
        self.state.update(given or {})
        try:
            result = translate()
            edges = [Edge(body, self.location, self.state.changes(start), result)]
        except Departed:
            edges = []
        self.body, self.frame, self.node = outside
        self.state.roll_back(start)
        return edges

    def _arrivals(self, target: Target) -> list[Edge]:
        arrived = [edge for edge in self.jumps if edge.target is target]
        self.jumps[:] = [edge for edge in self.jumps if edge.target is not target]
        return arrived

    def _join(
        self, edges: Sequence[Edge], head: Changes | None = None, began: int = 0
    ) -> tuple[Changes, Value]:
        """Merge what the edges changed, and their results.

        For a loop's head, `head` is the last attempt and `began` is when the loop did.
        """
        if len(edges) < 2:
            return (edges[0].changes, edges[0].result) if edges else ({}, None)
        moves = [edge.moves for edge in edges]
        merged: Changes = {}
        for key in dict.fromkeys(key for edge in edges for key in edge.changes):
            owner, name = key
            candidates = [e.changes[key] if key in e.changes else self.state[key] for e in edges]
            if head is None:
                merged[key] = merge(candidates, moves, name)
            elif owner.born < began:  # Otherwise each trip makes its own.
                merged[key] = merge(candidates, moves, name, head.get(key, UNSET))
                if isinstance(merged[key], Instance) and merged[key].born > began:
                    merged[key] = Conflict("an object that each trip of a loop makes anew")
        results = [edge.result for edge in edges]
        if any(map(is_number, results)):  # As in Numba, a path may return nothing instead.
            results = [UNSET if result is None else result for result in results]
        return merged, merge(results, moves, "")

    def _close(self, edges: Sequence[Edge]) -> None:
        """End each edge with its moves and its jump."""
        outside = self.body
        for edge in edges:
            self.body = edge.body
            moves = {to: self.cast(x, to.type) for to, x in edge.moves.items() if x is not to}
            if moves:
                self.emit(ir.Move(edge.location, tuple(moves), tuple(map(operand, moves.values()))))
            if target := edge.target:
                ends_anyway = isinstance(target.region, ir.Block) or target.jump is ir.Continue
                if not (ends_anyway and edge.body is target.region.body):
                    self.emit(target.jump(edge.location, target.region))
        self.body = outside

    def _resume(self, edges: Sequence[Edge], changes: Changes, result: Value) -> Value:
        if not edges:
            raise Departed
        self.state.update(changes)
        return result

    def _select(self, register: ir.Register, condition: Value, yes: Value, no: Value) -> None:
        yes, no = self.cast(yes, register.type), self.cast(no, register.type)
        op, operands = ops.SELECT, [condition, yes, no]
        if register.type is boolean and (no is condition or no is False):
            op, operands = ops.AND, [condition, yes]
        elif register.type is boolean and (yes is condition or yes is True):
            op, operands = ops.OR, [condition, no]
        self.emit(ir.Compute(self.location, (register,), tuple(map(operand, operands)), op))


def _can_speculate(body: ir.Body) -> bool:
    return len(body) <= MAX_SPECULATED and all(isinstance(each, PURE) for each in body)
