"""The `simt` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`.

Exit status: 0 if all is well, 1 for a fault or a wrong result, 2 for a wrong call.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

import simt
from simt.cli import views
from simt.errors import BackendError, SimtError

COMMANDS = {
    "gemm": "run a tile-iterator GEMM on random matrices, and check it against numpy",
    "run": "run a Python script's kernels; one written for numba.cuda needs no change",
    "tutorials": "write the lessons into a folder, as notebooks",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    about = "Learn, see and debug how a GPU runs a kernel, with no GPU needed."
    parser = argparse.ArgumentParser(prog="simt", description=about, suggest_on_error=True)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:  # The others stay unimported, to start quickly.
            command = importlib.import_module(f"simt.cli.{name}")
            if name != "tutorials":
                views.add_arguments(subparser, emits=name == "gemm")
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is
    try:
        return (
            int(command.run(args)) if args.command == "tutorials" else views.run(command.run, args)
        )
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (BackendError, simt.TraceError, views.WrongCall, OSError) as error:
        print(f"simt {args.command}: {error}", file=sys.stderr)
        return 2
    except SimtError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"\n{interrupt}".rstrip(), file=sys.stderr)
        return 130
