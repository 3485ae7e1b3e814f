"""Lessons 10 and 11: packed bytes, `dp4a` and tensor cores."""

from typing import Any

import numpy as np

import simt
from simt import Array, ir
from simt.ir.ops import BYTE_PERM

from ..judging import Mistake, exercise, output, run, same, within
from .iterators import whole_numbers


def random_bytes(*shape: int) -> Array:
    """The whole range of int8."""
    return np.random.default_rng(shape).integers(-128, 128, shape, np.int8)


def words(k_last: Array) -> Array:
    """Pack the last axis, four to a word."""
    return np.ascontiguousarray(k_last).view(np.uint32)


@exercise(
    is_kernel=False,
    result="The first byte goes lowest, and each next one 8 bits higher. A negative number has "
    "ones in all its upper bits, so cut it down with `& 0xFF` before you shift it. That needs "
    "brackets, as `<<` binds tighter than `&`.",
)
def pack(function: Any) -> str:
    for four in (1, 2, 3, 4), (-1, 2, 3, 4), (127, -128, 0, -77):
        (got,) = whole_numbers(function(*four), "word")
        if got != (wanted := words(np.array(four, np.int8)).item()):
            raise Mistake("result", f"`pack{four}` gives {got:#010x}, not {wanted:#010x}.")
    return "your words match what numpy has in memory."


@exercise(
    result="A selector starts with `0x`, and is read from the right. Digits 0 to 3 pick bytes of "
    "the first word, and 4 to 7 of the second. Join half of an `ab` word to the same half of a "
    "`cd` word.",
    cost="Two rounds of four `byte_perm` are enough, with no shifts or masks.",
)
def transpose_bytes(kernel: Any) -> str:
    block, out = np.arange(1, 17, dtype=np.int8).reshape(4, 4), np.zeros(4, np.uint32)
    rows = words(block).ravel()
    run(kernel, 1, 1, rows, out)
    if (out != words(block.T).ravel()).any():
        names = {byte: f"{'abcd'[row]}{place}" for (row, place), byte in np.ndenumerate(block)}

        def spelt(four: Array) -> str:
            return " ".join(names.get(byte, "??") for byte in four)

        pairs = enumerate(zip(out.view(np.int8).reshape(4, 4), block.T, strict=True))
        report = (f"out[{i}] is {spelt(x)}, and should be {spelt(y)}" for i, (x, y) in pairs)
        raise Mistake("result", "some bytes are out of place.", "\n".join(report))
    nodes = ir.walk(kernel.compile(rows, out).body)
    ops = [node.op for node in nodes if isinstance(node, ir.Compute)]
    if BYTE_PERM not in ops:
        raise Mistake("cost", "the result is right, but it does not use `byte_perm`.")
    return f"16 bytes are transposed in {within(ops.count(BYTE_PERM), 8, 'byte permutations')}."


@exercise(
    result="`dp4a` returns the new total, with the old one already added in: `total = "
    "simt.dp4a(a[row, word], b[word, column], total)`. Get that right before you add a mask, which "
    "must keep all 32 bits of a whole word.",
    residue="Whole words are right, so the last one's spare bytes are being summed. If `k_left` is "
    "below 4, keep only the lowest `8 * k_left` bits. Masking one side will do.",
    out_of_bounds="There are `(k + 3) // 4` words along K. They go across `a` and down `b`.",
    cost="Let `simt.dp4a(a_word, b_word, total)` do the multiplying, once for each word.",
)
def igemm(kernel: Any) -> str:
    a, b_t = random_bytes(2, 8, 40)  # Whatever lies past K is rubbish.
    for k in 40, 37, 38, 3:
        c, used = output(8, 8, dtype=np.int32), (k + 3) // 4
        a_words, b_words = words(a)[:, :used].copy(), words(b_t).T[:used].copy()
        costs = run(kernel, 1, (8, 8), a_words, b_words, k, c).totals
        same(
            c,
            a[:, :k].astype(int) @ b_t[:, :k].T,
            "c",
            f"K = {k}",
            "residue" if k % 4 else "result",
        )
        within(costs.global_load_bytes / 4 / c.size, 2 * used, "loads an output")
        if not costs.arithmetic["int8"]:
            raise Mistake("cost", "the result is right, but it does not use `dp4a`.")
    return "exact for K = 40, 37, 38 and 3."


def on_tensor_cores(kernel: Any, m: int, n: int, k: int) -> simt.Profile:
    """Require the right int8 product from one warp, by `mma`."""
    a, b_t, c = random_bytes(m, k), random_bytes(n, k), output(m, n, dtype=np.int32)
    profile = run(kernel, 1, 32, words(a), words(b_t).T.copy(), c)
    same(c, a.astype(int) @ b_t.T, "c", f"M, N, K = {m}, {n}, {k}")
    if not profile.totals.arithmetic["int8 mma"]:
        raise Mistake("cost", "the result is right, but it does not use `mma`.")
    return profile


_TOGETHER = "All 32 lanes must reach `mma` together."


@exercise(
    result="Follow the table, register by register. Those of A go down first (row + 8), then "
    "across (word + 4). Those of C go across first (column + 1), then down (row + 8). In B, the "
    "seat picks the word and the quad the column.",
    out_of_bounds="`a` is [row, word] and `b` is [word, column]. The quad picks A's row, but B's "
    "column.",
    race="Each lane has two neighbouring columns of C, so its first is `2 * seat`.",
    warp_mask=_TOGETHER,
    cost="A lane needs only its own 4 words of A and 2 of B.",
)
def one_mma(kernel: Any) -> str:
    loads = on_tensor_cores(kernel, 16, 8, 32).totals.global_load_bytes / 4 / 32
    return f"{16 * 8 * 32:,} multiply-adds at a stroke, from {within(loads, 6, 'loads a lane')}."


@exercise(
    result="Piece (i, j) of C starts at row `16 * i` and column `8 * j`. Pass its sums to `mma`, "
    "and keep what comes back in the same place.",
    warp_mask=_TOGETHER,
    cost="It is an outer product again: for each step along K, load 2 fragments of A and 4 of B "
    "first, and then make the 8 calls.",
)
def tiled_mma(kernel: Any) -> str:
    loads = on_tensor_cores(kernel, 32, 32, 96).totals.global_load_bytes / 4 / 32 / (8 * 3)
    return f"{within(loads, 2, 'loads a lane for each `mma`')}."
