"""The shape of a compiled kernel: typed registers, and structured statements over them.

No functions, classes or tuples are left here; the front end has inlined and flattened them. A
register has one defining statement, except where paths meet: there each path ends in a `Move` to
it. Every statement says which operands it `reads` and which registers it `writes`, and that is
all that most analyses need to know of it.
"""

import linecache
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from simt.ir.ops import AtomicOp, Op, WarpOp
from simt.ir.types import PointerType, Scalar, Type, int32

WARP_SIZE = 32


class Location(NamedTuple):
    """A stretch of one source line, and the chain of inlined calls that led to it."""

    file: str
    line: int
    columns: tuple[int, int]  # in UTF-8 bytes, as `ast` counts them
    function: str
    library: bool  # whether the function is one of simt's own
    caller: Location | None

    @property
    def stack(self) -> tuple[Location, ...]:
        """The calls from the kernel down to here."""
        return (*self.caller.stack, self) if self.caller else (self,)

    @property
    def user(self) -> Location:
        """The innermost place in the user's own code, or this one in a kernel that is all ours."""
        return next((place for place in reversed(self.stack) if not place.library), self)

    @property
    def text(self) -> str:
        """The whole source line."""
        return linecache.getline(self.file, self.line).rstrip()

    @property
    def file_name(self) -> str:
        """What the user calls the file: its last component, or `In[5]` for a notebook cell."""
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        cell = shell and shell.compile.format_code_name(self.file)
        return str(cell[1]) if cell else PurePath(self.file).name

    def __str__(self) -> str:
        return f"{self.file_name}:{self.line}"


class Space(Enum):
    """Where memory lives, and so who can see it."""

    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    CONSTANT = "constant"


class Register:
    """One value per thread. The name is only a hint for listings, and empty for a temporary."""

    __slots__ = ("name", "type")

    def __init__(self, type: Type, name: str = "") -> None:
        self.type, self.name = type, name

    def __repr__(self) -> str:
        return f"<{self.name or 'run-time'} {self.type}>"


class Constant:
    """A number known while compiling."""

    __slots__ = ("type", "value")

    def __init__(self, type: Scalar, value: np.generic) -> None:
        self.type, self.value = type, value

    def __repr__(self) -> str:
        return f"{self.type}({self.value})"


@dataclass(eq=False)
class Buffer:
    """Memory that the kernel declares. As an operand it is the pointer to its first element.

    Shared buffers are 16-byte aligned. Those of size 0 are dynamic: they all start at the same
    byte, and the launch says how long they are.
    """

    space: Space
    type: PointerType
    size: int  # elements
    name: str = ""
    contents: NDArray[Any] | None = None  # flat; only in the constant space

    @property
    def nbytes(self) -> int:
        """The static size."""
        return self.size * self.type.element.itemsize


type Operand = Register | Constant | Buffer

# Registers that the hardware fills in before a thread starts.
THREAD_IDX, BLOCK_IDX, BLOCK_DIM, GRID_DIM = (
    tuple(Register(int32, f"{name}.{axis}") for axis in "xyz")
    for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")
)
LANE_ID = Register(int32, "laneid")
DYNAMIC_SHARED_BYTES = Register(int32, "dynamic_shared_bytes")
SPECIAL_REGISTERS = (*THREAD_IDX, *BLOCK_IDX, *BLOCK_DIM, *GRID_DIM, LANE_ID, DYNAMIC_SHARED_BYTES)


class Address(NamedTuple):
    """The element at `base + sum(index * stride)`, with strides counted in elements.

    An array has a `shape`: each index must lie within its axis, after a negative one has had the
    axis length added once. A pointer has none, never wraps, and may reach any element of the
    array that it was made from. Indices have any integer type; strides and extents are int64.
    """

    name: str  # what the source calls the array here
    base: Operand
    indices: tuple[Operand, ...]
    strides: tuple[Operand, ...]
    shape: tuple[Operand, ...] | None

    @property
    def element(self) -> Scalar:
        """The type in memory."""
        assert isinstance(self.base.type, PointerType)
        return self.base.type.element

    @property
    def operands(self) -> tuple[Operand, ...]:
        """All that the address is computed from and checked against."""
        return (self.base, *self.indices, *self.strides, *(self.shape or ()))


@dataclass_transform(eq_default=False)
class Node:
    """A statement. Subclasses are dataclasses that compare by identity."""

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False)(cls)

    @property
    def reads(self) -> tuple[Operand, ...]:
        """The operands it uses, leaving out those of nested statements."""
        return ()

    @property
    def writes(self) -> tuple[Register, ...]:
        """The registers it sets, likewise."""
        return ()

    @property
    def bodies(self) -> tuple[Body, ...]:
        """The statement lists nested in it."""
        return ()


class Assignment(Node):
    """A statement that takes `operands` and sets `targets`."""

    location: Location
    targets: tuple[Register, ...]
    operands: tuple[Operand, ...]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.operands

    @property
    def writes(self) -> tuple[Register, ...]:
        return self.targets


class Compute(Assignment):
    """target = op(*operands)"""

    op: Op


