"""Compiled kernels on disk, so that each is compiled once and not once per run.

An entry is named by a hash of all that went into it, so it cannot be stale. It starts with a hash
of its name and contents, so damage shows. And it appears by an atomic rename, so any number of
processes can fill the cache at once.
"""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    """Where the cache is. Anything in it may be deleted at any time."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("SIMT_CACHE_DIR") or Path(caches, "simt"))


def path(suffix: str, *inputs: object) -> Path:
    """Name the entry that is made from these."""
    return directory() / (hashlib.sha256(ascii(inputs).encode()).hexdigest() + suffix)


def fetch(entry: Path, make: Callable[[], bytes]) -> bytes:
    """Read an entry, or make it if there is no sound one."""
    with suppress(OSError):
        stored = entry.read_bytes()
        if stored[:_CHECKSUM_BYTES] == _checksum(entry, stored[_CHECKSUM_BYTES:]):
            return stored[_CHECKSUM_BYTES:]
    contents = make()
    write(entry, _checksum(entry, contents) + contents)
    return contents


def write(entry: Path, contents: bytes) -> None:
    """Create a file whole or not at all. A failure only means compiling again next time."""
    draft = entry.with_name(f"{uuid.uuid4().hex}.tmp")
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents)
            draft.replace(entry)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(entry: Path, contents: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + contents).digest()
