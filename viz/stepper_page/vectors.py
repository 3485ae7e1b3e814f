"""The numbers of a page, stored once each.

A vector is a *base* plus a *pattern* of unsigned differences. Most of what a kernel computes is an
index or an address, and those share a handful of patterns however the bases move. Data does not,
and nor do addresses that come from data: they are what makes a page large. So patterns are
compressed in order of importance, and those past the budget are left out.
"""

import zlib
from collections import Counter
from enum import IntEnum
from typing import Any

import numpy as np

from simt.ir.numerics import Values
from simt.observers.trace.tape import Mask

UNIFORM = -1  # the pattern of a vector whose threads all agree
RATION = 1 / 16  # of the budget: the first patterns of each need get so much, ahead of the others
_EXACT_IN_JAVASCRIPT = 2**53


class Need(IntEnum):
    """How much a vector would be missed."""

    STRUCTURE = 0  # masks, conditions and the addresses in findings, which are always kept
    ADDRESS = 1
    INDEX = 2  # whatever does not depend on a load
    STORED = 3  # in global or shared memory
    LOADED = 4
    MILESTONE = 5  # the accumulators at each barrier
    VARIABLE = 6
    TEMPORARY = 7


class Vectors:
    """Gives each distinct vector a number."""

    def __init__(self) -> None:
        self.table: dict[tuple[int, int], int] = {}  # by (base, pattern)
        self.patterns: dict[bytes, int] = {}
        self.needs: list[Need] = []  # of each pattern
        self._known: dict[tuple[str, bytes, int], tuple[int, int]] = {}

    def add(self, vector: Values, mask: Mask | None, need: Need) -> int:
        """Number a vector, of which only the elements under the mask count."""
        key = vector.dtype.char, vector.tobytes(), id(mask) if vector.ndim else 0
        if (parts := self._known.get(key)) is None:
            parts = self._known[key] = self._split(vector, mask)
        if (pattern := parts[1]) != UNIFORM and need < self.needs[pattern]:
            self.needs[pattern] = need
        return self.table.setdefault(parts, len(self.table))

    def _split(self, vector: Values, mask: Mask | None) -> tuple[int, int]:
        integer = vector.dtype.kind in "biu"
        if vector.ndim == 0:
            return int(vector) if integer else int.from_bytes(vector.tobytes(), "little"), UNIFORM
        active = vector if mask is None else vector[mask]
        if (raw := active.tobytes()) == raw[: vector.itemsize] * len(active):
            return self._split(active[0], None)
        base = 0
        if integer and vector.itemsize > 1:
            base, span = int(active.min()), int(active.max()) - int(active.min())
            vector = (vector - base).astype(np.min_scalar_type(span))
        elif vector.dtype.kind == "i":
            base, vector = -128, vector.view(np.uint8) ^ 128
        if len(active) < len(vector):
            vector = np.where(mask, vector, vector.dtype.type(0))  # type: ignore[arg-type]
        pattern = self.patterns.setdefault(vector.tobytes(), len(self.patterns))
        self.needs += [Need.TEMPORARY] * (len(self.patterns) - len(self.needs))
        return base, pattern

    def tables(self) -> dict[str, list[Any]]:
        """The base and the pattern of each vector, and the bytes in each pattern."""
        return {
            "bases": [x if abs(x) < _EXACT_IN_JAVASCRIPT else str(x) for x, _ in self.table],
            "patterns": [pattern for _, pattern in self.table],
            "sizes": [len(pattern) for pattern in self.patterns],
        }

    def compress(self, budget_bytes: int) -> tuple[list[int], bytes]:
        """Where each pattern starts, or -1 if it is left out, and all that are kept."""
        patterns, taken, ranks = list(self.patterns), Counter[Need](), []
        for pattern, need in zip(patterns, self.needs, strict=True):
            rationed = need > Need.STRUCTURE and taken[need] > budget_bytes * RATION
            ranks.append((rationed, need))
            taken[need] += len(pattern)
        compressor = zlib.compressobj(4)
        starts, packed, start = [-1] * len(patterns), bytearray(), 0
        for number in sorted(range(len(patterns)), key=ranks.__getitem__):
            if len(packed) > budget_bytes and self.needs[number] > Need.STRUCTURE:
                break
            packed += compressor.compress(patterns[number])
            starts[number], start = start, start + len(patterns[number])
        return starts, bytes(packed + compressor.flush())
