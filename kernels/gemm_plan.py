"""From arrays to launches: `plan_gemm` checks a call and decides everything, and `gemm` runs it.

The kernel writes a column-major D. A row-major one is its transpose, and transposing a product
reverses it, so for such a D the kernel is given B' A' instead of A B. The bits are the same.
"""

import functools
import inspect
import numbers
import operator
from annotationlib import Format
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simt import cuda
from simt.launch import MAX_GRID, MAX_VECTOR_BYTES
from simt.tile import GemmShape, MatrixLayout

from . import gemm_repeats
from .gemm_choice import Tiling, Types, choose_parts, choose_traits, choose_types, rank_tilings
from .gemm_epilogue import Convention, Output, reduce_parts
from .gemm_operands import COLUMN_MAJOR, ROW_MAJOR, Copy, Operand, SplitComplex, empty
from .gemm_pipeline import GemmParams, dynamic_shared_bytes, gemm_kernel
from .gemm_tensor_cores import TensorCoreTraits, tensor_core_kernel
from .gemm_traits import GemmTraits, Storage

MAX_EXTENT = 2**31 - 2**16  # Rows, columns and k are counted in int32, a tile past the end.
REDUCE_THREADS = 256
MIN_REUSE_TO_ALIGN = 512  # Bytes used this often are worth a copy that can be read in words.


class KernelCall(NamedTuple):
    """One launch, not yet made."""

    kernel: Any
    grid: tuple[int, ...]
    threads: int
    shared_bytes: int
    arguments: tuple[Any, ...]

    def run(self) -> None:
        """Launch it on the current back end."""
        self.prepare()()

    def prepare(self) -> Callable[[], None]:
        """Read the arguments now, and return what launches with them."""
        configuration = self.grid, self.threads, 0, self.shared_bytes
        launch: Callable[[], None] = self.kernel.prepare(configuration, *self.arguments)
        return launch

    def compile(self) -> Any:
        """Compile it to simt's IR, without launching."""
        return self.kernel.compile(*self.arguments)


@dataclass(frozen=True)
class GemmPlan:
    """All that a GEMM will do. If `transposed`, all but `out` describe the transposed product."""

    traits: GemmTraits
    size: GemmShape
    alpha: Any  # as the kernel has them, in the type in which it scales
    beta: Any
    grid: tuple[int, int, int]
    transposed: bool
    params: GemmParams
    calls: tuple[KernelCall, ...]
    out: Any
    workspace: Any = None  # split-K's partial products, as (batch * parts, N, M)
    copies: tuple[Copy, ...] = ()  # of the operands that were packed

    @property
    def scratch(self) -> list[Any]:
        """The arrays that are the plan's own."""
        arrays = [array for copy in self.copies for array in copy.arrays]
        return arrays if self.workspace is None else [*arrays, self.workspace]

    def run(self) -> Any:
        """Make the launches, and return the result."""
        for call in self.calls:
            call.run()
        return self.out


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    out_dtype: Any = None,
    tile: Sequence[int] | None = None,
    thread_shape: Sequence[int] | None = None,
    accumulate: Any = None,
    residue: str | None = None,
    epilogue: Any = None,
    split_k: int | str = 1,
    tensor_cores: bool = False,
) -> Any:
    """Compute `alpha * a @ b + beta * c` with the tile-iterator kernel, on the current back end.

    Each matrix is a host or device array with any strides, a batch (a 3-D array, or a list of
    arrays) or a `SplitComplex`. `c` is not read if `beta` is 0. `out` may be `c`, and may overlap
    the others; a new result is row-major, and on the device if an input is.

    `tile` and `thread_shape` are the (M, N, K) that a block and a thread take. `accumulate` is the
    type of the sums. `residue="last"` takes the partial tile of K last instead of first. `split_k`
    deals K out to that many blocks, or with "auto" to as many as pay. `tensor_cores` takes float16
    or int8. `epilogue(value[, row, column[, batch]])` is kernel code that each element passes
    through before it is stored.

    >>> gemm(np.eye(2, dtype=np.float32), np.float32([[1, 2], [3, 4]]), alpha=2)
    array([[2., 4.],
           [6., 8.]], dtype=float32)
    """
    options = out_dtype, tile, thread_shape, accumulate, residue, epilogue, split_k, tensor_cores
    # Unlike a function, a functor has fields that may change. An alpha of -0.0 would pass for 0.0.
    fixed = epilogue is None or inspect.isfunction(epilogue)
    plain = fixed and isinstance(alpha, numbers.Number) and bool(alpha)
    if (
        plain
        and out is not None
        and (call := gemm_repeats.describe((a, b, c, out), (alpha, beta, *options)))
    ):
        gemm_repeats.run(call, lambda x: plan_gemm(x[0], x[1], x[2], alpha, beta, x[3], *options))
        return out
    return plan_gemm(a, b, c, alpha, beta, out, *options).run()


