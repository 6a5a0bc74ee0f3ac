"""Read a CSV or XLSX file into rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import charset_normalizer

from secure_fl.errors import SecureFLError
from secure_fl.photos.archive import Archive

MAX_SHEET_BYTES = 50_000_000
MAX_CELLS = 5_000_000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save; more would be guesswork
DELIMITERS = "|\t;,"  # the first wins a tie, since commas are the likeliest inside a cell

Table = dict[int, list[str]]  # the rows that aren't empty, by their number


class SheetError(SecureFLError):
    """A sheet of labels can't be read, or can be read in more than one way."""


def read_tables(path: Path) -> list[Table]:
    """One table for a CSV file, one for each visible worksheet of a workbook."""
    if not path.is_file():
        raise SheetError(f"The sheet {path} is not a file: check the path.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise SheetError(f"{path} is over {MAX_SHEET_BYTES // 10**6} MB: keep only the labels.")
    return _worksheets(path) if zipfile.is_zipfile(path) else [_delimited(path)]


def _unreadable(path: Path) -> SheetError:
    return SheetError(f"Can't read {path} as a sheet: save it as XLSX or as CSV in UTF-8.")


def _delimited(path: Path) -> Table:
    match = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=1).best()
    text = "" if match is None else str(match)
    if match is None or "\0" in text:
        raise _unreadable(path)

    lines = io.StringIO(text, newline="").readlines()
    rows = csv.reader(lines, delimiter=_delimiter(lines), skipinitialspace=True, strict=True)
    try:
        return _table(rows, path)
    except csv.Error as error:
        raise SheetError(
            f"Can't read {path} ({error}): check its quotation marks up to line {rows.line_num}."
        ) from error


def _delimiter(lines: list[str]) -> str:
    """The one that the most lines have outside quotation marks. A title misleads csv.Sniffer."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines[:1000]]
    return max(DELIMITERS, key=lambda delimiter: sum(delimiter in line for line in bare))


def _worksheets(path: Path) -> list[Table]:
    import openpyxl  # slow to import, and seldom needed

    try:
        Archive(path).zip.close()  # a workbook is a ZIP, under the same limits
        # It warns of whatever it couldn't write back, such as a column's list of choices.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs record them wrongly
            return [_table(sheet.values, path) for sheet in sheets]
    except SecureFLError:
        raise
    except Exception as error:  # openpyxl raises many kinds on bad input
        raise _unreadable(path) from error


def _table(rows: Iterable[Sequence[object]], path: Path) -> Table:
    table = {}
    cells = 0
    for number, row in enumerate(rows, 1):
        cells += len(row) or 1
        if cells > MAX_CELLS:
            raise SheetError(f"{path} has over {MAX_CELLS:,} cells: keep only the labels.")
        texts = [_text(cell) for cell in row]
        if any(texts):
            table[number] = texts
    return table


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else str(cell).strip()
