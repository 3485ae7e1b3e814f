"""Streams, events, devices, reductions and `vectorize`."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from simt import cuda

pytestmark = pytest.mark.usefixtures("backend")


@cuda.jit
def increment(a):
    a[cuda.grid(1)] += 1


def test_chunks_are_pipelined_through_streams_and_timed():
    data, start, end = np.arange(4096.0), cuda.event(), cuda.event()
    streams = [cuda.stream() for _ in range(4)]
    with cuda.defer_cleanup(), cuda.pinned(data):
        start.record()
        for stream, chunk in zip(streams, np.split(data, 4), strict=True):
            with stream.auto_synchronize():
                on_device = cuda.to_device(chunk, stream=stream)
                increment[4, 256, stream](on_device)
                on_device.copy_to_host(chunk, stream=stream)
        end.record(cuda.default_stream())
        end.synchronize()
    assert_array_equal(data, np.arange(1, 4097))
    assert cuda.event_elapsed_time(start, end) == start.elapsed_time(end) > 0


def test_the_device_states_limits_that_a_launch_can_reach(capsys):
    device = cuda.get_current_device()
    assert cuda.is_available()
    assert cuda.detect()
    assert device.name in capsys.readouterr().out
    with cuda.gpus[0]:
        increment[1, device.MAX_THREADS_PER_BLOCK](counts := np.zeros(1024))
    assert (device.WARP_SIZE, counts.sum()) == (32, 1024)


def test_a_grid_sync_fits_the_number_of_blocks_that_the_overload_names():
    @cuda.jit("void(int32[::1])")
    def count(a):
        cuda.atomic.add(a, 0, 1)
        cuda.cg.this_grid().sync()
        if cuda.grid(1) == 0:
            a[1] = a[0]

    blocks = count.overloads[count.signatures[0]].max_cooperative_grid_blocks(32)
    count[blocks, 32](counts := np.zeros(2, np.int32))
    assert counts[1] == 32 * blocks


@pytest.mark.parametrize("n", [0, 1, 3, 257, 70_001])
def test_a_reduction_uses_every_element_and_its_initial_value_once(n):
    values = np.random.default_rng(n).integers(-99, 0, n)
    assert cuda.reduce(lambda a, b: a + b)(values, init=5) == values.sum() + 5
    assert cuda.reduce(lambda a, b: max(a, b))(values, init=-200) == values.max(initial=-200)


def test_a_reduction_can_stop_early_and_stay_on_the_device():
    result = cuda.to_device(np.float32([7, 7]))
    product = cuda.reduce(lambda a, b: operator.mul(a, b))
    assert product(cuda.to_device(np.arange(1, 9, dtype="f4")), size=4, res=result, init=1) is None
    assert result.copy_to_host().tolist() == [24, 7]


def test_vectorize_broadcasts_and_picks_a_signature():
    @cuda.vectorize(["int32(int32, int32)", "float32(float32, float32)"], target="cuda")
    def halfway(a, b):
        return (a + b) / 2

    column, row = np.arange(3, dtype="i4")[:, None], np.arange(4, dtype="i4")
    assert_array_equal(halfway(column, row), (column + row) // 2, strict=True)
    on_device = halfway(cuda.to_device(np.float32([1, 2])), 2)
    assert_array_equal(on_device.copy_to_host(), np.float32([1.5, 2]), strict=True)
    with pytest.raises(TypeError, match=r"no signature .* takes float64, int32"):
        halfway(np.ones(4), row)


@pytest.mark.parametrize("name", ["declare_device", "compile_ptx", "ldcg", "bf16"])
def test_what_is_not_supported_is_refused_by_name(name):
    with pytest.raises(AttributeError, match=f"`cuda.{name}` is not supported: simt has no "):
        getattr(cuda, name)


def test_a_dtype_is_not_mistaken_for_a_stream():
    with pytest.raises(TypeError, match="takes a stream second"):
        cuda.to_device(np.zeros(4), np.float32)