class Cast(Assignment):
    """Convert the operand to the target's type, or `reinterpret` its bits as that type.

    Pointers are only reinterpreted: as pointers to another type, or as their int64 byte address.
    """

    reinterpret: bool = False


class Offset(Assignment):
    """target = pointer + int64 count of elements"""


class Move(Assignment):
    """Copy all operands at once, so `a, b = b, a` swaps."""


class MemoryAccess(Assignment):
    """A statement that touches memory. Several values make one vector, aligned to its size."""

    address: Address

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (*self.address.operands, *self.operands)

    @property
    def count(self) -> int:
        """How many elements each lane moves."""
        return len(self.targets or self.operands)


class Load(MemoryAccess):
    """Read consecutive elements into the targets. A pointer is loaded from an int64 `Table`."""


class Store(MemoryAccess):
    """Write the operands to consecutive elements."""


class Atomic(MemoryAccess):
    """Combine the operands with one element, indivisibly. The target gets the old value."""

    op: AtomicOp


class Collective(Assignment):
    """Wait for the warp's lanes that the mask names, then exchange values with them."""

    op: WarpOp


class Barrier(Assignment):
    """Wait for every running thread of the block or grid.

    Given a bool operand, the int32 target counts the block's threads for which it is true.
    """

    scope: Literal["block", "grid"]


class Fence(Node):
    """Make this thread's earlier accesses visible within the scope before its later ones."""

    location: Location
    scope: Literal["block", "device", "system"]


class AwaitCopies(Node):
    """Wait until at most `pending` groups of asynchronous copies are left. None closes one."""

    location: Location
    pending: int | None


class Fused(Assignment):
    """One GPU instruction that does what its body does. Only the simulator runs the body.

    "ldmatrix", "ldmatrix.trans": 4 targets; the operand is a shared pointer.
    "cp.async": (shared pointer, global pointer, constant size in bytes, bool whether to read).
    """

    name: str
    body: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.body,)


class Sleep(Assignment):
    """Pause for about as many nanoseconds as the uint32 operand says."""


class Print(Assignment):
    """Print a line per thread. In `parts`, each None stands for the next operand."""

    parts: tuple[str | None, ...]


class Assert(Assignment):
    """Fault unless the first operand, a bool, holds. The others fill the message's `{}` fields.

    On a GPU a failed "assertion" ends the thread, and other kinds go unchecked.
    """

    kind: str
    message: str


class If(Node):
    """Each lane runs one of the two bodies."""

    location: Location
    condition: Register
    then: Body
    otherwise: Body

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.condition,)

    @property
    def bodies(self) -> tuple[Body, ...]:
        return self.then, self.otherwise


class Region(Node):
    """A body that `Break` can leave, from any depth."""

    location: Location
    body: Body

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.body,)


class Block(Region):
    """Runs once: an inlined function with early returns, or a piece of an unrolled loop."""


class Loop(Region):
    """Repeats until a `Break`."""


class For(Region):
    """Runs once for each `variable` in range(start, stop, step), which all have one type."""

    variable: Register
    start: Operand
    stop: Operand
    step: Operand

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.start, self.stop, self.step

    @property
    def writes(self) -> tuple[Register, ...]:
        return (self.variable,)


class Break(Node):
    """Go on after the region."""

    location: Location
    region: Region


class Continue(Node):
    """Go on with the next trip of the innermost loop, which is `region`."""

    location: Location
    region: Region


class Exit(Node):
    """End the thread."""

    location: Location


class Scope(NamedTuple):
    """The variables of one inlined call, by their source names.

    Each is the Python object it would be on the host, with a `Register` wherever a number is known
    only at run time, and a `View` for each array or pointer.
    """

    variables: Mapping[str, Any]
    caller: Scope | None


class Step(Node):
    """A source statement starts here. Only kernels compiled for tracing have these."""

    location: Location
    scope: Scope
    call: int  # which inlined call it is in: one line can make several, even of one function


Statement = (
    Compute | Cast | Offset | Move | Load | Store | Atomic | Collective | Barrier | Fence | Sleep
    | AwaitCopies | Fused | Print | Assert
    | If | Block | Loop | For | Break | Continue | Exit | Step
)  # fmt: skip
type Body = list[Statement]


@dataclass(frozen=True)
class View:
    """An array as kernel code holds it, or a pointer if it has no shape.

    Extents and strides are ints or int64 registers, and count elements.
    """

    base: Register | Buffer
    shape: tuple[Any, ...] | None = None
    strides: tuple[Any, ...] = (1,)

    @property
    def element(self) -> Scalar:
        """The type in memory."""
        assert isinstance(self.base.type, PointerType)
        return self.base.type.element


@dataclass(eq=False)
class Kernel:
    """A function, compiled for one set of argument types.

    Each array argument has become a pointer parameter, then one per extent and per stride.
    """

    name: str
    location: Location
    parameters: tuple[Register, ...]
    body: Body
    options: Mapping[str, Any] = field(default_factory=dict)  # those given to `cuda.jit`


def walk(body: Body) -> Iterator[Statement]:
    """Visit every statement in program order, each before those nested in it."""
    for statement in body:
        yield statement
        for nested in statement.bodies:
            yield from walk(nested)
