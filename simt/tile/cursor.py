"""The moves that every iterator over a numbered sequence has.

Python has no `*it` or `it++`, so C++'s operators are spelled:

    *it     it.get()          ++it    it.increment()       it++    it.post_increment()
    it[n]   it[n]             --it    it.decrement()       it--    it.post_decrement()
"""

from copy import copy
from typing import Any, Self

from simt import Number


class Cursor:
    """A position in a sequence, which it refers to without copying."""

    index: Number

    def __getitem__(self, distance: Number) -> Any:
        """The item this far ahead."""
        raise NotImplementedError

    __iter__ = None  # A cursor does not know where its sequence ends.

    def get(self) -> Any:
        """The item here."""
        return self[0]

    def __iadd__(self, distance: Number) -> Self:
        self.index = self.index + distance
        return self

    def __isub__(self, distance: Number) -> Self:
        return self.__iadd__(-distance)

    def __add__(self, distance: Number) -> Self:
        return copy(self).__iadd__(distance)

    def __sub__(self, distance: Number) -> Any:
        return self + -distance

    def increment(self) -> Self:
        """Move on by one, and return this iterator."""
        return self.__iadd__(1)

    def decrement(self) -> Self:
        """Move back by one, and return this iterator."""
        return self.__iadd__(-1)

    def post_increment(self) -> Self:
        """Move on by one, and return a copy from before the move."""
        return self.increment() + -1

    def post_decrement(self) -> Self:
        """Move back by one, and return a copy from before the move."""
        return self.decrement() + 1
