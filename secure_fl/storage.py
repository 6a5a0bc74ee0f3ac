"""Where things are kept, and how they survive a crash."""

import os
import tempfile
from pathlib import Path
from typing import Protocol

import platformdirs

from secure_fl.errors import SecureFLError


class Store(Protocol):
    """Named values, each durable once it is set. A dict serves where nothing must last."""

    def get(self, name: str, /) -> bytes | None: ...

    def __setitem__(self, name: str, value: bytes, /) -> None: ...


class FolderStore:
    """A `Store` of one file a value."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str, /) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except FileNotFoundError:  # any other error must not pass for a ledger with nothing spent
            return None

    def __setitem__(self, name: str, value: bytes, /) -> None:
        write_durably(self.folder / name, value)


class StorageError(SecureFLError):
    """A file could not be written. What was there before is intact."""


def write_durably(path: Path, data: bytes) -> None:
    """Replace the file whole or not at all. Only its owner can read it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(handle)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
        if os.name == "posix":  # the rename lasts only once its folder is flushed
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise StorageError(
            f"Can't write {path}: {error.strerror}. Check the disk's free space and permissions."
        ) from error


def cache_folder() -> Path:
    """The home of everything that can be computed again."""
    return Path(os.environ.get("SECURE_FL_CACHE") or platformdirs.user_cache_dir("secure-fl"))
