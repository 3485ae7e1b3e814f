"""A kernel as Numba CUDA source, written for people to read as well.

The module imports what it needs, holds the constant arrays, and defines one function. Arrays arrive
there as pointers, with their extents and strides beside them.
"""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import SupportsIndex

from simt import ir
from simt.gpu import names
from simt.gpu.expressions import constant, spell
from simt.gpu.ranges import Ranges
from simt.gpu.statements import FAILURE, Statements
from simt.gpu.structure import restructure
from simt.gpu.writer import INDENT
from simt.ir.analysis import SHARED_ALIGNMENT_BYTES, remove_unused
from simt.ir.text import Line
from simt.ir.types import PointerType

NUMBA_OPTIONS = ("fastmath", "lineinfo", "max_registers", "launch_bounds")


def listing(kernel: ir.Kernel) -> list[Line]:
    """Write a module that defines the kernel, noting where each line came from."""
    plain, ranges = _simplified(kernel)
    writer = Statements(plain, ranges, assertions(kernel) if kernel.options.get("debug") else ())
    given = [f"{INDENT}{writer.name(p)}: {spell(p.type)}," for p in parameters(kernel)]
    function = writer.names.of(kernel, kernel.name or "kernel")
    head = [
        *(line for buffer in writer.memory.buffers for line in _contents(buffer, writer)),
        "",
        _decorator(kernel),
        *([f"def {function}(", *given, "):"] if given else [f"def {function}():"]),
        *(INDENT + line for line in _declarations(writer)),
    ]
    writer.statements(plain.body)
    code = [line.text for line in writer.lines if not line.text.lstrip().startswith("#")]
    head = [*names.imports("\n".join(head + code)), "", *head]
    return [Line(text, kernel.location) for text in head] + writer.lines


def to_source(kernel: ir.Kernel) -> str:
    """Write that module as one string."""
    return "".join(f"{line.text}\n" for line in listing(kernel))


def parameters(kernel: ir.Kernel) -> tuple[ir.Register, ...]:
    """The parameters of the lowered kernel."""
    return (*kernel.parameters, FAILURE) if kernel.options.get("debug") else kernel.parameters


def assertions(kernel: ir.Kernel) -> list[ir.Assert]:
    """The checks that a failure's number refers to, counting from 1."""
    return [s for s in ir.walk(kernel.body) if isinstance(s, ir.Assert)]


def _simplified(kernel: ir.Kernel) -> tuple[ir.Kernel, Ranges]:
    """Restructure a kernel, and leave out what a GPU has no need to run."""
    debug = kernel.options.get("debug")
    body = restructure(kernel.body)
    _remove(body, lambda s: isinstance(s, ir.Assert) and not debug and s.kind != "assertion")
    ranges = Ranges(body, kernel.parameters)
    _remove(body, lambda s: isinstance(s, ir.Assert) and ranges.of(s.operands[0], s).low == 1)
    _remove(body, lambda s: isinstance(s, ir.If) and not any(s.bodies))
    return replace(kernel, body=body), ranges


def _remove(body: ir.Body, unwanted: Callable[[ir.Statement], bool]) -> None:
    """Drop statements in place, the innermost first, and the arithmetic that only they needed."""
    for each in reversed([body, *(nested for s in ir.walk(body) for nested in s.bodies)]):
        each[:] = [s for s in each if not unwanted(s)]
    remove_unused(body)


def _decorator(kernel: ir.Kernel) -> str:
    options = {key: kernel.options.get(key) for key in NUMBA_OPTIONS}
    options["lineinfo"] = options["lineinfo"] or kernel.options.get("debug")
    chosen = ", ".join(f"{key}={_literal(value)}" for key, value in options.items() if value)
    return f"@cuda.jit({chosen})".removesuffix("()")


def _literal(option: object) -> object:
    """An option in Python's own types, whatever numbers or sequence it was given as."""
    if isinstance(option, tuple | list):
        return tuple(map(int, option))
    return int(option) if isinstance(option, SupportsIndex) and option is not True else True


def _contents(buffer: ir.Buffer, writer: Statements) -> list[str]:
    if buffer.contents is None:
        return []
    text = ", ".join(map(_number, buffer.contents.tolist() or [0]))
    rows = textwrap.wrap(
        text, 96, initial_indent=INDENT, subsequent_indent=INDENT, break_on_hyphens=False
    )
    return [f"{_table(buffer, writer)} = np.array([", *rows, f'], "{buffer.contents.dtype}")', ""]


def _table(buffer: ir.Buffer, writer: Statements) -> str:
    return writer.names.of((buffer, "contents"), (buffer.name or "table").upper())


def _number(value: complex) -> str:
    if isinstance(value, complex):
        return f"complex({_number(value.real)}, {_number(value.imag)})"
    return repr(value).replace("inf", "math.inf").replace("nan", "math.nan")


def _declarations(writer: Statements) -> Iterator[str]:
    yield "integers_wrap()"
    dynamic = None
    for buffer in writer.memory.buffers:
        name, type = writer.name(buffer), spell(buffer.type.element)
        if buffer.space is ir.Space.CONSTANT:
            yield f"{name} = pointer(cuda.const.array_like({_table(buffer, writer)}))"
        elif buffer.space is ir.Space.SHARED and not buffer.size and dynamic:
            yield f"{name} = view({dynamic}, {type})"  # Two would be assumed not to overlap.
        else:
            size = buffer.size if buffer.space is ir.Space.SHARED else max(buffer.size, 1)
            dynamic = dynamic if size else name
            array = f"cuda.{buffer.space.value}.array"
            yield f"{name} = pointer({array}({size}, {type}, {SHARED_ALIGNMENT_BYTES}))"
    for register in writer.unset:
        if isinstance(register.type, PointerType):
            yield f"{writer.name(register)} = unset_pointer({spell(register.type.element)})"
        else:
            yield f"{writer.name(register)} = {constant(register.type, 0)}"
