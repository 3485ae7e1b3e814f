"""How large a stepper page is, and how long it takes to make, to open and to seek.

    python -m benchmarks.stepper

Making and seeking are CPU time, and opening is by the clock. Each seek changes both the step and
the thread, at random. Each time is the best of a few rounds, but for the "first" seeks: those are
the first round alone, on a page just opened, with whatever else the machine was doing.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import simt
import simt.viz
from simt.kernels import gemm
from tests.stepper.chromium import LAPTOP, chromium, show
from tests.stepper.gathers import gather, random_gather

ROUNDS = 5

# An even sample of the steps, and the first of those that touch memory.
STEPS = """() => {
  const { length, memory } = stepper.state.run;
  const touching = Object.values(memory.groups).flatMap((groups) => groups.slice(0, 50));
  const sample = Array.from({ length: 100 }, (_, i) => Math.floor((i * length) / 100));
  return [...sample, ...touching.map((group) => group.step)];
}"""
SEEK = """([step, thread]) => new Promise((done) => {
  stepper.update({ step, thread });
  requestAnimationFrame(() => setTimeout(done));
})"""


def seek_milliseconds(tab, threads):
    """The CPU time of the page's own thread for each seek: script, style, layout and paint."""
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration") * 1000

    random = np.random.default_rng(0)
    for step in random.permutation(tab.evaluate(STEPS)).tolist():
        start = busy()
        tab.evaluate(SEEK, [step, int(random.integers(threads))])
        yield busy() - start


def command(*options):
    """The whole of `simt gemm --html`, Python's start included."""

    def make(path):
        arguments = [sys.executable, "-m", "simt", "gemm", *options, "--html", path]
        subprocess.run(arguments, check=True, capture_output=True)

    return make


def long_trace(path):
    with simt.trace() as trace:
        gather[1, 256](*random_gather())
    simt.viz.stepper(trace).save(path)


def cpu_seconds(action, *args):
    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = used()
    action(*args)
    return used() - start


def cost_to_other_blocks():
    a, b = np.ones((2048, 32), np.float32), np.ones((32, 2048), np.float32)

    def traced():
        with simt.trace():
            gemm(a, b)

    for name, action in {"plain": lambda: gemm(a, b), "traced": traced}.items():
        action()  # to compile
        print(f"2048x2048x32 SGEMM, {name}: {cpu_seconds(action):.2f} s")


CASES = {
    "SGEMM 70x50x37": command("--shape", "70x50x37"),
    "IGEMM 70x50x37": command("--shape", "70x50x37", "--dtype", "int8"),
    "SGEMM, 128x128x8 tile": command("--shape", "250x250x37", "--tile", "128x128x8"),
    "IGEMM, 128x128x32 tile": command("--shape=250x250x70", "--tile=128x128x32", "--dtype=int8"),
    "random gathers": long_trace,
}


def main():
    seek = "seek ms: median   most   first: median    95%"
    print(f"{'':24}threads   steps     MB  make s  open s  {seek}")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for name, make in CASES.items():
            path, tab = Path(folder, "page.html"), browser.new_page(viewport=LAPTOP)
            making = min(cpu_seconds(make, path) for _ in range(ROUNDS))
            start = time.perf_counter()
            show(tab, path)
            opening = time.perf_counter() - start
            threads, steps = tab.evaluate("[stepper.state.run.threads, stepper.state.run.length]")
            seeks = [[*seek_milliseconds(tab, threads)] for _ in range(ROUNDS)]
            median, most = np.percentile(np.min(seeks, axis=0), [50, 100])
            first, nearly_all = np.percentile(seeks[0], [50, 95])
            print(
                f"{name:24}{threads:7}{steps:8}{path.stat().st_size / 1e6:7.2f}{making:8.2f}"
                f"{opening:8.2f}{median:17.1f}{most:7.1f}{first:16.1f}{nearly_all:7.1f}"
            )
            tab.close()
    cost_to_other_blocks()


if __name__ == "__main__":
    main()
