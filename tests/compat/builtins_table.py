"""Every operator and built-in on numbers, and the type that Numba's own inference gives each."""

import cmath
import functools
import math
import operator

import numpy as np

import simt
from simt.ir.types import SCALARS


def named(**modules):
    return [f"{module}.{name}" for module, names in modules.items() for name in names.split()]


CASTS = [f"types.{'boolean' if kind is simt.boolean else kind}" for kind in SCALARS]
UNARY = [
    *("abs", "round", "int", "float", "complex", "bool", *CASTS),
    *named(
        operator="neg pos invert not_",
        cuda="popc clz ffs brev cbrt",
        math="acos acosh asin asinh atan atanh ceil cos cosh degrees erf erfc exp exp2 expm1 fabs "
        "floor frexp gamma isfinite isinf isnan lgamma log log10 log1p log2 modf radians sin sinh "
        "sqrt tan tanh trunc",
        cmath="acos asin asinh atan atanh cos exp isfinite isinf isnan log sin sqrt tan",
        np="sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh log log2 log10 "
        "deg2rad degrees isnan conjugate invert logical_not",
    ),
]
BINARY = [
    *("min", "max", "round", "divmod", "pow", "complex"),
    *named(
        operator="add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor "
        "lt le gt ge eq ne",
        math="atan2 copysign fmod hypot ldexp nextafter pow remainder",
        cmath="log",
        np="arctan2 hypot divide maximum fmin greater not_equal logical_and bitwise_xor left_shift",
    ),
]

# Numba infers a type for these on complex operands. We refuse them, as Python does.
NEED_REAL_OPERANDS = ("min", "max", "np.maximum", "np.fmin", "np.greater")


def namespace(cuda, types):
    modules = {"math": math, "cmath": cmath, "operator": operator, "np": np}
    return {"__name__": "expression", **modules, "cuda": cuda, "types": types}


@functools.cache
def numba():
    """Numba's `cuda`, its types, and the context that infers them."""
    from numba import cuda
    from numba.cuda import types
    from numba.cuda.descriptor import cuda_target

    cuda_target.target_context.refresh()
    return cuda, types, cuda_target.typing_context


def to_numba(kind):
    return getattr(numba()[1], "boolean" if kind is simt.boolean else kind.name)


def from_numba(kind):
    """One of our types, or a tuple of them."""
    if isinstance(kind, numba()[1].BaseTuple):
        return tuple(map(from_numba, kind))
    return simt.types.scalar(numba()[1].unliteral(kind).name)


@functools.cache
def callee(name):
    cuda, types, context = numba()
    if name.startswith("cuda."):
        return context.resolve_getattr(types.Module(cuda), name.removeprefix("cuda."))
    return context.resolve_value_type(eval(name, namespace(cuda, types)))


def inferred(name, operands):
    """The type of `name(*operands)` under Numba, or None if it is not defined."""
    from numba.core.errors import NumbaError
    from numba.core.target_extension import target_override
    from numba.cuda.core.errors import NumbaError as NumbaCudaError

    if any(kind.kind == "c" for kind in operands):
        if name in NEED_REAL_OPERANDS or (name == "complex" and len(operands) == 2):
            return None
        if name in CASTS and "complex" not in name and name != "types.boolean":
            return None  # Numba finds this out only after inference.
    try:
        with target_override("cuda"):
            found = numba()[2].resolve_function_type(
                callee(name), tuple(map(to_numba, operands)), {}
            )
    except NumbaError, NumbaCudaError:
        return None
    return found and from_numba(found.return_type)


def lowers(name, operands):
    """Whether Numba can also generate code for what it has inferred a type for."""
    if name == "cuda.ffs":
        return operands[0].kind in "iu" and operands[0].bitwidth >= 32
    needs_another_float = name.startswith("np.") or name in ("bool", "types.boolean")
    return not (needs_another_float and simt.float16 in operands)
