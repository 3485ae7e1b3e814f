"""`@vectorize(signatures, target="cuda")`: a function of numbers, applied by a thread each."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simt.ir.types import Signature, scalar
from simt.language.primitives import Array, Number
from simt.language.promotion import best_signature
from simt.language.reductions import Indices
from simt.language.threads import grid
from simt.runtime.kernel import jit
from simt.runtime.memory import device_array, is_cuda_array
from simt.runtime.signatures import read


@jit
def elementwise(function: Any, out: Array, operands: tuple[Any, ...]) -> None:
    """Fill one element of `out`, broadcasting the operands as numpy does."""
    if grid(1) < out.size:
        index = Indices(out.shape)[grid(1)]
        out[index] = function(*[_element(operand, index) for operand in operands])


def _element(operand: Any, index: tuple[Number, ...]) -> Number:
    if not isinstance(operand, np.ndarray):
        return operand
    own = zip(index[len(index) - operand.ndim :], operand.shape, strict=True)
    return operand[tuple(0 if extent == 1 else at for at, extent in own)]


class UFunc:
    """Gives a device array if any operand is one, and otherwise a numpy array."""

    def __init__(self, function: Callable[..., Number], declared: Sequence[Any]) -> None:
        functools.update_wrapper(self, function)
        self._functions = {each: jit(each, device=True)(function) for each in map(read, declared)}

    def __call__(self, *operands: Any, out: Any = None, stream: Any = 0) -> Any:
        """Apply the function. `out` may also follow the operands."""
        count = len(next(iter(self._functions)).args)
        if out is None and len(operands) == count + 1:
            operands, out = operands[:-1], operands[-1]
        if len(operands) != count:
            raise TypeError(f"this function takes {count} operands, not {len(operands)}")
        operands = tuple(x if is_cuda_array(x) else np.asarray(x)[()] for x in operands)
        signature = self._choose(operands)
        shape = np.broadcast_shapes(*(tuple(operand.shape) for operand in operands))
        if out is not None and tuple(out.shape) != shape:
            raise ValueError(f"the result has shape {shape}, but `out` has {out.shape}")
        result = device_array(shape, signature.return_type, stream=stream) if out is None else out
        elementwise.forall(result.size, stream=stream)(self._functions[signature], result, operands)
        if out is None and not any(map(is_cuda_array, operands)):
            return result.copy_to_host()
        return result

    def _choose(self, operands: Sequence[Any]) -> Signature:
        """Numbers are cast, and arrays only if nothing is lost."""
        given = [scalar(operand.dtype) for operand in operands]
        fitting = [
            signature
            for signature in self._functions
            if all(
                not x.shape or np.can_cast(x.dtype, scalar(kind).dtype)
                for x, kind in zip(operands, signature.args, strict=True)
            )
        ]
        if not fitting:
            raise TypeError(f"no signature of this function takes {', '.join(map(str, given))}")
        arrays = [kind if x.shape else None for x, kind in zip(operands, given, strict=True)]
        return best_signature(fitting, arrays if any(arrays) else given)


def vectorize(signatures: Any, target: str = "cuda", **options: Any) -> Callable[..., UFunc]:
    """Make a function of numbers into one of arrays, given signatures that name its result."""
    declared = signatures if isinstance(signatures, list | tuple) else [signatures]
    if not declared or any(read(each).return_type is None for each in declared):
        raise TypeError('vectorize needs signatures with a result, such as "float32(float32)"')
    return lambda function: UFunc(function, declared)
