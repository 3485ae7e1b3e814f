"""The matrices that `gemm` is given, whatever their form and wherever they live.

Each becomes an `Operand`: a batch of matrices, described by numbers alone, so that transposing it
costs nothing. An operand says what a kernel may assume of it, and can pack a copy of itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

import simt
from simt import Array, Number, Pointer, cuda
from simt.launch import SimulatedArray
from simt.tile import MatrixLayout, TensorRef, TensorRefArray, TensorRefBatchStrided, ZipTensorRef
from simt.tile.traits import WARP_SIZE

ROW_MAJOR, COLUMN_MAJOR = MatrixLayout.ROW_MAJOR, MatrixLayout.COLUMN_MAJOR
COPY_THREADS, COPY_PIECE = 256, 512  # a block; the elements that a warp copies


class SplitComplex(NamedTuple):
    """A complex matrix, or a batch of them, held as two real arrays."""

    real: Array
    imag: Array


class Part(NamedTuple):
    """Matrices at equal distances in one array. The axes are batch, row and column."""

    pointer: Pointer
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements; 0 along an axis with nothing to step to

    @property
    def on_device(self) -> bool:
        """Whether the array is in device memory."""
        return not isinstance(self.pointer.array, np.ndarray)

    def is_in(self, layout: MatrixLayout) -> bool:
        """Tell whether rows, or columns, are contiguous."""
        axis = 2 if layout is ROW_MAJOR else 1
        return self.strides[axis] == 1 or self.shape[axis] == 1 or 0 in self.shape

    def alignment(self, layout: MatrixLayout) -> int:
        """The longest vector that can start each row, or column, and also end it."""
        along, across = (2, 1) if layout is ROW_MAJOR else (1, 2)
        start = self.address // self.pointer.dtype.itemsize if 0 not in self.shape else 0
        return math.gcd(start, self.strides[0], self.strides[across], self.shape[along])

    def bounds(self) -> tuple[int, int]:
        """The addresses of its first byte, and just past its last."""
        size = self.pointer.dtype.itemsize
        low = high = self.address
        for extent, stride in zip(self.shape, self.strides, strict=True):
            reach = (extent - 1) * stride * size
            low, high = (low + reach, high) if reach < 0 else (low, high + reach)
        return low, high + size

    def transposed(self) -> Part:
        """The same memory, with rows and columns exchanged."""
        (batch, rows, columns), (outer, down, across) = self.shape, self.strides
        return Part(self.pointer, self.address, (batch, columns, rows), (outer, across, down))

    def refs(self) -> TensorRefBatchStrided:
        """What a kernel takes."""
        return TensorRefBatchStrided(TensorRef(self.pointer, self.strides[1:]), self.strides[0])

    def overlaps_itself(self) -> bool:
        """Tell whether two indices may lead to one element, as in a broadcast array."""
        reach = 0
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1 and stride <= reach:
                return 0 not in self.shape
            reach += stride * (extent - 1)
        return False

    def copier(self, target: Array, first: int) -> Callable[[], None]:
        """What copies the matrices into a 3-D array, from index `first`. Longer rows end in 0."""
        batch, rows, columns = self.shape
        if 0 in self.shape:
            return lambda: None
        if not isinstance(target, np.ndarray):
            warps = batch * rows * -(-target.shape[2] // COPY_PIECE)
            configuration = -(-warps * WARP_SIZE // COPY_THREADS), COPY_THREADS
            return _copy.prepare(configuration, self.refs(), target, first, columns, warps)

        def copy() -> None:
            start, mine = self.pointer.elements(1), target[first : first + batch]
            strides = [stride * start.itemsize for stride in self.strides]
            mine[..., :columns], mine[..., columns:] = as_strided(start, self.shape, strides), 0

        return copy


@cuda.jit
def _copy(
    source: TensorRefBatchStrided, target: Array, first: Number, columns: Number, warps: Number
) -> None:
    """Give each warp a piece of one row."""
    _, rows, pitch = target.shape
    warp, pieces = cuda.grid(1) // WARP_SIZE, -(-pitch // COPY_PIECE)
    if warp < warps:
        batch, row = divmod(warp // pieces, rows)
        matrix, zero = source.at(batch), target.dtype(0)
        start = warp % pieces * COPY_PIECE + cuda.laneid
        ahead = range(0, COPY_PIECE, WARP_SIZE)
        # All the loads come first, so that they wait for memory together.
        values = [matrix[row, start + i] if start + i < columns else zero for i in ahead]
        for i, value in zip(ahead, values, strict=True):
            if start + i < pitch:
                target[first + batch, row, start + i] = value


@dataclass(frozen=True)
class TransposedBatch:
    """The transposes of a batch's matrices."""

    batch: Any

    def at(self, index: Number) -> TensorRef:
        """The matrix with this index."""
        ref = self.batch.at(index)
        return TensorRef(ref.pointer, (ref.stride[1], ref.stride[0]))


