"""Which back end launches go to, and who watches them. Each Python thread has its own choice."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from simt.errors import BackendError
from simt.launch import Launch
from simt.sim.events import Observer


class Backend(NamedTuple):
    """A choice of back end."""

    name: str  # "sim" or "cuda"
    check: bool = True  # whether the simulator runs the sanitizer


class Watcher:
    """Something that follows every launch made inside `watching`, such as a profile."""

    needs_steps = False  # whether kernels must be compiled with `ir.Step` marks

    def observers(self, launch: Launch) -> list[Observer]:
        """Be told of a launch, and return what should listen to the simulator as it runs."""
        return []


_backend: ContextVar[Backend | None] = ContextVar("backend", default=None)
_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


def _named(name: str, check: bool = True) -> Backend:
    if (clean := name.strip().lower()) not in ("sim", "cuda"):
        raise BackendError(f'the back end is "sim" or "cuda", not {name!r}')
    return Backend(clean, check)


def current() -> Backend:
    """The innermost `simt.backend(...)`, or else SIMT_BACKEND, or else the simulator."""
    return _backend.get() or _named(os.environ.get("SIMT_BACKEND") or "sim")


@contextmanager
def backend(name: str, check: bool = True) -> Iterator[None]:
    """Send launches to the simulator ("sim") or a GPU ("cuda"). There is no silent fallback.

    With `check=False` the simulator checks bounds and alignment but not races or initialisation.
    """
    chosen = _named(name, check)
    if chosen.name == "cuda":
        from simt.gpu import driver

        driver.require()
    token = _backend.set(chosen)
    try:
        yield
    finally:
        _backend.reset(token)


def watchers() -> tuple[Watcher, ...]:
    """Those that are watching now."""
    return _watchers.get()


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Show a watcher the launches made in this block."""
    token = _watchers.set((*watchers(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)
