"""What recent versions of Python added means the same in a kernel."""

import runpy
import sys

import numpy as np
import pytest

from simt.runtime.impersonation import as_numba

SCRIPT = """\
import copy, dataclasses, math
from numba import cuda
{setup}

@cuda.jit
def kernel(a: NotDefinedYet):
    a[0] = {value}
"""
POINT = "@dataclasses.dataclass(frozen=True)\nclass Point:\n    x: float\n    y: float"
needs_3_15 = pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15")


@pytest.mark.parametrize(
    ("setup", "value"),
    [
        ("def twice[T](x: T) -> Undefined:\n    return x + x", "twice(a[1])"),
        ("", "math.fma(a[1], 10.0, -1.0)"),
        ("", "sum(map(max, (a[1], 1), (0, a[2]), strict=True))"),
        (POINT, "copy.replace(Point(a[1], a[2]), x=3).y"),
        *(
            pytest.param(*case, marks=needs_3_15)
            for case in [
                ("", "sum([*pair for pair in ((a[1], 1), (2, a[2]))])"),
                ("", "math.fmax(a[3], a[1]) + math.fmin(a[2], a[3]) + math.signbit(a[2])"),
                ("SIZES = frozendict(m=3, n=4)", "sum(SIZES[key] for key in SIZES)"),
                ("lazy from math import sqrt\nlazy import cmath", "sqrt(cmath.pi)"),
                ("lazy from numba import float32", "float32(a[1])"),
            ]
        ),
    ],
)
def test_a_kernel_agrees_with_python(tmp_path, backend, setup, value):
    (script := tmp_path / "recent.py").write_text(SCRIPT.format(setup=setup, value=value))
    ours, pythons = np.array([[0, 0.1, -2, np.nan]] * 2)
    with as_numba():
        kernel = runpy.run_path(str(script))["kernel"]
        kernel[1, 1](ours)
        kernel.py_func(pythons)
    assert ours[0] == pythons[0] != 0
