"""A labelled photo, and the crops and classes that labels name."""

from dataclasses import dataclass
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.photos.likeness import outline_of
from secure_fl.photos.names import printable
from secure_fl.record import Many, Record


@dataclass(frozen=True, slots=True)
class Photo:
    path: Path  # may lead into a ZIP, as in field.zip/rust/1.jpg: open it with `decode`
    digest: bytes  # SHA-256 of the file
    sketch: bytes  # a fine perceptual hash, which files of the very same picture share
    crop: str  # empty where the folders name no crop
    label: str

    @property
    def outline(self) -> bytes:
        """A coarse perceptual hash, which near-duplicates usually share."""
        return outline_of(self.sketch)


class Crop(Record):
    name: str
    classes: Many[str]
    healthy: Many[str] = ()


@dataclass(frozen=True, slots=True)
class Skipped:
    path: Path
    reason: str


class PhotoError(SecureFLError):
    """One file can't be used. `reason` says why without naming it."""

    def __init__(self, reason: str, path: Path | None = None) -> None:
        super().__init__(reason, path)
        self.reason = reason
        self.path = path

    def __str__(self) -> str:
        return printable(f"Can't use {self.path or 'this photo'}: {self.reason}.")
