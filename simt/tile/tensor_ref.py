"""A TensorRef says where a tensor's elements are. A TensorView also says how many there are.

Neither owns memory, and both are values: moving one gives another.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import simt
from simt import Array, Number
from simt.language.pointers import Footprint
from simt.launch import spans
from simt.tile.layouts import IdentityTensorMapFunc, TensorMap
from simt.tile.shape import Coord, Point

IDENTITY = IdentityTensorMapFunc()


def element_strides(array: Array) -> Coord:
    """An array's strides, counted in elements instead of bytes."""
    return Coord(*[stride // array.dtype.itemsize for stride in array.strides])


@dataclass(frozen=True, repr=False)
class TensorRef:
    """A pointer, the strides of the storage axes, and the map from a point to those axes.

    >>> import numpy as np
    >>> from simt.tile import ColumnMajor
    >>> ref = TensorRef.of(np.arange(12), ld=4, layout=ColumnMajor())
    >>> ref, int(ref[1, 2])
    (TensorRef(Pointer(int64[12] + 0), stride=Coord(4, 1), ColumnMajor()), 9)
    """

    pointer: Any = None
    stride: Point = ()
    layout: TensorMap = IDENTITY

    @staticmethod
    def of(memory: Any, ld: Number = None, layout: TensorMap = IDENTITY) -> TensorRef:
        """Refer to an array as it is indexed or, given `ld`, to memory in a matrix layout."""
        if ld is None and layout != IDENTITY:
            raise TypeError(f"{layout} needs a leading dimension, `ld`")
        stride = element_strides(memory) if ld is None else layout.stride(ld)
        return TensorRef(simt.pointer(memory), stride, layout)

    def good(self) -> bool:
        """Whether this refers to any memory."""
        return self.pointer is not None

    def leading_dim(self) -> Number:
        """The stride of the slowest storage axis."""
        return self.stride[0]

    def offset(self, point: Any) -> Number:
        """How many elements past the pointer a point lies. A number is such an offset already."""
        return self.layout(point).dot(self.stride) if isinstance(point, tuple) else point

    def __getitem__(self, point: Any) -> Number:
        return self.pointer[self.offset(point)]

    at = __getitem__

    def __setitem__(self, point: Any, value: Number) -> None:
        self.pointer[self.offset(point)] = value

    def add_pointer_offset(self, elements: Number) -> TensorRef:
        """The reference that starts this many elements further on."""
        return TensorRef(self.pointer + elements, self.stride, self.layout)

    def __add__(self, point: Point) -> TensorRef:
        return self.add_pointer_offset(self.offset(point))

    def __sub__(self, point: Point) -> TensorRef:
        return self.add_pointer_offset(-self.offset(point))

    def __repr__(self) -> str:
        layout = "" if self.layout == IDENTITY else f", {self.layout}"
        return f"TensorRef({self.pointer}, stride={Coord(*self.stride)}{layout})"


@dataclass(frozen=True, repr=False)
class TensorView:
    """A reference and a size.

    >>> import numpy as np
    >>> corner = TensorView.of(np.arange(12).reshape(3, 4)).subview((1, 2), (5, 5))
    >>> corner.size, int(corner[1, 1]), corner.contains((2, 0))
    (Coord(2, 2), 11, False)
    """

    ref: TensorRef = TensorRef()
    size: Point = ()

    @staticmethod
    def of(array: Any) -> TensorView:
        """View a whole array. A view is returned as it is."""
        if isinstance(array, TensorView):
            return array
        return TensorView(TensorRef.of(array), Coord(*array.shape))

    @property
    def pointer(self) -> Any:
        """The first element."""
        return self.ref.pointer

    @property
    def stride(self) -> Point:
        """The strides of the storage axes."""
        return self.ref.stride

    def good(self) -> bool:
        """Whether this refers to any memory."""
        return self.ref.good()

    def leading_dim(self) -> Number:
        """The stride of the slowest storage axis."""
        return self.ref.leading_dim()

    def offset(self, point: Any) -> Number:
        """How many elements past the first a point lies."""
        return self.ref.offset(point)

    def contains(self, point: Point) -> Number:
        """Whether a point is one of this view's."""
        return Coord.zeros(len(point)) <= point and Coord(*point) < self.size

    def __getitem__(self, point: Any) -> Number:
        return self.ref[point]

    at = __getitem__

    def __setitem__(self, point: Any, value: Number) -> None:
        self.ref[point] = value

    def subview(self, start: Point, size: Point) -> TensorView:
        """The part of this size from `start` on, or as much of it as there is."""
        return TensorView(self.ref + start, Coord(*size).clamp(Coord(*self.size) - start))

    def capacity(self) -> Number:
        """How many elements of memory the view spans, padding and unfinished groups included."""
        last = self.ref.layout(Coord(*[extent - 1 for extent in self.size]))
        reach = [(last[axis] + 1) * self.stride[axis] for axis in range(len(last))]
        return max(reach) if all(self.size) else 0

    def add_pointer_offset(self, elements: Number) -> TensorView:
        """The view of the same size that starts this many elements further on."""
        return TensorView(self.ref.add_pointer_offset(elements), self.size)

    def __add__(self, point: Point) -> TensorView:
        return TensorView(self.ref + point, self.size)

    def __sub__(self, point: Point) -> TensorView:
        return TensorView(self.ref - point, self.size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Gather the elements on the host, so that `np.array(view)` works in any layout."""
        if not self.good():
            return np.empty(0, dtype)
        start, size = self.pointer, self.pointer.dtype.itemsize
        offsets = self.offset(tuple(np.indices(self.size, sparse=True)))
        offset_bytes = start.offset_bytes + np.asarray(offsets) * size
        footprint = Footprint.of(start.array)
        if not footprint.holds(offset_bytes, size).all():
            raise IndexError(f"{self} reaches outside the elements of its array")
        memory = spans([start.array])[0].bytes()
        gathered = memory[(offset_bytes - footprint.low)[..., None] + np.arange(size)]
        return np.asarray(gathered.view(start.dtype.dtype)[..., 0], dtype)

    def __repr__(self) -> str:
        return f"TensorView({self.ref}, size={Coord(*self.size)})"
