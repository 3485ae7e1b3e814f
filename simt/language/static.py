"""Compile-time values: the part of a kernel that Python works out before any thread runs."""

from collections.abc import Callable, Iterable
from typing import Any


class Static:
    """The base of shapes and traits: objects that exist only while compiling.

    Their constructors, properties and methods run as ordinary Python, unless a method is given a
    run-time value; then it is inlined. Passed to a launch, such an object selects a compiled
    kernel, so it must be hashable and never change: make it a frozen dataclass.
    """

    __slots__ = ()


def constexpr[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function to be run by Python while compiling. Its arguments must be known by then."""
    function.__dict__["is_constexpr"] = True
    return function


def unroll[Item](items: Iterable[Item]) -> tuple[Item, ...]:
    """Have `for i in unroll(range(n))` compile its body once per item, with `i` a constant."""
    return tuple(items)
