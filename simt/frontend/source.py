"""From a function object to its syntax tree."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType

from simt.errors import CompileError

type Definition = ast.FunctionDef | ast.Lambda


def definition_of(function: FunctionType) -> Definition:
    """Find a function's `def` or `lambda`, in a file or a notebook cell."""
    code = function.__code__
    return _definition(code, code.co_filename)


@lru_cache(maxsize=4096)
def _definition(code: CodeType, file: str) -> Definition:
    linecache.checkcache(file)
    module = _parse("".join(linecache.getlines(file)))
    found = _lambdas(module, code) if code.co_name == "<lambda>" else _defs(module, code)
    if definition := next(found, None):
        return definition
    raise CompileError(
        f"cannot find the source of `{code.co_name}`, defined at {file}:{code.co_firstlineno}",
        "define it in a file or a notebook cell, since simt compiles source text and `exec`, "
        "`python -c`, the bare prompt and `%%time` cells keep none. If its file has changed, "
        "import it again.",
    )


@lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:  # The file is no longer the one that Python ran.
        return ast.Module([], [])


def _defs(parent: ast.AST, code: CodeType) -> Iterator[Definition]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first = node.decorator_list[0] if node.decorator_list else node
            if first.lineno == code.co_firstlineno:
                yield node
        if (
            not isinstance(node, ast.expr)
            and getattr(node, "end_lineno", 1e9) >= code.co_firstlineno
        ):
            yield from _defs(node, code)


def _lambdas(module: ast.Module, code: CodeType) -> Iterator[Definition]:
    """One line may hold several. Ours is the innermost whose body spans all its instructions."""
    spans = [
        ((line, column), (last, end))
        for line, last, column, end in code.co_positions()
        if line and last and column is not None and end
    ]
    for node in reversed(list(ast.walk(module))):
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            start = node.body.lineno, node.body.col_offset
            stop = node.body.end_lineno or 0, node.body.end_col_offset or 0
            if all(start <= first and last <= stop for first, last in spans):
                yield node
