"""An iterator's walk, made from outside: through `valid`, the increments and one access at a time.

This is the whole of what an iterator must offer, so these work with classes of your own.
"""

from collections.abc import Callable
from typing import Any

from simt.tile.fragment import Fragment


def iterator_load(iterator: Any, fragment: Fragment) -> None:
    """Read a tile through `load_element`, and move to the next."""
    _each_valid(iterator, iterator.load_element, fragment)


def iterator_store(iterator: Any, fragment: Fragment) -> None:
    """Write a tile through `store_element`, and move to the next."""
    _each_valid(iterator, iterator.store_element, fragment)


def _each_valid(iterator: Any, access: Callable[..., None], fragment: Fragment) -> None:
    iterations = iterator.iterations
    for d in range(iterations.d):
        if d > 0:
            iterator.inc_d()
        for h in range(iterations.h):
            if h > 0:
                iterator.inc_h()
            for w in range(iterations.w):
                if w > 0:
                    iterator.inc_w()
                for c in range(iterations.c):
                    if iterator.valid(d, h, w, c):
                        access(fragment, d, h, w, c)
    iterator.inc_advance()
