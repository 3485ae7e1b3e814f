"""The three things that an attempt must get right: no faults, the result, and the cost.

Each test raises a `Mistake` with its evidence. A picture is drawn only once it is to be shown.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import simt
from simt import Array, viz

type Picture = Callable[[], Any]
type Praise = str | tuple[str, Picture]
UNWRITTEN = -12345  # fills an output beforehand; no exercise has it as an answer

# Traces the latest launch again, for a learner who wants to step through it.
replay: ContextVar[Callable[[], Any] | None] = ContextVar("replay", default=None)


class Mistake(Exception):
    """What is wrong with an attempt. `kind` is a finding's, or one like "result" or "cost"."""

    def __init__(
        self, kind: str, summary: str, report: str = "", picture: Picture | None = None
    ) -> None:
        super().__init__(summary)
        self.kind, self.summary, self.report, self.picture = kind, summary, report, picture


@dataclass(frozen=True)
class Exercise:
    """`test` raises a `Mistake`, or says what the attempt achieved. Hints go by kind of mistake."""

    test: Callable[[Any], Praise]
    hints: Mapping[str, str]
    is_kernel: bool  # or else a plain function


def exercise(
    *, is_kernel: bool = True, **hints: str
) -> Callable[[Callable[[Any], Praise]], Exercise]:
    """Declare an exercise, named as the function that the learner writes."""
    by_kind = {kind.replace("_", "-"): hint for kind, hint in hints.items()}
    return lambda test: Exercise(test, by_kind, is_kernel)


def small(*shape: int, dtype: Any = np.float32) -> Array:
    """Random whole numbers, so small that sums of products are exact in any order. None is 0."""
    random = np.random.default_rng(shape)
    return (random.integers(1, 10, shape) * random.choice([-1, 1], shape)).astype(dtype)


def output(*shape: int, dtype: Any = np.float32) -> Array:
    """An array in which an element that nobody wrote can be told from a wrong one."""
    return np.full(shape, UNWRITTEN, dtype)


def blocks(extent: int, each: int) -> int:
    """How many blocks cover an extent."""
    return (extent + each - 1) // each


def run(kernel: Any, grid: Any, block: Any, *arguments: Any) -> simt.Profile:
    """Launch under the sanitizer, and return the costs."""
    again = partial(traced, kernel, grid, block, *arguments)
    replay.set(partial(again, which=-1))  # The last block is the one that meets the edges.
    try:
        with simt.profile() as profile:
            kernel[grid, block](*arguments)
    except simt.KernelFault as fault:
        first = fault.findings[0]
        replay.set(guilty := partial(again, which=first.parties[0].block))
        summary = f"launched as `[{grid}, {block}]`, it has a fault."
        picture = (lambda: viz.race(guilty())) if first.kind == "race" else None
        raise Mistake(first.kind, summary, str(first), picture) from None
    return profile


def traced(kernel: Any, grid: Any, block: Any, *arguments: Any, which: Any = 0) -> Any:
    """Launch again, and return the trace of one block, whether or not it faults."""
    with suppress(simt.KernelFault), simt.backend("sim"), simt.trace(which) as trace:
        kernel[grid, block](*arguments)
    return trace


def same(got: Array, wanted: Array, name: str, case: str = "", kind: str = "result") -> None:
    """Require the right result. `case` says for which input, and `kind` chooses the hint."""
    if (wrong := got != wanted).any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        first = "was never written" if got[index] == UNWRITTEN else f"is {got[index]:.9g}"
        summary = f"`{name}{list(index)}` {first}, and should be {wanted[index]:.9g}."
        summary = f"with {case}, {summary}" if case else summary
        if got[index] == wanted[index] + UNWRITTEN != UNWRITTEN:
            summary += f" `{name}` does not start as zeros, so set it with `=`, and not `+=`."
        if got.size == 1:
            raise Mistake(kind, summary)
        codes, title = np.where(got == UNWRITTEN, 2, wrong), f"Which elements of {name} are right"
        picture = partial(cell_map, title, codes, ("right", "wrong", "never written"))
        summary += f" In all, {wrong.sum():,} of {wrong.size:,} elements differ."
        raise Mistake(kind, summary, picture=picture if np.ptp(codes) else None)


def within(cost: float, budget: float, what: str, picture: Picture | None = None) -> str:
    """Require a cost no higher than the budget, and put it in words."""
    spent = f"{round(cost, 2):,g} {what}"
    if cost > budget:
        summary = f"the result is right, but it takes {spent}, and the budget is {budget:,g}."
        raise Mistake("cost", summary, picture=picture)
    return spent


def cell_map(title: str, codes: Array, meanings: tuple[str, str, str]) -> Any:
    """Draw an array's elements as good (0), bad (1) or missing (2). A long vector is wrapped."""
    from simt.viz import drawing, palette

    axes = "row", "column"
    if codes.ndim == 1:
        width = min(len(codes), 32)
        codes = np.pad(codes, (0, -len(codes) % width), constant_values=3).reshape(-1, width)
        axes = f"index // {width}", f"index % {width}"
    rows, columns = codes.shape
    inches = min(0.3, 5.5 / columns, 3.5 / rows)
    ax = drawing.panel(None, max(columns * inches + 2.4, 5), rows * inches + 0.7, title)
    colours = palette.warp_fill(0, 0.7), palette.FAULT, palette.INACTIVE, palette.PAPER
    drawing.cells(ax, codes, colours)
    drawing.rule(ax, range(rows + 1), range(columns + 1), width=0.4)
    drawing.hatch(ax, codes == 2)
    drawing.number_axes(ax, drawing.spaced(0, rows, 8), drawing.spaced(0, columns, 8), *axes)
    ax.set_aspect("equal", anchor="W")
    keys = [drawing.swatch(*pair) for pair in zip(meanings, colours, strict=False)]
    keys[2].set(hatch="////", edgecolor=palette.HATCH)
    drawing.legend(ax, keys)
    return drawing.figure_of(ax)
