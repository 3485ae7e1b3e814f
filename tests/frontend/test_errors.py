"""Unsupported code is refused at the user's own line, with what to do instead."""

import random
import runpy
import textwrap
import traceback

import numpy as np
import pytest

import simt
from simt import cuda

PRELUDE = "import math, random, simt, numpy as np\nfrom simt import cuda\nTABLE = np.ones(4)\n"


def load(tmp_path, body, newline="\n", encoding="utf-8"):
    source = PRELUDE + "@cuda.jit\ndef kernel(a, n):\n" + textwrap.indent(body, "    ") + "\n"
    path = tmp_path / "lesson.py"
    path.write_text(source, encoding, newline=newline)
    return runpy.run_path(str(path))["kernel"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("try:  # here\n  pass\nexcept Exception:\n  pass", "`try` is not supported"),
        ("x = {1: 2}  # here", "a dict or set"),
        ("x = np.zeros(4)  # here", "`numpy.zeros` cannot be called"),
        ("a[0] = random.random()  # here", "xoroshiro128p_uniform_float32"),
        ("cuda.synchronize()  # here", "`synchronize` runs on the host"),
        ("cuda.jit(lambda: None)  # here", "runs on the host"),
        ("s = cuda.shared(4, 'f4')  # here", "`cuda.shared.array(shape, dtype)`"),
        ("a[0] = a[1] ^ 2  # here", "a power is written `**`"),
        ("a[0] = missing  # here", "name `missing` is not defined"),
        ("a[n / 2] = 1  # here", "an index must be an integer"),
        ("a[0, 1] = 1  # here", "has 2 indices"),
        ("a += 1  # here", "whole array"),
        ("a[0] = 1j  # here", "cannot convert complex128 to float64"),
        ("return 1  # here", "cannot return a value"),
        ("s = cuda.shared.array(n, 'f4')  # here", "must be known while compiling"),
        ("s = cuda.shared.array(13000, 'f4')\ns[0] = 1  # here", "the limit is 49,152"),
        ("s = cuda.local.array(2**40, 'f4')\ns[0] = 1  # here", "the limit is 524,288"),
        ("TABLE[0] = 1  # here", "constant in a kernel"),
        ("x = a if n else 1  # here", "a 1-D array of float64 or a number"),
        ("if n:\n  x = a\nelse:\n  x = (1, 2)\na[0] = x[0]  # here", "depending on the path"),
        ("for i in range(n):\n  total += a[i]  # here", "`total` is read before"),
        ("a[0] = x  # here\nx = 1", "`x` is read before"),
        ("def f(k):\n  return f(k - 1) if k else 0\na[0] = f(n)  # here", "recursion"),
        ("for i in simt.unroll(range(10**9)):  # here\n  pass", "the limit is 4,096"),
        ("x = simt.load_vector(a, 0, 4)  # here", "1, 2, 4, 8 or 16 bytes"),
        ("x, y = cuda.grid(3)  # here", "cannot unpack 3 values"),
        ("x = cuda.grid(4)  # here", "1, 2 or 3 axes"),
        ("x = cuda.threadIdx.w  # here", "no attribute `w`"),
        ("x = cuda.threadIdx * 2  # here", "not defined for"),
        ("cuda.syncthreads  # here", "write `cuda.syncthreads()`"),
        ("simt.dp4a(n, n, n)  # here", "write `c = simt.dp4a(a, b, c)`"),
        ("simt.mma((n,) * 4, (n, n), (0,) * 4)  # here", "they are thrown away"),
        ("i = threadIdx.x  # here", "write `cuda.threadIdx`"),
        ("i = cuda.threadidx.x  # here", "did you mean `threadIdx`"),
        ("a[cuda.threadIdx] = 1  # here", "add `.x`"),
        ("x = n < a.shape  # here", "as in `a.shape[0]`"),
        ("x = math.sqrt(a)  # here", "expected a number"),
        ("x = n & 1.5  # here", "not defined for int64 and float64"),
        ("cuda.atomic.add(a, 0)  # here", "missing a required argument"),
        ("assert a.ndim == 2, f'rank {a.ndim}'  # here", "assertion failed: rank 1"),
    ],
)
def test_the_cause_and_the_line_are_named(tmp_path, body, expected):
    with pytest.raises(simt.CompileError) as raised:
        load(tmp_path, body)[1, 1](np.zeros(4), 2)
    assert expected in str(raised.value)
    assert raised.value.location.user.text.endswith("# here")


def test_a_whole_message(tmp_path):
    body = "def länge(x):\n\treturn größe + a[x / 2]\ngröße = 1\na[0] = länge(n)"
    with pytest.raises(simt.CompileError) as raised:
        load(tmp_path, body, newline="\r\n", encoding="utf-8-sig")[1, 1](np.zeros(4), 2)
    assert str(raised.value) == (
        "an index must be an integer, but this one is float64\n"
        "  lesson.py:9, in kernel\n"
        "    a[0] = länge(n)\n"
        "           ^^^^^^^^\n"
        "  lesson.py:7, in länge\n"
        "    return größe + a[x / 2]\n"
        "                   ^^^^^^^^\n"
        "Try: divide with `//`, or cast with `int(...)`. A variable is also a float64 if one path "
        "gives\nit a float, or if paths mix uint64 and int64."
    )
    assert [frame.filename for frame in traceback.extract_tb(raised.tb)] == [__file__]


def test_a_function_without_source_says_so():
    namespace = {}
    exec("def kernel(a):\n    a[0] = 1", namespace)
    with pytest.raises(simt.CompileError, match="cannot find the source of `kernel`"):
        cuda.jit(namespace["kernel"])[1, 1](np.zeros(1))


def test_a_kernel_is_not_compiled_from_a_file_that_changed_since(tmp_path):
    kernel, a = load(tmp_path, "a[0] = 1"), np.zeros(1)
    load(tmp_path, "a[0] = 22")
    kernel[1, 1](a, 0)
    assert a[0] == 1


def test_lambdas_on_one_line_are_told_apart():
    first, second, third = (lambda x: x + 1), (lambda x: x * 10), (lambda: lambda x: -x)()

    @cuda.jit
    def kernel(out):
        out[0] = third(second(first(out[0])))

    out = np.ones(1)
    kernel[1, 1](out)
    assert out[0] == -20


def test_constexpr_is_the_way_to_run_python_while_compiling():
    @simt.constexpr
    def draw(seed):
        return random.Random(seed).random()

    @cuda.jit
    def kernel(out):
        out[0] = draw(3)

    out = np.zeros(1)
    kernel[1, 1](out)
    assert out[0] == draw(3)


def test_unpacking_an_array_of_another_length_is_a_fault_at_the_users_line():
    @cuda.jit
    def gray(image, out):
        r, g, b = image[0]
        out[0] = r + g + b

    with pytest.raises(simt.KernelFault, match=r"(?s)does not have 3 items.*r, g, b = image"):
        gray[1, 1](np.zeros((1, 4)), np.zeros(1))


def test_a_kernel_cannot_launch_another():
    @cuda.jit
    def child():
        pass

    @cuda.jit
    def parent():
        child[1, 1]()

    with pytest.raises(simt.CompileError, match="a kernel cannot launch another"):
        parent[1, 1]()
