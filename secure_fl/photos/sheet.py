"""Label photos from a sheet that has a column of file names and a column of classes."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from secure_fl.photos.find import PICTURES
from secure_fl.photos.layout import Labels, crop_and_class
from secure_fl.photos.names import key, title, words
from secure_fl.photos.photo import Skipped
from secure_fl.photos.table import SheetError, Table, read_tables

# Words of a heading, in English, Portuguese, Spanish, French and Swahili.
FILE = {"file", "filename", "filepath", "path", "photo", "image", "picture", "foto", "imagem"}
FILE |= {"arquivo", "imagen", "archivo", "fichier", "picha"}
CLASS = {"label", "labels", "class", "classname", "disease", "diagnosis", "category", "condition"}
CLASS |= {"classe", "rotulo", "doenca", "diagnostico", "clase", "etiqueta", "enfermedad"}
CLASS |= {"etiquette", "maladie", "diagnostic", "ugonjwa"}
CROP = {"crop", "species", "cultura", "cultivo", "culture", "zao"}
FILLER = {"name", "nome", "nombre", "nom", "type", "de", "da", "do", "del", "la", "du"}
NO_LABEL = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null"}
MAX_LABEL = 100  # characters


class Files:
    """Finds photos by the end of their path, since sheets are written on other machines."""

    def __init__(self, root: Path, paths: Collection[Path]) -> None:
        if root.is_file() and paths:  # a ZIP stands for the folder that was zipped
            root = Path(os.path.commonpath({path.parent for path in paths}))
        self.whole: dict[str, list[Path]] = defaultdict(list)
        self.ends: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            parts = _parts("/".join(path.parts[len(root.parts) :]))
            for name in {parts[-1], parts[-1].rsplit(".", 1)[0]}:
                self.whole["/".join([*parts[:-1], name])].append(path)
                for start in range(1, len(parts)):
                    self.ends["/".join([*parts[start:-1], name])].append(path)

    def named(self, cell: str) -> list[Path]:
        parts = _parts(cell)
        ends = ["/".join(parts[start:]) for start in range(len(parts))]
        if ends and ends[0] not in self.whole and ends[0] in self.ends:
            return self.ends[ends[0]]
        return next((self.whole[end] for end in ends if end in self.whole), [])


def _parts(name: str) -> list[str]:
    text = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return [part for part in text.split("/")[-32:] if part not in ("", ".")]


def from_sheet(sheet: Path, root: Path, paths: Collection[Path], crops: Collection[str]) -> Labels:
    """Without a column of crops, a folder that is named after one of `crops` gives the crop."""
    labels = Labels()
    files = Files(root, paths)
    given: dict[Path, dict[tuple[str, str], tuple[str, str]]] = defaultdict(dict)
    problems: dict[Path, str] = {}
    for table in read_tables(sheet):
        for number, name, crop, label in _rows(table, files, sheet, labels.notes):
            matches = files.named(name)
            row = f"row {number} of {sheet.name}"
            if not matches:
                reason = f"{row} names no photo that is there"
                labels.skipped.append(Skipped(Path(name or sheet), reason))
            elif len(matches) > 1:
                reason = f"{row} fits {len(matches)} photos; add the folder to its file name"
                problems.update(dict.fromkeys(matches, reason))
            elif label.casefold() in NO_LABEL:
                problems[matches[0]] = f"{row} gives it no label"
            else:
                folders = reversed(matches[0].parts[max(len(root.parts) - 1, 0) : -1])
                crop = crop or next((folder for folder in folders if key(folder) in crops), "")
                crop, label = crop_and_class(label) or (crop, label)
                given[matches[0]][key(crop), key(label)] = crop, label
    if not labels.notes:
        raise SheetError(f"No column of {sheet} names the photos in {root}: check both paths.")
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


def _rows(
    table: Table, files: Files, sheet: Path, notes: list[str]
) -> Iterator[tuple[int, str, str, str]]:
    """Each row's number, file, crop and class. Nothing if the table names no photo."""
    header = _header(table, files)
    headings = table.get(header, [])
    body = {number: row for number, row in table.items() if number > header and row != headings}
    columns: dict[int, set[str]] = defaultdict(set)
    for row in body.values():
        for column, cell in enumerate(row):
            if cell:
                columns[column].add(cell)

    def fit(column: int) -> tuple[int, bool, int]:
        """Row numbers may pass for photos such as 1.jpg, so extensions and headings come first."""
        names = [cell for cell in columns[column] if files.named(cell)]
        headed = not FILE.isdisjoint(words(_cell(headings, column)).split())
        return sum(map(_has_extension, names)), bool(names) and headed, len(names)

    file = max(columns, key=fit, default=None)
    if file is None or not any(fit(file)):
        return
    crop = _headed(headings, CROP, sheet)
    label = _headed(headings, CLASS, sheet)
    others = set(columns) - {file, crop}
    if label is None and len(others) == 1:
        (label,) = others
    if label is None or label == file:
        raise SheetError(f"Can't tell which column of {sheet} holds the classes: head it 'label'.")
    notes.append(
        f"Labels come from column {_cell(headings, label) or label + 1!r} of {sheet.name}."
    )
    started = bool(header)  # titles and unknown headings come before the first file
    for number, row in body.items():
        name = _cell(row, file)
        started = started or _has_extension(name) or bool(files.named(name))
        if len(_cell(row, label)) > MAX_LABEL:
            raise SheetError(
                f"The label in row {number} of {sheet} is over {MAX_LABEL} characters: shorten it."
            )
        if header and any(row[len(headings) :]) and label == len(headings) - 1:
            raise SheetError(
                f"Row {number} of {sheet} has more cells than the header: "
                "put its label in quotation marks, or give every column a heading."
            )
        if started:
            yield number, name, _cell(row, crop), _cell(row, label)


def _has_extension(name: str) -> bool:
    return Path(name).suffix.lower() in PICTURES


def _cell(row: list[str], column: int | None) -> str:
    return row[column] if column is not None and column < len(row) else ""


def _says(heading: str, meanings: set[str]) -> bool:
    said = set(words(heading).split()) - FILLER
    return bool(said & meanings) and said <= meanings | CROP  # as in "crop disease"


def _header(table: Table, files: Files) -> int:
    """The row with the most known headings above the first file, or 0."""
    known = {0: 0}
    for number, row in table.items():
        if any(_has_extension(cell) or files.named(cell) for cell in row):
            break
        if sum(map(bool, row)) > 1:
            known[number] = sum(any(_says(c, kind) for kind in (FILE, CLASS, CROP)) for c in row)
    return max(known, key=known.__getitem__)


def _headed(headings: list[str], meanings: set[str], sheet: Path) -> int | None:
    """The column with such a heading. Among several, 'label' or 'crop' wins."""
    columns = [column for column, heading in enumerate(headings) if _says(heading, meanings)]
    columns = [c for c in columns if key(headings[c]) in ("label", "crop")] or columns
    if len(columns) > 1:
        names = " and ".join(repr(headings[column]) for column in columns)
        wanted = "crop" if meanings is CROP else "label"
        raise SheetError(f"{sheet} has the columns {names}: head only the right one {wanted!r}.")
    return columns[0] if columns else None
