"""`simt run SCRIPT [ARGS]`: `python SCRIPT [ARGS]`, with simt in place of `numba.cuda`."""

import argparse
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

import simt
from simt.errors import BackendError, SimtError
from simt.runtime import backend
from simt.runtime.impersonation import as_numba

SPAWNED = "simt.cli.spawned"  # the name under which `multiprocessing` looks for the script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments. Whatever follows the script is the script's."""
    about = "a Python file, and its own arguments"
    parser.add_argument("command_line", metavar="SCRIPT [ARGS]", nargs=argparse.PARSER, help=about)


def run(args: argparse.Namespace) -> int:
    """Run the script, and return its exit status."""
    path = Path(args.command_line[0]).absolute()
    source = path.read_bytes()
    try:
        with _as_main(path, args.command_line) as main, as_numba():
            exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BackendError:
        raise
    except Exception as error:
        sys.stdout.flush()
        print(_report(error), end="", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _as_main(path: Path, argv: list[str]) -> Iterator[ModuleType]:
    main = ModuleType("__main__")
    main.__file__ = str(path)
    main.__spec__ = ModuleSpec(SPAWNED, SourceFileLoader(SPAWNED, str(path)))
    saved = sys.modules["__main__"], sys.argv, sys.path
    # For the threads and the processes that it starts.
    settings = {"SIMT_BACKEND": backend.current().name, "SIMT_SCRIPT": str(path)}
    saved_settings = {name: os.environ.get(name, "") for name in settings}
    sys.modules["__main__"], sys.argv = main, argv
    sys.path = [str(path.resolve().parent), *sys.path]
    os.environ.update(settings)
    try:
        yield main
    finally:
        sys.modules["__main__"], sys.argv, sys.path = saved
        os.environ.update(saved_settings)


def _report(error: Exception) -> str:
    """Python's traceback without our frames. One of our own errors then speaks for itself."""
    ours = (str(Path(simt.__file__).parent) + os.sep, "<frozen importlib")
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(ours)]
        link = link.__cause__ or link.__context__
    if isinstance(error, SimtError):
        return "".join(
            ["Traceback (most recent call last):\n", *report.stack.format(), f"{error}\n"]
        )
    return "".join(report.format())
