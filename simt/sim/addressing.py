"""From the operands of a load or a store to checked places in a storage.

An address is a uniform `start` plus a `spread` that differs between lanes. In a loop it is mostly
the start that moves: in `a[row, k]`, `row` is the very same array on every trip. So a batch keeps
its latest spreads, already checked, and most accesses cost one addition.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simt import ir
from simt.ir.numerics import Values
from simt.sim import faults
from simt.sim.events import Access
from simt.sim.groups import Registers
from simt.sim.lanes import Lanes
from simt.sim.memory import WINDOW_BITS, Window

if TYPE_CHECKING:
    from simt.sim.batch import Batch

MAX_KEPT_SPREADS = 16

type Axis = tuple[Values, Values, Values]  # an index, a stride, and an extent or None


class Spread(NamedTuple):
    """The part of an address that differs between lanes, in elements."""

    elements: Values
    wrapped: bool
    low: int  # the least and the greatest, if the access may stray
    high: int
    sources: tuple[object, ...]  # kept alive, so that their ids stay theirs


class _Refused(Exception):
    """Some lanes' access is "out-of-bounds" or "misaligned"."""


def _refuse(kind: str, lanes: Lanes, where: Values) -> None:
    if (guilty := lanes.where(where)).count:
        raise _Refused(kind, guilty)


