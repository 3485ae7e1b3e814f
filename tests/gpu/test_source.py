"""Lowered source reads like the kernel it came from, and needs no Numba to write."""

import ast
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import simt
from simt import cuda, float32, int32, ir
from simt.gpu import compiler
from simt.gpu.source import listing, to_source

A = np.zeros(64, np.float32)


@cuda.jit(device=True)
def clamp(x, limit):
    if x > limit:
        return limit
    return x * x


@cuda.jit
def smooth(a, out, n):
    i = cuda.grid(1)
    total = float32(0)
    while i < a.size:
        total += clamp(a[i], a[i - 1])
        i += n
    out[cuda.threadIdx.x] = total


def code(kernel, *arguments):
    """The lowered function's statements, without comments."""
    function = ast.parse(to_source(kernel.compile(*arguments))).body[-1]
    return "\n".join(map(ast.unparse, function.body))


def test_each_line_knows_the_source_it_came_from():
    lines = listing(smooth.compile(A, A, 1))
    origins = {line.text.strip(): line.location.text.strip() for line in lines}
    assert origins["out[cuda.threadIdx.x] = total"] == "out[cuda.threadIdx.x] = total"
    assert origins["i = i + n"] == "i += n"
    assert not any("\n" in line.text for line in lines)


def test_an_early_return_needs_no_flag_and_a_while_keeps_its_test():
    source = code(smooth, A, A, 1)
    assert "while i < a_shape0:" in source
    assert "done" not in source and "break" not in source


def test_only_an_index_that_may_be_negative_is_wrapped():
    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        out[i] = a[i - 1]
        out[i] = simt.pointer(a)[i - 2]
        if 2 < i < a.size:
            out[i] = a[i - 3]
        for k in range(i, a.size, cuda.gridsize(1)):
            out[k] = a[(i - 4) % a.size]

    assert re.findall(r"\bwrap\(.*?\)", code(kernel, A, A)) == ["wrap(i - 1, a_shape0)"]


def test_only_loops_that_index_registers_are_unrolled():
    @cuda.jit
    def kernel(a, out):
        registers, too_many = cuda.local.array(8, float32), cuda.local.array(4096, float32)
        for plain in range(8):
            too_many[plain] = a[plain]
        for filling in range(8):
            registers[filling] = too_many[int32(a[filling])]
        place = 0
        for counting in range(4):
            out[counting] = registers[place]
            place += 2
        for choosing in range(3):
            out[choosing] += (a[0], a[5], a[9])[choosing]
        for data in range(64):
            out[data] += registers[int32(a[data])]
        for unknown in range(a.size):
            out[unknown] += registers[unknown % 8]

    unrolled = re.findall(r"for (\w+) in unrolled", code(kernel, A, A))
    assert unrolled == ["filling", "counting", "choosing"]


def test_an_assertion_that_cannot_fail_is_left_out():
    @cuda.jit
    def kernel(out):
        for i in range(4):
            assert 0 <= i < 4
            assert i < 3
            out[i] = i

    assert re.findall(r"if (.*):", code(kernel, A)) == ["not i < 3"]


def test_the_users_names_and_text_stay_names_and_text():
    @cuda.jit
    def select(cuda_, wrap, größe, t0):
        range, int64, λ = wrap[0], wrap[-1], größe * 2  # "quoted" \ and a trailing backslash \
        cuda_[t0 - 1] = range * range + int64 * int64 + λ * λ
        print("'\"\n{0} %s # ☃", range)

    kernel = replace(select.compile(A, A, 1.0, 1), name="<lambda> ☃\n")
    for register, name in zip(
        kernel.parameters, ("class", "ﬁ", "fi", "1st", "__debug__"), strict=False
    ):
        register.name = name
    function = ast.parse(to_source(kernel)).body[-1]
    assert len({argument.arg for argument in function.args.args}) == len(kernel.parameters)
    texts = [node.value for node in ast.walk(function) if isinstance(node, ast.Constant)]
    assert "'\"\n{0} %s # ☃" in texts
    pytest.importorskip("numba_cuda")
    compiler.to_binary(replace(kernel, name="größe", options={"lineinfo": True}))


def test_steps_leave_no_trace():
    kernel = smooth.compile(A, A, 1)
    step = ir.Step(kernel.location, ir.Scope({}, None), 0)
    stepped = replace(kernel, body=[each for s in kernel.body for each in (step, s)])
    assert to_source(stepped) == to_source(kernel)


def test_writing_source_needs_no_numba():
    script = """import sys
sys.modules["numba"] = sys.modules["llvmlite"] = None
from simt import ir
from simt.gpu.source import to_source
print(to_source(ir.Kernel("empty", ir.Location("k.py", 1, (0, 0), "k", False, None), (), [])))"""
    assert "def empty():" in subprocess.check_output([sys.executable, "-c", script], text=True)
