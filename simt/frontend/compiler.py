"""Compiling one function for one set of argument forms, and checking the result as a whole."""

import contextvars
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from simt import ir
from simt.errors import CompileError
from simt.frontend import builtins  # noqa: F401  Importing it fills the table of rules.
from simt.frontend.arguments import Form, materialise
from simt.frontend.paths import Departed
from simt.frontend.source import definition_of
from simt.frontend.statements import Translator, unassigned
from simt.frontend.values import Frame
from simt.ir.analysis import MemoryUse, remove_unused
from simt.launch import MAX_STATIC_BYTES


def compile_kernel(
    function: FunctionType,
    forms: Mapping[str, Form],
    options: Mapping[str, Any],
    steps: bool = False,
) -> ir.Kernel:
    """Translate a kernel, given the form of each parameter. `steps` keeps what a trace needs."""
    # A fresh context, so that an enclosing `simt.thread(...)` cannot leak into the constants.
    kernel = contextvars.Context().run(_translate, function, forms, steps)
    kernel.options = options
    if not steps:
        remove_unused(kernel.body)
    _check_memory(kernel)
    return kernel


def _translate(function: FunctionType, forms: Mapping[str, Form], steps: bool) -> ir.Kernel:
    definition = definition_of(function)
    t = Translator(Frame(function, function.__name__, None, None), definition, steps)
    kernel = ir.Kernel(function.__name__, t.location, (), t.body)
    parameters: list[ir.Register] = []
    try:
        with np.errstate(all="ignore"), suppress(Departed):
            arguments = {
                name: materialise(t, form, name, parameters) for name, form in forms.items()
            }
            t.enter(definition, arguments)
    except Exception as error:
        # Compile-time code is the user's too, so whatever it raises is reported at its line.
        failure = error if isinstance(error, CompileError) else _explained(error)
        failure.location = failure.location or t.location
        raise unassigned(*t.guessed[-1]) if t.guessed else failure.with_traceback(None) from None
    if t.guessed:
        raise unassigned(*t.guessed[0])
    kernel.parameters = tuple(parameters)
    return kernel


def _explained(error: Exception) -> CompileError:
    if isinstance(error, RecursionError):
        return CompileError("this code is nested too deeply", "flatten it, or use a loop.")
    plain = type(error) in (TypeError, ValueError, AttributeError, IndexError, OverflowError)
    return CompileError(str(error) if plain else f"{type(error).__name__}: {error}")


def _check_memory(kernel: ir.Kernel) -> None:
    """Refuse what only shows once it is known which buffer each pointer may lead to."""
    memory = MemoryUse(kernel)
    accesses = [each for each in ir.walk(kernel.body) if isinstance(each, ir.MemoryAccess)]
    for access in accesses:
        for buffer in memory.origins(access.address.base):
            if isinstance(buffer, ir.Buffer) and (problem := _misuse(access, buffer)):
                raise CompileError(*problem, access.location)
    for node in (each for each in ir.walk(kernel.body) if isinstance(each, ir.Fused)):
        pointers = [operand for operand in node.operands if operand.type.kind == "p"]
        for pointer, wanted in zip(pointers, (ir.Space.SHARED, ir.Space.GLOBAL), strict=False):
            if {getattr(x, "space", ir.Space.GLOBAL) for x in memory.origins(pointer)} != {wanted}:
                message = f"this pointer given to {node.name} must lead to {wanted.value} memory"
                raise CompileError(message, "use `simt.load_vector` instead.", node.location)
    for space, limit in MAX_STATIC_BYTES.items():
        if (used := memory.static_bytes(space)) > limit:
            largest = max((b for b in memory.buffers if b.space is space), key=lambda b: b.nbytes)
            uses = (each.location for each in ir.walk(kernel.body) if largest in each.reads)
            raise CompileError(
                f"`{kernel.name}` declares {used:,} bytes of {space.value} memory, of which "
                f"`{largest.name}` takes {largest.nbytes:,}; the limit is {limit:,}",
                _SMALLER[space],
                next(uses),
            )


_SMALLER = {
    ir.Space.SHARED: "use smaller tiles, or dynamic shared memory, which can reach 227 KB.",
    ir.Space.LOCAL: "keep the data in a global array.",
    ir.Space.CONSTANT: "pass the array to the launch instead.",
}


def _misuse(access: ir.MemoryAccess, buffer: ir.Buffer) -> tuple[str, str] | None:
    if buffer.space is ir.Space.CONSTANT and not isinstance(access, ir.Load):
        return (
            f"`{access.address.name}` is a global or closure array, which is constant in a kernel",
            "pass it to the launch as an argument.",
        )
    if buffer.space is ir.Space.LOCAL and isinstance(access, ir.Atomic):
        return "atomics work on shared and global memory only", "use `+=`: no one else can see it."
    resized = access.address.element.itemsize != buffer.type.element.itemsize
    if buffer.space is ir.Space.LOCAL and resized:
        return (
            f"a local array of {buffer.type.element} cannot be viewed as {access.address.element}",
            "registers do not change size; pack and unpack with shifts or `simt.byte_perm`.",
        )
    return None
