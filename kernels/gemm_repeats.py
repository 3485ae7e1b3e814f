"""A loop calls `gemm` with the same GPU arrays again and again, and need not plan it each time.

A plan for arrays on a GPU follows from their interfaces, which are only numbers. So it is made for
stand-ins that own no memory, and can be kept without keeping anybody's arrays alive. Its own
scratch memory is kept with it: freeing that would make the host wait for the GPU.
"""

from collections.abc import Callable, Hashable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from simt.launch import SimulatedArray

MAX_REMEMBERED = 256
MAX_KEPT_BYTES = 2**28
FIELDS = "data", "shape", "strides", "typestr", "stream"


class _Repeat(NamedTuple):
    """All the launches of a call, packing included, and the arrays that they have to themselves."""

    launches: list[Callable[[], None]]
    scratch: list[Any]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.scratch)

    @property
    def intact(self) -> bool:
        """A reset of Numba's context frees its memory, and leaves its arrays a dead reference."""
        try:
            return all(array.gpu_data.size >= 0 for array in self.scratch if array.size)
        except ReferenceError:
            return False


_repeats: dict[Hashable, _Repeat] = {}


def describe(matrices: Sequence[Any], options: Sequence[Any]) -> Hashable | None:
    """Reduce a call to plain values, unless a matrix is not on a GPU or an option could change."""
    interfaces: list[Any] = []
    for matrix in matrices:
        if matrix is None:
            interfaces.append(None)
        elif not isinstance(matrix, SimulatedArray) and (
            interface := getattr(matrix, "__cuda_array_interface__", None)
        ):
            interfaces.append(tuple(map(interface.get, FIELDS)))
        else:
            return None
    call = tuple(interfaces), tuple(options), tuple(map(type, options))
    try:
        hash(call)
    except TypeError:
        return None
    return call


def run(call: Any, plan: Callable[[list[Any]], Any]) -> None:
    """Make a described call's launches. If it is new, `plan` is given stand-ins for its arrays."""
    if (known := _repeats.get(call)) and known.intact:
        for launch in known.launches:
            launch()
        return
    planned = plan([fields and _stand_in(fields) for fields in call[0]])
    launches = [each.prepare() for each in planned.calls]
    for launch in launches:
        launch()
    packing = [step for copy in planned.copies for step in copy.steps]  # Planning has run these.
    _remember(call, _Repeat(packing + launches, planned.scratch))


def _remember(call: Hashable, repeat: _Repeat) -> None:
    if repeat.nbytes > MAX_KEPT_BYTES:
        return
    kept_bytes = sum(each.nbytes for each in (*_repeats.values(), repeat)) if repeat.scratch else 0
    if len(_repeats) >= MAX_REMEMBERED or kept_bytes > MAX_KEPT_BYTES:
        _repeats.clear()
    _repeats[call] = repeat


def _stand_in(fields: Sequence[Any]) -> Any:
    return SimpleNamespace(__cuda_array_interface__=dict(zip(FIELDS, fields, strict=True)))
