"""`mma` and `ldmatrix`: gather each warp's matrices from its lanes, and deal the results out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.ir import WARP_SIZE
from simt.ir.fragments import fragment_layout, multiply_accumulate
from simt.ir.ops import WarpOp

_INPUTS: dict[WarpOp, Any] = {
    WarpOp.MMA_FLOAT16: np.dtype(np.float16),
    WarpOp.MMA_INT8: np.dtype(np.int8),
}
OPS = (*_INPUTS, WarpOp.LDMATRIX, WarpOp.LDMATRIX_TRANSPOSED)


def evaluate(op: WarpOp, operands: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Run an op for all warps. Operands and results are (blocks, threads)."""
    blocks, threads = operands[0].shape
    whole = threads - threads % WARP_SIZE  # A partial warp is not taking part.
    registers = [each[:, :whole].reshape(-1, WARP_SIZE) for each in operands]
    dealt = _mma(_INPUTS[op], registers) if op in _INPUTS else _ldmatrix(op, registers)
    results = np.zeros((len(dealt), blocks, threads), dealt.dtype)
    results[:, :, :whole] = dealt.reshape(-1, blocks, whole)
    return list(results)


def _matrix(operand: str, registers: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Put one operand together, as (rows, columns, warps)."""
    layout = fragment_layout(operand, dtype.itemsize)
    elements = np.stack(registers, axis=2).view(dtype).reshape(-1, *layout.rows.shape)
    matrix = np.empty((*layout.shape, len(elements)), dtype)
    matrix[layout] = elements.transpose(1, 2, 3, 0)
    return matrix


def _mma(dtype: np.dtype[Any], registers: list[NDArray[Any]]) -> NDArray[Any]:
    a, b = _matrix("A", registers[:4], dtype), _matrix("B", registers[4:6], dtype)
    d = multiply_accumulate(a, b, _matrix("C", registers[6:], registers[6].dtype))
    return np.asarray(d[fragment_layout("C")][:, :, 0].transpose(1, 2, 0))


def _ldmatrix(op: WarpOp, registers: list[NDArray[Any]]) -> NDArray[Any]:
    matrices = np.stack(registers, axis=2).view(np.uint16).reshape(-1, 4, 8, 8)
    if op is WarpOp.LDMATRIX_TRANSPOSED:
        matrices = np.ascontiguousarray(matrices.mT)
    # In row-major order, a matrix's 32 words go to the 32 lanes.
    return matrices.view(np.uint32).reshape(-1, 4, WARP_SIZE).transpose(1, 0, 2)
