"""Tables as CSV files."""

import csv
import io
from collections.abc import Iterable, Sequence

Rows = Iterable[Sequence[object]]


def to_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons finds no new cell to start.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
