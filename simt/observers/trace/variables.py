"""From a source name to numbers.

A scope holds the kernel's own objects, with a register wherever a number is known only at run
time. Putting the recorded numbers back gives either a numpy array over the threads, or one thread's
object as the host would have it, with its own methods and its own `repr`.
"""

import ast
import copy
import dataclasses
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.ir.types import Scalar
from simt.language.pointers import Pointer
from simt.language.static import Static
from simt.sim.memory import WINDOW_BITS, Window

from .tape import Contents, Mask, Memory, TraceError

if TYPE_CHECKING:
    from .recording import Recording

NUMBERS = (int, float, complex, np.number, np.bool_)


def fields(value: Any) -> dict[str, Any] | None:
    """The fields of an object that may hold run-time values. For anything else, None."""
    if isinstance(value, Static | Enum | type | ir.View | ir.Register | Scalar | np.generic):
        return None
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value)]
    else:
        names = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    if hasattr(value, "__name__") or not (names or hasattr(value, "__dict__")):
        return None  # a function, a module or a plain constant
    held = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return held | getattr(value, "__dict__", {})


def parse(expression: str) -> tuple[str, list[str | tuple[Any]]]:
    """Split an expression into its variable, and the attributes and subscripts that follow.

    >>> parse("a.operands[0].registers")
    ('a', ['operands', (0,), 'registers'])
    """
    if not isinstance(expression, str):
        raise TypeError(f'a step is indexed by a name, as in step["i"][5], not by {expression!r}')
    path: list[str | tuple[Any]] = []
    try:
        node = ast.parse(expression.strip(), mode="eval").body
        while isinstance(node, ast.Attribute | ast.Subscript):
            part = node.attr if isinstance(node, ast.Attribute) else (ast.literal_eval(node.slice),)
            path, node = [part, *path], node.value
    except SyntaxError, ValueError:
        node = ast.Constant(None)
    if not isinstance(node, ast.Name):
        raise KeyError(f"{expression!r} is not a name, with fields and constant subscripts")
    return node.id, path


def _follow(value: Any, path: list[str | tuple[Any]]) -> Any:
    for part in path:
        value = getattr(value, part) if isinstance(part, str) else value[part[0]]
    return value


