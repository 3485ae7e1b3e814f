"""`array[:] = value` where both may be views of the same memory.

numpy would copy the value first, but a thread has nowhere to put it. A mere shift needs no copy if
it starts at the end that it moves towards, as `memmove` does. Any other overlap is a fault.
"""

from simt.ir.types import uint8
from simt.language.pointers import pointer
from simt.language.primitives import Array, Number


def fill_from_within(array: Array, value: Array) -> None:
    """Assign, reading each element of the value before it is overwritten."""
    if array.ndim > value.ndim:  # The value is read again for each row, so no row may change it.
        for row in array:
            if row.ndim == value.ndim:
                itself = _shift(row, value) == 0 and row.strides == value.strides
                assert itself or _apart(row, value), "a row overlaps the value; copy that first"
            row[...] = value
        return
    apart = _apart(array, value)
    if array.ndim > 1 and not apart and abs(array.strides[0]) < abs(array.strides[-1]):
        array, value = array.T, value.T
    outermost = all(abs(array.strides[0]) >= abs(stride) for stride in array.strides)
    assert apart or (outermost and array.strides == value.strides), (
        "the two sides may overlap, and are not a shift; copy through a local array"
    )
    assert len(value) == len(array), "the two sides differ in length"
    backwards = not apart and (_shift(array, value) > 0) == (array.strides[0] > 0)
    for count in range(len(array)):
        index = len(array) - 1 - count if backwards else count
        array[index] = value[index]


def _shift(array: Array, value: Array) -> Number:
    """How many bytes the array starts after the value."""
    return pointer(array).view(uint8) - pointer(value).view(uint8)


def _apart(array: Array, value: Array) -> Number:
    (low, high), (value_low, value_high), shift = _reach(array), _reach(value), _shift(array, value)
    return array.size == 0 or shift + high <= value_low or value_high <= shift + low


def _reach(array: Array) -> tuple[Number, Number]:
    """The bytes that an array spans, counted from its first element."""
    axes = zip(array.shape, array.strides, strict=True)
    ends = [(extent - 1) * stride for extent, stride in axes]
    return sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends) + array.itemsize
