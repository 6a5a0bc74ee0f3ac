"""A photo as a network sees it. A large one that a scan has just decoded isn't decoded again."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from secure_fl.photos.archive import open_file
from secure_fl.photos.decode import decode, unreadable
from secure_fl.photos.likeness import DECODED_SIZE
from secure_fl.photos.photo import Photo, PhotoError

OBLONG = 1.25  # from this aspect ratio on, a photo has six segments, not four
MOST_KEPT = 2000  # frames of 200 kB; only in memory, so that the cache holds no copy of a photo

Grid = tuple[int, int]  # rows and columns


class Framed(NamedTuple):
    image: Image.Image  # the whole photo, squashed to the network's square
    grid: Grid  # its segments


_kept: dict[tuple[bytes, int], Framed] = {}  # by digest and size


def frame(source: Path | bytes, size: int) -> Framed:
    return _squash(decode(source, size), size)


def keep(digest: bytes, scanned: Image.Image) -> None:
    """Hold its frame until `forget`."""
    if len(_kept) < MOST_KEPT:
        _kept[digest, DECODED_SIZE] = _squash(scanned, DECODED_SIZE)


def forget(photo: Photo) -> None:
    _kept.pop((photo.digest, DECODED_SIZE), None)


def frame_of(photo: Photo, size: int) -> Framed:
    return _kept.get((photo.digest, size)) or frame(_read(photo), size)


def prepare(photo: Photo, size: int) -> Image.Image:
    return frame_of(photo, size).image


def _squash(image: Image.Image, size: int) -> Framed:
    grid = (2 + (image.height >= OBLONG * image.width), 2 + (image.width >= OBLONG * image.height))
    return Framed(image.resize((size, size), Image.Resampling.BICUBIC), grid)


def _read(photo: Photo) -> bytes:
    """The bytes that were scanned, so that no other photo is ever cached under their digest."""
    try:
        with open_file(photo.path) as file:
            data = file.read()
    except OSError as error:
        raise PhotoError(unreadable(error), photo.path) from error
    if hashlib.sha256(data).digest() != photo.digest:
        raise PhotoError("it changed during the run; start again", photo.path)
    return data
