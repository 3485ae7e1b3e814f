"""What an expression evaluates to while compiling.

The front end runs a kernel much as Python would, but on stand-ins for whatever is not known yet:

    a number                 itself if it is known, otherwise an `ir.Register`
    an array or a pointer    an `ir.View`
    a mutable object         an `Instance`, whose fields are kept with the variables
    anything else            itself; tuples and frozen dataclasses may hold stand-ins
"""

import ast
import builtins
import dataclasses
import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from types import FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend.source import Definition
from simt.ir import types
from simt.language.pointers import Pointer
from simt.language.primitives import typeof
from simt.language.static import Static
from simt.language.threads import Dim3

Value = Any

CLOCK = itertools.count()  # tells which of two things was made first
UNSET: Value = object()  # a variable or field that has not been assigned on this path
NUMBERS = (ir.Register, int, float, complex, np.number, np.bool_)
STATIC: tuple[type, ...] = (
    *(Static, types.Scalar, np.dtype, np.iinfo, np.finfo),
    *(type, ModuleType, FunctionType, Enum, str, NoneType),
)
DICTS: tuple[type, ...] = dict, getattr(builtins, "frozendict", dict)  # new in Python 3.15


class NeedsConstant(CompileError):
    """A value is not known while compiling. Unrolling an enclosing loop may make it so."""


@dataclass(frozen=True, eq=False)
class Conflict:
    """What a variable holds after paths gave it values that no registers can share."""

    candidates: str


@dataclass(eq=False)
class Owner:
    """Something with variables or fields."""

    born: int = field(default_factory=CLOCK.__next__, kw_only=True)
    names: dict[str, None] = field(default_factory=dict, kw_only=True)  # all it has ever had
    finished: bool = field(default=False, kw_only=True)  # whether nothing can read them any more


@dataclass(eq=False)
class Instance(Owner):
    """A mutable object. A list is one whose only field, `items`, is a tuple."""

    cls: type
    named: bool = False


@dataclass(eq=False)
class Frame(Owner):
    """One inlined call, or one comprehension within it."""

    function: FunctionType  # for a nested def, the real function around it
    name: str
    caller: Frame | None
    call_site: ir.Location | None
    enclosing: Frame | None = None  # where names that are not local are looked for
    nonlocals: frozenset[str] = frozenset()
    captured: bool = False  # whether a nested function may read it after it returns

    def __post_init__(self) -> None:
        module = self.function.__globals__.get("__name__", "")
        self.library = module.startswith("simt.") and not module.startswith("simt.tutorials")
        self.builtin = module.startswith("simt.language.")  # It counts as its caller's own line.
        self.depth: int = self.caller.depth + 1 if self.caller else 0


@dataclass(eq=False)
class Closure:
    """A function defined inside kernel code."""

    definition: Definition
    frame: Frame
    signature: inspect.Signature

    def __call__(self, *args: Value) -> Value:
        raise TypeError("a function defined in a kernel can only be called from kernel code")


@dataclass(eq=False)
class Super:
    """What `super()` returns."""

    after: type
    receiver: Value


@dataclass(frozen=True)
class ArrayList:
    """A list of arrays passed to the launch: a pointer to its `Table`, and its length."""

    rows: ir.View
    length: Value
    element: types.Scalar
    ndim: int

    def __len__(self) -> int:
        raise TypeError("the length of a list of arrays is known only at run time")

    def __getitem__(self, index: Value) -> Value:
        raise TypeError("the arrays in a list are known only at run time")


_COMMON = {bool: types.boolean, float: types.float64} | {t.dtype.type: t for t in types.SCALARS}


def is_number(value: Value) -> bool:
    """Tell a number, known or not, from everything else."""
    return isinstance(value, NUMBERS)


def type_of(value: Value) -> Any:
    """The IR type of a number, or of a view's base."""
    if isinstance(value, ir.Register | ir.Buffer):
        return value.type
    if not is_number(value):
        raise CompileError(f"expected a number, but this is {describe(value)}", one_number(value))
    return _COMMON.get(type(value)) or typeof(int(value) if isinstance(value, int) else value)


