"""`simt run` runs a script written for Numba as Python would."""

import builtins
import subprocess
import sys
from pathlib import Path

import pytest

import simt
from simt.cli import main

HELPER = """\
from numba import njit

@njit
def square(x):
    return x * x
"""

SCRIPT = """\
import sys
import warnings

import numba.cuda
import numpy as np
from numba import config, cuda, float32, void
from numba.core.errors import NumbaPerformanceWarning
from numba.cuda.cudadrv.devicearray import DeviceNDArray
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_next
from the_scripts_helper import square

config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
warnings.filterwarnings("ignore", category=NumbaPerformanceWarning)

@cuda.jit(void(float32[:]))
def größe(out):
    é = numba.cuda.threadIdx.x
    out[é] = square(numba.float32(é))

@cuda.jit
def draw(states, out):
    out[0] = xoroshiro128p_next(states, 0) % numba.uint64(100)

if __name__ == "__main__":
    out = cuda.device_array(4, np.float32)
    größe[1, 4](out)
    draw[1, 1](create_xoroshiro128p_states(1, seed=1), out)
    print(out.copy_to_host().tolist(), isinstance(out, DeviceNDArray), square(5), sys.argv[1:])
    sys.exit(7)
"""
OUTPUT = "[14.0, 1.0, 4.0, 9.0] True 25 ['--profile', 'two words']\n"


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "the_scripts_helper.py").write_text(HELPER)
        (tmp_path / "my script.py").write_bytes(text.encode(encoding))
        return str(tmp_path / "my script.py")

    yield write
    sys.modules.pop("the_scripts_helper", None)


def test_a_script_runs_with_its_modules_arguments_and_status(save, capsys, backend):
    before = builtins.__import__, sys.argv, list(sys.path), sys.modules["__main__"]
    assert main(["run", "--backend", backend, save(SCRIPT), "--profile", "two words"]) == 7
    assert capsys.readouterr().out == OUTPUT
    assert before == (builtins.__import__, sys.argv, sys.path, sys.modules["__main__"])


def test_it_needs_no_numba_and_may_be_saved_on_windows(save):
    script = save(SCRIPT.replace("\n", "\r\n").replace("    ", "\t"), "utf-8-sig")
    hide_numba = "import sys; sys.modules['numba'] = None"
    start = f"{hide_numba}; from simt.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", start, "run", script, "--profile", "two words"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(simt.__file__).parents[1]
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, OUTPUT, "")


WORKERS = """\
import multiprocessing
import numpy as np
from numba import cuda

@cuda.jit
def triple(a):
    a[0] *= 3

def work(x):
    triple[1, 1](a := np.array([x]))
    return int(a[0])

if __name__ == "__main__":
    for method in {None, "spawn"}:
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(work, [1, 2]))
"""


def test_the_scripts_worker_processes_get_our_cuda_too(save):
    command = [sys.executable, "-m", "simt", "run", save(WORKERS)]
    root = Path(simt.__file__).parents[1]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=100)
    assert (done.stdout, done.stderr) == ("[3, 6]\n" * 2, "")


@pytest.mark.gpu
def test_a_fresh_process_gives_the_script_our_cuda_and_the_back_end_numbas(save):
    command = [sys.executable, "-m", "simt", "run", "--backend", "cuda", save(SCRIPT), "--profile"]
    root = Path(simt.__file__).parents[1]
    done = subprocess.run([*command, "two words"], capture_output=True, text=True, cwd=root)
    assert (done.returncode, done.stdout) == (7, OUTPUT), done.stderr


def test_the_back_end_still_imports_the_real_numba(save, capsys):
    pytest.importorskip("numba_cuda")
    script = SCRIPT.replace("sys.exit(7)", "print(*größe.inspect_asm().values())")
    assert main(["run", save(script)]) == 0
    assert "st.global.f32" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("größe[1, 5](out)", "out-of-bounds access to global array `out` in größe"),
        ("größe[1.5, 4](out)", "the grid must be an integer"),
        ("out.copy_to_device(np.ones(4))", "TypeError: cannot copy between dtypes"),
        ("open('no such file')", "FileNotFoundError"),
        ("from numba.cuda import declare_device", "`cuda.declare_device` is not supported"),
        ("numba.guvectorize([], '()->()', target='cuda')", "does not support guvectorize"),
        ("def (", "SyntaxError"),
    ],
)
def test_a_failure_shows_the_scripts_frames_and_none_of_ours(line, message, save, capsys):
    assert main(["run", save(SCRIPT.replace("sys.exit(7)", line))]) == 1
    report = capsys.readouterr().err
    assert message in report
    assert f'my script.py", line {SCRIPT.count(chr(10))}' in report
    assert report.count('File "') == 1


@pytest.mark.parametrize(("code", "status", "message"), [("", 0, ""), ("'bad'", 1, "bad\n")])
def test_an_exit_without_a_number_is_pythons(code, status, message, save, capsys):
    assert main(["run", save(f"raise SystemExit({code})")]) == status
    assert capsys.readouterr().err == message


def test_a_missing_script_is_a_wrong_call(tmp_path, capsys):
    assert main(["run", str(tmp_path / "absent.py")]) == 2
    assert "absent.py" in capsys.readouterr().err