class Form(Enum):
    """What an operand's parts are."""

    STRIDED = "one part, which holds the whole batch"
    LISTED = "a part for each matrix"
    COMPLEX = "a real part and an imaginary one"


class Copy(NamedTuple):
    """Memory that holds a packed operand, and the steps that fill it from the original."""

    arrays: tuple[Array, ...]
    steps: tuple[Callable[[], None], ...]
    vector: int  # The rows are padded with zeros to a multiple of this.


class Operand(NamedTuple):
    """A batch of matrices. `batch` is None for a lone one, which then serves every index."""

    name: str
    form: Form
    parts: Sequence[Part]
    batch: int | None
    flipped: bool = False  # whether it has been transposed
    copy: Copy | None = None  # if it stands for the caller's

    @staticmethod
    def of(name: str, given: Any) -> Operand:
        """Read a 2-D or 3-D array, a list of 2-D arrays or a `SplitComplex`."""
        listed = isinstance(given, list | tuple) and any(map(_is_matrix, given[:1]))
        if isinstance(given, SplitComplex) or listed:
            return Operand._of_several(name, given)
        array = _array(name, given)
        parts = _parts(array)
        batch = array.shape[0] if len(array.shape) == 3 else None
        return Operand(name, Form.STRIDED if len(parts) == 1 else Form.COMPLEX, parts, batch)

    @staticmethod
    def _of_several(name: str, given: Sequence[Any]) -> Operand:
        arrays = [_array(name, each) for each in given]
        kinds = dict.fromkeys(f"{array.dtype}{list(array.shape)}" for array in arrays)
        if len(kinds) > 1:
            raise ValueError(f"the arrays of `{name}` must be alike, not {' and '.join(kinds)}")
        if arrays[0].dtype.kind == "c":
            raise TypeError(
                f"the arrays of `{name}` must be real; stack complex ones into one array"
            )
        if isinstance(given, SplitComplex) and arrays[0].dtype.char not in "fd":
            raise TypeError(f"the planes of `{name}` are float32 or float64, not {arrays[0].dtype}")
        parts, shape = [_parts(array)[0] for array in arrays], arrays[0].shape
        if isinstance(given, SplitComplex):
            return Operand(name, Form.COMPLEX, parts, shape[0] if len(shape) == 3 else None)
        return Operand(name, Form.LISTED if len(parts) > 1 else Form.STRIDED, parts, len(parts))

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of each matrix."""
        return self.parts[0].shape[1:]

    @property
    def plane(self) -> np.dtype[Any]:
        """The type of an element or, if that is complex, of its real part."""
        return self.parts[0].pointer.dtype.dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of an element."""
        plane = self.plane
        return np.dtype(f"c{2 * plane.itemsize}") if self.form is Form.COMPLEX else plane

    @property
    def planes(self) -> int:
        """How many real numbers make an element."""
        return 2 if self.form is Form.COMPLEX else 1

    @property
    def on_device(self) -> bool:
        """Whether any of it is in device memory."""
        return any(part.on_device for part in self.parts)

    def __str__(self) -> str:
        return f"`{self.name}` is {' x '.join(map(str, self.shape))}"

    def is_in(self, layout: MatrixLayout) -> bool:
        """Tell whether all the matrices have this layout."""
        return all(part.is_in(layout) for part in self.parts)

    def layout(self) -> MatrixLayout | None:
        """The layout that all the matrices have, if there is one."""
        # A lone row has both layouts, but only one of them allows vectors.
        rows_first = self.parts[0].strides[2] == 1
        for layout in (ROW_MAJOR, COLUMN_MAJOR) if rows_first else (COLUMN_MAJOR, ROW_MAJOR):
            if self.is_in(layout):
                return layout
        return None

    def alignment(self, layout: MatrixLayout) -> int:
        """The longest vector, in elements, that suits all the matrices."""
        found = math.gcd(*[part.alignment(layout) for part in self.parts])
        return math.lcm(found, self.copy.vector) if self.copy else found

    def transposed(self) -> Operand:
        """The same memory, with rows and columns exchanged."""
        parts = [part.transposed() for part in self.parts]
        return Operand(self.name, self.form, parts, self.batch, not self.flipped, self.copy)

    def has_vectors(self, vector: int) -> bool:
        """Tell whether its rows, or columns, are made of aligned vectors of so many elements."""
        layout = self.layout()
        return layout is not None and (vector == 1 or self.alignment(layout) % vector == 0)

    def packed(self, vector: int = 1) -> Operand:
        """Copy it to new memory, in the layout that it is nearest. Zeros end the last vectors."""
        _, down, across = map(abs, self.parts[0].strides)
        turned = layout is COLUMN_MAJOR if (layout := self.layout()) else 0 < down < across
        source = self.transposed() if turned else self
        batch, (rows, columns) = 1 if self.batch is None else self.batch, source.shape
        shape = batch, rows, columns + -columns % vector
        arrays = tuple([empty(shape, self.plane, self.on_device) for _ in range(self.planes)])
        steps = [
            part.copier(*(arrays[0], i) if self.form is Form.LISTED else (arrays[i], 0))
            for i, part in enumerate(source.parts)
        ]
        for step in steps:
            step()
        parts = [
            _parts(_array("copy", x))[0]._replace(shape=(batch, rows, columns)) for x in arrays
        ]
        parts = [part.transposed() if turned else part for part in parts]
        form = Form.STRIDED if self.form is Form.LISTED else self.form
        return Operand(self.name, form, parts, self.batch, copy=Copy(arrays, tuple(steps), vector))

    def overlaps(self, other: Operand) -> bool:
        """Tell whether the two may have memory in common, going by their first and last bytes."""
        spans = [(*part.bounds(), side) for side in (0, 1) for part in (self, other)[side].parts]
        reached = [0, 0]
        for low, high, side in sorted(spans):
            if low < reached[1 - side]:
                return True
            reached[side] = max(reached[side], high)
        return False

    def overlaps_itself(self) -> bool:
        """Tell whether a matrix is broadcast, or given twice."""
        starts = {part.address for part in self.parts}
        repeated = len(starts) < len(self.parts) and 0 not in self.parts[0].shape
        return repeated or any(part.overlaps_itself() for part in self.parts)

    def coincides(self, other: Operand) -> bool:
        """Tell whether each element is the other's, at the same index."""
        return [part[1:] for part in self.parts] == [part[1:] for part in other.parts]

    def refs(self) -> Any:
        """What a kernel takes: a batch of references, or a zip of two."""
        if self.form is Form.LISTED:
            batch = TensorRefArray([part.pointer.array for part in self.parts])
            return TransposedBatch(batch) if self.flipped else batch
        planes = [part.refs() for part in self.parts]
        return ZipTensorRef(*planes) if self.form is Form.COMPLEX else planes[0]


