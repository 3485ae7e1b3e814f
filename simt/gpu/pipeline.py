"""Numba's compiler, without the passes that lowered source has no use for.

Our source has no closures, no dead branches and no array expressions, and each of its variables
keeps one type. Numba takes longer to find all that out than to do the rest of its work.
"""

import gc
from collections.abc import Callable
from typing import Any
from unittest import mock

from numba import cuda
from numba.cuda import compiler
from numba.cuda.core.compiler_lock import global_compiler_lock

NEEDED = (
    *("cuda_translate_bytecode", "fixup_args", "ir_processing", "generic_rewrites"),
    "nopython_type_inference",
    "ir_legalization",  # It ends variables' lives. Without that NVVM leaves some nests rolled.
    *("annotate_types", "create_library", "cuda_native_lowering", "cuda_backend"),
)


class _Lean(compiler.CUDACompiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes[:] = [each for each in pipeline.passes if each[0].name() in NEEDED]
        pipeline.finalize()
        return [pipeline]


def compile_ptx(function: Callable[..., None], signature: tuple[Any, ...], **options: Any) -> str:
    """Do what `cuda.compile_ptx` does, which has no argument for the choice of passes."""
    # Numba names a temporary by its variable and bytecode offset, so t at 2868 meets t2 at 868.
    code = function.__code__
    function.__code__ = code.replace(co_varnames=tuple(f"{name}_" for name in code.co_varnames))
    with global_compiler_lock, mock.patch.object(compiler, "CUDACompiler", _Lean):
        collecting = gc.isenabled()
        gc.disable()  # Numba makes many objects that all stay in use.
        try:
            return str(cuda.compile_ptx(function, signature, **options)[0])
        finally:
            if collecting:
                gc.enable()
