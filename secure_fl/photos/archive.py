"""Read photos inside a ZIP where they lie. Nothing is unpacked, so nothing is written."""

import io
import os
import re
import threading
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from secure_fl.photos.photo import PhotoError

MAX_FILE_BYTES = 400_000_000  # a 16-bit TIFF of 50 megapixels has 300 MB
MAX_EXPANSION = 100  # photos hardly shrink in a ZIP
ANY_EXPANSION_BYTES = 500_000_000  # below this a ZIP may expand as much as it likes
UTF8_NAME, ENCRYPTED = 0x800, 0x1  # an entry's flags
OUTSIDE = re.compile(r"^/|^.:|(^|/)\.\.(/|$)")  # a root, a drive or a step up
WINDOWS = 0  # the system that an entry says made it


class Archive:
    def __init__(self, path: Path) -> None:
        self.lock = threading.Lock()  # zipfile counts its open entries without one
        try:
            self.zip = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise PhotoError("the ZIP is damaged or cut short; copy it again", path) from error
        files = [entry for entry in self.zip.infolist() if not entry.filename.endswith(("/", "\\"))]
        size = sum(entry.file_size for entry in files)
        if size > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * path.stat().st_size):
            raise PhotoError(
                f"the ZIP expands more than {MAX_EXPANSION} times; unpack it if you trust it", path
            )
        self.entries: dict[Path, zipfile.ZipInfo] = {}
        self.refused: list[str] = []
        for entry in files:
            name = _name(entry).replace("\\", "/")
            inner = path / name
            if OUTSIDE.search(name) or inner == path or inner in self.entries:
                self.refused.append(entry.filename)
            else:
                self.entries[inner] = entry

    def read(self, path: Path) -> bytes:
        entry = self.entries.get(path)
        if entry is None:
            raise PhotoError("the ZIP holds no such file", path)
        check_size(entry.file_size, path)
        if entry.flag_bits & ENCRYPTED:
            raise PhotoError("the ZIP has a password; unpack it first", path)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile bounds the output of no other method.
            raise PhotoError("the ZIP's compression is unusual; unpack it first", path)
        try:
            with self.lock, self.zip.open(entry) as file:
                return file.read(entry.file_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise PhotoError("it is damaged inside the ZIP; copy the ZIP again", path) from error


def _name(entry: zipfile.ZipInfo) -> str:
    """zipfile reads unmarked names as code page 437, but Windows writes 850 and macOS UTF-8."""
    if entry.flag_bits & UTF8_NAME or entry.filename != entry.orig_filename:  # a Unicode field
        return entry.filename
    encoding = "cp850" if entry.create_system == WINDOWS else "utf-8"
    return entry.filename.encode("cp437").decode(encoding, "surrogateescape")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def open_archive(path: Path) -> Archive:
    status = path.stat()
    return _opened(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, os.getpid())


@lru_cache(maxsize=128)
def _opened(path: Path, *version: int) -> Archive:
    """Opening reads the whole listing, so keep it until the file changes or the process forks."""
    return Archive(path)


def check_size(size: int, path: Path | None) -> None:
    if size == 0:
        raise PhotoError("the file is empty", path)
    if size > MAX_FILE_BYTES:
        raise PhotoError(f"it is over {MAX_FILE_BYTES // 10**6} MB; save a smaller copy", path)


def open_file(path: Path) -> BinaryIO:
    """Open a file on disk, or in the ZIP that its path leads through."""
    if ".zip" in str(path).lower():
        for parent in filter(is_archive, path.parents):
            return io.BytesIO(open_archive(parent).read(path))
    check_size(path.stat().st_size, path)
    return path.open("rb")
