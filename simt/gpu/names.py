"""Turning the user's names and text into identifiers and comments that mean nothing else."""

import builtins
import itertools
import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from simt.gpu.expressions import spell
from simt.ir.types import SCALARS

# All that generated source may import, by the statement that does.
MODULES = {"math": "import math", "np": "import numpy as np"}
IMPORTS = {
    "numba": ("cuda",),
    "numba.cuda": ("libdevice",),
    "numba.cuda.types": tuple(map(spell, SCALARS)),
    "simt.gpu.intrinsics": (
        *("Pointer", "pointer", "unset_pointer", "view", "wrap", "load_vector", "store_vector"),
        *("fadd_rn", "fsub_rn", "fmul_rn", "fmin", "fmax", "hfma", "hnextafter", "convert"),
        *("integers_wrap", "shift_left", "shift_right", "floordiv32", "mod32", "dp4a", "byte_perm"),
        *("atomic_add", "atomic_and", "atomic_or", "atomic_xor", "atomic_exch", "atomic_cas"),
        *("atomic_min", "atomic_max", "atomic_nanmin", "atomic_nanmax", "atomic_inc", "atomic_dec"),
        *("bitcast", "select", "dynamic_shared_bytes", "sync_grid", "unrolled"),
        *("mma", "ldmatrix", "ldmatrix_transposed", "copy_async", "commit_copies", "wait_copies"),
    ),
}
_CALLED = (builtins.abs, builtins.min, builtins.max, builtins.print, range, bool, complex)
_RESERVED = {*keyword.kwlist, *MODULES, *(each.__name__ for each in _CALLED)}.union(
    *IMPORTS.values()
)


class Names:
    """Gives each thing one identifier, as near to its hint as is safe.

    >>> names = Names()
    >>> [names.of(object(), hint) for hint in ("a.shape[0]", "i", "i", "λ", "lambda", "")]
    ['a_shape_0', 'i', 'i_1', 'λ', 'lambda_1', 't0']
    """

    def __init__(self) -> None:
        self._given: dict[object, str] = {}
        self._taken = set(_RESERVED)
        self._counts: dict[str, Iterator[int]] = defaultdict(itertools.count)

    def of(self, thing: object, hint: str) -> str:
        """Name a thing, or recall its name."""
        if thing not in self._given:
            letters = unicodedata.normalize("NFKC", hint)  # as Python itself compares names
            stem = "".join(c if f"_{c}".isidentifier() else "_" for c in letters)
            stem = re.sub("_+", "_", stem).strip("_") or "_" * bool(hint)
            stem = stem if not stem or stem.isidentifier() else f"v{stem}"
            spellings = (
                f"t{n}" if not stem else f"{stem}_{n}" if n else stem for n in self._counts[stem]
            )
            self._given[thing] = next(name for name in spellings if name not in self._taken)
            self._taken.add(self._given[thing])
        return self._given[thing]


def comment(text: str) -> str:
    r"""Make one comment of any text.

    >>> comment("two\nlines")
    '# two lines'
    """
    return "# " + "".join(c if c.isprintable() else " " for c in text).strip()


def imports(code: str) -> list[str]:
    """Write the imports that some source needs."""
    used = set(re.findall(r"(?<![.\w])\w+", code))
    lines = [statement for name, statement in MODULES.items() if name in used]
    for module, names in IMPORTS.items():
        if wanted := sorted(used.intersection(names)):
            lines.append(f"from {module} import {', '.join(wanted)}")
    return lines
