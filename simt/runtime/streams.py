"""Streams and events. The simulator finishes each piece of work before it accepts the next.

That is one of the orders that streams allow, so a correct program gets its answer. A missing
`synchronize` between streams goes unnoticed, and events time the simulation rather than a GPU.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from simt.runtime.forward import forwarded


class Stream:
    """A queue of copies and launches, which is always empty."""

    def synchronize(self) -> None:
        """Wait for the work in the queue."""

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        """Wait for the queue at the end of a block."""
        yield self

    def add_callback(self, callback: Callable[[Stream, int, Any], None], arg: Any = None) -> None:
        """Call `callback(stream, status, arg)` after the work queued so far."""
        callback(self, 0, arg)

    async def async_done(self) -> Stream:
        """Finish after the work queued so far."""
        return self


class Event:
    """A mark in a stream."""

    def __init__(self, timing: bool = True) -> None:
        self._timing = timing
        self._seconds: float | None = None

    def record(self, stream: Any = 0) -> None:
        """Put the mark after the work queued so far."""
        self._seconds = time.perf_counter() if self._timing else None

    def query(self) -> bool:
        """Whether the work before the mark is done."""
        return True

    def synchronize(self) -> None:
        """Make the host wait for the mark."""

    def wait(self, stream: Any = 0) -> None:
        """Make a stream's later work wait for the mark."""

    def elapsed_time(self, evtend: Event) -> float:
        """The milliseconds from this mark to a later one."""
        if self._seconds is None or evtend._seconds is None:
            raise RuntimeError("both events must be recorded first, and made with timing=True")
        return 1000 * (evtend._seconds - self._seconds)


_DEFAULT = Stream()


@forwarded
def stream() -> Any:
    """Make a stream, to pass to copies and as a launch's third item."""
    return Stream()


@forwarded
def default_stream() -> Any:
    """The stream that 0 stands for."""
    return _DEFAULT


@forwarded
def legacy_default_stream() -> Any:
    """The default stream that waits for all others."""
    return _DEFAULT


@forwarded
def per_thread_default_stream() -> Any:
    """The default stream of this host thread."""
    return _DEFAULT


@forwarded
def event(timing: bool = True) -> Any:
    """Make an event."""
    return Event(timing)


def event_elapsed_time(evtstart: Any, evtend: Any) -> float:
    """The milliseconds between two recorded events."""
    return float(evtstart.elapsed_time(evtend))


@forwarded
def synchronize() -> None:
    """Wait for the work in all streams."""