def plan_gemm(
    a: Any,
    b: Any,
    c: Any = None,
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    out_dtype: Any = None,
    tile: Sequence[int] | None = None,
    thread_shape: Sequence[int] | None = None,
    accumulate: Any = None,
    residue: str | None = None,
    epilogue: Any = None,
    split_k: int | str = 1,
    tensor_cores: bool = False,
) -> GemmPlan:
    """Prepare the `gemm` with these arguments. Inputs that need packing are copied now."""
    tile, thread_shape = _shape("tile", tile), _shape("thread_shape", thread_shape)
    if residue not in (None, "first", "last"):
        raise ValueError(f'`residue` is "first" or "last", not {residue!r}')
    counted = isinstance(split_k, numbers.Integral) and 1 <= int(split_k) <= MAX_GRID[2]
    if not counted and split_k != "auto":
        raise ValueError(
            f'`split_k` is a whole number from 1 to {MAX_GRID[2]:,} or "auto", not {split_k!r}'
        )
    kinds, out, matrices = _check(a, b, c, out, out_dtype, accumulate, bool(tensor_cores))
    scalars = _scalar("alpha", alpha, kinds), _scalar("beta", beta, kinds)
    if beta != 0 and c is None:
        raise ValueError(f"`beta` is {beta}, but there is no `c` for it to scale")
    matrices = matrices._replace(c=matrices.c if beta != 0 else matrices.d).made_safe(kinds)
    (m, n), k, batch = matrices.d.shape, matrices.a.shape[1], matrices.d.batch or 1
    parts = int(split_k) if counted else choose_parts(kinds, GemmShape(m, n, k), batch)
    job = _Job(kinds, matrices, tile, thread_shape, residue != "last", parts)
    if matrices.d.layout() is ROW_MAJOR:
        # A warp is not square, so a tile can work one way round only. D may have any strides.
        with suppress(ValueError):
            return job.transposed().plan(out, scalars, epilogue)
    return job.plan(out, scalars, epilogue)


class _Matrices(NamedTuple):
    a: Operand
    b: Operand
    c: Operand
    d: Operand

    def made_safe(self, kinds: Types) -> _Matrices:
        """Pack A and B if the kernel cannot read them, and copy what D might overwrite too soon."""
        a, b, c, d = self
        vector = MAX_VECTOR_BYTES // kinds.dtype.itemsize if kinds.tensor_cores else 1
        if vector == 1 and kinds.dtype.itemsize == 1 and min(d.shape) >= MIN_REUSE_TO_ALIGN:
            vector = 4
        a, b = (
            x if x.has_vectors(vector) and not x.overlaps(d) else x.packed(vector) for x in (a, b)
        )
        # A thread reads an element of C just before it writes that of D, so they may coincide.
        safe = c is d or c.coincides(d) or not c.overlaps(d)
        return _Matrices(a, b, c if safe else c.packed(), d)


