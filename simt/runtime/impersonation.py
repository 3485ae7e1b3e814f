"""Answering a script's `import numba` with a package whose `cuda` is ours.

Only the script and its own modules are told this. simt's GPU back end and installed libraries
import the real Numba, or fail to, as ever. Where Numba is installed the script gets the rest of it
too, so `@njit` code is as fast as before. Where it is not, that code runs as plain Python.
"""

import builtins
import importlib
import importlib.util
import site
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from simt import cuda, types
from simt.language.primitives import typeof
from simt.language.static import unroll
from simt.runtime.kernel import jit


def _module(name: str, **members: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members)
    return module


def _host_jit(func_or_sig: Any = None, **options: Any) -> Any:
    """Without Numba, a jitted function is a device function: on the host those run as Python."""
    return jit(func_or_sig, device=True)


def _vectorize(*args: Any, **options: Any) -> Any:
    on_gpu = options.get("target") == "cuda"
    return (cuda.vectorize if on_gpu else _real("vectorize"))(*args, **options)


def _guvectorize(*args: Any, **options: Any) -> Any:
    if options.get("target") == "cuda":
        raise NotImplementedError("simt does not support guvectorize; write it with @cuda.jit")
    return _real("guvectorize")(*args, **options)


def _has_numba() -> bool:
    return importlib.util.find_spec("numba") is not None


def _real(name: str) -> Any:
    if not _has_numba():
        raise AttributeError(f"simt has no stand-in for `numba.{name}`. Try: pip install numba")
    return getattr(importlib.import_module("numba"), name)


def _missing_numba() -> dict[str, Any]:
    """The parts of Numba that CUDA scripts commonly touch, for a machine that lacks it."""
    kinds = ("", "Performance", "Deprecation", "PendingDeprecation")
    warnings = {
        f"Numba{kind}Warning": type(f"Numba{kind}Warning", (Warning,), {}) for kind in kinds
    }
    errors = _module("numba.core.errors", **warnings)
    config = _module("numba.config", ENABLE_CUDASIM=False)
    core = {"errors": errors, "config": config, "types": types}
    return {
        **{name: getattr(types, name) for name in types.__all__},
        **warnings,
        **core,
        "core": _module("numba.core", **core),
        "jit": _host_jit,
        "njit": _host_jit,
        "prange": range,
        "literal_unroll": unroll,
        "typeof": typeof,
        "from_dtype": types.scalar,
        "__version__": "0+simt",
    }


def _stand_in() -> ModuleType:
    members = {} if _has_numba() else _missing_numba()
    members |= {"cuda": cuda, "vectorize": _vectorize, "guvectorize": _guvectorize}
    return _module("numba", **members, __getattr__=_real_member)


def _real_member(name: str) -> Any:
    if name == "__all__":  # for `from numba import *`
        return [*(_real(name) if _has_numba() else _missing_numba()), "cuda"]
    return _real(name)


def _is_the_users(importer: Mapping[str, Any] | None) -> bool:
    name, file = ((importer or {}).get(key) or "" for key in ("__name__", "__file__"))
    libraries = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    if name == "__main__":
        return True
    return bool(file) and name.partition(".")[0] != "simt" and not file.startswith(libraries)


@contextmanager
def as_numba() -> Iterator[None]:
    """Have the user's own `import numba` statements yield the stand-in."""
    numba, real_import = _stand_in(), builtins.__import__

    def find(name: str) -> Any:
        found: Any = numba
        for part in name.split(".")[1:]:
            try:
                found = getattr(found, part)
            except AttributeError as error:
                raise ImportError(f"cannot import {name}: {error}", name=name) from None
        return found

    def answer(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        # An import statement passes a tuple or None. A list comes from C, in whatever frame.
        ours = name.partition(".")[0] == "numba" and not level and not isinstance(fromlist, list)
        if not (ours and _is_the_users(globals)):
            return real_import(name, globals, locals, fromlist, level)
        if name.split(".")[1:2] not in ([], ["cuda"]) and _has_numba():
            module = real_import(name, globals, locals, fromlist, level)
        else:
            module = find(name)
            for member in set(fromlist or ()) - {"*"}:
                find(f"{name}.{member}")  # Python's own error would not say why it is missing.
        return module if fromlist else numba

    builtins.__import__ = answer
    try:
        yield
    finally:
        builtins.__import__ = real_import
