"""CUDA's small vectors, `float32x4` and the like: values with the fields x, y, z and w."""

from collections import namedtuple
from collections.abc import Callable
from typing import Any

from simt.ir.types import INTEGERS, Scalar, float32, float64


def _constructor(element: Scalar, length: int) -> Callable[..., Any]:
    vector: Any = namedtuple(f"{element}x{length}", list("xyzw"[:length]))  # type: ignore[misc]

    def construct(*parts: Any) -> Any:
        """Join numbers and shorter vectors into a vector."""
        groups = [part if isinstance(part, tuple) else (part,) for part in parts]
        return vector(*[element(number) for group in groups for number in group])

    return construct


_C_NAMES = ("char", "short", "int", "longlong", "uchar", "ushort", "uint", "ulonglong")
_ELEMENTS = dict(zip(_C_NAMES, INTEGERS, strict=True)) | {"float": float32, "double": float64}

CONSTRUCTORS = {
    name: constructor
    for c_name, element in _ELEMENTS.items()
    for length in (1, 2, 3, 4)
    for constructor in [_constructor(element, length)]
    for name in (f"{element}x{length}", f"{c_name}{length}")
}
