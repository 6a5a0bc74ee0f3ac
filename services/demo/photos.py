"""The photos that the demo trains on, and those that it offers to try."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.photos.classes import crops_of
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.scan import scan
from secure_fl.progress import Progress
from services.demo import MEMBERS
from services.samples import sample_photos

SAMPLES = 6


@dataclass(frozen=True)
class Chosen:
    folder: Path
    crops: tuple[Crop, ...]
    samples: list[Path]  # to try on the page
    drawn: bool


def choose_photos(folder: Path | None, notify: Callable[[str], None], progress: Progress) -> Chosen:
    spare = None
    if folder is None:
        spare = sample_photos(notify)
        folder = spare.train
    found = scan(folder, progress=progress)
    for remark in found.remarks():
        notify(remark)
    if len(found.photos) < len(MEMBERS):
        raise SecureFLError(f"{folder} has too few photos for {len(MEMBERS)} members. Add more.")
    samples = _of_each_class(scan(spare.test).photos if spare else found.photos)
    return Chosen(folder, crops_of(found.photos), samples, drawn=bool(spare and spare.drawn))


def _of_each_class(photos: list[Photo]) -> list[Path]:
    classes: dict[tuple[str, str], list[Path]] = {}
    for photo in photos:
        classes.setdefault((photo.crop, photo.label), []).append(photo.path)
    return list(filter(None, chain.from_iterable(zip_longest(*classes.values()))))[:SAMPLES]
