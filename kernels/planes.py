"""A split-complex matrix is a zip of two real ones, its planes.

These functions hide the difference from the pipeline. Whether something is a zip is known while
compiling, so a real GEMM pays nothing for them.
"""

from typing import Any

from simt import Number, Pointer
from simt.tile import ZipFragment, ZipTensorRef, ZipTileIterator


def iterate(make: Any, traits: Any, memory: Any, *arguments: Any) -> Any:
    """Make an iterator over `memory`, or a zip of them over its planes."""
    if isinstance(memory, ZipTensorRef):
        first = make(traits, memory.first, *arguments)
        return ZipTileIterator(first, make(traits, memory.second, *arguments))
    return make(traits, memory, *arguments)


def select(batch: Any, index: Number, start: tuple[Number, Number] = (0, 0)) -> Any:
    """Refer to one matrix of a batch, from the (row, column) `start` on."""
    if isinstance(batch, ZipTensorRef):
        return ZipTensorRef(select(batch.first, index, start), select(batch.second, index, start))
    return batch.at(index) + start


def carve(memory: Pointer, plane_size: int, planes: int) -> Any:
    """Set aside the next elements of shared memory for each plane of a tile."""
    return memory if planes == 1 else ZipTensorRef(memory, memory + plane_size)


def read(source: Any, index: Any) -> Number:
    """Get an element of a fragment or a reference. That of a zip is a complex number."""
    if isinstance(source, (ZipFragment, ZipTensorRef)):
        return complex(source.first[index], source.second[index])
    return source[index]


def write(target: Any, index: Any, value: Number) -> None:
    """Set an element of a fragment or a reference."""
    if isinstance(target, (ZipFragment, ZipTensorRef)):
        target.first[index], target.second[index] = value.real, value.imag
    else:
        target[index] = value
