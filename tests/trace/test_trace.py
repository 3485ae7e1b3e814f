"""What `simt.trace` records, and what it refuses."""

import numpy as np
import pytest

import simt
from simt import cuda, float32, int32
from simt.observers.trace import MAX_LAUNCHES, recorder

THREADS = np.arange(64)


def at(trace, text):
    return [step for step in trace.steps if step.text.startswith(text)]


@cuda.jit
def swap_halves(values, out, n):
    tile = cuda.shared.array((2, 32), float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t // 32, t % 32] = -1
    if i < n:
        tile[t // 32, t % 32] = values[i]
    cuda.syncthreads()
    out[i] = tile[1 - t // 32, t % 32]


@pytest.fixture(scope="module")
def ragged():
    with simt.trace(block=2) as trace:
        swap_halves[3, 64](np.arange(165, dtype=np.float32), np.zeros(192, np.float32), 165)
    return trace


def test_steps_are_the_source_statements_in_order(ragged):
    first = swap_halves.py_func.__code__.co_firstlineno + 2
    assert [step.line - first for step in ragged.steps] == list(range(7))
    assert [step.mask.sum() for step in ragged.steps] == [64, 64, 64, 64, 37, 64, 64]


def test_a_variable_has_an_element_for_every_thread_running_or_not(ragged):
    guarded = ragged.steps[4]
    assert type(guarded["i"]) is np.ndarray
    np.testing.assert_array_equal(guarded["i"], 128 + THREADS)
    np.testing.assert_array_equal(guarded["n"], np.full(64, 165))
    np.testing.assert_array_equal(guarded["values"][5], np.arange(165))
    with pytest.raises(KeyError, match=r"`i` has no value before .*there are values, out, n, tile"):
        ragged.steps[1]["i"]


def test_accesses_have_their_addresses_and_values(ragged):
    load, store = ragged.steps[4].accesses
    assert (load.space, load.kind, load.name, load.size_bytes) == ("global", "load", "values", 4)
    np.testing.assert_array_equal(load.offset_bytes[load.mask], 4 * np.arange(128, 165))
    np.testing.assert_array_equal(load.values[0][load.mask], np.arange(128, 165))
    assert (store.space, store.kind, store.element(33)) == ("shared", "store", "tile[1, 1]")


def test_a_guard_records_what_it_kept_threads_from(ragged):
    load = ragged.steps[3].skipped[0]
    np.testing.assert_array_equal(load.mask, THREADS >= 37)
    assert load.element(40) == "values[168]"


def test_shared_memory_can_be_read_at_any_step_in_any_order(ragged):
    after = np.where(THREADS < 37, 128 + THREADS, -1).reshape(2, 32)
    np.testing.assert_array_equal(ragged.steps[6].shared["tile"], after)
    np.testing.assert_array_equal(ragged.steps[4].shared["tile"], np.full((2, 32), -1))
    np.testing.assert_array_equal(ragged.steps[6].writers["tile"], THREADS.reshape(2, 32))
    assert (ragged.steps[2].writers["tile"] == -1).all()


def test_a_step_prints_its_lanes_variables_and_accesses(ragged):
    step = ragged.steps[4]
    assert str(step).splitlines() == [
        "step 4 (0 to 6): swap_halves",
        f"test_trace.py:{step.line}   tile[t // 32, t % 32] = values[i]",
        "  warp 0  ################################   # runs   . inactive",
        "  warp 1  #####...........................",
        "  tile    float32[2, 32]",
        "  t       0 1 2 3 4 5 ... 36",
        "  values  float32[165]",
        "  i       128 129 130 131 132 133 ... 164",
        "  load    values[128] ... values[164]   (global, 37 threads)",
        "  store   tile[0, 0] ... tile[1, 4]   (shared, 37 threads)",
    ]


def test_threads_on_the_other_side_of_a_branch_keep_their_own_values():
    @cuda.jit
    def kernel(out):
        t, x = cuda.threadIdx.x, 1
        if t < 3:
            x = 5
        else:
            x = 7
            out[t] = x
        out[t] = x

    with simt.trace() as trace:
        kernel[1, 4](np.zeros(4))
    assert at(trace, "x = 5")[0]["x"].tolist() == [1, 1, 1, 1]
    assert at(trace, "out[t]")[0]["x"].tolist() == [5, 5, 5, 7]


@cuda.jit
def collatz(out):
    i = cuda.grid(1)
    n, trips = i + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        trips += 1
    out[i] = trips


def test_a_block_is_followed_when_the_simulator_packs_the_few_lanes_left():
    out = np.zeros(4096, np.int64)
    with simt.trace(block=77) as trace:
        collatz[128, 32](out)
    n = np.arange(77 * 32, 78 * 32) + 1
    for step in at(trace, "n = n"):
        np.testing.assert_array_equal(step.mask, n != 1)
        np.testing.assert_array_equal(step["n"][step.mask], n[step.mask])
        n = np.where(n == 1, 1, np.where(n % 2, 3 * n + 1, n // 2))
    np.testing.assert_array_equal(trace.steps[-1]["trips"], out[77 * 32 : 78 * 32])


def test_atomics_and_long_runs_of_stores_are_replayed():
    @cuda.jit
    def kernel(out):
        bins = cuda.shared.array(4, int32)
        if cuda.threadIdx.x < 4:
            bins[cuda.threadIdx.x] = 0
        cuda.syncthreads()
        for trip in range(600):
            cuda.atomic.add(bins, trip % 4, 1)
        cuda.syncthreads()
        out[cuda.threadIdx.x] = bins[0]

    with simt.trace() as trace:
        kernel[1, 8](np.zeros(8, np.int32))
    for trip in (599, 300, 3, 520):
        expected = 8 * np.bincount(np.arange(trip) % 4, minlength=4)
        np.testing.assert_array_equal(at(trace, "cuda.atomic")[trip].shared["bins"], expected)


def test_a_fault_keeps_the_trace_up_to_it():
    with pytest.raises(simt.KernelFault), simt.trace() as trace:
        swap_halves[1, 64](np.zeros(60, np.float32), np.zeros(64, np.float32), 64)
    assert not trace.main.complete
    assert trace.cursor().to_finding() == trace.steps[-1]
    assert trace.steps[-1].findings[0].kind == "out-of-bounds"
    assert trace.main.faulting_access.element(60) == "values[60]"


@pytest.mark.parametrize("place", [np.array, cuda.to_device])
def test_by_default_the_block_that_faults_is_the_one_recorded(place, capsys):
    @cuda.jit
    def kernel(counts, out):
        i = cuda.grid(1)
        before = counts[i]
        counts[i] = before + 1
        if i == 0:
            print("once")
        out[i] = before

    def launch():
        counts = place(np.arange(12))
        with pytest.raises(simt.KernelFault):
            kernel[3, 4](counts, np.zeros(10))
        return [int(counts[i]) for i in range(12)], capsys.readouterr().out

    with simt.trace() as trace:
        traced = launch()
    assert traced == launch()
    assert [each.block for each in trace.launches] == [(2,)]
    assert trace.cursor().to_finding()["before"].tolist() == [8, 9, 10, 11]


def test_a_race_is_found_at_the_trip_where_the_two_accesses_collide():
    @cuda.jit
    def kernel(out):
        cells, t = cuda.shared.array(8, int32), cuda.threadIdx.x
        for trip in range(4):
            cells[t] = trip
            if trip != 2:
                cuda.syncthreads()
            out[t] = cells[7 - t]
            cuda.syncthreads()

    with pytest.raises(simt.KernelFault), simt.trace() as trace:
        kernel[1, 8](np.zeros(8, np.int32))
    write, read = trace.main.sightings[0].marks
    assert (write.access.kind, read.access.kind, write.thread + read.thread) == ("store", "load", 7)
    assert [trace.steps[mark.step]["trip"][0] for mark in (write, read)] == [2, 2]


def test_a_race_within_one_statement_tells_its_read_from_its_write():
    @cuda.jit
    def kernel(total):
        total[0] += 1

    with pytest.raises(simt.KernelFault), simt.trace() as trace:
        kernel[1, 8](np.zeros(1, np.int32))
    for mark in trace.main.sightings[0].marks:
        assert (
            mark.access.kind == {"reads": "load", "writes": "store"}[mark.party.action.split()[0]]
        )


@pytest.mark.parametrize(
    ("block", "expected"), [((1, 2), (1, 2)), (7, (1, 2)), (-1, (2, 3)), ((2, 0, 0), (2, 0))]
)
def test_a_block_is_named_by_coordinates_or_by_number(block, expected):
    @cuda.jit
    def kernel(out):
        x, y = cuda.blockIdx.x, cuda.blockIdx.y
        out[x, y] = 1

    with simt.trace(block=block) as trace:
        kernel[(3, 4), 1](np.zeros((3, 4)))
    assert (trace.steps[1]["x"][0], trace.steps[1]["y"][0]) == expected == trace.main.block


@pytest.mark.parametrize("block", [2, (0, 1), -3, (0, 0, 0, 1)])
def test_a_block_outside_the_grid_is_refused_before_anything_runs(block):
    out = np.zeros(64, np.int64)
    with pytest.raises(simt.TraceError, match="the last block is 1"), simt.trace(block=block):
        collatz[2, 32](out)
    assert not out.any()


def test_a_trace_past_the_limit_says_what_to_narrow(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_STEPS", 50)
    message = "limit of 50 steps, at test_trace.py:.*a shorter loop"
    with pytest.raises(simt.TraceError, match=message), simt.trace():
        collatz[1, 32](np.zeros(32, np.int64))


def test_of_many_launches_the_first_few_and_the_faulty_one_are_kept():
    with pytest.raises(simt.KernelFault), simt.trace() as trace:
        for size in [2] * 20 + [1]:
            collatz[1, 2](np.zeros(size, np.int64))
    assert len(trace.launches) == MAX_LAUNCHES + 1
    assert trace.main is trace.launches[-1] and trace.findings[0].kind == "out-of-bounds"


@pytest.mark.parametrize("launch", [1, "swap_halves"])
def test_a_launch_is_picked_by_number_or_by_kernel(launch):
    with simt.trace(block=1, launch=launch) as trace:
        collatz[1, 2](np.zeros(2, np.int64))
        swap_halves[2, 64](np.zeros(128, np.float32), np.zeros(128, np.float32), 128)
    assert [each.title for each in trace.launches] == ["swap_halves, block 1"]


def test_a_trace_of_nothing_says_so():
    with simt.trace(launch="colatz") as trace:
        collatz[1, 2](np.zeros(2, np.int64))
    with pytest.raises(simt.TraceError, match=r"no launch matched launch='colatz'.*collatz"):
        trace.cursor()


def test_a_thread_that_has_returned_sees_the_same_memory_as_the_others():
    @cuda.jit
    def kernel(out):
        t = cuda.threadIdx.x
        if t == 0:
            return
        out[t] = 5
        out[t] += 1

    with simt.trace() as trace:
        kernel[1, 3](np.zeros(3, int))
    assert trace.steps[-1]["out"].tolist() == [[0, 5, 5]] * 3
    assert trace.steps[-1].thread(0)["out"].tolist() == [0, 5, 5]
    (store,) = trace.steps[-2].accesses
    assert store.values[0][2] == 5


def test_arrays_that_are_declared_and_never_used_can_be_read():
    @cuda.jit
    def kernel(out):
        tile, own = cuda.shared.array((2, 3), float32), cuda.local.array(2, int32)  # noqa: F841
        alias, tail = cuda.shared.array(0, int32), cuda.shared.array(0, int32)[2:]  # noqa: F841
        tail[cuda.threadIdx.x] = 7
        out[0] = tail[0]

    with simt.trace() as trace:
        kernel[1, 1, 0, 16](np.zeros(1))
    step = trace.steps[-1]
    assert step["own"].tolist() == [[0, 0]] and step.thread(0)["tile"].shape == (2, 3)
    assert (step.writers["tile"] == -1).all()
    assert step["alias"][0].tolist() == step.shared["shared"].tolist() == [0, 0, 7, 0]


def test_a_printed_step_shows_that_addresses_differ_even_if_the_ends_agree():
    @cuda.jit
    def kernel(counts):
        cuda.atomic.add(counts, cuda.threadIdx.x % 4, 1)

    with simt.trace() as trace:
        kernel[1, 5](np.zeros(4))
    assert "counts[0] ... counts[3]   (global, 5 threads)" in str(trace.steps[0])