class _Job(NamedTuple):
    kinds: Types
    matrices: _Matrices
    tile: GemmShape | None
    thread_shape: GemmShape | None
    residue_first: bool
    parts: int

    def transposed(self) -> _Job:
        a, b, c, d = (matrix.transposed() for matrix in self.matrices)
        tile, share = (s and GemmShape(s.n, s.m, s.k) for s in (self.tile, self.thread_shape))
        return _Job(self.kinds, _Matrices(b, a, c, d), tile, share, self.residue_first, self.parts)

    def tilings(self, size: GemmShape, batch: int) -> tuple[Tiling, ...]:
        """What the caller asked for, completed with defaults."""
        if self.tile:
            return (Tiling(self.tile, self.thread_shape),)
        ranked = rank_tilings(self.kinds, size, batch)
        if share := self.thread_shape:
            return tuple(Tiling(each.tile._replace(k=share.k), share) for each in ranked)
        return ranked

    def plan(self, out: Any, scalars: tuple[Any, Any], functor: Any) -> GemmPlan:
        kinds, (a, b, c, d), parts = self.kinds, self.matrices, self.parts
        (m, n), k, batch = d.shape, a.shape[1], 1 if d.batch is None else d.batch
        refs = d.refs()
        convention = _convention(functor, d.flipped)
        output = Output(refs if c is d else c.refs(), refs, m, n, *scalars, functor, convention)
        workspace, finish = None, []
        if parts > 1:
            # The GEMM proper then only fills a workspace with sums, and a second kernel finishes.
            workspace = empty((batch * parts, n, m), kinds.whole(kinds.accumulate), on_device=True)
            c = d = Operand.of("workspace", workspace).transposed()
            if count := batch * m * n:
                grid = (-(-count // REDUCE_THREADS),)
                arguments = kinds.out, d.refs(), parts, output, count
                finish = [KernelCall(_jit(reduce_parts), grid, REDUCE_THREADS, 0, arguments)]
            kinds = kinds._replace(out=kinds.accumulate)
            output = Output(d.refs(), d.refs(), m, n, kinds.scalar.type(1), kinds.scalar.type(0))

        cut = k // parts if parts > 1 else 0
        inputs = _input(kinds, a, ROW_MAJOR, cut), _input(kinds, b, COLUMN_MAJOR, cut)
        storage = *inputs, _output(c), _output(d)
        tilings = self.tilings(GemmShape(m, n, k // parts), batch * parts)
        traits = choose_traits(kinds, tilings, storage, self.residue_first)
        params = GemmParams(a.refs(), b.refs(), output, k, parts)
        blocks = -(-m // traits.tile.m), -(-n // traits.tile.n), batch * parts
        calls = (*_cover(blocks, traits, params), *finish)
        size, copies = GemmShape(m, n, k), tuple([x.copy for x in self.matrices if x.copy])
        return GemmPlan(
            traits, size, *scalars, blocks, a.flipped, params, calls, out, workspace, copies
        )


def _input(kinds: Types, matrix: Operand, k_contiguous: MatrixLayout, cut: int) -> Storage:
    """Describe A or B, whose K is cut at multiples of `cut`."""
    layout = matrix.layout()
    assert layout is not None
    if kinds.tensor_cores:
        return Storage(layout, MAX_VECTOR_BYTES // matrix.plane.itemsize)
    vector = min(4, MAX_VECTOR_BYTES // matrix.plane.itemsize)
    return _storage(matrix, layout, 1 if layout is k_contiguous and cut % vector else vector)


def _output(matrix: Operand) -> Storage:
    """Describe C or D."""
    if not matrix.is_in(COLUMN_MAJOR):
        return Storage(None)
    return _storage(matrix, COLUMN_MAJOR, max(1, 4 // matrix.plane.itemsize))


def _storage(matrix: Operand, layout: MatrixLayout, vector: int) -> Storage:
    """Promise whole vectors or nothing, since each alignment in between would be another kernel."""
    return Storage(layout, vector if vector > 1 and matrix.alignment(layout) % vector == 0 else 1)


def _cover(
    blocks: tuple[int, int, int], traits: GemmTraits, params: GemmParams
) -> list[KernelCall]:
    """Cover a grid with launches: one, unless it is empty or larger than a GPU allows."""
    function = tensor_core_kernel if isinstance(traits, TensorCoreTraits) else gemm_kernel
    kernel, shared_bytes = _jit(function, traits.max_registers), dynamic_shared_bytes(traits)
    (across, down, deep), (_, most_y, most_z) = blocks, MAX_GRID
    return [
        KernelCall(
            kernel,
            (across, min(down - y, most_y), min(deep - z, most_z)),
            traits.threads,
            shared_bytes,
            (traits, params, y, z),
        )
        for z in range(0, deep if across else 0, most_z)
        for y in range(0, down, most_y)
    ]


@functools.cache
def _jit(function: Any, max_registers: int | None = None) -> Any:
    return cuda.jit(function, max_registers=max_registers)


def _check(
    a: Any, b: Any, c: Any, out: Any, out_dtype: Any, accumulate: Any, tensor_cores: bool
) -> tuple[Types, Any, _Matrices]:
    """Check that the matrices fit together, and allocate the result if there is no `out`."""
    left, right = Operand.of("a", a), Operand.of("b", b)
    results = [Operand.of(name, x) for name, x in (("c", c), ("out", out)) if x is not None]
    given = [left, right, *results]
    (m, k), (rows, n) = left.shape, right.shape
    if k != rows:
        raise ValueError(f"{left} and {right}: `a` needs a column for each row of `b`")
    if max(m, n, k) > MAX_EXTENT:
        raise ValueError(f"{left} and {right}, and no extent may pass {MAX_EXTENT:,}")
    if left.dtype != right.dtype:
        raise TypeError(f"`a` is {left.dtype} and `b` is {right.dtype}; convert one with astype()")
    if out_dtype is None and results:
        out_dtype = results[-1].dtype
    kinds = choose_types(left.dtype, accumulate, out_dtype, tensor_cores)
    dtype = kinds.whole(kinds.out)
    for matrix in results:
        if matrix.shape != (m, n):
            raise ValueError(f"{matrix}, but the product is {m} x {n}")
        if matrix.dtype != dtype:
            raise TypeError(f"`{matrix.name}` is {matrix.dtype}, but the result is {dtype}")

    batches = {matrix.name: matrix.batch for matrix in given if matrix.batch is not None}
    sizes = set(batches.values())
    if len(sizes - {1}) > 1 or (out is not None and sizes - {1, results[-1].batch}):
        counts = ", ".join(f"`{x.name}` has {1 if x.batch is None else x.batch}" for x in given)
        raise ValueError(f"the batches differ in their number of matrices: {counts}")
    if out is None:
        shape = (*(sizes - {1} or sizes), m, n)
        on_device = any(matrix.on_device for matrix in given)
        if isinstance(a, SplitComplex):
            out = SplitComplex(*(empty(shape, kinds.out.dtype, on_device) for _ in range(2)))
        else:
            out = empty(shape, dtype, on_device)
        results.append(Operand.of("result", out))
    elif results[-1].overlaps_itself():
        raise ValueError("some elements of `out` share their memory, so it cannot hold the result")
    return kinds, out, _Matrices(left, right, results[0], results[-1])


def _shape(name: str, given: Any) -> GemmShape | None:
    if given is None:
        return None
    with suppress(TypeError):
        if min(shape := GemmShape(*map(operator.index, given))) > 0:
            return shape
    raise ValueError(f"`{name}` is three positive integers, (M, N, K), not {given!r}")


def _scalar(name: str, value: Any, kinds: Types) -> Any:
    """Convert alpha or beta, refusing what would quietly become another number."""
    dtype = kinds.scalar
    value = value[()] if isinstance(value, np.ndarray) else value
    kind: Any = numbers.Complex if dtype.kind == "c" else numbers.Real
    if not isinstance(value, kind):
        raise TypeError(f"`{name}` must be a number that {dtype} can hold, not {value!r}")
    if dtype.kind == "i" and not (-(2**31) <= value < 2**31 and value == int(value)):
        raise ValueError(
            f"`{name}` is {value}, but an int32 result is scaled in int32; "
            "for fractions, ask for out_dtype=float32"
        )
    return dtype.type(value)


def _convention(functor: Any, transposed: bool) -> Convention | None:
    if functor is None:
        return None
    if callable(functor):
        signature = inspect.signature(functor, annotation_format=Format.FORWARDREF)
        for count in (1, 3, 4):
            with suppress(TypeError):
                signature.bind(*range(count))
                return Convention(count, transposed)
    raise TypeError(
        "`epilogue` must be callable as f(value), f(value, row, column) or "
        f"f(value, row, column, batch), and {functor!r} is not"
    )
