"""Find a table's header, and its columns of files, crops and classes."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from secure_fl.photos.find import PICTURES
from secure_fl.photos.names import key, words
from secure_fl.photos.table import SheetError, Table

# Words of a heading, in English, Portuguese, Spanish, French and Swahili.
FILE = {"file", "filename", "filepath", "path", "photo", "image", "picture", "foto", "imagem"}
FILE |= {"arquivo", "imagen", "archivo", "fichier", "picha"}
CLASS = {"label", "labels", "class", "classname", "disease", "diagnosis", "category", "condition"}
CLASS |= {"classe", "rotulo", "doenca", "diagnostico", "clase", "etiqueta", "enfermedad"}
CLASS |= {"etiquette", "maladie", "diagnostic", "ugonjwa"}
CROP = {"crop", "species", "cultura", "cultivo", "culture", "zao"}
FILLER = {"name", "nome", "nombre", "nom", "type", "de", "da", "do", "del", "la", "du"}
MAX_LABEL = 100  # characters
MAX_TITLES = 100  # rows above the header

IsPhoto = Callable[[str], object]  # true for a cell that names a photo that is there


class Row(NamedTuple):
    number: int
    file: str
    crop: str
    label: str


def read_rows(table: Table, is_photo: IsPhoto, sheet: Path) -> tuple[str | int, list[Row]] | None:
    """The heading or number of the classes' column, and the rows. None if no cell names a photo."""
    header = _header(table, is_photo)
    headings = table.get(header, [])
    body = {number: row for number, row in table.items() if number > header and row != headings}
    columns: dict[int, set[str]] = defaultdict(set)
    for row in body.values():
        for column, cell in enumerate(row):
            if cell:
                columns[column].add(cell)

    file = _files_column(columns, headings, is_photo)
    if file is None:
        return None
    crop, label = _headed(headings, CROP, sheet), _headed(headings, CLASS, sheet)
    if label is None and len(others := columns.keys() - {file, crop}) == 1:
        (label,) = others
    if label is None or label == file:
        raise SheetError(f"Can't tell which column of {sheet} holds the classes: head it 'label'.")

    rows: list[Row] = []
    for number, row in body.items():
        if not (header or rows or _looks_like_a_file(_cell(row, file), is_photo)):
            continue  # titles and unknown headings come before the first file
        if len(_cell(row, label)) > MAX_LABEL:
            raise SheetError(
                f"The label in row {number} of {sheet} is over {MAX_LABEL} characters: shorten it."
            )
        if label == len(headings) - 1 and any(row[len(headings) :]):
            raise SheetError(
                f"Row {number} of {sheet} has more cells than the header: "
                "put its label in quotation marks, or give every column a heading."
            )
        rows.append(Row(number, _cell(row, file), _cell(row, crop), _cell(row, label)))
    return _cell(headings, label) or label + 1, rows


def _header(table: Table, is_photo: IsPhoto) -> int:
    """The row with the most known headings above the first file, or 0."""
    known = {0: 0}
    for number, row in table.items():
        if any(_looks_like_a_file(cell, is_photo) for cell in row):
            break
        if sum(map(bool, row)) > 1 and len(known) <= MAX_TITLES:
            known[number] = sum(any(_says(c, kind) for kind in (FILE, CLASS, CROP)) for c in row)
    return max(known, key=known.__getitem__)


def _files_column(
    columns: dict[int, set[str]], headings: list[str], is_photo: IsPhoto
) -> int | None:
    """Row numbers may pass for photos such as 1.jpg, so extensions and headings come first."""
    fits = {}
    for column, cells in columns.items():
        if names := list(filter(is_photo, cells)):
            headed = not FILE.isdisjoint(words(_cell(headings, column)).split())
            fits[column] = sum(map(_has_extension, names)), headed, len(names)
    return max(fits, key=fits.__getitem__, default=None)


def _headed(headings: list[str], meanings: set[str], sheet: Path) -> int | None:
    """The column with such a heading. Among several, 'label' or 'crop' wins."""
    columns = [column for column, heading in enumerate(headings) if _says(heading, meanings)]
    columns = [c for c in columns if key(headings[c]) in ("label", "crop")] or columns
    if len(columns) > 1:
        names = " and ".join(repr(headings[column]) for column in columns)
        wanted = "crop" if meanings is CROP else "label"
        raise SheetError(f"{sheet} has the columns {names}: head only the right one {wanted!r}.")
    return columns[0] if columns else None


def _says(heading: str, meanings: set[str]) -> bool:
    said = set(words(heading).split()) - FILLER
    return bool(said & meanings) and said <= meanings | CROP  # as in "crop disease"


def _looks_like_a_file(cell: str, is_photo: IsPhoto) -> bool:
    return _has_extension(cell) or bool(is_photo(cell))


def _has_extension(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PICTURES


def _cell(row: list[str], column: int | None) -> str:
    return row[column] if column is not None and column < len(row) else ""
