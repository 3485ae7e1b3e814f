"""Sets of threads, and the values that they hold.

A batch is a table of threads with one row per block. A value is a numpy array that broadcasts to
the table, and stays in the smallest shape that it can:

    ()                  the same in every thread      a loop counter
    (1, threads)        the same in every block       threadIdx.x, most shared addresses
    (blocks, 1)         the same within each block    blockIdx.x
    (blocks, threads)   anything else

A `Lanes` is the threads that are running together: a mask over the table. The other threads'
elements hold garbage, which costs less than skipping them until few lanes are left. Then the lanes
are *packed*: they get a table of their own, 1-D, with one element each.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.ir.numerics import Values

type Indices = NDArray[np.intp]

MIN_PACKED_TABLE = 2048  # Below this, numpy's fixed cost per call outweighs the garbage.


class Table:
    """The threads that a value has elements for: a whole batch, or those of it in `ids`."""

    def __init__(self, blocks: int, threads: int, ids: Indices | None = None) -> None:
        self.batch_shape, self.packed = (blocks, threads), ids is not None
        self.shape: tuple[int, ...] = self.batch_shape if ids is None else ids.shape
        self.size = blocks * threads if ids is None else ids.size
        if ids is not None:
            self.id = ids

    @cached_property
    def id(self) -> Indices:
        """Each element's thread, numbered through the batch in ascending order."""
        return np.arange(self.size).reshape(self.shape)

    @cached_property
    def block(self) -> Indices:
        """Each element's block within the batch, as a value."""
        blocks, threads = self.batch_shape
        return self.id // threads if self.packed else np.arange(blocks)[:, None]

    @cached_property
    def thread(self) -> Indices:
        """Each element's thread within its block, x fastest, as a value."""
        threads = self.batch_shape[1]
        return self.id - self.block * threads if self.packed else np.arange(threads)[None, :]


class Lanes:
    """The active threads of a table. It never changes, so what it works out is kept."""

    def __init__(self, table: Table, mask: Values = None, count: int | None = None) -> None:
        if count is None:
            count = (
                table.size if mask is None else np.count_nonzero(mask) * (table.size // mask.size)
            )
        self.table, self.count = table, int(count)
        self.mask: Values = None if count == table.size else mask  # None if all are active

    def where(self, condition: Values) -> Lanes:
        """Those for which a condition holds."""
        return Lanes(self.table, condition if self.mask is None else condition & self.mask)

    def __sub__(self, subset: Lanes) -> Lanes:
        taken = np.True_ if subset.mask is None else subset.mask
        mask = ~taken if self.mask is None else self.mask ^ taken
        return Lanes(self.table, mask, self.count - subset.count)

    @property
    def same_in_every_block(self) -> bool:
        """Whether one row of the mask speaks for the batch."""
        return not self.table.packed and (self.mask is None or same_in_every_block(self.mask))

    @cached_property
    def row(self) -> Lanes:
        """The lanes of one block, if they are the same in every block."""
        return Lanes(Table(1, self.table.batch_shape[1]), self.mask)

    @property
    def sparse(self) -> bool:
        """Whether packing would pay."""
        return self.table.size >= max(MIN_PACKED_TABLE, 2 * self.count)

    @cached_property
    def places(self) -> Indices:
        """Where the active elements are in the flattened table."""
        return (
            self.table.id.ravel()
            if self.mask is None and not self.table.packed
            else np.flatnonzero(self.expand(np.True_ if self.mask is None else self.mask))
        )

    @cached_property
    def ids(self) -> Indices:
        """The active threads' numbers in the batch, ascending."""
        return self.table.id[self.places] if self.table.packed else self.places

    @cached_property
    def blocks(self) -> Indices:
        """Each active thread's block within the batch."""
        return self.ids // self.table.batch_shape[1]

    @cached_property
    def threads(self) -> Indices:
        """Each active thread's number within its block."""
        return self.ids - self.blocks * self.table.batch_shape[1]

    def expand(self, value: Values) -> NDArray[Any]:
        """Give a value the table's whole shape."""
        if value.shape == self.table.shape:
            return np.asarray(value)
        whole = np.empty(self.table.shape, value.dtype)
        whole[...] = value
        return whole

    def pick(self, value: Values) -> NDArray[Any]:
        """List a value's active elements, in the order of `ids`."""
        if self.mask is None:
            return self.expand(value).ravel()
        if value.size == 1:
            return np.full(self.count, value.flat[0])
        if value.shape == self.table.shape:
            return np.asarray(value.take(self.places))
        return np.asarray(value.take(self.threads if same_in_every_block(value) else self.blocks))

    def place(self, picked: NDArray[Any]) -> Values:
        """Undo `pick`."""
        if self.mask is None:
            return picked.reshape(self.table.shape)
        whole = np.zeros(self.table.size, picked.dtype)
        whole[self.places] = picked
        return whole.reshape(self.table.shape)

    def first(self, value: Values) -> Any:
        """The first active thread's element."""
        if self.mask is None or value.ndim == 0:
            return value.flat[0]
        place = self.mask.argmax()
        if value.shape == self.mask.shape:
            return value.flat[place]
        block, thread = divmod(int(place), self.mask.shape[1])
        return value[min(block, len(value) - 1), min(thread, value.shape[1] - 1)]

    def without_garbage(self, value: Values) -> Values:
        """Overwrite the inactive elements with an active one, so a reduction may cover them all."""
        if self.mask is None or value.ndim == 0:
            return value
        return np.where(self.mask, value, self.first(value))


def same_in_every_block(value: Values) -> bool:
    """Tell from its shape that a value does not depend on the block."""
    return bool(value.ndim == 0 or (value.ndim == 2 and value.shape[0] == 1))


def blend(mask: Values, inside: Values, outside: Values) -> Values:
    """Merge two values over one table, keeping a uniform value uniform."""
    if inside.ndim == outside.ndim == 0 and inside.tobytes() == outside.tobytes():
        return inside
    return np.where(mask, inside, outside)


def unite(parts: Sequence[Lanes], whole: Table, may_pack: bool) -> tuple[Lanes, list[Indices]]:
    """Put lanes from any tables on one new table, and say where each part's elements go."""
    mask = np.zeros(whole.size, bool)
    for part in parts:
        mask[part.ids] = True
    united = Lanes(whole, mask.reshape(whole.shape))
    if not (may_pack and united.sparse):
        return united, [part.ids for part in parts]
    packed = Lanes(Table(*whole.batch_shape, united.ids))
    return packed, [np.searchsorted(united.ids, part.ids) for part in parts]
