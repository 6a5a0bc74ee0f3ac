"""How each round's model does on the holdout: which was best, and whether to go on.

A model is scored within the sum that trains the next, so scores cost no exchange of their own.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from secure_fl.aggregation.fixed_point import Block, Layout, Tensors
from secure_fl.models.model import Array, class_indices, classes_of, names_of
from secure_fl.photos.photo import Crop, Photo
from secure_fl.training.head import Hierarchy, logits_of
from secure_fl.training.local import CLEAN, DEGRADED, Body, Sample, cut
from secure_fl.training.report import Metrics
from secure_fl.training.settings import Settings

# A model's loss is taken at the temperature that suits it best, since calibration comes later.
TEMPERATURES = 2.0 ** np.arange(-4, 4.5, 0.5)
WORST = 5.0  # the most that one photo loses, so that a wrong label can't choose the round
DOUBT = 1.0  # added to both losses of a comparison, so that two tiny ones count as equal
AT_ONCE = 16


def layout(settings: Settings) -> Layout:
    classes = len(classes_of(settings.crops))
    losses = Block((2, len(TEMPERATURES)), WORST * settings.max_photos, 1e-6)  # a row a view
    confusion = Block((classes, classes), settings.max_photos)
    return {"answers": confusion, "losses": losses, "first_losses": losses}


@torch.no_grad()
def score(
    photos: Sequence[Photo],
    body: Body,
    layers: Sequence[tuple[Tensor, Tensor]],
    hierarchy: Hierarchy,
) -> tuple[Array, Array]:
    """The confusion matrix of the clean views, and the losses of the clean and the degraded."""
    classes, weights = len(hierarchy.counts), hierarchy.weights.cpu().numpy()
    answers, losses = np.zeros((classes, classes)), np.zeros((2, len(TEMPERATURES)))
    heats = hierarchy.counts.new_tensor([1, *TEMPERATURES])[:, None, None]
    runs = cut(photos, min(body.at_once, AT_ONCE))
    for view in (CLEAN, DEGRADED):
        pieces = [[Sample(photo, view) for photo in run] for run in runs]
        for run, features in zip(runs, body.features(pieces), strict=True):
            truths = class_indices(hierarchy.crops, run)
            chances = hierarchy.log_chances(logits_of(layers, features) / heats).cpu().numpy()
            # Crafted weights can give NaN, and an error would tell their maker about the photo.
            lost = np.nan_to_num(-chances[1:, range(len(run)), truths], nan=WORST).clip(0, WORST)
            losses[view] += (lost * weights[truths]).clip(max=WORST).sum(axis=1)
            if view == CLEAN:
                np.add.at(answers, (truths, chances[0].argmax(axis=1)), 1)
    return answers, losses


class Standings(NamedTuple):
    """An entry for each number of rounds done, from 0."""

    answers: Array  # confusion matrices
    losses: Array  # of a clean photo
    shares: Array  # of the closed form's loss on the same photos, whichever members came

    @classmethod
    def empty(cls, classes: int) -> Self:
        return cls(np.zeros((0, classes, classes)), np.zeros(0), np.zeros(0))

    def after(self, total: Tensors, *, sceptical: bool) -> "Standings":
        """With the round that this sum scored. If `sceptical`, it must win by more than chance."""
        now, first = (total[name].sum(axis=0).min() + DOUBT for name in ("losses", "first_losses"))
        if sceptical:  # a loss is mostly a count of mistakes, so its variance is about its size
            now += np.sqrt(now + first)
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
            else "No round clearly did better on the holdout, so the model is the closed form."
        )
        return [stopped, kept] if self.done < rounds else [kept]
