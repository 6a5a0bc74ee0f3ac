"""What a comparison found. It is all that the table, the plots and the dashboard need."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Literal

import numpy as np
from pydantic import Field, ValidationError

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.record import Record, explain
from secure_fl.training.report import Metrics
from services.comparison.grid import BASELINES, Setup, Training
from services.comparison.selectors import Point, Preference
from services.comparison.study import Method

FILE = "comparison.json"

Figures = dict[str, float]


class Trial(Record):
    """One set-up on one split."""

    figures: Figures
    test: Metrics
    rounds: tuple[Figures, ...] = ()  # on the holdout, from the starting model on
    notes: tuple[str, ...] = ()


class Spread(Record):
    mean: float
    sd: float | None  # the sample standard deviation, which one split doesn't have


class Row(Record):
    """One set-up on all splits."""

    setup: Setup
    figures: dict[str, Spread]
    test: Metrics  # added up over the splits
    rounds: tuple[Figures, ...]  # means, as far as every split went
    notes: tuple[str, ...]
    baselines: dict[Training, int] = {}  # positions among the rows

    @classmethod
    def of(cls, setup: Setup, trials: Sequence[Trial]) -> "Row":
        columns = _columns([trial.figures for trial in trials])
        return cls(
            setup=setup,
            figures={
                name: Spread(mean=fmean(values), sd=stdev(values) if len(values) > 1 else None)
                for name, values in columns.items()
            },
            test=added([trial.test for trial in trials]),
            rounds=tuple(map(means, zip(*(trial.rounds for trial in trials), strict=False))),
            notes=tuple(dict.fromkeys(note for trial in trials for note in trial.notes)),
        )

    @property
    def point(self) -> Point:
        return Point(*(self.figures[name].mean for name in Point._fields))


class Failure(Record):
    setup: Setup
    problem: str


class Comparison(Record):
    """It reads the same whatever the options' defaults have since become."""

    format: Literal[1] = 1
    axes: tuple[str, ...]  # the options that differ between set-ups
    shared: str  # the others, in words
    method: Method
    preference: Preference
    machine: str
    energy: Literal["measured", "estimated"]
    photos: int  # to train on, in the first split
    test_photos: int
    test_is_fixed: bool
    rows: tuple[Row, ...] = Field(min_length=1)
    failures: tuple[Failure, ...]

    @classmethod
    def load(cls, folder: Path) -> "Comparison":
        path = folder / FILE
        if not path.is_file():
            raise SecureFLError(f"{folder} holds no comparison yet: name the PHOTOS to run it on.")
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise FormatError(
                f"{path} is not valid ({explain(error)[:200]}): run the comparison again."
            ) from error

    @property
    def federated(self) -> list[Row]:
        """The candidates, which people see numbered from 1. A baseline is never one."""
        return [row for row in self.rows if row.setup.training == "federated"]

    def baseline(self, row: Row, training: Training) -> Row | None:
        return self.rows[row.baselines[training]] if training in row.baselines else None


def with_baselines(rows: Sequence[Row]) -> tuple[Row, ...]:
    places = {row.setup.digest(): place for place, row in enumerate(rows)}

    def linked(row: Row) -> Row:
        wanted = {kind: row.setup.baseline(kind).digest() for kind in BASELINES}
        return row.replace(baselines={kind: places[x] for kind, x in wanted.items() if x in places})

    return tuple(linked(row) if row.setup.training == "federated" else row for row in rows)


def added(tests: Sequence[Metrics]) -> Metrics:
    confusion = np.sum([test.confusion for test in tests], axis=0)
    return Metrics(classes=tests[0].classes, confusion=confusion.tolist())


def means(figures: Sequence[Figures]) -> Figures:
    return {name: fmean(values) for name, values in _columns(figures).items()}


def totals(figures: Sequence[Figures]) -> Figures:
    return {name: sum(values) for name, values in _columns(figures).items()}


def _columns(figures: Sequence[Figures]) -> dict[str, list[float]]:
    names = dict.fromkeys(name for each in figures for name in each)
    return {name: [each[name] for each in figures if name in each] for name in names}
