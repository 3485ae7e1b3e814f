"""The arithmetic of a GEMM: one step adds an outer product to a thread's accumulators.

         b[0]  b[1]  ...
a[0]   |  +=    +=              8 + 8 values loaded from shared memory
a[1]   |  +=    +=              feed 8 x 8 multiply-adds. That ratio
...    |                        is why a thread takes a whole patch of D.
"""

from dataclasses import dataclass
from typing import Any

from simt import Static, cuda, dp4a
from simt.tile import Fragment, ZipFragment


@dataclass(frozen=True)
class ThreadMultiplyAdd(Static):
    """A thread's `rows` x `columns` sums of floats, one fused multiply-add each a step."""

    rows: int
    columns: int
    dtype: Any

    def __call__(self, a: Any, b: Any, sums: Any) -> None:
        for j in range(self.columns):
            for i in range(self.rows):
                index = j * self.rows + i
                sums[index] = cuda.fma(a[i], b[j], sums[index])


class IgemmMultiplyAdd(ThreadMultiplyAdd):
    """Each register of `a` and `b` holds four int8 values of k, and `dp4a` takes all at once."""

    def __call__(self, a: Fragment, b: Fragment, sums: Fragment) -> None:
        for j in range(self.columns):
            for i in range(self.rows):
                index = j * self.rows + i
                sums[index] = dp4a(a.registers[i], b.registers[j], sums[index])


class SplitComplexMultiplyAdd(ThreadMultiplyAdd):
    """Four real multiply-adds make a complex one."""

    def __call__(self, a: ZipFragment, b: ZipFragment, sums: ZipFragment) -> None:
        real, imag = sums.first, sums.second
        for j in range(self.columns):
            for i in range(self.rows):
                index = j * self.rows + i
                real[index] = cuda.fma(a.first[i], b.first[j], real[index])
                real[index] = cuda.fma(-a.second[i], b.second[j], real[index])
                imag[index] = cuda.fma(a.first[i], b.second[j], imag[index])
                imag[index] = cuda.fma(a.second[i], b.first[j], imag[index])
