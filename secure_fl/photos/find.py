"""Find the photos under a file, folder or ZIP, without decoding or labelling them."""

import os
import stat
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from secure_fl.errors import SecureFLError
from secure_fl.photos.archive import MAX_FILE_BYTES, is_archive, open_archive, open_file
from secure_fl.photos.decode import FORMATS, unreadable
from secure_fl.photos.photo import PhotoError, Skipped

# Pictures of kinds that we can't read are listed too, so that they are reported.
PICTURES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".jxl", ".jp2", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf"),
}
VIDEOS = {".mp4", ".mov", ".m4v", ".3gp", ".avi", ".mkv", ".webm", ".mts", ".mpg", ".wmv"}
ARCHIVES = {".zip", ".rar", ".7z", ".tar", ".gz", ".tgz"}
CLUTTER = {"__macosx", "thumbs.db", "$recycle.bin", "system volume information", "@eadir"}

Stamp = tuple[int, ...]  # changes whenever the file does


@dataclass
class Found:
    photos: dict[Path, Stamp] = field(default_factory=dict)  # in order of path
    skipped: list[Skipped] = field(default_factory=list)


def find_photos(*roots: Path) -> Found:
    """A file that is named outright counts as a photo, so that decoding can say what is wrong."""
    found = Found()
    for root in roots:
        if not root.exists():
            raise SecureFLError(f"{root} does not exist: check the path.")
        if root.is_dir():
            _walk(root, found)
        elif is_archive(root):
            _list_archive(root, found)
        elif root.is_file():
            found.photos[root] = _stamp(root.stat())
        else:
            raise PhotoError("it is not an ordinary file", root)
    return found


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def _walk(root: Path, found: Found) -> None:
    """Linked folders come last, so a photo gets its real path wherever it has one."""
    pending = deque([root])
    seen = set()
    while pending:
        path = pending.popleft()
        try:
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                real = path.resolve()
                if real in seen or (path != root and root.resolve().is_relative_to(real)):
                    raise PhotoError("it links to a folder that is already searched")
                seen.add(real)
                children, links = _children(path)
                pending.extendleft(reversed(children))
                pending.extend(links)
            elif not stat.S_ISREG(status.st_mode):
                raise PhotoError("it is not an ordinary file")
            elif is_archive(path):
                _list_archive(path, found)
            else:
                _add(path, _stamp(status), found)
        except PhotoError as error:
            found.skipped.append(Skipped(path, error.reason))
        except OSError as error:
            found.skipped.append(Skipped(path, unreadable(error)))


def _children(folder: Path) -> tuple[list[Path], list[Path]]:
    """What is in the folder, and apart from that its links to folders."""
    children: list[Path] = []
    links: list[Path] = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not is_hidden(entry.name):
            path = folder / entry.name
            (links if entry.is_symlink() and path.is_dir() else children).append(path)
    return children, links


def _list_archive(path: Path, found: Found) -> None:
    archive = open_archive(path)
    for name in archive.refused:
        reason = f"its entry {name!r} points outside the ZIP or repeats a name"
        found.skipped.append(Skipped(path, reason))
    for inner, entry in sorted(archive.entries.items(), key=lambda item: item[0].parts):
        if not any(map(is_hidden, inner.parts[len(path.parts) :])):
            _add(inner, (entry.file_size, entry.CRC), found)


def _add(path: Path, stamp: Stamp, found: Found) -> None:
    suffix = path.suffix.lower()
    if suffix in ARCHIVES:
        found.skipped.append(Skipped(path, "it is an archive that must be unpacked first"))
    elif suffix in PICTURES or (suffix not in VIDEOS and _may_be_photo(path, size=stamp[0])):
        found.photos[path] = stamp


def _may_be_photo(path: Path, size: int) -> bool:
    """By its header, since a photo may have any extension or none."""
    if not 0 < size <= MAX_FILE_BYTES:
        return False
    try:
        with open_file(path) as file, Image.open(file, formats=FORMATS):
            return True
    except UnidentifiedImageError:
        return False
    except Exception:  # decoding will report what is wrong with it
        return True
