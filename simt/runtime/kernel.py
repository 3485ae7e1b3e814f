"""A `@cuda.jit` function: compiled once for each form of its arguments, and launched."""

import functools
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any, TextIO

from simt import ir
from simt.errors import CompileError, LaunchError, SimtError
from simt.frontend.arguments import Form, flatten
from simt.frontend.calls import signature_of
from simt.frontend.compiler import compile_kernel
from simt.frontend.source import definition_of
from simt.frontend.values import is_number
from simt.ir.analysis import MemoryUse
from simt.ir.text import to_text
from simt.ir.types import Signature
from simt.launch import Config, Launch
from simt.runtime import backend, devices, signatures
from simt.runtime.dispatch import dispatch
from simt.runtime.memory import without_records

FORALL_THREADS = 256

type Forms = tuple[Form, ...]  # one for each parameter


class Overload:
    """A kernel compiled for one form of its arguments."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self.kernel, self.memory = kernel, MemoryUse(kernel)

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        """A number of blocks that can all be resident at once, as a grid sync needs."""
        Config.parse((1, blockdim, 0, dynsmemsize))
        # More may fit, but one block on each multiprocessor does whatever registers it takes.
        return int(devices.get_current_device().MULTIPROCESSOR_COUNT)


class Kernel:
    """Launch it as `kernel[grid, block](*args)`, or call it from another kernel."""

    specialized = False

    def __init__(
        self, function: FunctionType, declared: Sequence[Signature] = (), **options: Any
    ) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.declared = function, tuple(declared)
        self.options: Mapping[str, Any] = options
        self.overloads: dict[Forms, Overload] = {}
        self._stepped: dict[Forms, Overload] = {}  # the same, with what a trace needs
        self._signature = signature_of(function)
        self._names = tuple(self._signature.parameters)
        with suppress(CompileError):
            definition_of(function)  # Read the source now, before its file can change.
        for signature in self.declared:
            self._declare(signature)

    def __repr__(self) -> str:
        return f"<kernel {self.py_func.__name__}({', '.join(self._names)})>"

    def __reduce__(self) -> str:
        return self.py_func.__qualname__  # Like a function, it is pickled and copied as its name.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run a device function on the host, as plain Python."""
        if not self.options.get("device"):
            name = self.py_func.__name__
            raise LaunchError(f"a kernel needs a grid and a block: {name}[blocks, threads](...)")
        return self.py_func(*args, **kwargs)

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        return self._launcher(lambda *given: (Config.parse(configuration), *self._flatten(*given)))

    def prepare(self, configuration: Any, *args: Any) -> Callable[[], None]:
        """Read a launch's arguments now, and return a function that makes it at each call."""
        prepared = Config.parse(configuration), *self._flatten(args, {})
        return self._launcher(lambda *_: prepared)

    def _launcher(
        self, read: Callable[..., tuple[Config, Forms, tuple[Any, ...]]]
    ) -> Callable[..., None]:
        def launch(*args: Any, **kwargs: Any) -> None:
            try:
                config, forms, leaves = read(args, kwargs)
                overload = self._overload(forms, any(w.needs_steps for w in backend.watchers()))
                dispatch(Launch(overload.kernel, overload.memory, config, leaves))
            except (SimtError, KeyboardInterrupt) as error:
                error.__traceback__ = None  # Our frames would only hide the caller's line.
                raise

        return launch

    def configure(
        self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """The same as `kernel[griddim, blockdim, stream, sharedmem]`."""
        return self[griddim, blockdim, stream, sharedmem]

    def forall(
        self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """Choose a grid of at least `ntasks` threads. The kernel must still guard its index."""
        if ntasks < 0:
            raise LaunchError(f"forall needs a number of tasks, not {ntasks}")
        if ntasks == 0:
            return lambda *args, **kwargs: None
        threads = tpb or FORALL_THREADS
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def compile(self, *args: Any, **kwargs: Any) -> ir.Kernel:
        """Compile for arguments like these, without launching."""
        return self._overload(self._flatten(args, kwargs)[0]).kernel

    def specialize(self, *args: Any) -> Kernel:
        """Compile for arguments like these, and return a kernel that starts with that overload."""
        forms, special = self._flatten(args, {})[0], Kernel(self.py_func, **self.options)
        special.overloads[forms], special.declared = self._overload(forms), self.declared
        special.specialized = True
        return special

    @property
    def signatures(self) -> list[Forms]:
        """The argument types that it has been compiled for."""
        return list(self.overloads)

    def inspect_types(self, file: TextIO | None = None) -> None:
        """Print each overload's IR, which gives the type of every value."""
        for overload in self.overloads.values():
            print(to_text(overload.kernel), file=file)

    def inspect_asm(self, signature: Any = None) -> Any:
        """The PTX of one overload, or a dict of all. This needs Numba, but no GPU."""
        from simt.gpu.compiler import to_ptx

        if signature is None:
            return {forms: to_ptx(each.kernel) for forms, each in self.overloads.items()}
        if not (isinstance(signature, tuple) and signature in self.overloads):
            signature = tuple(map(signatures.form_of, signatures.read(signature).args))
        return to_ptx(self._overload(signature).kernel)

    def _declare(self, signature: Signature) -> None:
        """Compile a kernel at once, which is also when its globals are frozen."""
        name = self.py_func.__name__
        if len(signature.args) != len(self._names):
            raise TypeError(
                f"`{name}` has {len(self._names)} parameters, "
                f"but its signature has {len(signature.args)}"
            )
        if self.options.get("device"):
            return
        if signature.return_type is not None:
            raise TypeError(
                f"a kernel returns nothing, but `{name}` is declared to return "
                f"{signature.return_type}; write `void(...)`, or add `device=True`"
            )
        self._overload(tuple(map(signatures.form_of, signature.args)))

    def _overload(self, forms: Forms, steps: bool = False) -> Overload:
        known = self._stepped if steps else self.overloads
        if (found := known.get(forms)) is None:
            named = dict(zip(self._names, forms, strict=True))
            found = known[forms] = Overload(
                compile_kernel(self.py_func, named, self.options, steps)
            )
        return found

    def _flatten(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Forms, tuple[Any, ...]]:
        """Split the arguments into what selects an overload and what is passed to it."""
        name, values = self.py_func.__name__, map(without_records, self._bind(args, kwargs))
        arguments = dict(zip(self._names, values, strict=True))
        if self.declared:
            signature, leaves = signatures.match(name, self.declared, arguments)
            return tuple(map(signatures.form_of, signature.args)), tuple(leaves)
        forms, leaves = [], []
        for parameter, value in arguments.items():
            try:
                if isinstance(value, list) and all(
                    isinstance(x, list) or is_number(x) for x in value
                ):
                    raise TypeError(
                        "writes to a list would be lost; pass np.array(...), or a tuple"
                    )
                forms.append(flatten(value, leaves))
                hash(forms[-1])
            except (TypeError, OverflowError, RecursionError) as error:
                raise LaunchError(f"argument `{parameter}` of `{name}`: {error}") from None
        return tuple(forms), tuple(leaves)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        if not kwargs and len(args) == len(self._names) == self.py_func.__code__.co_argcount:
            return args
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise LaunchError(
                f"{self.py_func.__name__}({', '.join(self._names)}): {error}"
            ) from None
        bound.apply_defaults()
        return list(bound.arguments.values())


# The first five mean something here. The rest tune steps that simt does its own way.
_OPTIONS = (
    *("fastmath", "debug", "lineinfo", "max_registers", "launch_bounds"),
    *("inline", "forceinline", "opt", "cache", "lto", "boundscheck", "shared_memory_carveout"),
)
_REFUSED = {"link": "linking C, PTX or other objects", "extensions": "extending Numba's arguments"}


@typing.overload
def jit(func_or_sig: Callable[..., Any], device: bool = False, **options: Any) -> Kernel: ...
@typing.overload
def jit(
    func_or_sig: object = None, device: bool = False, **options: Any
) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a function a kernel, or with `device=True` one for kernels to call.

    Write `@jit`, `@jit(options)`, or `@jit(signature, options)` with a signature or a list of them.
    """
    for name, value in options.items():
        if name in _REFUSED and value:
            raise NotImplementedError(f"`{name}=` is for {_REFUSED[name]}, which simt does not do")
        if name not in _OPTIONS and name not in _REFUSED:
            raise TypeError(
                f"cuda.jit has no option `{name}`; it has device, {', '.join(_OPTIONS)}"
            )

    def decorate(function: Any, declared: Sequence[Signature] = ()) -> Kernel:
        function = getattr(function, "py_func", function)
        if not isinstance(function, FunctionType):
            raise TypeError(f"cuda.jit compiles Python functions, not a {type(function).__name__}")
        return Kernel(function, declared, device=device, **options)

    if func_or_sig is None:
        return decorate
    if callable(func_or_sig):
        return decorate(func_or_sig)
    given = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    return functools.partial(decorate, declared=[signatures.read(each) for each in given])
