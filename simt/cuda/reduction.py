"""`@cuda.reduce`: a whole array folded by one function of two numbers, in two launches."""

from collections.abc import Callable
from typing import Any

from simt.language.memory import shared
from simt.language.primitives import Array, Number
from simt.language.threads import blockIdx, grid, gridsize, syncthreads, threadIdx
from simt.runtime.kernel import jit
from simt.runtime.memory import device_array

THREADS = 256


@jit
def fold(combine: Any, values: Array, partials: Array, init: Number) -> None:
    """Fold each block's share of the values, then `init` unless it is None, into one partial."""
    t, tree = threadIdx.x, shared.array(THREADS, values.dtype)
    live = min(THREADS, len(values) - blockIdx.x * THREADS)
    if t < live:
        tree[t] = values[grid(1)]
        for i in range(grid(1) + gridsize(1), len(values), gridsize(1)):
            tree[t] = combine(tree[t], values[i])
    while live > 1:
        syncthreads()
        half = (live + 1) // 2
        if t + half < live:
            tree[t] = combine(tree[t], tree[t + half])
        live = half
    if t == 0:
        partials[blockIdx.x] = tree[0] if init is None else combine(tree[0], init)


class Reduce:
    """Make a reduction from a function whose result does not depend on order or grouping.

    >>> import numpy as np
    >>> int(Reduce(lambda a, b: a + b)(np.arange(1000), init=5))
    499505
    """

    def __init__(self, functor: Callable[[Number, Number], Number]) -> None:
        self._combine = jit(functor, device=True)

    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Number = 0, stream: Any = 0
    ) -> Any:
        """Fold `init` and the first `size` elements. Return the result, or put it in `res[0]`."""
        if arr.ndim != 1:
            raise TypeError(f"a reduction takes a 1-D array, not a {arr.ndim}-D one; use ravel()")
        values, init = arr[:size], arr.dtype.type(init)
        result = device_array(1, arr.dtype, stream=stream) if res is None else res
        if blocks := min(-(-len(values) // THREADS), THREADS):
            partials = device_array(blocks, arr.dtype, stream=stream)
            fold[blocks, THREADS, stream](self._combine, values, partials, None)
            fold[1, THREADS, stream](self._combine, partials, result, init)
        else:
            result[0] = init
        return result[0] if res is None else None
