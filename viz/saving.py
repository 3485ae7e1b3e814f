"""Saving a page, a figure or a film without putting an older file at risk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def whole_or_not_at_all(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write to. It has the same name, from which matplotlib takes the format."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():  # A pipe or a device must not be replaced.
        yield Path(path).expanduser()
        return
    try:
        with TemporaryDirectory(prefix=".simt-", dir=target.parent) as drafts:
            yield Path(drafts, target.name)
            for draft in Path(drafts).iterdir():  # matplotlib may have added an extension.
                draft.replace(target.with_name(draft.name))
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
