"""Turn what is on a laptop into labelled photos, and account for every file left out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.photos.classes import NO_ALIASES, by_key, conform, crops_of
from secure_fl.photos.find import find_photos
from secure_fl.photos.index import examine
from secure_fl.photos.layout import from_folders
from secure_fl.photos.names import printable, title
from secure_fl.photos.photo import Crop, Photo, Skipped
from secure_fl.photos.sheet import from_sheet
from secure_fl.progress import Progress, silent

__all__ = ["NoPhotosError", "Scan", "Skipped", "scan"]


class NoPhotosError(SecureFLError):
    """The folder is there, but nothing in it can be used."""


@dataclass(frozen=True)
class Scan:
    photos: list[Photo]
    skipped: list[Skipped]
    notes: list[str]  # how the folders were read, where another reading was possible

    def remarks(self) -> list[str]:
        """What every command that scans should tell its user."""
        lines = [f"Skipped {file.path}: {file.reason}." for file in self.skipped[:5]]
        if more := len(self.skipped) - len(lines):
            lines.append(f"Skipped {more} more: `secure-fl photos check` lists them all.")
        return list(map(printable, self.notes + lines))


def scan(
    root: Path,
    *,
    labels: Path | None = None,
    crops: Sequence[Crop] = (),
    aliases: Mapping[str, str] = NO_ALIASES,
    progress: Progress = silent,
) -> Scan:
    """The usable photos in a folder or ZIP, labelled by their folders or by the sheet `labels`.

    Known `crops` settle which folders are classes, and the photos are conformed to them.
    """
    found = find_photos(root)
    crop_keys = set(by_key((crop.name for crop in crops if crop.name), aliases))
    class_keys = set(by_key((label for crop in crops for label in crop.classes), aliases))
    if labels is None or not found.photos:
        named = from_folders(root, found.photos, crop_keys, class_keys)
    else:
        named = from_sheet(labels, root, found.photos, crop_keys)
    skipped = found.skipped + named.skipped

    facts = examine(root, {path: found.photos[path] for path in named.names}, progress)
    photos = []
    for path, (digest, sketch, problem) in facts.items():
        if problem:
            skipped.append(Skipped(path, problem))
        else:
            photos.append(Photo(path, digest, sketch, *named.names[path]))
    conformed = conform(photos, crops or crops_of(photos), aliases)
    adopted = {new.crop for old, new in zip(photos, conformed, strict=True) if not old.crop}
    if not crops:
        named.notes += [
            f"Photos with no crop are read as {crop!r}, like those beside them."
            for crop in sorted(filter(None, adopted))
        ]
    photos, copies = _without_copies(conformed)
    skipped = sorted(skipped + copies, key=lambda file: file.path)
    if not photos:
        why = "".join(f" ({len(skipped)} skipped; {s.path}: {s.reason})" for s in skipped[:1])
        raise NoPhotosError(
            f"No usable photos in {root}{printable(why)}. "
            "Give a folder or ZIP with a folder for each class, or a sheet of labels."
        )
    return Scan(photos, skipped, named.notes)


def _without_copies(photos: list[Photo]) -> tuple[list[Photo], list[Skipped]]:
    """Identical files count once, or not at all if their labels disagree."""
    groups = defaultdict(list)
    for photo in photos:
        groups[photo.digest].append(photo)
    kept, skipped = [], []
    for first, *others in groups.values():
        titles = sorted({title(photo.crop, photo.label) for photo in (first, *others)})
        if len(titles) == 1:
            kept.append(first)
            skipped += [Skipped(copy.path, f"it is a duplicate of {first.path}") for copy in others]
        else:
            reason = f"its duplicates have conflicting labels ({', '.join(titles)}); keep one"
            skipped += [Skipped(photo.path, reason) for photo in (first, *others)]
    return kept, skipped
