"""`simt tutorials DIR`: write the lessons as notebooks, beside whatever is there already."""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path

import jupytext

from simt.tutorials import lessons

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    about = "the folder, which is made if need be; no file in it is overwritten"
    parser.add_argument("folder", type=Path, metavar="DIR", help=about)


def run(args: argparse.Namespace) -> int:
    """Write the notebooks that the folder lacks, and say how to open the first."""
    folder = Path(os.path.expanduser(args.folder))  # noqa: PTH111, as Path's own may raise
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; name a folder for the lessons")
    scripts = {folder / Path(x.name).with_suffix(".ipynb"): x for x in lessons()}
    missing = {
        path: to_notebook(scripts[path].read_text(encoding="utf-8"), following)
        for path, following in zip_longest(scripts, list(scripts)[1:])
        if not os.path.lexists(path)
    }
    if missing:
        write_all(folder, missing)
    for path in scripts:
        print(f"{'wrote' if path in missing else 'kept '} {path}")
    if len(missing) < len(scripts):
        print("What was there is untouched. For a fresh copy of a lesson, move yours away first.")
    print("\nTo begin:", *commands_to_open(min(scripts)), sep="\n    ")
    return 0


def commands_to_open(notebook: Path) -> list[str]:
    """Name this very Python, since a Jupyter from another environment could not import simt."""
    name = Path(sys.executable).name
    python = name if shutil.which(name) == sys.executable else shlex.quote(sys.executable)
    install = [] if find_spec("jupyterlab") else [f"{python} -m pip install jupyterlab"]
    return [*install, f"{python} -m jupyterlab {shlex.quote(str(notebook))}"]


def to_notebook(script: str, following: Path | None) -> str:
    """Convert a percent script, and end it with a link to the lesson that follows."""
    notebook = jupytext.reads(script, "py:percent")
    if following:
        notebook.cells[-1].source += f"\n\n[Open the next lesson.]({following.name})"
    notebook.metadata = {"kernelspec": KERNELSPEC}
    for cell in notebook.cells:
        cell.metadata = {}
    return str(jupytext.writes(notebook, "ipynb"))


def write_all(folder: Path, files: dict[Path, str]) -> None:
    """Write all of these files or none. No half-written one ever has a lesson's name."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".simt-", dir=folder) as staging, ExitStack() as undo:
        for path, text in files.items():
            Path(staging, path.name).write_text(text, encoding="utf-8")
        for path in files:
            path.touch(exist_ok=False)  # Claim the name, in case it was taken a moment ago.
            undo.callback(path.unlink)
            Path(staging, path.name).replace(path)
        undo.pop_all()
