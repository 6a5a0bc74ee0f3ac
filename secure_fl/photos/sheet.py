"""Label photos from a sheet that has a column of file names and a column of classes."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from secure_fl.photos.columns import Row, read_rows
from secure_fl.photos.levels import Labels
from secure_fl.photos.names import crop_and_class, key, title
from secure_fl.photos.photo import Skipped
from secure_fl.photos.table import SheetError, read_tables

NO_LABEL = re.compile(r"(?i)[-–—?]*|n/?a|nan|null|#[¡¿]?[a-z].*")  # the last, as in #REF!
MAX_DEPTH = 32  # folders of a path that are compared


class Files:
    """Finds photos by the end of their path, since sheets are written on other machines."""

    def __init__(self, root: Path, paths: Collection[Path]) -> None:
        if root.is_file() and paths:  # a ZIP stands for the folder that was zipped
            root = Path(os.path.commonpath({path.parent for path in paths}))
        self.root = _parts(root.resolve().name)
        self.whole: dict[str, list[Path]] = defaultdict(list)
        self.ends: dict[str, list[Path]] = defaultdict(list)
        depth = len(root.parts)
        for path in paths:
            end = "/".join(_parts("/".join(path.parts[depth:])))
            for name in {end, re.sub(r"\.[^./]*$", "", end)}:  # with its extension, and without
                self.whole[name].append(path)
                while name := name.partition("/")[2]:
                    self.ends[name].append(path)

    def named(self, cell: str) -> list[Path]:
        return self.find(cell)[1]

    def find(self, cell: str) -> tuple[list[str], list[Path]]:
        """The folders of the cell that lie above the root, and the photos that it may mean."""
        parts = _parts(cell)
        for start in range(len(parts)):
            end = "/".join(parts[start:])
            if photos := self.whole.get(end) or (start == 0 and self.ends.get(end)):
                return parts[:start], photos
        return [], []

    def match(self, rows: Sequence[Row]) -> list[list[Path]]:
        """If some paths lead through the root, as train/1.jpg does, test/1.jpg is another photo."""
        found = [self.find(row.file) for row in rows]
        through = any(above[-1:] == self.root for above, _ in found if above)
        return [
            [] if through and above and above[-1:] != self.root else photos
            for above, photos in found
        ]


def _parts(name: str) -> list[str]:
    text = unicodedata.normalize("NFC", name).casefold().strip('"').replace("\\", "/")
    return [part for part in text.split("/")[-MAX_DEPTH:] if part not in ("", ".")]


def from_sheet(sheet: Path, root: Path, paths: Collection[Path], crops: Collection[str]) -> Labels:
    """Without a column of crops, a folder that is named after one of `crops` gives the crop."""
    labels, files = Labels(), Files(root, paths)
    rows: list[Row] = []
    for table in read_tables(sheet):
        if read := read_rows(table, files.named, sheet):
            labels.notes.append(f"Labels come from column {read[0]!r} of {sheet.name}.")
            rows += read[1]
    if not rows:
        raise SheetError(f"No column of {sheet} names the photos in {root}: check both paths.")

    given: dict[Path, dict[tuple[str, str], tuple[str, str]]] = defaultdict(dict)
    problems: dict[Path, str] = {}
    vague = set()  # a name in many folders is in as many rows, and is dealt with once
    for row, photos in zip(rows, files.match(rows), strict=True):
        place = f"row {row.number} of {sheet.name}"
        if not photos:
            reason = f"{place} names no photo that is there"
            if files.named("".join(_parts(row.file)[-1:])):
                reason += "; one of that name is in another folder, so correct the row's path"
            labels.skipped.append(Skipped(Path(row.file or sheet), reason))
        elif len(photos) > 1:
            if row.file not in vague:
                vague.add(row.file)
                reason = f"{place} fits {len(photos)} photos; add the folder to its file name"
                problems |= dict.fromkeys(photos, reason)
        elif NO_LABEL.fullmatch(row.label):
            problems[photos[0]] = f"{place} gives it no label"
        else:
            crop = row.crop or _crop_above(photos[0], root, crops)
            crop, label = crop_and_class(row.label) or (crop, row.label)
            given[photos[0]][key(crop), key(label)] = crop, label

    for path in paths:
        names = list(given[path].values())
        if len(names) == 1:
            labels.names[path] = names[0]
        elif names:
            both = ", ".join(title(*name) for name in names)
            reason = f"{sheet.name} gives it conflicting labels ({both})"
            labels.skipped.append(Skipped(path, reason))
        else:
            labels.skipped.append(Skipped(path, problems.get(path, f"it is not in {sheet.name}")))
    return labels


def _crop_above(photo: Path, root: Path, crops: Collection[str]) -> str:
    folders = photo.parts[max(len(root.parts) - 1, 0) : -1]
    return next((folder for folder in reversed(folders) if key(folder) in crops), "")
