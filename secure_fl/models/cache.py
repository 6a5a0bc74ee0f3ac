"""Features on disk, one file each. A file that fails its checksum was never written."""

import hashlib
from pathlib import Path

import numpy as np

from secure_fl.models.model import Array
from secure_fl.storage import StorageError, cache_folder

CHECKSUM = 32


class Cache:
    """It needs no lock: writers of one name write the same, and a torn file is computed again."""

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        self._root = cache_folder() / "features"

    def get(self, name: str, width: int) -> Array | None:
        try:
            data = self._path(name).read_bytes()
        except OSError:
            return None
        checksum, values = data[:CHECKSUM], data[CHECKSUM:]
        if checksum != self._checksum(name, values):
            return None
        return np.frombuffer(values, "<f4").reshape(-1, width)

    def put(self, name: str, rows: Array) -> None:
        values, path = rows.astype("<f4").tobytes(), self._path(name)
        try:
            self._root.mkdir(0o700, parents=True, exist_ok=True)  # features tell of their photos
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self._checksum(name, values) + values)
        except OSError as error:
            raise StorageError(
                f"Can't write to the cache at {self._root}: {error.strerror}. "
                "Free some space, or name another folder in SECURE_FL_CACHE."
            ) from error

    def _path(self, name: str) -> Path:
        return self._root / self._fingerprint[:16] / name[:2] / name

    def _checksum(self, name: str, values: bytes) -> bytes:
        return hashlib.sha256(f"{self._fingerprint}/{name}/".encode() + values).digest()
