"""What a debugger would show at a statement: each inlined call's variables, as Python objects.

A snapshot is shared by all the steps that it stays true for, so its identity tells what changed.
"""

from collections import defaultdict
from typing import Any

from simt import ir
from simt.frontend import values
from simt.frontend.paths import State
from simt.frontend.values import UNSET, Closure, Conflict, Frame, Instance, Owner, Value
from simt.ir.analysis import reachable


class Scopes:
    """Takes snapshots of a translator's state."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._taken: dict[Owner, Any] = {}
        self._shown_in: dict[Owner, set[Owner]] = defaultdict(set)
        self._calls: dict[Frame, int] = {}

    def step(self, location: ir.Location, frame: Frame) -> ir.Step:
        """The start of a statement, with the scopes of its frame and of those that called it."""
        for stale in reachable(self._state.touched, self._shown_in):
            self._taken.pop(stale, None)
            self._shown_in.pop(stale, None)
        self._state.touched.clear()
        call = self._calls.setdefault(frame, len(self._calls))
        return ir.Step(location, self._scope(frame), call)

    def _scope(self, frame: Frame) -> ir.Scope:
        if frame not in self._taken:
            caller = frame.caller
            while caller and caller.builtin:
                caller = caller.caller
            if caller:
                self._shown_in[caller].add(frame)
            outer = self._scope(caller) if caller else None
            self._taken[frame] = ir.Scope(self._fields(frame), outer)
        scope: ir.Scope = self._taken[frame]
        return scope

    def _fields(self, owner: Owner) -> dict[str, Any]:
        held = {name: self._state.table.get((owner, name), UNSET) for name in owner.names}
        return {
            name: self._copy(value, owner)
            for name, value in held.items()
            if name.isidentifier()
            and value is not UNSET
            and not isinstance(value, Conflict | Closure)
        }

    def _copy(self, value: Value, holder: Owner) -> Any:
        """Put a real object in place of each `Instance`."""
        if isinstance(value, Instance):
            self._shown_in[value].add(holder)
            if value not in self._taken and value.cls is list:
                self._taken[value] = list(self._fields(value).get("items", ()))
            elif value not in self._taken:
                self._taken[value] = object.__new__(value.cls)
                for name, field in self._fields(value).items():
                    object.__setattr__(self._taken[value], name, field)
            return self._taken[value]
        if isinstance(value, ir.View) or not (pieces := values.parts(value)):
            return value
        copies = [self._copy(piece, holder) for piece in pieces]
        unchanged = all(copy is piece for copy, piece in zip(copies, pieces, strict=True))
        return value if unchanged else values.assemble(type(value), copies)
