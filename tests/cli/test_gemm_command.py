"""`simt gemm` runs each member of the family, and its verdict can be trusted."""

import argparse
import shlex

import pytest

from simt.cli import gemm as command
from simt.kernels import GemmPlan


def run(line):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(shlex.split(line)))


def test_with_no_arguments_it_explains_a_ragged_gemm(capsys):
    assert run("") == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "SGEMM 70x50x37 (MxNxK), layout NN, float32"
    assert "3 x 2 blocks of 64 threads" in lines[1]
    # Thread 5 reads k = 0, 2, 4 and 6 of row 5 of A, and the residue ends at k = 5.
    assert "5 (5, 0) 1111 1110 (5, 0) 1110 0000" in [" ".join(line.split()) for line in lines]
    assert lines[-1].startswith("Right: all 3,500 elements")


@pytest.mark.parametrize(
    "line",
    [
        "--shape 33 x 17 x 9 --tile 32X32X8 --layout nn",
        "--shape 0x5x5",
        "--shape 5\N{MULTIPLICATION SIGN}5\N{MULTIPLICATION SIGN}0 --beta 2",
        "--dtype int8 --out-dtype int8 --alpha 0.7 --beta 1 --bias-relu",
        "--dtype INT8 --alpha 100000 --layout 'T N'",
        "--dtype float16 --accumulate float16 --residue last",
        "--dtype complex64 --batch 2",
        "--batch 2 --batch-list --split-k 3",
        "--tensor-cores --layout TN --split-k auto",
    ],
)
def test_options_reach_the_family(line, capsys):
    assert run(line) == 0
    assert "Right: all" in capsys.readouterr().out


@pytest.mark.parametrize(("line", "error"), [("", 0.001), ("--dtype int8 --layout TN", 1)])
def test_one_wrong_element_fails_the_run(line, error, monkeypatch, capsys):
    right = GemmPlan.run

    def wrong(plan):
        right(plan)[3, 4] += error

    monkeypatch.setattr(GemmPlan, "run", wrong)
    assert run(line) == 1
    assert "WRONG: 1 of 3,500 elements differ from numpy's. The first is D[3, 4]" in (
        capsys.readouterr().out
    )


def test_rounding_does_not_excuse_zeros_even_in_long_sums_of_float16(monkeypatch):
    monkeypatch.setattr(GemmPlan, "run", lambda plan: plan.out.fill(0))
    assert run("--shape 8x8x3000 --dtype float16 --accumulate float16") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--shape 70x50", "--shape takes three whole numbers"),
        ("--shape 1,024x512", "--shape takes three whole numbers"),
        ("--shape 99999x99999x9", "the limit is"),
        ("--tile 50x50x8", "cannot work"),
        ("--out-dtype int8", "is float32, not int8"),
        ("--tensor-cores --dtype float32", "tensor cores multiply float16 or int8"),
        ("--seed -1", "--seed is 0 or more"),
        ("--batch-list", "needs --batch"),
    ],
)
def test_a_wrong_call_exits_with_2_and_one_line(line, message, capsys):
    assert run(line) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
