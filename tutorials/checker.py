"""Judge an attempt at an exercise, and say how it went. A mistake never stops the lesson."""

import ast
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

import simt
from simt import cuda, viz
from simt.frontend.source import definition_of

from .display import announce, say, show, tuck_away
from .exercises import EXERCISES
from .judging import Mistake, Picture, replay
from .texts import solutions, starter

_STATES = {"passed": ("passes", "seagreen"), "blank": ("is waiting for you", "grey")}
_FAILED = "is not there yet", "darkorange"


@dataclass(frozen=True)
class Verdict:
    """`kind` is "passed", "blank", or the kind of the first mistake."""

    name: str
    kind: str
    summary: str
    report: str = ""  # the sanitizer's, the compiler's or Python's own words
    picture: Picture | None = None

    @property
    def passed(self) -> bool:
        """Whether the attempt is right, free of faults and within its budget."""
        return self.kind == "passed"

    @property
    def hint(self) -> str:
        """The exercise's advice for this kind of mistake, if it has any."""
        return EXERCISES[self.name].hints.get("result" if self.kind == "blank" else self.kind, "")


def judge(attempt: Any, name: str | None = None) -> Verdict:
    """Test a function or a kernel, by default as the exercise of its own name."""
    function = getattr(attempt, "py_func", attempt)
    if not isinstance(function, FunctionType):
        raise TypeError(f"give the function itself, as in check(add), not {attempt!r}")
    name = _exercise_name(name or function)
    verdict = _test(name, function)
    if verdict.passed:
        return verdict
    if _has_a_gap(name, function):
        return Verdict(name, "blank", "put your code in place of each `...`, and run it again.")
    if strays := _strays(function):
        note = f"Note that it takes `{strays[0]}` from an earlier cell, and not from its arguments."
        return replace(verdict, summary=f"{verdict.summary} {note}")
    return verdict


def _test(name: str, function: FunctionType) -> Verdict:
    exercise = EXERCISES[name]
    replay.set(None)
    try:
        with simt.backend("sim"):
            # A kernel is compiled afresh, in case a helper that it calls has been edited.
            praise = exercise.test(cuda.jit(function) if exercise.is_kernel else function)
    except Mistake as mistake:
        return Verdict(name, mistake.kind, mistake.summary, mistake.report, mistake.picture)
    except Exception as error:
        replay.set(None)
        return Verdict(name, "error", "it does not run.", _explain(error, function))
    summary, picture = (praise, None) if isinstance(praise, str) else praise
    return Verdict(name, "passed", summary, picture=picture)


def check(attempt: Any, name: str | None = None, *, step: bool = False) -> None:
    """Judge an attempt, and show the verdict with its evidence and a hint.

    With `step`, also show the stepper on the launch that decided it.
    """
    verdict = judge(attempt, name)
    name, trace = verdict.name, None if verdict.kind == "blank" else replay.get()
    state, colour = _STATES.get(verdict.kind, _FAILED)
    announce(f"**`{name}` {state}:** {verdict.summary}", colour)
    if verdict.report:
        show(verdict.report)
    if verdict.picture:
        show(verdict.picture())
    if step and trace:
        show(viz.stepper(trace()))
    if not verdict.passed:
        watch = f"`check({name}, step=True)` lets you step through it, and " if trace else ""
        more = f'If you are stuck, {watch}`solution("{name}")` shows an answer.'
        tuck_away("Hint" if verdict.hint else "Help", f"{verdict.hint}\n\n{more}".lstrip())


def solution(exercise: Any) -> None:
    """Show an answer to an exercise, and why it works. Give the function or its name."""
    say(solutions()[_exercise_name(exercise)])


def _exercise_name(exercise: Any) -> str:
    name = str(getattr(exercise, "__name__", exercise))
    if name not in EXERCISES:
        raise ValueError(
            f"no exercise is called `{name}`. If you have renamed one, say which it is, as in "
            f'check({name}, "add"). There are: {", ".join(EXERCISES)}'
        )
    return name


def _has_a_gap(name: str, function: FunctionType) -> bool:
    """Whether a `...` still wants filling. One left on a line beside new code does not."""
    nodes = list(ast.walk(definition_of(function)))
    gaps = {x for x in nodes if isinstance(x, ast.Constant) and x.value is ...}
    gaps -= {x for node in nodes if isinstance(node, ast.Subscript) for x in ast.walk(node.slice)}
    if _statements(nodes) > _statements(ast.walk(starter(name))):
        gaps -= {node.value for node in nodes if isinstance(node, ast.Expr)}
    return bool(gaps)


def _statements(nodes: Iterable[ast.AST]) -> int:
    return sum(isinstance(node, ast.stmt) for node in nodes)


def _strays(function: FunctionType) -> list[str]:
    """The notebook's own numbers and arrays that it reads, other than CONSTANTS."""
    names = [x for x in ast.walk(definition_of(function)) if isinstance(x, ast.Name)]
    own = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
    own |= {x.id for x in names if isinstance(x.ctx, ast.Store)}
    outer = (x.id for x in names if x.id not in own and x.id.islower())
    return [x for x in outer if isinstance(function.__globals__.get(x), int | np.ndarray)]


def _explain(error: Exception, function: FunctionType) -> str:
    """The error, with the learner's own lines and none of ours."""
    if isinstance(error, simt.SimtError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == function.__code__.co_filename]
    return "\n".join([f"{type(error).__name__}: {error}", *(f"    {x.line}" for x in own)])
