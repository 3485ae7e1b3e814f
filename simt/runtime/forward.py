"""Host functions with two bodies: ours on the simulator, and Numba's own on a GPU."""

import functools
from collections.abc import Callable
from typing import Any

from simt.runtime import backend


def real_cuda() -> Any:
    """Numba's `cuda` package if launches go to a GPU, and otherwise None."""
    if backend.current().name == "sim":
        return None
    from simt.gpu import compiler, driver

    driver.require()
    return compiler.numba_cuda()


def forwarded[**P, R](simulated: Callable[P, R]) -> Callable[P, R]:
    """On the "cuda" back end, call Numba's function of the same name instead."""

    @functools.wraps(simulated)
    def either(*args: P.args, **kwargs: P.kwargs) -> R:
        cuda = real_cuda()
        return (getattr(cuda, simulated.__name__) if cuda else simulated)(*args, **kwargs)

    return either
