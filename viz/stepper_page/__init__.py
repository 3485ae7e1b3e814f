"""The stepper: a trace as one HTML file that needs no server and no network.

pack      turns a recording into tables; `scopes` does the variables and `vectors` the numbers
browser/  the page itself, as ES modules. An import map serves them from inside the file.

All that came from the user travels compressed or as JSON, so none of it is ever read as markup.
"""

import base64
import html
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from string import Template

from simt.observers.trace import Recording, Step, Trace, TraceError, recording_of

from ..saving import whole_or_not_at_all
from .pack import pack

__all__ = ["Page", "stepper"]

BUDGET_BYTES = 3_300_000  # compressed, for all launches; base64 makes it a third more

# A sandboxed page cannot size its own frame. Asked, it answers with the height that it wants.
_FIT_FRAME = (
    "window.addEventListener('message', ({ source, data }) => {"
    " if (source === this.contentWindow) this.style.height = data.height + 'px' });"
    " this.contentWindow.postMessage('fit', '*')"
)


@dataclass(frozen=True)
class Page:
    """A finished page. As the last value of a notebook cell, it shows itself."""

    title: str
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page, whole or not at all, and return where it is."""
        with whole_or_not_at_all(path) as draft:
            draft.write_text(self.html, "utf-8", newline="")
        return Path(path).expanduser().resolve()

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" title="{html.escape(self.title)}" '
            'style="box-sizing:content-box;width:calc(100% - 2px);height:760px;'
            f'border:1px solid #8886" onload="{html.escape(_FIT_FRAME)}" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def stepper(
    trace: Trace | Recording,
    *,
    step: int | Step | None = None,
    thread: int | Sequence[int] | None = None,
) -> Page:
    """Make the page for the launches of a trace, or for one of them.

    It opens at this `step` of the main launch, with this `thread` selected, by number or (x, y, z).
    By default it opens at a finding, or past a long set-up at the first tile's load.
    """
    main = recording_of(trace)
    launches = trace.launches if isinstance(trace, Trace) else [main]
    if not main.steps:
        elsewhere = [party.block for finding in main.findings for party in finding.parties]
        advice = f"; trace block {elsewhere[0]}, where it faulted" if elsewhere else ""
        raise TraceError(f"{main.title} ran no statement before the launch ended{advice}")
    launches = [each for each in launches if each.steps]
    content = {
        "position": _position(main, step, thread),
        "launches": [pack(each, BUDGET_BYTES // len(launches)) for each in launches],
        "main": launches.index(main),
        "launched": len(trace.seen) if isinstance(trace, Trace) else 1,
    }
    browser = files(__name__) / "browser"
    modules = {
        f"stepper/{file.name}": "data:text/javascript;base64,"
        + base64.b64encode(file.read_bytes()).decode()
        for file in sorted(browser.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    page = Template((browser / "page.html").read_text("utf-8")).substitute(
        title=html.escape(main.title),
        style=(browser / "page.css").read_text("utf-8"),
        imports=json.dumps({"imports": modules}),
        content=json.dumps(content).replace("<", "\\u003c"),
    )
    return Page(main.title, page)


def _position(
    main: Recording, step: int | Step | None, thread: int | Sequence[int] | None
) -> dict[str, int]:
    position = {} if step is None else {"step": main.step(step).index}
    if thread is not None:
        position["thread"] = int(main.thread_number(thread))
    return position
