"""A progress bar for a launch that takes a while, on a terminal or in a notebook."""

import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from simt.sim.events import Observer

if TYPE_CHECKING:
    from simt.sim.simulate import Simulation

DELAY_SECONDS = 2.0
REFRESH_SECONDS = 0.2


def observers() -> list[Observer]:
    """The bar, if a person is there to see it."""
    if "ipykernel" in sys.modules:
        return [_NotebookBar()]
    return [_TerminalBar()] if sys.stderr and sys.stderr.isatty() else []


class _Bar(Observer):
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.due = self.began + DELAY_SECONDS
        self.cleanup = ExitStack()
        self.display: Any = None

    def still_running(self, simulation: Simulation) -> None:
        if (now := time.monotonic()) >= self.due:
            self.due, done, total = (
                now + REFRESH_SECONDS,
                simulation.finished_blocks,
                simulation.blocks,
            )
            name = simulation.launch.kernel.name
            self.draw(
                f"{name}: {done:,} of {total:,} blocks, {now - self.began:.0f} s", done, total
            )

    def launch_finished(self, simulation: Simulation) -> None:
        self.cleanup.close()

    def draw(self, text: str, done: int, total: int) -> None:
        raise NotImplementedError


class _TerminalBar(_Bar):
    def draw(self, text: str, done: int, total: int) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        if self.display is None:
            columns = BarColumn(), TextColumn("{task.description}", markup=False)
            bar = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.display = self.cleanup.enter_context(bar)
            bar.add_task(text, total=total)
        self.display.update(self.display.task_ids[0], description=text, completed=done)


class _NotebookBar(_Bar):
    def draw(self, text: str, done: int, total: int) -> None:
        from html import escape

        from IPython.display import HTML, display

        page = HTML(f'<progress value="{done}" max="{total}"></progress> {escape(text)}')
        if self.display is None:
            self.display = display(page, display_id=True)
            self.cleanup.callback(self.display.update, HTML(""))
        self.display.update(page)
