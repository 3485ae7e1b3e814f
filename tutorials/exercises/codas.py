"""The codas: types in the IR, and a bug that chosen examples miss."""

import warnings
from typing import Any

import numpy as np

from simt import KernelAdvice
from simt.ir.text import listing

from ..judging import Mistake, exercise, output, run, same, small, within


@exercise(
    cost="A bare `0.5` is a float64 and a bare `1` an int64, and either widens a float32. Wrap "
    "each in `float32(...)`.",
    result="It should still compute half of `x[i]`, plus one.",
)
def halve(kernel: Any) -> str:
    x, out = small(50), output(50)
    with warnings.catch_warnings(action="ignore", category=KernelAdvice):  # It is the answer.
        costs = run(kernel, 2, 32, x, out).totals
    same(out, x / 2 + 1, "out")
    if costs.arithmetic["float64"]:
        lines = "\n".join(line.text for line in listing(kernel.compile(x, out)))
        raise Mistake("cost", "the result is right, but it computes in float64.", lines)
    return f"all {costs.math_operations} operations are in float32."


@exercise(
    result="The last, short stretch of the array needs a turn too. Round the number of turns up.",
    out_of_bounds="Keep the guard: on the last turn, some lanes are past the end.",
    cost="Load each element once.",
)
def total(kernel: Any) -> str:
    for n in 0, 1, 32, 33, 63, 64, 1000:
        x, out = np.arange(1, n + 1, dtype=np.float32), output(1)
        costs = run(kernel, 1, 32, x, out).totals
        same(out, x.sum(keepdims=True), "out", f"the numbers 1 to {n}")
        within(costs.global_load_bytes // 4, n, "loads")
    return "the residue is counted."