def class_of(value: Value) -> type:
    """The class that the value would have on the host."""
    match value:
        case Instance():
            return value.cls
        case ir.View():
            return Pointer if value.shape is None else np.ndarray
        case ir.Register():
            return value.type.dtype.type
    return type(value)


def describe(value: Value) -> str:
    """Name a value's kind, for an error message."""
    if isinstance(value, ir.View):
        shape = "pointer" if value.shape is None else f"{len(value.shape)}-D array"
        return f"a {shape} of {value.element}"
    if is_number(value):
        return f"a number ({type_of(value)})"
    if type(value) is tuple:
        return f"a tuple of {len(value)}"
    name = class_of(value).__name__
    return "None" if value is None else f"a{'n' * (name[0] in 'AEIOUaeio')} `{name}`"


def one_number(*values: Value) -> str:
    """Say how to get a number out of the things that are most often mistaken for one."""
    hints = {
        FunctionType: "call it, as in `cuda.grid(1)`.",
        Dim3: "add `.x`, `.y` or `.z`.",
        tuple: "take one item, as in `a.shape[0]`, or unpack it: `x, y = cuda.grid(2)`.",
        np.ndarray: "index it, so that each thread works on one element: `a[i]`.",
    }
    return next((hints[cls] for cls in map(class_of, values) if cls in hints), "")


@lru_cache(maxsize=1024)
def _frozen_fields(cls: Any) -> tuple[str, ...] | None:
    """The fields of a frozen dataclass whose instances may hold run-time values."""
    options = getattr(cls, "__dataclass_params__", None)
    if not (options and options.frozen) or issubclass(cls, Static | Conflict):
        return None
    return tuple(each.name for each in dataclasses.fields(cls))


frozen_fields: Callable[[type], tuple[str, ...] | None] = _frozen_fields


def parts(value: Value) -> tuple[Value, ...] | None:
    """Take apart a tuple or a frozen dataclass. For anything else, None."""
    if isinstance(value, tuple):
        return None if isinstance(value, Static) else tuple(tuple.__iter__(value))
    names = frozen_fields(type(value))
    return None if names is None else tuple(getattr(value, name) for name in names)


def assemble(cls: type, pieces: Any) -> Value:
    """Undo `parts`, without running any of the class's own code."""
    if issubclass(cls, tuple):
        return tuple.__new__(cls, pieces)
    whole: Value = object.__new__(cls)
    for name, piece in zip(frozen_fields(cls) or (), pieces, strict=True):
        object.__setattr__(whole, name, piece)
    return whole


def is_constant(value: Value) -> bool:
    """Tell whether plain Python could be handed the value."""
    if isinstance(value, ir.Register | ir.View | Instance | Closure | Super):
        return False
    return all(
        map(is_constant, (value.__self__,) if type(value) is MethodType else parts(value) or ())
    )


def same(a: Value, b: Value) -> bool:
    """Tell whether two values are sure to be equal at run time."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Conflict):
        return True
    if (a_parts := parts(a)) is not None and (b_parts := parts(b)) is not None:
        return len(a_parts) == len(b_parts) and all(map(same, a_parts, b_parts, strict=True))
    if isinstance(a, float | complex | np.inexact):
        return repr(a) == repr(b)  # NaN is itself, and -0.0 is not 0.0.
    return isinstance(a, (*NUMBERS, *STATIC, range, MethodType)) and bool(a == b)


def literal(node: ast.expr) -> bool:
    """Tell whether an expression is only literals and operators, which Python itself folds."""
    match node:
        case ast.UnaryOp(ast.USub() | ast.Invert(), operand):
            return literal(operand)
        case ast.BinOp(left, _, right):
            return literal(right) and literal(left)
    return isinstance(node, ast.Constant) and is_number(node.value)
