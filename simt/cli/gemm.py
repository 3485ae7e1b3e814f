"""`simt gemm`: multiply random matrices, check the result, and say how threads shared the work."""

import argparse
import operator
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import simt
from simt import Array, Number
from simt.kernels import GemmPlan, plan_gemm
from simt.kernels.gemm_choice import FAMILIES, TENSOR_CORE_FAMILIES, choose_types
from simt.kernels.gemm_pipeline import Stream, declare_shared, open_streams
from simt.kernels.gemm_tensor_cores import AsyncStream, TensorCoreTraits
from simt.tile import GemmShape, ZipTileIterator

MAX_ELEMENTS = 2**28  # of A, B and D together; numpy checks them in 64 bits
DTYPES = ("float32", "float64", "float16", "int8", "complex64", "complex128")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""

    def size(flag: str, about: str, default: list[str] | None = None) -> None:
        parser.add_argument(flag, nargs="+", default=default, metavar="MxNxK", help=about)

    def word(flag: str, choices: tuple[str, ...], about: str, default: str | None = None) -> None:
        spellings = {choice.lower(): choice for choice in choices}

        def spelled(text: str) -> str:
            return spellings.get("".join(text.lower().split()), text)

        parser.add_argument(flag, type=spelled, choices=choices, default=default, help=about)

    def parts(text: str) -> int | str:
        return "auto" if text.strip().lower() == "auto" else int(text)

    add = parser.add_argument
    size("--shape", "A is MxK and B is KxN (default: 70x50x37)", ["70x50x37"])
    word("--dtype", DTYPES, "the type of A and B (default: float32)")
    about = "of A, then B: N is column-major, T row-major (default: NN)"
    word("--layout", ("NN", "NT", "TN", "TT"), about, "NN")
    size("--tile", "what a block takes (default: chosen by size)")
    size("--thread-shape", "what a thread takes (default: chosen to suit the tile)")
    word("--out-dtype", ("int32", *DTYPES), "the type of C and D, for float16 and int8 inputs")
    word("--accumulate", ("float32", "float16"), "the type of the sums, for float16 inputs")
    word("--residue", ("first", "last"), "when to take the partial tile of K (default: first)")
    add(
        "--tensor-cores",
        action="store_true",
        help="multiply float16 (the default then) or int8 with mma",
    )
    add("--split-k", type=parts, default=1, metavar="PARTS", help="deal K out to blocks, or auto")
    add("--batch", type=int, metavar="COUNT", help="multiply this many pairs of matrices")
    add("--batch-list", action="store_true", help="pass the batch as lists, not 3-D arrays")
    add("--alpha", type=float, default=1.0, help="D = alpha * A @ B + beta * C (default: 1)")
    add("--beta", type=float, default=0.0, help="(default: 0)")
    add("--bias-relu", action="store_true", help="add a bias to each column, then apply ReLU")
    add("--seed", type=int, default=0, help="of the random matrices (default: 0)")


