"""From source to PTX and on to machine code, for a GPU that need not be present."""

import functools
import os
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simt import ir
from simt.errors import BackendError, CompileError
from simt.gpu import cache
from simt.gpu.source import to_source

type Capability = tuple[int, int]  # a GPU's generation: (9, 0) is an H100


class Binary(NamedTuple):
    """A kernel's machine code, and its name in there."""

    entry: str
    cubin: bytes


@functools.cache
def numba_cuda() -> Any:
    """Import `numba.cuda`, or say why it could not compile anything."""
    install = "pip install '.[gpu]', in simt's folder"
    if sys.version_info >= (3, 15):
        install += ", under Python 3.14, the latest that numba-cuda is built for"
    try:
        metadata.version("numba-cuda")
        if np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0":
            raise BackendError(
                f"numba-cuda cannot compile under numpy {np.__version__}. "
                "Try: pip install 'numpy<2.5'"
            )
        from numba import config, cuda
    except ImportError as error:
        why = "" if isinstance(error, metadata.PackageNotFoundError) else f" ({error})"
        raise BackendError(f"the cuda back end needs numba-cuda{why}. Try: {install}") from None
    if config.ENABLE_CUDASIM:
        raise BackendError(
            "NUMBA_ENABLE_CUDASIM is set, which replaces Numba's compiler and the GPU with Numba's "
            "simulator. Try: unset it, or use the sim back end"
        )
    if not cuda.cudadrv.nvvm.is_available():
        raise BackendError(f"numba-cuda cannot find NVIDIA's compiler, NVVM. Try: {install}")
    return cuda


def to_ptx(kernel: ir.Kernel, cc: Capability = (9, 0)) -> str:
    """Compile a kernel to PTX, NVIDIA's portable assembly."""
    return _compile(kernel, to_source(kernel), cc)


def to_binary(kernel: ir.Kernel, cc: Capability = (9, 0)) -> Binary:
    """Compile a kernel to machine code, or find that in the cache."""
    source = to_source(kernel)

    def build() -> bytes:
        ptx = _compile(kernel, source, cc)
        entry: str = re.findall(r"\.entry ([^\s(]+)", ptx)[0]
        return entry.encode() + b"\n" + _assemble(kernel, ptx, cc)

    stored = cache.fetch(cache.path(".bin", source, tuple(cc), _toolchain()), build)
    entry, _, cubin = stored.partition(b"\n")
    return Binary(entry.decode(), cubin)


def is_cooperative(kernel: ir.Kernel) -> bool:
    """Tell whether the whole grid waits at a barrier, and so must be resident at once."""
    return any(isinstance(s, ir.Barrier) and s.scope == "grid" for s in ir.walk(kernel.body))


def _has_lines(kernel: ir.Kernel) -> bool:
    return bool(kernel.options.get("lineinfo") or kernel.options.get("debug"))


def _compile(kernel: ir.Kernel, source: str, cc: Capability) -> str:
    numba_cuda()
    from simt.gpu import pipeline

    file = cache.path(".py", source)
    if _has_lines(kernel):  # A profiler looks for the lines in this file.
        cache.write(file, source.encode())
    try:
        code = compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        if "too many" not in error.msg:
            raise
        raise CompileError(
            f"with its calls inlined, this kernel is nested too deeply for Numba: {error.msg}",
            "merge some of the loops or conditions",
            kernel.location,
        ) from None
    module: dict[str, Any] = {"__name__": "simt"}
    exec(code, module)
    *_, dispatcher = module.values()
    function, given = dispatcher.py_func, dispatcher.targetoptions
    options = {key: given.get(key) for key in ("fastmath", "lineinfo", "launch_bounds")}
    signature = tuple(function.__annotations__.values())
    ptx = pipeline.compile_ptx(function, signature, cc=tuple(cc), debug=False, **options)
    return re.sub(r"(neg|abs)\.s16\s+(%\w+), (%\w+);", _wrapping, ptx)


def _wrapping(instruction: re.Match[str]) -> str:
    """NVIDIA's assembler lets `neg.s16` and `abs.s16` turn -32768 into 32768. Avoid them."""
    name, target, x = instruction.groups()
    last = f"max.s16 {target}, {x}, minus" if name == "abs" else f"mov.b16 {target}, minus"
    return f"{{ .reg .b16 minus; not.b16 minus, {x}; add.s16 minus, minus, 1; {last}; }}"


def _assemble(kernel: ir.Kernel, ptx: str, cc: Capability) -> bytes:
    from cuda.bindings.nvjitlink import nvJitLinkError
    from numba.cuda.cudadrv import driver, libs

    linker = driver._Linker(kernel.options.get("max_registers"), _has_lines(kernel), cc)
    linker.add_ptx(ptx.encode())
    if is_cooperative(kernel):
        linker.add_file_guess_ext(libs.get_cudalib("cudadevrt", static=True))
    try:
        return bytes(linker.complete().code)
    except nvJitLinkError as error:
        raise BackendError(
            f"cannot assemble `{kernel.name}` for sm_{cc[0]}{cc[1]}: {error}"
        ) from None


@functools.cache
def _toolchain() -> tuple[object, ...]:
    """All that the machine code depends on, besides the source and the GPU."""
    numba_cuda()
    from cuda.bindings import nvjitlink, nvvm

    return (
        sys.version,
        [metadata.version(name) for name in ("numba", "numba-cuda", "llvmlite")],
        (nvvm.version(), nvjitlink.version()),
        sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_")),
        [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))],
    )
