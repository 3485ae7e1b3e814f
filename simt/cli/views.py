"""The options that say where a command's launches run and what to show of them."""

import argparse
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import simt
from simt import ir
from simt.ir.text import to_text
from simt.launch import Launch
from simt.runtime import backend
from simt.sim.events import Observer


class WrongCall(Exception):
    """Options that cannot be honoured."""


def add_arguments(parser: argparse.ArgumentParser, emits: bool) -> None:
    """Declare the options."""
    add = parser.add_argument_group("running and watching").add_argument
    add("--backend", type=str.lower, choices=("sim", "cuda"), help="(default: SIMT_BACKEND or sim)")
    add("--no-check", action="store_true", help="simulate without the sanitizer")
    add("--profile", action="store_true", help="count sectors, wavefronts and more for each line")
    add("--html", type=Path, metavar="FILE", help="write a page that steps through one block")
    add("--block", type=_block, metavar="X,Y", help="the block for --html")
    about = "the launch for --html, by its number from 0 or its kernel's name"
    add("--launch", type=lambda x: int(x) if x.isdecimal() else x, metavar="WHICH", help=about)
    parser.set_defaults(emit=None)
    if emits:
        about = "print the compiled kernel instead of running it; needs no GPU"
        add("--emit", type=str.lower, choices=("ir", "numba", "ptx"), help=about)


def _block(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\(?\s*\d+(\s*[,\s]\s*\d+){0,2}\s*,?\)?", text.strip()):
        raise argparse.ArgumentTypeError(f"a block is one to three indices, like 1,0, not {text!r}")
    return tuple(map(int, re.findall(r"\d+", text)))


def run(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    """Run a command. Its profile and its page are written even if a launch faults."""
    if args.emit:
        return _emit(command, args)
    name = args.backend or backend.current().name
    if name == "cuda" and (args.profile or args.html):
        raise WrongCall("--profile and --html come from the simulator; leave out --backend cuda")
    for option in "block", "launch":
        if getattr(args, option) is not None and not args.html:
            raise WrongCall(f"--{option} chooses the {option} for --html, which is missing")
    if args.html and (args.html.is_dir() or not args.html.parent.is_dir()):
        raise WrongCall(f"--html needs a file name in a folder that exists, not {args.html}")
    if args.html and args.html.is_file() and args.html.suffix.lower() not in (".html", ".htm"):
        raise WrongCall(f"--html would overwrite {args.html}; give it a name that ends in .html")
    with ExitStack() as stack:
        stack.enter_context(simt.backend(name, check=not args.no_check))
        if args.html:
            # A GEMM's last block is the one that hangs over the matrix's edges.
            block = args.block or (-1 if args.command == "gemm" else None)
            stack.callback(lambda path: _save_page(trace, path), args.html.absolute())
            trace = stack.enter_context(simt.trace(block=block, launch=args.launch))
        if args.profile:
            stack.callback(lambda: print(f"\n{profile}"))
            profile = stack.enter_context(simt.profile())
        return command(args)


def _save_page(trace: Any, path: Path) -> None:
    from simt.viz import stepper

    if not trace.launches:
        if trace.wanted is not None or not trace.seen:
            ran = ", ".join(dict.fromkeys(trace.seen))
            why = f"Nothing was recorded of {len(trace.seen)} launches ({ran})"
            print(
                f"{why if ran else 'No kernel ran'}, so {path.name} was not written.",
                file=sys.stderr,
            )
        return
    stepper(trace).save(path)
    print(f"Wrote {path}; open it in a browser.", file=sys.stderr)


class _Compiled(Exception):
    """Carries the first kernel out of a command, before it runs."""


class _Interceptor(backend.Watcher):
    def observers(self, launch: Launch) -> list[Observer]:
        raise _Compiled(launch.kernel)


def _emit(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    if args.profile or args.html:
        raise WrongCall("--emit runs nothing, so it cannot go with --profile or --html")
    try:
        with simt.backend("sim"), backend.watching(_Interceptor()):
            return command(args)
    except _Compiled as compiled:
        print(_listing(compiled.args[0], args.emit))
    return 0


def _listing(kernel: ir.Kernel, language: str) -> str:
    from simt.gpu import driver, source

    listings = {"ir": to_text, "numba": source.to_source, "ptx": driver.to_ptx}
    return str(listings[language](kernel))
