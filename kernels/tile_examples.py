"""Two kernels built from tile iterators alone: a transpose and a convolution.

Neither works out an address or tests an edge. The traits share each tile among the threads, and
the predicates keep them inside the matrix.
"""

import numpy as np

from simt import Array, cuda
from simt.tile import Coord, Shape, TileLoadIterator, TileStoreIterator, TileTraitsStandard

SIDE = 32
TRAITS = TileTraitsStandard(Shape(1, SIDE, SIDE), threads=256)


def block_corner(columns: int) -> Coord:
    """Where this block's tile starts. Blocks are numbered along the rows of tiles."""
    across = (columns + SIDE - 1) // SIDE
    return Coord(0, cuda.blockIdx.x // across * SIDE, cuda.blockIdx.x % across * SIDE)


@cuda.jit
def transpose_kernel(matrix: Array, out: Array) -> None:
    """Turn each tile in shared memory, so that both the loads and the stores run along rows."""
    rows, columns = matrix.shape
    corner = block_corner(columns)
    staged = cuda.shared.array((SIDE, SIDE + 1), matrix.dtype)  # A column then spans all banks.

    source = TileLoadIterator.over(TRAITS, matrix, corner)
    fragment = source.make_fragment()
    fragment.clear()
    source.load(fragment, source.make_predicates((1, rows, columns)))
    TileStoreIterator.over(TRAITS, staged).store(fragment)
    cuda.syncthreads()

    TileLoadIterator.over(TRAITS, staged.T).load(fragment)
    target = TileStoreIterator.over(TRAITS, out, (0, corner.w, corner.h))
    target.store(fragment, target.make_predicates((1, columns, rows)))


@cuda.jit
def convolve_kernel(image: Array, weights: Array, out: Array) -> None:
    """Add up shifted copies of a tile, one per weight. Outside the image, pixels are zero."""
    bounds, corner = Coord(1, *image.shape), block_corner(image.shape[1])
    target = TileStoreIterator.over(TRAITS, out, corner)
    total, pixels = target.make_fragment(), target.make_fragment()
    total.clear()

    height, width = weights.shape
    for i in range(height):
        for j in range(width):
            shift = (0, (height - 1) // 2 - i, (width - 1) // 2 - j)
            source = TileLoadIterator.over(TRAITS, image, corner + shift)
            pixels.clear()  # An access that is predicated off leaves its register as it was.
            source.load(pixels, source.make_predicates(bounds))
            for k in range(len(total)):
                total[k] += weights[i, j] * pixels[k]
    target.store(total, target.make_predicates(bounds))


def transpose(matrix: Array) -> Array:
    """Return a transposed copy of a 2-D array."""
    matrix = _matrix("matrix", matrix)
    out = np.empty(matrix.shape[::-1], matrix.dtype)
    if out.size:
        transpose_kernel[_tiles(matrix), TRAITS.threads](matrix, out)
    return out


def convolve(image: Array, weights: Array) -> Array:
    """Convolve two 2-D arrays, and return the middle of the result, of the image's size."""
    image, weights = _matrix("image", image), _matrix("weights", weights)
    dtype = np.result_type(image, weights)
    out = np.empty(image.shape, dtype)
    if out.size:
        convolve_kernel[_tiles(image), TRAITS.threads](
            image.astype(dtype, copy=False), weights.astype(dtype, copy=False), out
        )
    return out


def _matrix(name: str, given: Array) -> Array:
    matrix = np.asarray(given)
    if matrix.ndim != 2:
        raise ValueError(f"`{name}` must have two axes, not the shape {matrix.shape}")
    return matrix


def _tiles(matrix: Array) -> int:
    return Shape(1, *matrix.shape).ceil_div(TRAITS.tile).count
