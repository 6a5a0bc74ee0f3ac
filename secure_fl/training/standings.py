"""The scores of a run's rounds so far: which was best, and whether to go on."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.model import Array, names_of
from secure_fl.photos.photo import Crop
from secure_fl.training.local import CLEAN
from secure_fl.training.report import Metrics

DOUBT = 1.0  # added to both losses of a comparison, so that two tiny ones count as equal


class Standings(NamedTuple):
    """An entry for each number of rounds done, from 0."""

    answers: Array  # confusion matrices
    losses: Array  # of a clean photo
    shares: Array  # of the closed form's loss on the same photos, whichever members came

    @classmethod
    def empty(cls, classes: int) -> Self:
        return cls(np.zeros((0, classes, classes)), np.zeros(0), np.zeros(0))

    def after(self, total: Tensors) -> "Standings":
        """With the round that this sum scored."""
        now, first = (total[name].sum(axis=0).min() + DOUBT for name in ("losses", "first_losses"))
        loss = total["losses"][CLEAN].min() / max(total["answers"].sum(), 1)
        return Standings(
            np.concatenate([self.answers, [total["answers"]]]),
            np.append(self.losses, loss),
            np.append(self.shares, now / first if len(self.shares) else 1),
        )

    @property
    def done(self) -> int:
        return len(self.shares) - 1

    @property
    def best(self) -> int:
        return int(self.shares.argmin())

    def is_stalled(self, patience: int) -> bool:
        """Round 0 is no yardstick here: the first, largest steps usually do worse than it."""
        return 0 < patience < self.done - int(self.shares[1:].argmin() if self.done else 0)

    def metrics(self, crops: Sequence[Crop]) -> tuple[Metrics, ...]:
        return tuple(
            Metrics(classes=names_of(crops), confusion=answers.tolist(), loss=loss)
            for answers, loss in zip(self.answers, self.losses, strict=True)
        )

    def verdict(self, rounds: int) -> list[str]:
        """Notes for the end of a run that was allowed so many rounds."""
        stopped = f"Training stopped after round {self.done}, as the holdout showed no more gain."
        kept = (
            f"The model is that of round {self.best}, the best on the holdout."
            if self.best
            else "No round beat the closed form on the holdout, so the model is the closed form."
        )
        return [stopped, kept] if self.done < rounds else [kept]
