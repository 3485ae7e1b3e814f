"""A finding's hint names the repair that works."""

import numpy as np
import pytest

import simt
from simt import cuda, float32


def hint(launch, *arguments):
    with pytest.raises(simt.KernelFault) as fault:
        launch(*arguments)
    return fault.value.findings[0].hint


def test_a_warp_that_works_alone_is_told_to_wait_for_itself():
    @cuda.jit
    def last_warp(a):
        t = cuda.threadIdx.x
        if t < 32:
            for distance in 2, 1:
                total = a[t] + a[t + distance]
                cuda.syncwarp()
                a[t] = total

    advice = hint(last_warp[1, 64], np.ones(64))
    assert advice.startswith("call syncwarp() after line") and "the loop returns" in advice


def test_a_lock_is_released_with_an_atomic():
    @cuda.jit
    def plain_release(lock):
        while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
            pass
        lock[0] = 0

    assert "cuda.atomic.exch" in hint(plain_release[2, 1], np.zeros(1, np.int32))


def test_threads_do_not_share_a_generator():
    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = cuda.random.xoroshiro128p_uniform_float32(states, cuda.threadIdx.x)

    states = cuda.random.create_xoroshiro128p_states(8, seed=1)
    assert "a generator of its own" in hint(draw[2, 4], states, np.zeros(8))


def test_dynamic_shared_memory_is_counted_in_bytes():
    @cuda.jit
    def fill():
        cuda.shared.array(0, float32)[cuda.threadIdx.x] = 1

    assert "its 64 counts bytes" in hint(fill[1, 64, 0, 64])
