"""Blackman and Vigna's xoroshiro128+, a generator for each thread, with Numba's streams of numbers.

A state is two 64-bit words. Neighbouring states lie 2**64 steps apart in one long sequence, so no
two threads' numbers overlap. Kernels have no records; to them a state is a complex128 whose two
parts carry the words' bits.
"""

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.ir import ops
from simt.ir.types import complex128, float32, float64, int64, uint64
from simt.language.primitives import Array, Number, bitcast, compute
from simt.runtime.memory import RANDOM_STATE, device_array

__all__ = [
    "create_xoroshiro128p_states",
    "init_xoroshiro128p_states",
    "uint64_to_unit_float32",
    "uint64_to_unit_float64",
    "xoroshiro128p_dtype",
    "xoroshiro128p_jump",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_type",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]

xoroshiro128p_dtype, xoroshiro128p_type = RANDOM_STATE, complex128

# The generator is linear in its bits, so 2**64 steps are the XOR of some of the next 128 states.
_JUMP = (uint64(0xBEAC0467EBA5FACB), uint64(0xD86B048B86AA9922))

type States = NDArray[np.uint64]  # (n, 2)


def _step(s0: Number, s1: Number) -> tuple[Number, Number]:
    mixed = s0 ^ s1
    return (s0 << 55 | s0 >> 9) ^ mixed ^ mixed << 14, mixed << 36 | mixed >> 28


def _jump(s0: Number, s1: Number) -> tuple[Number, Number]:
    far0 = far1 = uint64(0)
    for word in _JUMP:
        for bit in range(64):
            if word >> bit & uint64(1):
                far0, far1 = far0 ^ s0, far1 ^ s1
            s0, s1 = _step(s0, s1)
    return far0, far1


def _load(states: Array, index: Number) -> tuple[Number, Number]:
    if states.itemsize != 16:
        raise TypeError("the states must come from create_xoroshiro128p_states")
    states = states.view(complex128)
    state = states[int64(index)]
    return bitcast(state.real, uint64), bitcast(state.imag, uint64)


def _store(states: Array, index: Number, s0: Number, s1: Number) -> None:
    states = states.view(complex128)
    states[int64(index)] = compute(ops.COMPLEX, bitcast(s0, float64), bitcast(s1, float64))


def xoroshiro128p_next(states: Array, index: Number) -> Number:
    """Draw a uint64 from one generator."""
    s0, s1 = _load(states, index)
    _store(states, index, *_step(s0, s1))
    return compute(ops.ADD, s0, s1)


def xoroshiro128p_jump(states: Array, index: Number) -> None:
    """Advance one generator by 2**64 draws."""
    _store(states, index, *_jump(*_load(states, index)))


def uint64_to_unit_float64(x: Number) -> Number:
    """Scale the top 53 bits into [0, 1)."""
    return (uint64(x) >> 11) * 2.0**-53


def uint64_to_unit_float32(x: Number) -> Number:
    """Scale into [0, 1]; rounding can reach 1."""
    return float32(uint64_to_unit_float64(x))


def xoroshiro128p_uniform_float64(states: Array, index: Number) -> Number:
    """Draw a float64 between 0 and 1."""
    return uint64_to_unit_float64(xoroshiro128p_next(states, index))


def xoroshiro128p_uniform_float32(states: Array, index: Number) -> Number:
    """Draw a float32 between 0 and 1."""
    return uint64_to_unit_float32(xoroshiro128p_next(states, index))


def _box_muller(states: Array, index: Number, real: Any) -> Number:
    """As in Numba, both widths start from two float32 draws."""
    radius = math.sqrt(real(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return real(radius * math.cos(real(math.tau) * xoroshiro128p_uniform_float32(states, index)))


def xoroshiro128p_normal_float32(states: Array, index: Number) -> Number:
    """Draw a standard normal float32, which takes two steps."""
    return _box_muller(states, index, float32)


def xoroshiro128p_normal_float64(states: Array, index: Number) -> Number:
    """Draw a standard normal float64, which takes two steps."""
    return _box_muller(states, index, float64)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> Any:
    """Make a device array of `n` generators, leaving out the first `subsequence_start`."""
    states = device_array(n, xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states


def init_xoroshiro128p_states(
    states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> None:
    """Seed a device array of generators. Each round doubles the number that are ready."""
    if (skipped := operator.index(subsequence_start)) < 0:
        raise ValueError(f"subsequence_start cannot be negative, but is {skipped}")
    ready = np.full((1, 2), _splitmix64(int(seed)), np.uint64)
    for power in range(skipped.bit_length()):
        if skipped >> power & 1:
            ready = _apply(_jumps(power), ready)
    for power in range((len(states) - 1).bit_length()):
        ready = np.concatenate([ready, _apply(_jumps(power), ready[: len(states) - len(ready)])])
    states.copy_to_device(ready.view(xoroshiro128p_dtype)[: len(states), 0], stream=stream)


def _splitmix64(seed: int) -> int:
    """Spread a small seed over all 64 bits."""
    bits = (seed + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31


@functools.cache
def _jumps(power: int) -> States:
    """The linear map of 2**power jumps, as where it takes each of the 128 one-bit states."""
    if power:
        return _apply(_jumps(power - 1), _jumps(power - 1))
    one_bit = np.packbits(np.eye(128, dtype=np.uint8), axis=1, bitorder="little").view(np.uint64)
    return np.stack(_jump(*one_bit.T), axis=1)


def _apply(images: States, states: States) -> States:
    """XOR together the images of each state's set bits, looking up eight at a time."""
    result = np.zeros_like(states)
    for of_bits, byte in zip(images.reshape(16, 8, 2), states.view(np.uint8).T, strict=True):
        table = np.zeros((1, 2), np.uint64)
        for image in of_bits:
            table = np.concatenate([table, table ^ image])
        result ^= table.take(byte, axis=0)
    return result
