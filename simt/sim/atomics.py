"""Atomic updates by many lanes at once, as if they took turns in the order of their lanes."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.ir.numerics import Values, select
from simt.ir.ops import AtomicOp

type Array = NDArray[Any]

# The new contents of a cell, from the old ones and one lane's operands.
COMBINE: dict[AtomicOp, Callable[..., Values]] = {
    AtomicOp.ADD: np.add,
    AtomicOp.SUB: np.subtract,
    AtomicOp.AND: np.bitwise_and,
    AtomicOp.OR: np.bitwise_or,
    AtomicOp.XOR: np.bitwise_xor,
    AtomicOp.NANMIN: np.fmin,
    AtomicOp.NANMAX: np.fmax,
    AtomicOp.MIN: lambda old, new: select(new < old, new, old),
    AtomicOp.MAX: lambda old, new: select(new > old, new, old),
    AtomicOp.INC: lambda old, limit: (old + 1) * (old < limit),
    AtomicOp.DEC: lambda old, limit: select((old == 0) | (old > limit), limit, old - 1),
    AtomicOp.EXCH: lambda old, new: new,
    AtomicOp.CAS: lambda old, expected, new: select(old == expected, new, old),
}
_WITHOUT_NAN = {AtomicOp.MIN: AtomicOp.NANMIN, AtomicOp.MAX: AtomicOp.NANMAX}

LONG_QUEUE = 64  # A cell with more lanes than this is worth a numpy call of its own.


def update(
    op: AtomicOp,
    cells: Array,
    places: Array,
    operands: list[Array],
    want_old: bool,
    in_global: bool = False,
) -> Array | None:
    """Apply one update per element of `places`, and return what each found if that is wanted."""
    if op in _WITHOUT_NAN and not np.isnan(cells[places]).any():
        op = _WITHOUT_NAN[op]
    combine = COMBINE[op]
    flushes = in_global and cells.dtype == np.float32 and op in (AtomicOp.ADD, AtomicOp.SUB)
    if flushes and (_near_zero(operands[0]) or _near_zero(cells[places])):
        combine = lambda old, new: _flushed(COMBINE[op](_flushed(old), _flushed(new)))  # noqa: E731
    if not want_old and isinstance(combine, np.ufunc):
        combine.at(cells, places, *operands)
        return None

    # Sorting by cell forms a queue at each. Long queues are served one at a time, and the short
    # ones together: all their first lanes, then all their second lanes, and so on.
    keys = places - places.min()
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    starts = np.flatnonzero(np.diff(places[order], prepend=-1))
    lengths = np.diff(starts, append=places.size)
    old, long = np.empty(places.size, cells.dtype), lengths > min(LONG_QUEUE, starts.size)
    for start, length in zip(starts[long], lengths[long], strict=True):
        queue = order[start : start + length]
        history = _history(op, combine, cells[places[queue[0]]], [each[queue] for each in operands])
        old[queue], cells[places[queue[0]]] = history[:-1], history[-1]
    starts, lengths = starts[~long], lengths[~long]
    for turn in range(lengths.max(initial=0)):
        lanes = order[starts[lengths > turn] + turn]
        old[lanes] = cells[places[lanes]]
        cells[places[lanes]] = combine(old[lanes], *(each[lanes] for each in operands))
    return old


def _flushed(x: Values) -> Values:
    """The adder beside global memory takes float32 subnormals for zeros."""
    return select(abs(x) < np.finfo(np.float32).tiny, x * 0, x)


def _near_zero(x: Array) -> bool:
    """Whether sums of these numbers could be subnormal."""
    return bool(((abs(x) < 2.0**-100) & (x != 0)).any())


def _history(
    op: AtomicOp, combine: Callable[..., Values], first: Values, operands: list[Array]
) -> Array:
    """The values that one cell holds, before and after each lane of its queue."""
    sequence = np.concatenate([[first], operands[-1]])
    if isinstance(combine, np.ufunc):
        return combine.accumulate(sequence, dtype=sequence.dtype)
    if op is AtomicOp.EXCH:
        return sequence
    if op is not AtomicOp.CAS:
        return np.array(list(accumulate(sequence, combine)), sequence.dtype)
    history, turn = np.full_like(sequence, first), 0
    # Most attempts fail, so go straight from one that changes the cell to the next.
    expected, new = operands
    while (
        winners := np.flatnonzero(
            (expected[turn:] == history[turn]) & (new[turn:] != history[turn])
        )
    ).size:
        turn += winners[0] + 1
        history[turn:] = new[turn - 1]
    return history