class Reader:
    """Reads memory at one time, and some threads' registers then or where they are `resting`."""

    def __init__(
        self, recording: Recording, time: int, threads: Mask, resting: int | None = None
    ) -> None:
        self.recording, self.time, self.threads = recording, time, threads
        self.register_time = time if resting is None else resting
        self.vector = cache(self._vector)
        self.contents = cache(self._contents)

    def _vector(self, operand: Any) -> NDArray[Any]:
        if isinstance(operand, NUMBERS):
            return np.full(self.recording.threads, operand)
        return self.recording.read(self._made(operand), self.register_time, self.threads)

    def _made(self, operand: Any) -> Any:
        """All dynamic shared arrays start at one address, so any that is used can stand for one."""
        if not isinstance(operand, ir.Buffer) or operand.size or operand in self.recording.given:
            return operand
        dynamic = (x for x in self.recording.given if isinstance(x, ir.Buffer) and not x.size)
        return next(dynamic, operand)

    def _contents(self, memory: Memory) -> Contents:
        if memory.initial is None:
            raise TraceError("this array is too large to copy; `step.accesses` has what was read")
        return memory.at(self.time)

    def array(self, value: Any, path: list[str | tuple[Any]]) -> NDArray[Any]:
        """Follow a path from a value. The result has a row for each of the threads."""
        while path and isinstance(path[0], str) and path[0] in (fields(value) or ()):
            value, path = _follow(value, path[:1]), path[1:]
        if not path and isinstance(value, (ir.Register, *NUMBERS)):
            return self.vector(value)[self.threads]
        threads = np.flatnonzero(self.threads).tolist()
        if isinstance(value, ir.View) and value.shape and not path and self._common(value):
            whole = self.view(value, threads[0])
            return np.broadcast_to(whole, (len(threads), *whole.shape))
        rows = [_plain(_follow(self.rebuild(value, thread), path)) for thread in threads]
        return np.array(rows) if _stackable(rows) else np.fromiter(rows, object)

    def _common(self, view: ir.View) -> bool:
        """Whether an array is the same one in all the threads."""
        if self._unused(view):
            return True
        parts = [
            self.vector(x)[self.threads] for x in (view.base, *(view.shape or ()), *view.strides)
        ]
        memory = self.recording.memories[self.recording.windows[parts[0][0] >> WINDOW_BITS]]
        return memory.space is not ir.Space.LOCAL and all((x == x[0]).all() for x in parts)

    def _unused(self, view: ir.View) -> bool:
        """Whether it is a buffer that no instruction names, and that was therefore never made."""
        base = self._made(view.base)
        return isinstance(base, ir.Buffer) and base not in self.recording.given

    def rebuild(self, value: Any, thread: int, made: dict[int, Any] | None = None) -> Any:
        """One thread's copy of a value. It shares nothing that can change with the trace."""
        made = {} if made is None else made
        if isinstance(value, ir.Register):
            return self.vector(value)[thread]
        if isinstance(value, ir.View):
            return self.view(value, thread)
        if isinstance(value, list | tuple) and not isinstance(value, Static):
            items = [self.rebuild(item, thread, made) for item in value]
            return items if isinstance(value, list) else tuple.__new__(type(value), items)
        if (held := fields(value)) is None:
            return value
        if id(value) not in made:
            made[id(value)] = copy.copy(value)
            for name, field in held.items():
                object.__setattr__(made[id(value)], name, self.rebuild(field, thread, made))
        return made[id(value)]

    def view(self, view: ir.View, thread: int, part: str = "bytes") -> Any:
        """An array or a pointer, over the memory as it is now or over the map of its writers."""
        if self._unused(view):
            return self._blank(view, part)
        address = int(self.vector(view.base)[thread])
        window = self.recording.windows[address >> WINDOW_BITS]
        offset, element = address - window.address, view.element
        if view.shape is None:
            return Pointer(self.whole(window, view, thread), element, offset - window.origin_bytes)
        shape, strides = (
            [int(self.vector(x)[thread]) for x in xs] for xs in (view.shape, view.strides)
        )
        row = self._row(window, thread, part)
        dtype = element.dtype if part == "bytes" else row.dtype
        strides = [stride * element.itemsize * row.itemsize for stride in strides]
        return np.ndarray(shape, dtype, row, offset * row.itemsize, strides)

    def _blank(self, view: ir.View, part: str) -> Any:
        assert isinstance(view.base, ir.Buffer)
        if view.shape is None:
            return Pointer(np.zeros(view.base.size, view.base.type.element.dtype), view.element, 0)
        shape = [int(self.vector(x)[self.threads][0]) for x in view.shape]
        return np.full(shape, view.element.dtype.type(0) if part == "bytes" else np.int16(-1))

    def whole(self, window: Window, view: ir.View, thread: int) -> NDArray[Any]:
        """The array that a pointer was made from."""
        if (array := window.array) is None:
            size = window.size_bytes - window.size_bytes % view.element.itemsize
            return self._row(window, thread, "bytes")[:size].view(view.element.dtype)
        if self.recording.memories[window].initial is None:
            return array
        row = self._row(window, thread, "bytes")
        return np.ndarray(array.shape, array.dtype, row, window.origin_bytes, array.strides)

    def _row(self, window: Window, thread: int, part: str) -> NDArray[Any]:
        memory = self.recording.memories[window]
        rows: NDArray[Any] = getattr(self.contents(memory), part)
        return np.asarray(rows[thread if memory.space is ir.Space.LOCAL else 0])


def _stackable(items: list[Any]) -> bool:
    numeric = all(isinstance(item, (np.ndarray, *NUMBERS)) for item in items)
    return numeric and len({np.shape(item) for item in items}) == 1


def _plain(value: Any) -> Any:
    """A pointer as its offset, and a sequence of numbers, such as predicates, as an array."""
    if isinstance(value, Pointer):
        return value.offset
    if isinstance(value, np.ndarray | str | type) or not getattr(value, "__iter__", None):
        return value
    items = [_plain(item) for item in value]
    return np.array(items) if _stackable(items) else value
