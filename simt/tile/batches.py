"""Two ways to hand a kernel many tensors, so that each block can pick its own with `at(i)`.

`TensorRefBatchStrided` is for tensors an equal distance apart, such as those of a 3-D array.
`TensorRefArray` is for tensors anywhere, each with strides of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import simt
from simt import Array, Number, int64
from simt.language.primitives import is_known
from simt.tile.cursor import Cursor
from simt.tile.layouts import TensorMap
from simt.tile.shape import Coord
from simt.tile.tensor_ref import IDENTITY, TensorRef, element_strides


class ConstIterator(Cursor):
    """Steps through the tensors of a batch. It has no end, and checks no bounds."""

    TensorRef = TensorRef

    def __init__(self, batch: Any, index: Number = 0) -> None:
        self.batch, self.index = batch, index

    def __getitem__(self, distance: Number) -> Any:
        return self.batch.at(self.index + distance)

    def __repr__(self) -> str:
        return f"{type(self.batch).__name__}.ConstIterator(at {self.index})"


class StridedConstIterator(ConstIterator):
    """Subtracting two of these gives the distance between their tensors, in elements."""

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, StridedConstIterator):
            return self.get().pointer - other.get().pointer
        return super().__sub__(other)


@dataclass(frozen=True)
class TensorRefBatchStrided:
    """The first tensor of a batch, and the elements from each tensor to the next.

    >>> import numpy as np
    >>> TensorRefBatchStrided.of(np.zeros((5, 2, 3), np.int8)).at(4)
    TensorRef(Pointer(int8[5, 2, 3] + 24), stride=Coord(3, 1))
    """

    ref: TensorRef
    tensor_stride: Number = 0

    ConstIterator: ClassVar[Any] = StridedConstIterator

    @staticmethod
    def of(array: Array) -> TensorRefBatchStrided:
        """Take an array's first axis as the batch."""
        stride = element_strides(array)
        first = TensorRef(simt.pointer(array), stride.slice(len(stride) - 1, start=1))
        return TensorRefBatchStrided(first, stride[0])

    def get_pointer_offset(self, index: Number) -> Number:
        """How many elements past the first tensor this one starts."""
        return int64(index) * self.tensor_stride

    def at(self, index: Number) -> TensorRef:
        """The tensor with this index."""
        return self.ref.add_pointer_offset(self.get_pointer_offset(index))

    def begin(self) -> StridedConstIterator:
        """An iterator at the first tensor."""
        return StridedConstIterator(self, 0)


@dataclass(frozen=True, repr=False)
class TensorRefArray:
    """A list of arrays, which a kernel can index at run time.

    Each tensor has its array's own strides, unless `strides` is given: for every storage axis but
    the last, whose stride is 1, an array with one stride per tensor.

    >>> import numpy as np
    >>> batch = TensorRefArray([np.zeros((2, 3), np.int8), np.zeros((2, 8), np.int8)[:, :3]])
    >>> (batch.begin() + 1).get()
    TensorRef(Pointer(int8[2, 3] + 0), stride=Coord(8, 1))
    """

    pointers: Sequence[Array]
    strides: Sequence[Array] | None = None
    layout: TensorMap = IDENTITY

    ConstIterator: ClassVar[Any] = ConstIterator
    TensorRef: ClassVar[Any] = TensorRef

    def __post_init__(self) -> None:
        # A launch takes a list's length to be a run-time value, but the rank must be known.
        if is_known(self) and self.strides is not None:
            object.__setattr__(self, "strides", tuple(self.strides))

    def at(self, index: Number) -> Any:
        """The tensor with this index."""
        memory = self.pointers[index]
        if self.strides is None:
            return TensorRef.of(memory, None, self.layout)
        stride = Coord(*[self.strides[axis][index] for axis in range(len(self.strides))], 1)
        return TensorRef(simt.pointer(memory), stride, self.layout)

    def begin(self) -> Any:
        """An iterator at the first tensor."""
        return ConstIterator(self, 0)

    def __repr__(self) -> str:
        return f"TensorRefArray({[self.at(i) for i in range(len(self.pointers))]})"
