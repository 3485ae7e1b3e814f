"""A ladder of matrix multiplications. Each rung is the one below it plus one idea.

The rungs repeat each other on purpose: each file stands alone, and `diff` shows just the idea.

>>> a = np.arange(6, dtype=np.float32).reshape(2, 3)
>>> RUNGS["coalesced"].multiply(a, a.T).tolist()
[[5.0, 14.0], [14.0, 50.0]]
"""

import difflib
import inspect
import json
from dataclasses import dataclass
from importlib import import_module, resources
from itertools import pairwise
from typing import Any

import numpy as np

import simt
from simt import Array
from simt.launch import MAX_VECTOR_BYTES


@dataclass(frozen=True)
class Rung:
    """One file of the ladder, which has a `kernel`, a `launch(a, b, c)` and a `DTYPE`."""

    name: str

    @property
    def module(self) -> Any:
        """The file itself."""
        return import_module(f".{self.name.replace(' ', '_')}", __name__)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of A and B. C is float32 or int32."""
        return np.dtype(str(self.module.DTYPE))

    def operands(self, a: Array, b: Array) -> tuple[Array, Array, Array]:
        """Lay A and B out as every rung expects, and make a C for them."""
        a, b = np.asarray(a), np.asarray(b)
        if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
            raise ValueError(f"cannot multiply the shapes {a.shape} and {b.shape}")
        if not a.dtype == b.dtype == self.dtype:
            raise TypeError(f"{self.name} multiplies {self.dtype}, not {a.dtype} by {b.dtype}")
        return pitched(a), pitched(b), np.zeros((len(a), b.shape[1]), f"{self.dtype.kind}4")

    def multiply(self, a: Array, b: Array) -> Array:
        """Return a @ b, computed on the current back end."""
        a, b, c = self.operands(a, b)
        if a.size and b.size:
            self.module.launch(a, b, c)
        return c

    def profile(self, m: int = 128, n: int = 128, k: int = 256) -> simt.Profile:
        """Count what a product of this size costs. The default is whole tiles for every rung."""
        with simt.backend("sim", check=False), simt.profile() as profile:
            self.multiply(np.ones((m, k), self.dtype), np.ones((k, n), self.dtype))
        return profile

    def diff(self) -> str:
        """What this rung changes in the one below it."""
        below = {upper: lower for lower, upper in pairwise(RUNGS.values())}.get(self)
        old = inspect.getsource(below.module) if below else ""
        files = old.splitlines(keepends=True), inspect.getsourcelines(self.module)[0]
        return "".join(difflib.unified_diff(*files, below.name if below else "", self.name, n=2))


RUNGS = {
    name: Rung(name)
    for name in (
        *("naive", "coalesced", "shared tiles", "register tiles"),
        *("iterators", "double buffering", "dp4a", "tensor cores"),
    )
}


def pitched(matrix: Array) -> Array:
    """Copy a matrix so that each row starts where the widest load may, as cudaMallocPitch does."""
    rows, columns = matrix.shape
    padding = -columns % (MAX_VECTOR_BYTES // matrix.itemsize)
    result = np.zeros((rows, columns + padding), matrix.dtype)[:, :columns]
    result[:] = matrix
    return result


def measured() -> Any:
    """What `benchmarks/ladder.py` recorded on a GPU: its "card", "size", "command" and "speeds"."""
    return json.loads((resources.files(__name__) / "measured.json").read_text(encoding="utf-8"))