def run(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    try:
        problem = Problem.of(args)
        plan = problem.plan(args)
    except (ValueError, TypeError) as error:
        print(f"simt gemm: {error}", file=sys.stderr)
        return 2
    plan.run()
    wrong, verdict = problem.check(plan)
    print(*describe_launch(plan, args.layout), "", *describe_lanes(plan), verdict, sep="\n")
    return 1 if wrong else 0


def parse_size(flag: str, words: list[str]) -> GemmShape:
    """Read three extents, however they are separated.

    >>> parse_size("--tile", ["64X64", "x", "8"]) == parse_size("--tile", ["64, 64, 8"])
    True
    """
    text = " ".join(words).strip()
    separator = r"\s*[xX\N{MULTIPLICATION SIGN}*]\s*"
    extents = re.split(separator if re.search(separator, text) else r"\s*,\s*|\s+", text)
    if len(extents) != 3 or not all(extent.isdecimal() for extent in extents):
        raise ValueError(f"{flag} takes three whole numbers as MxNxK, like 64x64x8, not {text!r}")
    return GemmShape(*map(int, extents))


@dataclass(frozen=True)
class BiasRelu:
    """An epilogue functor, as a user would write one."""

    bias: Array

    def __call__(self, value: Number, row: Number, column: Number) -> Number:
        return max(value + self.bias[column], simt.typeof(value)(0))


@dataclass(frozen=True)
class Problem:
    """Random matrices. C and D are column-major, so the kernel runs in the layout asked for."""

    a: NDArray[Any]
    b: NDArray[Any]
    c: NDArray[Any]
    d: NDArray[Any]
    bias: NDArray[Any] | None

    @staticmethod
    def of(args: argparse.Namespace) -> Problem:
        """Make the matrices that the options describe."""
        m, n, k = parse_size("--shape", args.shape)
        dtype = np.dtype(args.dtype or ("float16" if args.tensor_cores else "float32"))
        kinds = choose_types(dtype, args.accumulate, args.out_dtype, args.tensor_cores)
        batch = () if args.batch is None else (args.batch,)
        if (args.batch_list or batch) and (args.batch or 0) < 1:
            raise ValueError("a batch needs --batch with a count of at least 1")
        if args.bias_relu and kinds.planes > 1:
            raise ValueError("--bias-relu needs real numbers, since complex ones have no order")
        if args.batch_list and kinds.planes > 1:
            raise ValueError("--batch-list needs real numbers; a complex batch is one 3-D array")
        if args.seed < 0:
            raise ValueError(f"--seed is 0 or more, not {args.seed}")
        if (elements := (args.batch or 1) * (m * k + k * n + m * n)) > MAX_ELEMENTS:
            raise ValueError(f"that makes {elements:,} elements, and the limit is {MAX_ELEMENTS:,}")
        random = np.random.default_rng(args.seed)

        def matrices(rows: int, columns: int, dtype: Any, layout: str = "N") -> NDArray[Any]:
            shape = (*batch, rows, columns) if layout == "T" else (*batch, columns, rows)
            if (dtype := np.dtype(dtype)).kind == "i":
                limit = 4 if kinds.out is simt.int8 else 128  # or nearly all would saturate
                values: Any = random.integers(-limit, limit, shape, dtype)
            else:
                values = random.uniform(-1, 1, shape).astype(dtype)
            if dtype.kind == "c":
                values.imag = random.uniform(-1, 1, shape)
            return np.asarray(values if layout == "T" else values.mT)

        a, b = (
            matrices(m, k, dtype, args.layout[0]),
            matrices(k, n, dtype, args.layout[1]),
        )
        c, d = (matrices(m, n, kinds.whole(kinds.out)) for _ in range(2))
        bias = matrices(1, n, kinds.scalar).ravel()[:n] if args.bias_relu else None
        return Problem(a, b, c, d, bias)

    def plan(self, args: argparse.Namespace) -> GemmPlan:
        """Prepare the GEMM that the options describe."""
        a, b, c, d = (list(x) if args.batch_list else x for x in (self.a, self.b, self.c, self.d))
        return plan_gemm(
            a,
            b,
            c,
            args.alpha,
            args.beta,
            d,
            tile=args.tile and parse_size("--tile", args.tile),
            thread_shape=args.thread_shape and parse_size("--thread-shape", args.thread_shape),
            accumulate=args.accumulate,
            residue=args.residue,
            epilogue=None if self.bias is None else BiasRelu(self.bias),
            split_k=args.split_k,
            tensor_cores=args.tensor_cores,
        )

    @np.errstate(all="ignore")
    def check(self, plan: GemmPlan) -> tuple[int, str]:
        """Count the elements of D that rounding cannot explain, and say how it went."""
        alpha, beta, bias = plan.alpha, plan.beta, 0 if self.bias is None else self.bias
        a, b, c = (x.astype(np.result_type(x, np.float64)) for x in (self.a, self.b, self.c))
        d, slack = self.d, np.zeros(())
        if d.dtype == np.int32:  # It wraps, so each factor must be an integer first.
            exact = (alpha * (a @ b).astype(np.int64) + beta * self.c + bias).astype(np.int32)
        else:
            exact = alpha * (a @ b) + beta * c + bias
            terms = abs(alpha * (a @ b)) + abs(beta * c) + abs(bias)
            slack = 3 * np.finfo(alpha.dtype).eps * terms + abs(alpha) * _drift(plan, a, b)
        if self.bias is not None:
            exact = np.maximum(exact, 0)
        if d.dtype == np.int8:
            low, exact, high = (np.trunc(np.clip(exact + x, -128, 127)) for x in (-slack, 0, slack))
            right = (low <= d) & (d <= high)
        else:
            stored = exact.astype(d.dtype)
            same = (d == stored) | (np.isnan(d) & np.isnan(stored))
            right = same | (abs(d - exact) <= slack + _ulp(stored))
        if wrong := int(right.size - right.sum()):
            at = tuple(map(int, np.argwhere(~right)[0]))
            return wrong, (
                f"WRONG: {wrong:,} of {d.size:,} elements differ from numpy's. "
                f"The first is D{list(at)}, which is {d[at]} and should be {exact[at]}."
            )
        error = np.abs(d - exact).max(initial=0)
        how = f"to within rounding (largest error {error:.1e})" if error else "exactly"
        return 0, f"Right: all {d.size:,} elements match numpy's {how}."


def _drift(plan: GemmPlan, a: NDArray[Any], b: NDArray[Any]) -> Any:
    """How far rounding may take sums of random terms. The worst case would excuse any result.

    Partial sums wander, and so do their errors: each grows as a root. Tensor cores round toward
    zero, so their errors also pile up.
    """
    if (sums := plan.traits.accumulate).kind != "f":
        return 0
    k, precision = plan.size.k, np.finfo(sums.dtype)
    roundings = 4 * k**0.5 + k / 4 * isinstance(plan.traits, TensorCoreTraits)
    size = np.sqrt(abs(a) ** 2 @ abs(b) ** 2)
    return roundings * (float(precision.eps) * size + float(precision.smallest_subnormal))


def _ulp(values: NDArray[Any]) -> Any:
    return 0 if values.dtype.kind == "i" else np.spacing(abs(values))


def describe_launch(plan: GemmPlan, layout: str) -> Iterator[str]:
    """Say which kernel ran, and on how many threads."""
    traits, parts = plan.traits, plan.params.parts
    families = TENSOR_CORE_FAMILIES if isinstance(traits, TensorCoreTraits) else FAMILIES
    name = families[traits.dtype].name if traits.planes == 1 else "Split-complex GEMM"
    kinds = f"{traits.dtype} in, {traits.accumulate} sums, {traits.out_dtype} out"
    if parts > 1 or len({traits.dtype, traits.accumulate, traits.out_dtype}) == 1:
        kinds = str(traits.dtype)
    yield f"{name} {plan.size} (MxNxK), layout {layout}, {kinds}"
    grid = " x ".join(map(str, plan.grid if plan.grid[2] > 1 else plan.grid[:2]))
    yield (
        f"  launch  {grid} blocks of {traits.threads} threads, "
        f"each block with {traits.shared_bytes:,} bytes of shared memory"
    )
    yield f"  tiles   a block takes {traits.tile} at a time, and a thread {traits.thread_shape}"
    if isinstance(traits, TensorCoreTraits):
        warp = GemmShape(*map(operator.floordiv, traits.tile, traits.thread_map.warps, strict=True))
        yield (
            f"  warps   each takes {warp}, as mma instructions of 16x8x{traits.instruction_k}, "
            f"from a ring of {traits.stages} stages"
        )
    if shapes := [" x ".join(map(str, x.shape)) for copy in plan.copies for x in copy.arrays]:
        yield f"  copies  the kernel reads copies, packed and padded for it: {', '.join(shapes)}"
    k = plan.size.k - int(traits.part_length(plan.size.k, parts)) * (parts - 1)
    whole, residue = divmod(k, traits.tile.k)
    walk = f"{whole} whole tile{'s' * (whole != 1)}"
    if residue:
        walk += f" and a residue of {residue}, taken {'first' if traits.residue_first else 'last'}"
    yield f"  K       {walk}" if parts == 1 else f"  K       {parts} parts; the last is {walk}"


def describe_lanes(plan: GemmPlan) -> Iterator[str]:
    """Run the start of the kernel on the host, for a few threads of the last block."""
    traits = plan.traits
    if 0 in plan.grid:
        return
    x, y, z = (extent - 1 for extent in plan.grid)
    row, column = x * traits.tile.m, y * traits.tile.n
    kind = AsyncStream if isinstance(traits, TensorCoreTraits) else Stream
    table = [["thread", "A from (m, k)", "bits", "residue", "B from (k, n)", "bits", "residue"]]
    for thread in sorted({0, 1, 5, 31, traits.threads // 2, traits.threads - 1}):
        with simt.thread(thread):
            *streams, k = open_streams(
                traits, plan.params, declare_shared(traits), z, row, column, kind
            )
        table.append([str(thread)])
        for stream in streams:
            zipped = isinstance(stream.source, ZipTileIterator)
            source = stream.source.first if zipped else stream.source
            _, h, w, _ = map(int, source.thread_offset)
            bits = source.predicates.bits
            stream.trim(k % traits.tile.k)
            offset = (h, w) if source.traits.layout == "row_major" else (w, h)
            table[-1] += [str(offset), bits, source.predicates.bits if k % traits.tile.k else "-"]
    rows, columns = plan.size.m - row, plan.size.n - column
    yield (
        f"The last block, {(x, y)}, has {rows} of its {traits.tile.m} rows and {columns} of its "
        f"{traits.tile.n} columns inside D."
    )
    yield "Each thread starts at its own offset in the tiles of A and B, with a predicate bit for"
    yield "each load: 1 reads, 0 leaves a zero. The residue clears the bits that lie beyond K."
    yield ""
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for cells in table:
        yield "  " + "   ".join(map(str.ljust, cells, widths, strict=True)).rstrip()
    yield ""
