"""The options that all commands share, and the progress bar."""

import io
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from simt import cuda
from simt.cli import main
from simt.observers import progress

ROOT = Path(__file__).parents[2]
SMALL = ["gemm", "--shape", "9x7x5"]
RACY = """
    import numpy as np
    from numba import cuda

    @cuda.jit
    def count(total):
        total[0] += cuda.grid(1)

    count[2, 32](np.zeros(1))
"""


def python(code):
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)


def test_the_simulator_needs_neither_numba_nor_matplotlib():
    done = python(
        "import sys; sys.modules.update(numba=None, matplotlib=None, rich=None);"
        "from simt.cli import main; sys.exit(main(['gemm']))"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Right: all 3,500 elements" in done.stdout


@pytest.mark.parametrize(("language", "text"), [("ir", "barrier.block()"), ("NUMBA", "@cuda.jit")])
def test_emit_prints_the_kernel_and_runs_nothing(capsys, language, text):
    assert main([*SMALL, "--backend", "cuda", "--emit", language]) == 0
    printed = capsys.readouterr().out
    assert text in printed
    assert "Right" not in printed


def test_a_fault_still_gives_its_profile_and_its_page(tmp_path, capsys):
    script, page = tmp_path / "racy.py", tmp_path / "run.html"
    script.write_text(textwrap.dedent(RACY))
    assert main(["run", "--profile", "--html", str(page), "--block", "1", str(script)]) == 1
    printed = capsys.readouterr()
    assert "race on global array `total`" in printed.err
    assert "total[0] += cuda.grid(1)" in printed.out
    assert page.read_text("utf-8").lower().startswith("<!doctype html>")
    assert main(["run", "--no-check", str(script)]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--backend", "cuda", "--profile"], "come from the simulator"),
        (["--html", "missing/run.html"], "a folder that exists"),
        (["--block", "0"], "--html, which is missing"),
        (["--html", "run.html", "--block", "9,9"], "no block (9, 9)"),
        (["--emit", "ir", "--profile"], "runs nothing"),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert main([*SMALL, *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_a_later_launch_can_be_chosen_for_the_page(tmp_path):
    (script := tmp_path / "two.py").write_text(
        "from simt import cuda\n@cuda.jit\ndef idle():\n    x = 1\nidle[1, 1]()\nidle[8, 1]()\n"
    )
    options = ["--html", str(page := tmp_path / "run.html"), "--block", "5", "--launch", "1"]
    assert main(["run", *options, str(script)]) == 0
    assert "<title>idle, block 5" in page.read_text("utf-8")


def test_a_page_does_not_overwrite_a_script(tmp_path, capsys):
    (script := tmp_path / "mine.py").write_text("print(1)")
    assert main(["run", "--html", str(script), str(script)]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert script.read_text() == "print(1)"


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_sees_the_progress_bar(monkeypatch, terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    @cuda.jit
    def fill(a):
        a[cuda.grid(1)] = 1

    monkeypatch.setattr(sys, "stderr", stream := Stream())
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    fill[256, 256](np.zeros(65536))
    assert ("fill: 128 of 256 blocks" in stream.getvalue()) if terminal else not stream.getvalue()
