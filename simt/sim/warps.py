"""Shuffles and votes. Here a value is cut into warps: its shape is (blocks, warps, 32)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.ir import WARP_SIZE
from simt.ir.numerics import Values
from simt.ir.ops import WarpOp

SHUFFLES = (WarpOp.SHUFFLE, WarpOp.SHUFFLE_UP, WarpOp.SHUFFLE_DOWN, WarpOp.SHUFFLE_XOR)


def by_warp(value: Values, threads: int) -> NDArray[Any]:
    """Cut a value into warps. The lanes that a partial warp lacks hold zero."""
    blocks = value.shape[0] if value.ndim else 1
    if value.shape == (blocks, threads) and threads % WARP_SIZE == 0:
        return np.reshape(value, (blocks, -1, WARP_SIZE))
    padded = np.zeros((blocks, -(-threads // WARP_SIZE) * WARP_SIZE), value.dtype)
    padded[:, :threads] = value
    return padded.reshape(blocks, -1, WARP_SIZE)


def ballot(predicate: Values, threads: int) -> Values:
    """Give each thread a uint32 with a bit for each lane of its warp whose predicate holds.

    >>> hex(ballot(np.arange(40)[None] % 2 == 0, 40)[0, 39])
    '0x55'
    """
    words = np.packbits(by_warp(predicate, threads), axis=2, bitorder="little").view("<u4")
    return np.repeat(words[:, :, 0], WARP_SIZE, axis=1)[:, :threads]


def source_lane(op: WarpOp, lane: Values, operand: Values) -> Values:
    """The lane that a shuffle reads. One that would fall off the warp reads itself."""
    operand = operand & WARP_SIZE - 1
    match op:
        case WarpOp.SHUFFLE_UP:
            return np.where(lane >= operand, lane - operand, lane)
        case WarpOp.SHUFFLE_DOWN:
            return np.where(lane + operand < WARP_SIZE, lane + operand, lane)
        case WarpOp.SHUFFLE_XOR:
            return lane ^ operand
    return operand + 0 * lane


def shuffle(value: Values, source: Values, threads: int) -> Values:
    """Give each thread the value of a lane of its own warp."""
    if value.ndim == 0:
        return value
    rows = by_warp(value, threads).reshape(value.shape[0], -1)
    columns = np.arange(threads) // WARP_SIZE * WARP_SIZE + source
    if columns.shape[0] == 1:
        return rows.take(columns[0], axis=1)
    return np.take_along_axis(rows, columns, axis=1)


def match(value: Values, threads: int) -> Values:
    """Give each thread the mask of the lanes in its warp that hold the same value."""
    warps = by_warp(value, threads)
    words = np.packbits(warps[..., None] == warps[..., None, :], axis=3, bitorder="little")
    return words.view("<u4").reshape(len(warps), -1)[:, :threads]
