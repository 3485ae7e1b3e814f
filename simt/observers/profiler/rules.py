"""What a warp's memory request costs. These rules give the counts recorded on an H100.

A *request* is one load or store by one warp. Here it is a row of 32 byte offsets, one per lane,
with `INACTIVE` for lanes that take no part. Each access is aligned to its size. Every function
takes any number of requests, shaped (..., 32), and returns a count for each.
"""

import numpy as np
from numpy.typing import NDArray

from simt.ir import WARP_SIZE

type Integers = NDArray[np.int64]

INACTIVE = -1
SECTOR_BYTES = 32
BANK_COUNT, BANK_WIDTH_BYTES = 32, 4
WAVEFRONT_BYTES = BANK_COUNT * BANK_WIDTH_BYTES


def sectors(offset_bytes: Integers) -> Integers:
    """Count the 32-byte sectors that a global request moves, however little of each it wants.

    >>> lane = np.arange(32)
    >>> sectors(np.array([lane * 4, lane * 4 + 4, lane * 128]))
    array([ 4,  5, 32])
    """
    return distinct(offset_bytes // SECTOR_BYTES)


def ideal_sectors(offset_bytes: Integers, size_bytes: int) -> Integers:
    """Count the sectors that would hold the same bytes if they were adjacent."""
    return -(-distinct(offset_bytes) * size_bytes // SECTOR_BYTES)


def wavefronts(offset_bytes: Integers, size_bytes: int, load: bool) -> Integers:
    """Count the passes that shared memory needs for a request.

    A bank serves one word per pass, and lanes that ask for the same word share it. So each group of
    lanes takes as many passes as the most words it wants from one bank.

    >>> lane = np.arange(32)
    >>> wavefronts(np.array([lane * 4, lane * 128, lane * 132]), 4, load=True)
    array([ 1, 32,  1])
    """
    # A wide access fills neighbouring banks alike, so its first word speaks for the others.
    words = offset_bytes // BANK_WIDTH_BYTES
    groups, most = lane_groups(offset_bytes, size_bytes, load), _group_count(size_bytes)
    keys = np.sort(np.where(words < 0, INACTIVE, words * most + groups))
    requests = np.arange(keys.size // WARP_SIZE).reshape(*keys.shape[:-1], 1)
    bins = (requests * most + (keys & most - 1)) * BANK_COUNT + (keys // most & BANK_COUNT - 1)
    depths = np.bincount(bins[_firsts(keys)], minlength=requests.size * most * BANK_COUNT)
    return np.asarray(depths.reshape(*keys.shape[:-1], most, BANK_COUNT).max(-1).sum(-1))


def ideal_wavefronts(offset_bytes: Integers, size_bytes: int, load: bool) -> Integers:
    """Count the groups with an active lane. Each wavefront beyond these is a bank conflict."""
    groups = lane_groups(offset_bytes, size_bytes, load)
    return distinct(np.where(offset_bytes < 0, INACTIVE, groups))


def lane_groups(offset_bytes: Integers, size_bytes: int, load: bool) -> Integers:
    """Number the group that each lane is served in. A group asks for at most 128 bytes.

    That is the whole warp for accesses of up to 4 bytes, a half for 8 and a quarter for 16. The
    groups of a wide load are twice as large if its lanes agree in pairs, 1 or 2 lanes apart.

    >>> lane = np.arange(32)
    >>> lane_groups(np.array([lane * 16, lane // 2 * 16]), 16, load=True)[:, ::8]
    array([[0, 1, 2, 3],
           [0, 0, 1, 1]])
    """
    lane = np.arange(WARP_SIZE)
    groups = np.broadcast_to(lane * _group_count(size_bytes) // WARP_SIZE, offset_bytes.shape)
    if not load or size_bytes <= BANK_WIDTH_BYTES:
        return groups
    paired = _agree(offset_bytes, lane ^ 1) | _agree(offset_bytes, lane ^ 2)
    return np.where(paired, groups // 2, groups)


def distinct(values: Integers) -> Integers:
    """Count the different values that the active lanes of each request hold."""
    masks = np.packbits(_firsts(np.sort(values))).view(np.uint32)
    return np.bitwise_count(masks).astype(np.int64).reshape(values.shape[:-1])


def _group_count(size_bytes: int) -> int:
    return max(1, size_bytes * WARP_SIZE // WAVEFRONT_BYTES)


def _agree(offset_bytes: Integers, partner: Integers) -> NDArray[np.bool_]:
    theirs = offset_bytes[..., partner]
    same = (offset_bytes == theirs) | (offset_bytes < 0) | (theirs < 0)
    return np.asarray(same.all(-1, keepdims=True))


def _firsts(ordered: Integers) -> NDArray[np.bool_]:
    """Mark the first active lane of each run of equal values."""
    lanes, changes = ordered.ravel(), np.empty(ordered.size, bool)
    changes[1:], changes[::WARP_SIZE] = lanes[1:] != lanes[:-1], True
    return changes.reshape(ordered.shape) & (ordered >= 0)
