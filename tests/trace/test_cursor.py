"""Moving about a trace."""

import numpy as np
import pytest

import simt
from simt import cuda, int32


def double(x):
    y = x + x
    return y + 0


@cuda.jit
def kernel(out):
    cells, t = cuda.shared.array(8, int32), cuda.threadIdx.x
    value = double(t)
    if t == 5:
        value += 100
    cells[double(t) // 2] = value
    cuda.syncthreads()
    out[t] = cells[7 - t]


@pytest.fixture
def cursor():
    with simt.trace() as trace:
        kernel[1, 8](np.zeros(8, np.int32))
    return trace.cursor()


def test_into_enters_a_call_and_out_leaves_it(cursor):
    texts = [move().text for move in (cursor.into, cursor.into, cursor.out)]
    assert texts == ["value = double(t)", "y = x + x", "if t == 5:"]
    assert cursor.over(back=True).text == "value = double(t)"
    assert cursor.over().text == "if t == 5:"
    assert cursor.back().text == "return y + 0"


def test_a_callers_variables_can_be_read_from_inside_a_call(cursor):
    step = cursor.until(lambda step: step.text == "return y + 0")
    np.testing.assert_array_equal(step["y"], 2 * step["t"])


def test_going_back_retraces_going_forward(cursor):
    forward = [cursor.step, *iter(cursor.next, None)]
    assert forward == cursor.recording.steps
    assert [cursor.step, *iter(cursor.back, None)] == forward[::-1]


def test_an_access_after_a_call_belongs_to_the_calling_statement(cursor):
    assert cursor.to_access("shared").text == "cells[double(t) // 2] = value"
    assert cursor.to_barrier().text == "cuda.syncthreads()"
    assert cursor.to_access("global").text == "out[t] = cells[7 - t]"


def test_a_move_with_nowhere_to_go_stays_put(cursor):
    assert cursor.to_finding() is None
    assert cursor.step.index == 0


def test_following_a_thread_passes_the_steps_that_it_sits_out(cursor):
    line = next(step.line for step in cursor.recording.steps if step.text == "value += 100")
    assert cursor.follow(4).to_line(line) is None
    assert cursor.follow((5,)).to_line(line).mask.sum() == 1
    with pytest.raises(IndexError, match="no thread 8"):
        cursor.follow(8)


def test_a_search_from_the_beginning_can_stop_at_the_first_step():
    @cuda.jit
    def overrun(out):
        out[cuda.threadIdx.x] = 1

    with pytest.raises(simt.KernelFault), simt.trace() as trace:
        overrun[1, 5](np.zeros(4))
    assert list(iter(trace.cursor().to_finding, None)) == trace.steps
    assert trace.cursor(0).to_finding() is None


def test_seeking_takes_a_step_or_its_number_and_names_what_is_neither(cursor):
    last = cursor.recording.steps[-1]
    assert cursor.seek(last) is cursor.seek(-1) is last
    for wrong in 99, 1.5, "3":
        with pytest.raises(IndexError, match=f"has steps 0 to {last.index}, so no step {wrong!r}"):
            cursor.seek(wrong)
    with pytest.raises(IndexError, match=r"no thread 1\.5"):
        last.thread(1.5)
    with pytest.raises(TypeError, match="indexed by a name"):
        last[0]
