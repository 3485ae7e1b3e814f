"""Time simt's GEMMs beside cuBLAS on a GPU, and check their results.

    python benchmarks/gemm_gpu.py                                   # the standard table
    python benchmarks/gemm_gpu.py "float32 NT 4096x4096x4096 tile=128x128x16 thread_shape=8x8x16"

cuBLAS is called through PyTorch with TF32 off. It uses tensor cores for float16, float64 and int8,
the last at full speed only in layout TN. A time is the median of several rounds on random data, by
CUDA events, and leaves out the host's share. Kernels are compiled first, on all cores at once.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

import simt
from simt.gpu.compiler import to_binary
from simt.kernels import gemm, plan_gemm
from simt.kernels.gemm_choice import choose_types

LAYOUTS = ("NN", "NT", "TN", "TT")
FAMILIES = ("float32", "int8", "float16 tensor_cores", "int8 tensor_cores")
CASES = [
    *(f"{family} {layout} 4096x4096x4096" for family in FAMILIES for layout in LAYOUTS),
    *(
        f"{family} TN {size}"
        for size in ("1024x1024x1024", "4097x4095x4093")
        for family in FAMILIES
    ),
    *(
        f"{family} {problem}"
        for family in ("float32", "float16 tensor_cores")
        for problem in (
            "NN 65536x32x1024",
            "NN 32x65536x1024",
            "NN 16384x16384x32",
            "NN 128x128x128 batch=1024",
            "NN 4096x1x4096",
            "NN 256x256x8192",
            "TN 128x128x65536",
            "TN 128x128x65536 split_k=auto",
        )
    ),
    "float64 NT 4096x4096x4096",
    "float16 NT 4096x4096x4096",
    "complex64 NT 2048x2048x2048",
]
ROUNDS, CALLS = 5, 5


class Case(NamedTuple):
    dtype: str
    layout: str
    size: tuple
    batch: tuple
    options: dict

    @staticmethod
    def parse(text):
        def value(word):
            return tuple(map(int, word.split("x"))) if "x" in word else int(word)

        dtype, layout, size, *rest = text.replace(" tensor_cores", "").split()
        pairs = (word.split("=") for word in rest)
        options = {key: word if word.isidentifier() else value(word) for key, word in pairs}
        options["tensor_cores"] = "tensor_cores" in text
        batch = (options.pop("batch"),) if "batch" in options else ()
        return Case(dtype, layout, value(size), batch, options)

    def matrices(self, make):
        """A and B in the case's layout, and a column-major D."""
        m, n, k = self.size
        dtypes = self.dtype, self.dtype, "int32" if self.dtype == "int8" else self.dtype
        return [
            make((*self.batch, *shape), dtype)
            if layout == "T"
            else make((*self.batch, *shape[::-1]), dtype).mT
            for shape, dtype, layout in zip(
                ((m, k), (k, n), (m, n)), dtypes, self.layout + "N", strict=True
            )
        ]


def tile_cases():
    """Each default tile on a full GPU. `kernels/gemm_choice.py` holds the rates that these give."""
    for family in ("float32", "float64", "complex64", "int8", "float16 tensor_cores"):
        kinds = choose_types(np.dtype(family.split()[0]), None, None, "tensor_cores" in family)
        for tile, share, _ in kinds.tilings:
            yield f"{family} NN 4096x4096x4096 tile={tile} thread_shape={share}"


def compile_case(text, capability):
    """Fill the cache on disk. Host arrays stand in, so no GPU is needed."""
    case, start = Case.parse(text), time.process_time()
    a, b, d = case.matrices(np.empty)
    calls = plan_gemm(a, b, out=d, **case.options).calls
    binaries = [to_binary(call.compile(), capability) for call in calls]
    return binaries[0], time.process_time() - start


