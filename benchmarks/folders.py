"""Folders of photos, laid out as a benchmark needs them."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from secure_fl.photos.decode import decode
from secure_fl.photos.degrade import image_of, pixels_of
from secure_fl.photos.drawn import draw_leaves
from secure_fl.photos.photo import Photo


def copied(photos: Iterable[Photo], folder: Path) -> Path:
    for photo in photos:
        (folder / photo.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo.path, folder / photo.label)
    return folder


def drawn(folder: Path, crops: int = 1) -> Path:
    """Two dozen leaves of each crop, for work whose cost does not depend on the photos."""
    for crop in range(crops):
        draw_leaves(folder / f"crop {crop}", 8, seed=crop)
    return folder


def enlarged(photos: Iterable[Photo], folder: Path) -> Path:
    """As 12-megapixel JPEGs, with enough grain to be the size of a phone's."""
    grain = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1)).astype(np.float32)
    for photo in photos:
        (folder / photo.label).mkdir(parents=True, exist_ok=True)
        pixels = pixels_of(decode(photo.path, 3000).resize((4000, 3000))) + grain
        image_of(pixels).save(folder / photo.label / photo.path.name, quality=92)
    return folder
