"""Assigning one part of an array to another gives numpy's result, or a fault."""

import numpy as np
import pytest

import simt
from simt import cuda


@cuda.jit
def shift(a, to_row, to_column, row, column):
    a[to_row : to_row + 3, to_column : to_column + 3] = a[row : row + 3, column : column + 3]


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.flipud])
def test_a_shift_in_any_direction_reads_each_element_before_it_is_overwritten(backend, layout):
    for row, column in np.ndindex(3, 3):
        ours, numpys = (layout(np.arange(25).reshape(5, 5)) for _ in range(2))
        shift[1, 1](ours, 1, 1, row, column)
        shift.py_func(numpys, 1, 1, row, column)
        np.testing.assert_array_equal(ours, numpys)


def test_a_row_can_be_spread_over_its_own_matrix(backend):
    @cuda.jit
    def kernel(a):
        a[:] = a[1]

    kernel[1, 1](a := np.arange(6).reshape(3, 2))
    assert a.tolist() == [[2, 3]] * 3


def reverse(a):
    a[0, ::-1] = a[0]


def transpose(a):
    a[:] = a.T


def spread_and_shift(a):
    a[:, 1:] = a[0, :-1]


@pytest.mark.parametrize("function", [reverse, transpose, spread_and_shift])
def test_any_other_overlap_is_a_fault_at_the_users_line(function):
    with pytest.raises(simt.KernelFault, match="overlap") as fault:
        cuda.jit(function)[1, 1](np.arange(9).reshape(3, 3))
    assert function.__code__.co_firstlineno + 1 in fault.value.findings[0].lines