def resources(binary):
    """A thread's registers, and its bytes of local memory, spills included."""
    from cuda.bindings import driver

    def checked(status, value):
        if status != driver.CUresult.CUDA_SUCCESS:
            raise RuntimeError(status)
        return value

    module = checked(*driver.cuModuleLoadData(binary.cubin))
    function = checked(*driver.cuModuleGetFunction(module, binary.entry.encode()))
    names = driver.CUfunction_attribute
    wanted = names.CU_FUNC_ATTRIBUTE_NUM_REGS, names.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
    return [checked(*driver.cuFuncGetAttribute(name, function)) for name in wanted]


def seconds_on_gpu(torch, call):
    call()
    rounds = []
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(10_000_000)  # cycles, during which the host queues the calls
        start.record()
        for _ in range(CALLS):
            call()
        end.record()
        end.synchronize()
        rounds.append(start.elapsed_time(end) / 1e3 / CALLS)
    return statistics.median(rounds)


def measure(torch, text, binary, compile_seconds):
    """Print one row of the table, and return whether the result was right."""

    def random(shape, name):
        dtype = getattr(torch, name)
        if name.startswith("int"):
            return torch.randint(-128, 128, shape, dtype=dtype, device="cuda")
        return torch.randn(shape, dtype=dtype, device="cuda")

    case = Case.parse(text)
    a, b, d = case.matrices(random)
    operations = (8 if a.is_complex() else 2) * d.numel() * case.size[2] / 1e12
    ours = operations / seconds_on_gpu(torch, lambda: gemm(a, b, out=d, **case.options))

    wide = torch.complex128 if a.is_complex() else torch.float64
    exact = a.to(wide) @ b.to(wide)
    error = ((d.to(wide) - exact).abs().max() / exact.abs().max()).item()
    allowed = {"int8": 0, "float16": 1e-3, "float64": 1e-12, "complex128": 1e-12}
    right = error <= allowed.get(case.dtype, 5e-5)

    peer = torch._int_mm if case.dtype == "int8" else torch.matmul
    try:
        theirs = operations / seconds_on_gpu(torch, lambda: peer(a, b))
    except RuntimeError:  # cuBLAS takes int8 only in some layouts and sizes.
        theirs = float("nan")
    traits = plan_gemm(a, b, out=d, **case.options).traits
    registers, local_bytes = resources(binary)
    print(
        f"| {text} | {traits.tile} | {traits.thread_shape} | {ours:.1f} | {theirs:.1f} "
        f"| {ours / theirs:.0%} | {registers} | {local_bytes} | {compile_seconds:.1f} "
        f"| {error:.0e}{'' if right else ' WRONG'} |",
        flush=True,
    )
    return right


def host_microseconds(torch):
    """What a small GEMM costs the host: called again as it was, and with a new alpha each time."""
    a, b, d = torch.randn((3, 64, 64), device="cuda")
    gemm(a, b, out=d)
    for alphas in [1] * 200, range(2, 202):
        start = time.perf_counter()
        for alpha in alphas:
            gemm(a, b, alpha=alpha, out=d)
        yield (time.perf_counter() - start) / len(alphas) * 1e6


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", default=CASES, help="DTYPE [tensor_cores] LAYOUT MxNxK [NAME=VALUE]"
    )
    parser.add_argument("--tiles", action="store_true", help="time each default tile instead")
    args = parser.parse_args()
    cases = list(tile_cases()) if args.tiles else args.cases

    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.manual_seed(0)
    capability = torch.cuda.get_device_capability()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        compiled = list(pool.map(compile_case, cases, [capability] * len(cases)))

    print(f"{torch.cuda.get_device_name()}. Rates are 10^12 operations a second, 2 a multiply-add.")
    columns = "case, tile, thread, simt, cuBLAS, ratio, registers, local bytes, compile s, error"
    print(f"\n| {columns.replace(',', ' |')} |\n{'|---' * len(columns.split(','))}|")
    with simt.backend("cuda"):
        right = [measure(torch, text, *each) for text, each in zip(cases, compiled, strict=True)]
        repeated, new = host_microseconds(torch)
    print(f"\nA call takes the host {new:.0f} microseconds, or {repeated:.0f} if it is a repeat.")
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
