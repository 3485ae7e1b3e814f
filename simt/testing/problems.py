"""Test inputs as small values that print, compare and can be saved, and build their own arrays."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.kernels import SplitComplex
from simt.language.primitives import Number, typeof
from simt.launch import MAX_VECTOR_BYTES
from simt.testing.values import awkward_values, ordinary_values


def embed(
    array: NDArray[Any], order: tuple[int, ...], steps: tuple[int, ...], pad: int, start: int
) -> NDArray[Any]:
    """Copy an array into larger memory full of all-ones bytes, and return it as a view of that.

    `order` lists the axes from slowest to fastest. The fastest has `pad` spare elements, and the
    memory begins `start` elements past an aligned address.

    >>> embed(np.zeros((2, 3), np.int8), order=(1, 0), steps=(1, -1), pad=2, start=0).strides
    (1, -4)
    """
    extents = [array.shape[axis] * abs(steps[axis]) for axis in order]
    extents[-1:] = [extent + pad for extent in extents[-1:]]
    size_bytes, skip_bytes = int(np.prod(extents)) * array.itemsize, start * array.itemsize
    room = np.full(MAX_VECTOR_BYTES + skip_bytes + size_bytes, 0xFF, np.uint8)
    memory = room[-room.ctypes.data % MAX_VECTOR_BYTES + skip_bytes :][:size_bytes]
    whole: Any = memory.view(array.dtype).reshape(extents).transpose(np.argsort(order))
    spread = whole[(*(slice(None, None, step) for step in steps), ...)]
    view: NDArray[Any] = spread[(*map(slice, array.shape), ...)]
    view[...] = array
    return view


def relu(value: Number) -> Number:
    """An epilogue that needs only the value."""
    return value if value.real > 0 else typeof(value)(0)


def checkered(value: Number, row: Number, column: Number, batch: Number) -> Number:
    """An epilogue that shows whether each element was told its own place."""
    return -value if (row + 2 * column + batch) % 3 == 0 else value


EPILOGUES = {None: None, "relu": relu, "checkered": checkered}


class GemmKind(NamedTuple):
    """What selects a compiled kernel. Problems of one kind nearly always share theirs."""

    dtype: str = "float32"
    accumulate: str | None = None
    out_dtype: str = "float32"
    layouts: str = "NNN"  # of A, B and C: N is column-major, T row-major, S has no unit stride
    aligned: bool = False  # whether every row and column is made of whole 16-byte vectors
    form: str = "matrix"  # or a "batch" in one array, a "list", or complex "planes"
    tile: tuple[int, int, int] | None = None
    thread_shape: tuple[int, int, int] | None = None
    residue: str | None = None
    epilogue: str | None = None  # a key of EPILOGUES
    split: bool = False  # whether K is split
    tensor_cores: bool = False


class GemmProblem(NamedTuple):
    """One call of `simt.kernels.gemm`: `gemm(**problem.arguments())`."""

    kind: GemmKind
    m: int
    n: int
    k: int
    batch: int = 1
    split_k: int = 1
    alpha: float = 1
    beta: float = 0
    pad: int = 0  # spare vectors, or elements if not aligned, after each row or column
    backwards: bool = False  # whether the larger strides are negative
    in_place: bool = False  # whether `out` is `c`
    extremes: bool = False  # whether a few floats are NaN, infinite, huge or subnormal
    seed: int = 0

    def arguments(self) -> dict[str, Any]:
        """Build the matrices afresh, and return them with the options."""
        kind, (m, n, k) = self.kind, (self.m, self.n, self.k)
        a = self._matrix("a", (m, k), kind.dtype, kind.layouts[0])
        b = self._matrix("b", (k, n), kind.dtype, kind.layouts[1])
        c, d = (self._matrix(name, (m, n), kind.out_dtype, kind.layouts[2]) for name in "cd")
        return {
            "a": a,
            "b": b,
            "c": c,
            "out": c if self.in_place else d,
            "alpha": self.alpha,
            "beta": self.beta,
            "split_k": self.split_k,
            "tile": kind.tile,
            "thread_shape": kind.thread_shape,
            "residue": kind.residue,
            "accumulate": kind.accumulate,
            "epilogue": EPILOGUES[kind.epilogue],
            **({"tensor_cores": True} if kind.tensor_cores else {}),
        }

    def _matrix(self, name: str, shape: tuple[int, int], dtype: str, layout: str) -> Any:
        whole, key = (self.batch, *shape), (name, self.seed)
        if self.extremes and np.dtype(dtype).kind != "i":
            values = awkward_values(whole, dtype, key, share=0.2 / (self.k + 1))
        else:
            values = ordinary_values(whole, dtype, key)
        slow, fast = -1 if self.backwards else 1, 2 if layout == "S" else 1
        order, steps = (
            ((0, 2, 1), (1, fast, slow)) if layout == "N" else ((0, 1, 2), (1, slow, fast))
        )
        pad = self.pad * MAX_VECTOR_BYTES if self.kind.aligned else self.pad + 1
        place = partial(embed, order=order, steps=steps, pad=pad, start=1 - self.kind.aligned)
        match self.kind.form:
            case "list":
                return [place(matrix[None])[0] for matrix in values]
            case "planes":
                return SplitComplex(place(values.real)[0], place(values.imag)[0])
        return place(values) if self.kind.form == "batch" else place(values)[0]
