"""A labelled photo, and the crops and classes that labels name."""

from dataclasses import dataclass
from pathlib import Path

from secure_fl.record import Record


@dataclass(frozen=True, slots=True)
class Photo:
    path: Path
    digest: bytes  # SHA-256 of the file
    outline: bytes  # a coarse perceptual hash, which near-duplicates usually share
    crop: str  # empty where the folders name no crop
    label: str


class Crop(Record):
    name: str
    classes: tuple[str, ...]
    healthy: tuple[str, ...] = ()
