"""From an address back to a row and a column.

For an element of the array that is plain division. But an access that a predicate prevented lies
outside, and the address just past the end of one row is also the start of the next. What tells them
apart is the iterator that formed the address, which knows how far across its thread is.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simt import ir
from simt.sim.memory import WINDOW_BITS

from .tape import Access
from .variables import Reader, fields

if TYPE_CHECKING:
    from .recording import Recording
    from .step import Step

type Integers = NDArray[np.int64]

_ITERATOR_FIELDS = {"traits", "params", "pointer", "thread_offset", "block_offset"}


def position(recording: Recording, access: Access) -> Integers:
    """Each thread's indices in the array that was passed to the launch, as (threads, axes)."""
    array, index = access.window.array, access.index
    if array is None or array.ndim < 2:
        stride = 1 if array is None or array.size < 2 else array.strides[0] // array.itemsize
        return index[:, None] // (stride or 1)
    strides = np.array(array.strides) // array.itemsize
    if len(access.subscripts) == array.ndim:
        given = np.stack(np.broadcast_arrays(index, *access.subscripts)[1:], axis=1).astype(
            np.int64
        )
        if (given @ strides == index)[access.mask].all():
            return given

    known = np.zeros((len(index), array.ndim), np.int64)
    unused = sorted(range(array.ndim), key=lambda axis: array.shape[axis] == 1)
    for stride, distance in () if access.made else _travelled(recording, access):
        # An axis of one element has no stride to speak of, so it fits any.
        fitting = [axis for axis in unused if strides[axis] == stride]
        if fitting := fitting or [axis for axis in reversed(unused) if array.shape[axis] == 1]:
            known[:, fitting[0]], index = distance, index - distance * stride
            unused.remove(fitting[0])
    return known + _unravel(index, array.shape, strides.tolist())


def _unravel(index: Integers, shape: tuple[int, ...], strides: list[int]) -> Integers:
    found = np.zeros((len(index), len(shape)), np.int64)
    rest = index - sum(min(stride, 0) * (n - 1) for stride, n in zip(strides, shape, strict=True))
    for axis in sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])):
        if strides[axis] and shape[axis] > 1:
            steps, rest = np.divmod(rest, abs(strides[axis]))
            found[:, axis] = steps if strides[axis] > 0 else shape[axis] - 1 - steps
    return found


def _iterator(step: Step, access: Access, reader: Reader) -> tuple[Any, ir.Scope] | None:
    """The innermost tile iterator that points into the access's array, and the call that has it."""
    scope: ir.Scope | None = step.node.scope
    while scope:
        for value in scope.variables.values():
            held = fields(value) or {}
            if held.keys() >= _ITERATOR_FIELDS and isinstance(held["pointer"], ir.View):
                address = reader.vector(held["pointer"].base)[access.mask.argmax()]
                if address >> WINDOW_BITS == access.window.number:
                    return value, scope
        scope = scope.caller
    return None


def _travelled(recording: Recording, access: Access) -> Iterator[tuple[int, Integers]]:
    """How far the iterator behind an access is along W and along H, each with its stride."""
    step = recording.steps[access.step]
    reader = Reader(recording, step.time, access.mask)
    if not (found := _iterator(step, access, reader)):
        return
    (it, scope), vector, first = found, reader.vector, access.mask.argmax()
    counters = (scope.variables.get(axis) for axis in "dhw")
    d, h, w = (vector(x if isinstance(x, int | ir.Register) else 0) for x in counters)
    down, across = (vector(it.block_offset[i]) + vector(it.thread_offset[i]) for i in (1, 2))
    stride_h, stride_w = (int(vector(x)[first]) for x in (it.params.stride_h, it.params.stride_w))
    ahead_bytes = access.window.address + access.offset_bytes - vector(it.pointer.base)
    within = ahead_bytes // (it.pointer.element.itemsize * (stride_w or 1)) % it.access_size
    yield stride_w or 1, across + w * it.delta.w + within
    yield stride_h, down + d * it.delta.d + h * it.delta.h
