"""What earlier scans learnt about each file, so that a rescan reads no pixels."""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgpack

from secure_fl.photos.archive import open_file
from secure_fl.photos.decode import decode_file, unreadable
from secure_fl.photos.find import Stamp
from secure_fl.photos.frames import keep
from secure_fl.photos.likeness import DECODED_SIZE, sketch_of
from secure_fl.photos.photo import PhotoError
from secure_fl.progress import Progress
from secure_fl.record import digest
from secure_fl.storage import cache_folder, write_durably

VERSION = 4  # raise it when decoding, its limits or the hashes change
BATCH = 100
LARGE_BYTES = 200_000  # a smaller file is quick to decode again
SAVE_EVERY = 2000  # photos: the most that a killed scan reads again
THREADS = min(4, os.cpu_count() or 1)


class Facts(NamedTuple):
    digest: bytes = b""
    sketch: bytes = b""
    problem: str = ""


def examine(root: Path, files: Mapping[Path, Stamp], progress: Progress) -> dict[Path, Facts]:
    """The facts of each file under `root`, reading only those that are new or changed."""
    place = cache_folder() / "scans" / digest(os.fsencode(root.resolve())).hex()
    depth = len(root.parts)
    names = {
        path: digest(os.fsencode("/".join(path.parts[depth:])), stamp)
        for path, stamp in files.items()
    }
    earlier = _load(place)
    index = {name: earlier[name] for name in names.values() if name in earlier}
    failed = {}  # a disk may work next time, so these are not remembered

    def read(path: Path) -> None:
        try:
            index[names[path]] = _read(path)
        except OSError as error:
            failed[path] = Facts(problem=unreadable(error))

    new = [path for path, name in names.items() if name not in index]
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(new), BATCH):
            list(pool.map(read, new[start : start + BATCH]))
            done = min(start + BATCH, len(new))
            if done % SAVE_EVERY == 0 or done == len(new):
                _save(place, index)
            progress("Checking photos", done, len(new))
    return {path: failed.get(path) or index[name] for path, name in names.items()}


def _read(path: Path) -> Facts:
    try:
        with open_file(path) as file:
            image = decode_file(file, DECODED_SIZE, path)
            file.seek(0)
            content = hashlib.sha256()
            while chunk := file.read(1 << 20):
                content.update(chunk)
            if file.tell() > LARGE_BYTES:
                keep(content.digest(), image)
    except PhotoError as error:
        return Facts(problem=error.reason)
    return Facts(content.digest(), sketch_of(image))


def _load(place: Path) -> dict[bytes, Facts]:
    """Empty unless the file is whole and of this version."""
    data = place.read_bytes() if place.is_file() else b""
    check, body = data[:32], data[32:]
    if check != digest(VERSION, body):
        return {}
    return {name: Facts(*facts) for name, facts in msgpack.unpackb(body).items()}


def _save(place: Path, index: Mapping[bytes, Facts]) -> None:
    """Of several processes the last one wins, and each leaves a whole, true index."""
    body = msgpack.packb(index)
    write_durably(place, digest(VERSION, body) + body)
