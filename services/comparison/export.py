"""A comparison as files."""

from collections.abc import Iterator
from pathlib import Path

from secure_fl.storage import write_durably
from services.comparison.grid import AXES
from services.comparison.results import FILE, Comparison, Row
from services.spreadsheet import to_csv

Line = dict[str, object]


def save(comparison: Comparison, folder: Path) -> list[str]:
    """Returns the files' names."""
    from services.comparison import plots

    write_durably(folder / FILE, comparison.model_dump_json(indent=1).encode())
    has_rounds = any(len(row.rounds) > 1 for row in comparison.federated)
    files = {
        "comparison.csv": to_csv(sheet(comparison)),
        "trade-off.png": plots.trade_off(comparison),
        "accuracy.png": plots.accuracy(comparison),
        "rounds.csv": to_csv(_grid(list(_rounds(comparison)))) if has_rounds else None,
        "rounds.png": plots.rounds(comparison) if has_rounds else None,
    }
    for name, data in files.items():
        if data is None:
            (folder / name).unlink(missing_ok=True)  # it would be of an earlier grid
        else:
            write_durably(folder / name, data)
    return [FILE, *(name for name, data in files.items() if data)]


def sheet(comparison: Comparison) -> list[list[object]]:
    """A heading, then a line for every set-up, baselines and failures included."""
    lines = []
    for line, row in _heads(comparison):
        for name, figure in row.figures.items():
            title = f"{name}_{comparison.energy}" if name == "watt_hours" else name
            line |= {title: figure.mean, f"{title}_sd": figure.sd}
        lines.append(line | {"notes": " ".join(row.notes)})
    for failure in comparison.failures:
        setup = failure.setup
        lines.append({"training": setup.training, **setup.options, "notes": failure.problem})
    return _grid(lines)


def _rounds(comparison: Comparison) -> Iterator[Line]:
    for line, row in _heads(comparison):
        for number, figures in enumerate(row.rounds):
            yield {**line, "round": number, **figures}


def _heads(comparison: Comparison) -> Iterator[tuple[Line, Row]]:
    for number, row in enumerate(comparison.rows, 1):  # the candidates come first
        training = row.setup.training
        head = {"number": number if training == "federated" else None, "training": training}
        yield {**head, **row.setup.options}, row


def _grid(lines: list[Line]) -> list[list[object]]:
    used = dict.fromkeys(name for line in lines for name in line)
    order = dict.fromkeys(
        ["number", "training", *AXES, *(n for n in used if n != "notes"), "notes"]
    )
    head = [name for name in order if name in used]
    return [[*head], *([line.get(name) for name in head] for line in lines)]
