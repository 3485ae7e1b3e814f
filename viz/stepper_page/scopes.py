"""The variables of every step, as one table of nodes that refer to each other by number.

Thousands of steps see nearly the same objects, so equal nodes are stored once. A node is a list:

    ["text", repr]                                 a constant
    ["number", operand]
    ["view", base, element type, shape, strides]   an array, or without a shape a pointer
    ["tuple", class name, items]
    ["object", class name, fields]                 fields are (name, node); "iterator" is the same
    ["bits", class name, fields, bits]             predicates; each bit is (word, place in it)
    ["fragment", class name, fields, type, size]
    ["scope", fields, caller]
"""

import dataclasses
import reprlib
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from simt import ir
from simt.language.static import Static
from simt.observers.trace.variables import NUMBERS, fields
from simt.tile import Fragment, PredicateVector, Shape

MAX_ITEMS = 256  # of one tuple

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 120


class Scopes:
    """Numbers the nodes. `operand` numbers a register or a buffer."""

    def __init__(self, operand: Callable[[ir.Operand], int]) -> None:
        self.operand = operand
        self.table: dict[tuple[Any, ...], int] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # by id, with the object to keep that its own
        self._cycle = self.table.setdefault(("text", "..."), 0)

    def add(self, value: Any) -> int:
        """Number a scope, or anything that one can hold."""
        if (seen := self._seen.get(id(value))) is None:
            self._seen[id(value)] = self._cycle, value
            number = self.table.setdefault(self._node(value), len(self.table))
            seen = self._seen[id(value)] = number, value
        return seen[0]

    def _fields(self, held: Mapping[str, Any]) -> tuple[tuple[str, int], ...]:
        return tuple([(name, self.add(value)) for name, value in held.items()])

    def _node(self, value: Any) -> tuple[Any, ...]:
        name = type(value).__name__
        if isinstance(value, ir.Scope):
            return "scope", self._fields(value.variables), value.caller and self.add(value.caller)
        if isinstance(value, ir.Register):
            return "number", self.operand(value)
        if isinstance(value, (*NUMBERS, Enum, Shape)):
            return "text", str(value)
        if isinstance(value, ir.View):
            shape = None if value.shape is None else tuple(map(self.add, value.shape))
            strides = tuple(map(self.add, value.strides))
            return "view", self.operand(value.base), value.element.name, shape, strides
        if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
            items = tuple.__iter__(value) if isinstance(value, tuple) else value
            return "tuple", name, tuple(map(self.add, list(items)[:MAX_ITEMS]))
        if isinstance(value, tuple):
            return "object", name, self._fields(dict(zip(value._fields, value, strict=True)))  # type: ignore[attr-defined]
        if isinstance(value, Static) and dataclasses.is_dataclass(value):
            names = [each.name for each in dataclasses.fields(value)]
            return "object", name, self._fields({x: getattr(value, x, None) for x in names})
        if (held := fields(value)) is None:
            return "text", getattr(value, "__name__", None) or _short.repr(value)
        if isinstance(value, PredicateVector) and "words" in held:
            places = map(value.layout.locate, range(len(value)))
            bits = tuple((self.add(value.words[word]), bit) for word, bit in places)
            return "bits", name, self._fields(held), bits
        if isinstance(value, Fragment) and "registers" in held:
            return "fragment", name, self._fields(held), value.dtype.name, len(value)
        return "iterator" if "thread_offset" in held else "object", name, self._fields(held)
