"""What a run tells everyone. All of it comes out of secure sums."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from secure_fl.record import Many, Record


class Metrics(Record):
    classes: Many[str] = Field(min_length=1)
    confusion: Many[Many[float]]  # a row for each true class; noised under DP
    loss: float | None = None

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if {len(self.confusion), *map(len, self.confusion)} != {len(self.classes)}:
            raise ValueError("the confusion matrix needs a row and a column for each class")
        return self

    @property
    def photos(self) -> float:
        return float(self._counts.sum())

    @property
    def accuracy(self) -> float:
        return float(_share(self._counts.trace(), self._counts.sum()))

    @property
    def precision(self) -> NDArray[np.float64]:
        return _share(self._counts.diagonal(), self._counts.sum(axis=0))

    @property
    def recall(self) -> NDArray[np.float64]:
        return _share(self._counts.diagonal(), self._counts.sum(axis=1))

    @property
    def f1(self) -> NDArray[np.float64]:
        return _share(2 * self.precision * self.recall, self.precision + self.recall)

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that have photos."""
        present = self._counts.sum(axis=1) > 0
        return float(_share(self.f1[present].sum(), present.sum()))

    @property
    def _counts(self) -> NDArray[np.float64]:
        return np.array(self.confusion, dtype=np.float64)


def _share(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    return part / np.where(whole > 0, whole, 1)


class Report(Record):
    photos: float | None = None  # in training, over all members
    rounds: Many[Metrics] = ()  # on the holdout, from the starting model on
    holdout: Metrics | None = None  # of the final model
    rival_accuracy: float | None = None  # of the published model, in the same sum
    notes: Many[str] = ()

    @property
    def latest(self) -> Metrics | None:
        """The final model's scores, or else the last round's."""
        return self.holdout or next(reversed(self.rounds), None)