class Site:
    """One memory instruction."""

    def __init__(self, node: ir.MemoryAccess, origins: set[ir.Operand], from_table: bool) -> None:
        address = node.address
        self.node, self.base, self.count = node, address.base, node.count
        self.itemsize = address.element.itemsize
        extents = address.shape or (None,) * len(address.indices)
        self.axes = list(zip(address.indices, address.strides, extents, strict=True))
        self.origin = next(iter(origins)) if len(origins) == 1 and not from_table else None
        # An array's own bounds keep a single element within its storage.
        self.may_stray = address.shape is None or self.count > 1

    def accesses(self, batch: Batch, lanes: Lanes, values: Registers) -> list[Access]:
        """Locate the access: once, or once for each array if lanes point to different ones."""
        addresses, found = batch.simulation.addresses, []
        try:
            if self.origin is not None:
                return [
                    self._locate(batch, lanes, values, window := addresses.of_origin[self.origin])
                ]
            numbers = values[self.base] >> WINDOW_BITS
            while lanes.count:
                number = lanes.first(numbers)
                window = addresses.windows[number if 0 <= number < len(addresses.windows) else 0]
                found.append(self._locate(batch, lanes.where(numbers == number), values, window))
                lanes -= found[-1].lanes
        except _Refused as refused:
            kind, lanes = refused.args
            batch.simulation.fail(faults.bad_access(batch, kind, self.node, lanes, values, window))
        return found

    def _locate(self, batch: Batch, lanes: Lanes, values: Registers, window: Window) -> Access:
        base, start, wrapped = values[self.base], 0, False
        subscripts: list[Values] = []
        varying: list[Axis] = []
        for index_operand, stride_operand, extent_operand in self.axes:
            index, stride = values[index_operand], values[stride_operand]
            extent: Values = extent_operand and values[extent_operand]
            subscripts.append(index)
            if index.ndim or stride.ndim or (extent_operand and extent.ndim):
                varying.append((index, stride, extent))
                continue
            if extent_operand and not 0 <= index < extent:
                index, wrapped = _wrap(lanes, index, extent), True
            start += int(index) * int(stride)
        if base.ndim == 0:
            elements, odd_bytes = divmod(int(base) - window.address, self.itemsize)
            base, start = None, start + elements
            if odd_bytes:
                raise _Refused("misaligned", lanes)

        start = low = high = (start + 2**63) % 2**64 - 2**63
        if varying or base is not None:
            spread = self._kept_spread(batch.spreads, lanes, window, base, varying)
            index = spread.elements + start if start else spread.elements
            low, high, wrapped = start + spread.low, start + spread.high, wrapped | spread.wrapped
        else:
            index = np.int64(start)
        if self.may_stray:
            self._check_footprint(lanes, window, index, low, high)
        if self.count > 1:
            self._check_vector(lanes, values, index)
        node, storage = self.node, batch.storage[window]
        operands = [values[operand] for operand in node.operands] if node.operands else []
        return Access(
            node, lanes, window, storage, index, self.count, subscripts, operands, wrapped
        )

    def _kept_spread(
        self,
        kept: dict[object, Spread],
        lanes: Lanes,
        window: Window,
        base: Values,
        axes: list[Axis],
    ) -> Spread:
        """Values never change, so an array's identity stands for its contents."""
        pointer = base is not None and (id(base), window, self.itemsize)
        terms = [x if x is None or not x.ndim else (id(x),) for axis in axes for x in axis]
        if not (spread := kept.get(key := (lanes, self.may_stray, pointer, *terms))):
            if len(kept) >= MAX_KEPT_SPREADS:
                del kept[next(iter(kept))]
            spread = kept[key] = self._spread(lanes, window, base, axes)
        return spread

    def _spread(self, lanes: Lanes, window: Window, base: Values, axes: list[Axis]) -> Spread:
        terms, wrapped = [], False
        if base is not None:
            offset_bytes = lanes.without_garbage(base) - window.address
            _refuse("misaligned", lanes, offset_bytes & self.itemsize - 1 != 0)
            terms.append(offset_bytes >> self.itemsize.bit_length() - 1)
        # In an array that all lanes share, garbage does no harm as long as it is within bounds.
        tolerant = not self.may_stray and base is None
        tolerant = tolerant and not any(stride.ndim or extent.ndim for _, stride, extent in axes)
        for index, stride, extent in axes:
            wide = index.astype(np.int64, copy=False)
            if not (tolerant and _below(wide, extent)):
                wide, stride = lanes.without_garbage(wide), lanes.without_garbage(stride)
                if extent is not None and not _below(wide, lanes.without_garbage(extent)):
                    wide, wrapped = _wrap(lanes, index, extent), True
            terms.append(wide if stride.ndim == 0 and stride == 1 else wide * stride)
        elements = sum(terms[1:], terms[0])
        low, high = (int(elements.min()), int(elements.max())) if self.may_stray else (0, 0)
        return Spread(elements, wrapped, low, high, (base, axes))

    def _check_footprint(
        self, lanes: Lanes, window: Window, index: Values, low: int, high: int
    ) -> None:
        """Check what no axis bounds: a pointer, or the rest of a vector."""
        size, footprint = self.count * self.itemsize, window.footprint
        low, high = (each * self.itemsize - window.origin_bytes for each in (low, high))
        if footprint.runs or low < footprint.low or high + size > footprint.high:
            inside = footprint.holds(index * self.itemsize - window.origin_bytes, size)
            _refuse("out-of-bounds", lanes, ~inside | (abs(index) >> WINDOW_BITS != 0))

    def _check_vector(self, lanes: Lanes, values: Registers, index: Values) -> None:
        """A vector is aligned, and in an array lies along an axis whose elements are adjacent."""
        if self.node.address.shape is not None:
            fits = np.False_
            for i, stride, extent in ((values[x] for x in axis if x) for axis in self.axes):
                fits = fits | (stride == 1) & (i % extent + self.count <= extent)
            _refuse("out-of-bounds", lanes, ~fits)
        if np.count_nonzero(odd := index & self.count - 1):
            _refuse("misaligned", lanes, odd != 0)


def _wrap(lanes: Lanes, index: Values, extent: Values) -> Values:
    """Count negative indices from the end of their axis, and refuse what is still outside it."""
    wrapped = index.astype(np.int64) + np.where(index < 0, extent, 0)
    _refuse("out-of-bounds", lanes, (wrapped < 0) | (wrapped >= extent))
    return lanes.without_garbage(wrapped)


def _below(index: Values, extent: Values) -> bool:
    """Tell whether 0 <= index < extent throughout. Seen as unsigned, a negative number is huge."""
    unsigned = index.view(np.uint64)
    if extent.ndim:
        return bool((unsigned < extent).all())
    return bool(unsigned.item(unsigned.argmax()) < extent)
