"""Guilty kernels and their innocent twins. Each pair is one kernel, which `ok` repairs.

They run as 3 blocks of 64 threads on `a`, which holds 0, 1, 2, ..., and `b`, which holds zeros.
"""

import numpy as np
import pytest

import simt
from simt import cuda, int8, int32
from simt.sim import simulate

FULL = 0xFFFFFFFF
TWINS = {}


def guilty_of(kind):
    def register(function):
        TWINS[function.__name__] = kind, cuda.jit(function)

    return register


# Barriers


@guilty_of("race")
def neighbour_read_with_no_barrier(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = t
    if ok:
        cuda.syncthreads()
    b[cuda.grid(1)] = s[63 - t]


@guilty_of("race")
def read_comes_first_in_the_source(a, b, ok):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    if ok:
        s[0] = 7
        cuda.syncthreads()
    if t > 0:
        b[cuda.grid(1)] = s[0]
    elif not ok:
        s[0] = 7


@guilty_of("race")
def scan_in_place(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = t
    for distance in (1, 2, 4):
        cuda.syncthreads()
        left = s[t - distance] if t >= distance else 0
        if ok:
            cuda.syncthreads()
        s[t] += left


@guilty_of("race")
def only_one_block_skips_the_barrier(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = t
    if ok or cuda.blockIdx.x != 1:
        cuda.syncthreads()
    b[cuda.grid(1)] = s[63 - t]


@guilty_of("race")
def bins_cleared_with_no_barrier(a, b, ok):
    bins, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    bins[t] = 0
    if ok:
        cuda.syncthreads()
    cuda.atomic.add(bins, a[cuda.grid(1)] % 5, 1)


@guilty_of("race")
def atomic_total_read_early(a, b, ok):
    cuda.atomic.add(b, cuda.blockIdx.x, 1)
    if ok:
        cuda.syncthreads()
    if cuda.threadIdx.x == 63:
        a[cuda.blockIdx.x] = b[cuda.blockIdx.x]


@guilty_of("race")
def writer_returns_after_the_barrier(a, b, ok):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    if ok and t == 0:
        s[0] = 1
        return
    cuda.syncthreads()
    if t == 0:
        s[0] = 1
        return
    b[cuda.grid(1)] = s[0]


@guilty_of("race")
def one_of_many_readers_overwrites(a, b, ok):
    x = a[0] if not ok or cuda.blockIdx.x == 2 else 0
    cuda.syncthreads()
    if cuda.grid(1) == 191:
        a[0] = x + 1


@guilty_of("race")
def shift_in_place(a, b, ok):
    i = cuda.grid(1)
    right = a[(i + 1) % 192]
    if ok:
        cuda.cg.this_grid().sync()
    else:
        cuda.syncthreads()
    a[i] = right


# Values


@guilty_of("race")
def blocks_store_different_values(a, b, ok):
    b[0] = 5 if ok else cuda.blockIdx.x


@guilty_of("race")
def values_differ_in_one_block_only(a, b, ok):
    s = cuda.shared.array(1, int32)
    s[0] = a[cuda.grid(1)] // (64 if ok else 160)


@guilty_of("race")
def adding_zero_is_still_a_race(a, b, ok):
    if ok:
        cuda.atomic.add(b, 0, 0)
    else:
        b[0] += 0


@guilty_of("race")
def stores_agree_on_the_first_trip_only(a, b, ok):
    place = cuda.grid(1) // 2
    for trip in range(2):
        b[place] = 0 if ok else trip * cuda.threadIdx.x


@guilty_of("race")
def maximum_by_compare_and_swap(a, b, ok):
    seen, mine = b[0], a[cuda.grid(1)]
    while seen < mine:
        guess = seen
        if ok:
            seen = cuda.atomic.cas(b, 0, guess, mine)
        else:
            b[0] = seen = mine


# Views


@guilty_of("race")
def bytes_of_a_neighbours_word(a, b, ok):
    i = cuda.grid(1)
    b[i] = i
    simt.pointer(b).view(int8)[(4 * i + (3 if ok else 4)) % 768] = 1


@guilty_of("race")
def vectors_overlap_single_elements(a, b, ok):
    s, t = cuda.shared.array(256, int32), cuda.threadIdx.x
    simt.store_vector(s, 4 * t, (int32(1),) * 4)
    b[cuda.grid(1)] = s[(4 * t + (3 if ok else 5)) % 256]


@guilty_of("race")
def dynamic_shared_arrays_start_together(a, b, ok):
    keys, values, t = cuda.shared.array(0, int32), cuda.shared.array(0, int32), cuda.threadIdx.x
    keys[t] = t
    values[(64 if ok else 0) + 63 - t] = t


# Warps


@guilty_of("race")
def syncwarp_across_warps(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = t
    cuda.syncwarp()
    b[cuda.grid(1)] = s[t ^ (16 if ok else 32)]


@guilty_of("race")
def syncwarp_across_masks(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = t
    cuda.syncwarp(0xFFFF << (t & 16))
    b[cuda.grid(1)] = s[t ^ (8 if ok else 16)]


@guilty_of("race")
def reader_in_the_middle_is_left_out(a, b, ok):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    s[0] = 0
    cuda.syncthreads()
    if t < 3:
        b[cuda.grid(1)] = s[0]
        if ok or t != 1:
            cuda.syncwarp(0b111 if ok else 0b101)
        if t == 0:
            s[0] = 1


@guilty_of("race")
def shuffle_is_no_barrier(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = t
    x = cuda.shfl_xor_sync(FULL, t, 1)
    if ok:
        cuda.syncwarp()
    b[cuda.grid(1)] = s[x]


# Fences and atomics


@guilty_of("race")
def mutex_released_with_no_fence(a, b, ok):
    if cuda.threadIdx.x % 16 == 0:
        while cuda.atomic.compare_and_swap(b, 0, 1) != 0:
            pass
        a[0] += 1
        if ok:
            cuda.threadfence()
        cuda.atomic.exch(b, 0, 0)


@guilty_of("race")
def two_locks_for_one_total(a, b, ok):
    if cuda.threadIdx.x % 16 == 0:
        lock = cuda.blockIdx.x % 2
        while cuda.atomic.cas(b, lock, 0, 1) != 0:
            pass
        a[lock if ok else 0] += 1
        cuda.threadfence()
        cuda.atomic.exch(b, lock, 0)


@guilty_of("race")
def lock_in_shared_memory(a, b, ok):
    lock = cuda.shared.array(1, int32)
    lock[0] = 0
    cuda.syncthreads()
    if cuda.threadIdx.x % 16 == 0:
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:
            pass
        a[cuda.blockIdx.x if ok else 0] += 1
        cuda.threadfence_block()
        cuda.atomic.exch(lock, 0, 0)


@guilty_of("race")
def loser_of_a_cas_reads_what_the_winner_prepared(a, b, ok):
    i = cuda.grid(1)
    a[i] = 7
    if ok:
        cuda.threadfence()
    winner = cuda.atomic.cas(b, i % 3, 0, i + 1)
    if winner:
        b[i] = a[winner - 1]


@guilty_of("race")
def flags_are_read_by_a_cas_that_fails_and_passed_on(a, b, ok):
    i, t = cuda.grid(1), cuda.threadIdx.x
    if i < 2:
        a[i] = 9
        cuda.threadfence()
        cuda.atomic.exch(b, i, 1)
    if t == 5:
        for flag in range(2 if ok else 1):
            while cuda.atomic.cas(b, flag, -1, -1) == 0:
                pass
    cuda.syncthreads()
    if t == 40:
        b[i] = a[0] + a[1]


@guilty_of("race")
def flag_raised_before_the_data(a, b, ok):
    if cuda.grid(1) == 191:
        if ok:
            a[0] = 9
        cuda.threadfence()
        cuda.atomic.exch(b, 0, 1)
        if not ok:
            a[0] = 9
    elif cuda.threadIdx.x == 0:
        while cuda.atomic.add(b, 0, 0) == 0:
            pass
        a[1 + cuda.blockIdx.x] = a[0]


@cuda.jit(device=True)
def last_block_sums(a, counter):
    last, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    if t == 0:
        last[0] = cuda.atomic.add(counter, 0, 1) == cuda.gridDim.x - 1
    cuda.syncthreads()
    if last[0]:
        counter[1 + t] = a[t] + a[64 + t] + a[128 + t]
        if t == 0:
            counter[0] = 0


@guilty_of("race")
def last_block_fences_only_its_block(a, b, ok):
    a[cuda.grid(1)] = 1
    if ok:
        cuda.threadfence()
    else:
        cuda.threadfence_block()
    cuda.syncthreads()
    last_block_sums(a, b)


@guilty_of("race")
def ticket_taken_before_the_block_is_done(a, b, ok):
    a[cuda.grid(1)] = 1
    if ok:
        cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.threadfence()
    last_block_sums(a, b)


@guilty_of("race")
def first_ticket_instead_of_last(a, b, ok):
    a[cuda.grid(1)] = 1
    cuda.threadfence()
    if cuda.atomic.add(b, 0, 1) == (191 if ok else 0):
        b[1] = a[0] + a[100] + a[191]


@guilty_of("race")
def only_the_listener_has_learnt(a, b, ok):
    block = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        while block > 0 and cuda.atomic.add(b, block - 1, 0) == 0:
            pass
        a[block] = a[0] + a[max(block - 1, 0)]
        if not ok and block == 1:
            a[100] = 1
        cuda.threadfence()
        cuda.atomic.exch(b, block, 1)
    elif cuda.grid(1) == 130:
        b[100] = a[100]


@guilty_of("race")
def grid_barrier_made_by_hand(a, b, ok):
    i = cuda.grid(1)
    right = a[i]
    for step in range(6):
        if step % 2 == 0:
            right = a[(i + 1) % 192]
        else:
            a[i] = right
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            cuda.threadfence()
            cuda.atomic.add(b, 0, 1)
            while cuda.atomic.add(b, 0, 0) < 3 * (step + 1):
                pass
        if ok:
            cuda.syncthreads()


# Asynchronous copies


@cuda.jit(device=True)
def start_copy(s, a, stage):
    t = cuda.threadIdx.x
    simt.copy_async(simt.pointer(s) + 64 * stage + t, simt.pointer(a) + t, 1)
    simt.commit_copies()


@guilty_of("race")
def own_copy_read_with_no_wait(a, b, ok):
    s = cuda.shared.array(64, int32)
    start_copy(s, a, 0)
    if ok:
        simt.wait_copies()
    cuda.syncthreads()
    b[cuda.grid(1)] = s[cuda.threadIdx.x]


@guilty_of("race")
def wait_leaves_the_group_under_way(a, b, ok):
    s = cuda.shared.array(128, int32)
    start_copy(s, a, 0)
    start_copy(s, a, 1)
    simt.wait_copies(1)
    b[cuda.grid(1)] = s[cuda.threadIdx.x + (0 if ok else 64)]


@guilty_of("race")
def barrier_before_the_wait(a, b, ok):
    s = cuda.shared.array(64, int32)
    start_copy(s, a, 0)
    cuda.syncthreads()
    simt.wait_copies()
    if ok:
        cuda.syncthreads()
    b[cuda.grid(1)] = s[63 - cuda.threadIdx.x]


@guilty_of("race")
def copy_overwrites_what_is_being_read(a, b, ok):
    s = cuda.shared.array(64, int32)
    for _ in range(2):
        start_copy(s, a, 0)
        simt.wait_copies()
        cuda.syncthreads()
        b[cuda.grid(1)] = s[63 - cuda.threadIdx.x]
        if ok:
            cuda.syncthreads()


@guilty_of("race")
def one_block_does_not_wait(a, b, ok):
    s = cuda.shared.array(64, int32)
    start_copy(s, a, 0)
    if ok or cuda.blockIdx.x != 1:
        simt.wait_copies()
    b[cuda.grid(1)] = s[cuda.threadIdx.x]


# Undefined memory


@guilty_of("uninitialized")
def last_block_fills_part_of_its_tile(a, b, ok):
    s, t, i = cuda.shared.array(64, int32), cuda.threadIdx.x, cuda.grid(1)
    if ok or i < 150:
        s[t] = i
    cuda.syncthreads()
    b[i] = s[63 - t]


@guilty_of("uninitialized")
def word_with_one_byte_missing(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    for byte in range(4 if ok else 3):
        simt.pointer(s).view(int8)[4 * t + byte] = 1
    b[cuda.grid(1)] = s[t]


@guilty_of("uninitialized")
def vector_with_one_element_missing(a, b, ok):
    s, t = cuda.shared.array(256, int32), cuda.threadIdx.x
    for j in range(4 if ok else 3):
        s[4 * t + j] = 1
    b[cuda.grid(1)] = simt.load_vector(s, 4 * t, 4)[0]


@guilty_of("uninitialized")
def local_sum_never_cleared(a, b, ok):
    sums = cuda.local.array(2, int32)
    sums[0] = 0
    if ok or cuda.grid(1) != 100:
        sums[1] = 0
    for j in range(2):
        sums[j] += 1


@guilty_of("uninitialized")
def local_array_indexed_by_data(a, b, ok):
    table, i = cuda.local.array(3, int32), cuda.grid(1)
    table[i % 3] = 1
    b[i] = table[(i + (3 if ok else 1)) % 3]


@guilty_of("uninitialized")
def exchange_whose_old_value_is_used(a, b, ok):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    if ok:
        cuda.atomic.exch(s, t, 1)
    b[cuda.grid(1)] = cuda.atomic.exch(s, t, 2)


# Masks


@guilty_of("warp-mask")
def caller_outside_its_mask(a, b, ok):
    if cuda.laneid < 16 or not ok:
        b[cuda.grid(1)] = cuda.ballot_sync(0xFFFF, True)


@guilty_of("warp-mask")
def source_outside_the_mask(a, b, ok):
    half = cuda.laneid & 16
    b[cuda.grid(1)] = cuda.shfl_sync(0xFFFF << half, a[cuda.grid(1)], half if ok else 0)


@guilty_of("warp-mask")
def value_from_a_returned_lane_is_added(a, b, ok):
    i = cuda.grid(1)
    if i >= 180:
        return
    total = a[i]
    for distance in (16, 8, 4, 2, 1):
        above = cuda.shfl_down_sync(FULL, total, distance)
        if i + distance < 180 or not ok:
            total += above
    b[i] = total


@guilty_of("warp-mask")
def value_from_a_returned_lane_is_replaced(a, b, ok):
    i = cuda.grid(1)
    if i >= 180:
        return
    above = cuda.shfl_down_sync(FULL, a[i], 1)
    if i + 1 == (180 if ok else 181):
        above = 0
    b[i] = above


@pytest.mark.parametrize("name", TWINS)
def test_only_the_guilty_twin_is_caught(name, findings, monkeypatch):
    kind, kernel = TWINS[name]
    for batch_blocks in (1, 2, 3):
        monkeypatch.setattr(simulate, "BATCH_LANES", 64 * batch_blocks)
        guilty, innocent = (
            findings(kernel[3, 64, 0, 512], np.arange(192, dtype="i4"), np.zeros(192, "i4"), ok)
            for ok in (False, True)
        )
        assert innocent == ()
        assert [finding.kind for finding in guilty[:1]] == [kind]