def empty(shape: tuple[int, ...], dtype: np.dtype[Any], on_device: bool) -> Array:
    """Allocate a row-major array."""
    return cuda.device_array(shape, dtype) if on_device else np.empty(shape, dtype)


def _is_matrix(item: Any) -> bool:
    return len(getattr(item, "shape", ())) == 2


class _OnGpu:
    """Anything with a `__cuda_array_interface__`, which is asked for only once."""

    def __init__(self, owner: Any, interface: dict[str, Any]) -> None:
        self.owner, self.__cuda_array_interface__ = owner, interface
        self.shape, self.dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        self.address = interface["data"][0] or 0
        self.strides = interface.get("strides") or [
            self.dtype.itemsize * math.prod(self.shape[axis + 1 :])
            for axis in range(len(self.shape))
        ]


def _array(name: str, given: Any) -> Array:
    if isinstance(given, SimulatedArray):
        array: Array = given
    elif interface := getattr(given, "__cuda_array_interface__", None):
        array = _OnGpu(given, interface)
    else:
        array = np.asarray(given)
        odd = any(stride % array.itemsize for stride in array.strides) or not array.flags.aligned
        if name == "out" and not (isinstance(given, np.ndarray) or hasattr(given, "__dlpack__")):
            raise TypeError(f"`out` must be an array, not a {type(given).__name__}")
        if name == "out" and (odd or not array.dtype.isnative or not array.flags.writeable):
            raise ValueError("`out` must be writable, aligned and in this machine's byte order")
        if odd or not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
    if len(array.shape) not in (2, 3):
        raise ValueError(
            f"`{name}` must be a matrix, or a 3-D array or list of them, but its shape is "
            f"{array.shape}"
        )
    if array.dtype.kind not in "iufc" or array.dtype.char in "gG":
        raise TypeError(f"`{name}` holds {array.dtype}, which no GEMM takes")
    return array


def _parts(array: Array) -> list[Part]:
    """Describe an array: a real one as one part, a complex one as two that interleave."""
    memory = array.data if isinstance(array, SimulatedArray) else array
    address = memory.address if isinstance(memory, _OnGpu) else memory.ctypes.data
    pointer, is_complex = simt.pointer(array), array.dtype.kind == "c"
    if is_complex:
        pointer = pointer.view(f"f{array.dtype.itemsize // 2}")
    size, shape = pointer.dtype.itemsize, (1, *memory.shape)[-3:]
    axes = zip(shape, (0, *memory.strides)[-3:], strict=True)
    strides = tuple([stride // size if extent > 1 else 0 for extent, stride in axes])
    parts = [Part(pointer, address, shape, strides)]
    return [*parts, Part(pointer + 1, address + size, shape, strides)] if is_complex else parts
