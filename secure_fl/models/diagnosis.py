"""From a farmer's photo to an answer, or to the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from secure_fl.errors import SecureFLError
from secure_fl.models.backbones import describe
from secure_fl.models.blocks import WHOLE
from secure_fl.models.model import Array, Model, classes_of, crop_indices, log_sum_exp
from secure_fl.models.network import network_of
from secure_fl.models.quality import Flaw, flaw_of
from secure_fl.photos.frames import Grid, frame
from secure_fl.photos.names import key

Reason = Flaw | Literal["unfamiliar", "unsure"]

SURE = 0.55  # the least confidence that is answered


@dataclass(frozen=True)
class Segment:
    box: tuple[float, float, float, float]  # left, top, right, bottom, as shares of the photo
    symptom: float  # the probability
    flagged: bool  # from a probability of one half on


@dataclass(frozen=True)
class Diagnosis:
    crop: str
    likeliest: str  # even where it abstains
    healthy: bool  # whether that class is
    confidence: float
    chances: dict[str, float]  # of the crop's classes
    reason: Reason | None  # to abstain
    segments: tuple[Segment, ...] = ()  # none unless the crop has healthy and diseased classes
    photos: tuple["Diagnosis", ...] = ()  # of a plant, each photo's own

    @property
    def abstained(self) -> bool:
        return self.reason is not None

    @property
    def label(self) -> str | None:
        return None if self.abstained else self.likeliest


class Judge:
    """The answer for features that are already known, which takes no network."""

    def __init__(self, model: Model) -> None:
        self.model, self.crops = model, model.known_crops
        self.size = describe(model.backbone.name).size
        self._classes, self._owner = classes_of(model.crops), crop_indices(model.crops)

    def judge(self, features: Array, flaw: Flaw | None) -> Diagnosis:
        return self._judge(features, flaw, None)[0]

    def crop_index(self, name: str | None) -> int | None:
        if name is None:
            return None
        for index, crop in enumerate(self.model.crops):
            if key(crop.name) == key(name) and self.model.known[self._owner == index].any():
                return index
        names = ", ".join(crop.name for crop in self.crops)
        remedy = f"name one of {names}" if names else "it has only one, so name none"
        raise SecureFLError(f"The model has no crop '{name}': {remedy}.")

    def _judge(
        self, features: Array, flaw: Flaw | None, hint: int | None
    ) -> tuple[Diagnosis, Array]:
        (chances,) = self.model.log_chances(features[None], hint)
        crop, guard = self._owner[chances.argmax()], self.model.guard
        strange = guard.distances(features[None])[0, crop] > guard.cut[crop]
        return self._decide(chances, flaw or ("unfamiliar" if strange else None)), chances

    def _decide(self, log_chances: Array, reason: Reason | None) -> Diagnosis:
        chances, best = np.exp(log_chances).clip(max=1), int(log_chances.argmax())
        own = np.flatnonzero(self.model.known & (self._owner == self._owner[best]))
        return Diagnosis(
            *self._classes[best],
            healthy=bool(self.model.healthy[best]),
            confidence=float(chances[best]),
            chances={self._classes[index][1]: float(chances[index]) for index in own},
            reason=reason or ("unsure" if chances[best] < SURE else None),
        )


class Diagnoser(Judge):
    """Safe to share among threads. A photo runs alone, so its answer depends on nothing else."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.network = network_of(model).folded()

    def diagnose(self, photo: Path | bytes, crop: str | None = None) -> Diagnosis:
        """Naming the crop skips the crop classifier."""
        return self._see(photo, crop)[0]

    def diagnose_plant(self, photos: Sequence[Path | bytes], crop: str | None = None) -> Diagnosis:
        """One answer from several photos of a plant. Those that are unfit have no say."""
        if not photos:
            raise SecureFLError("There is no photo to diagnose: send at least one.")
        seen = [self._see(photo, crop) for photo in photos]
        each = tuple(diagnosis for diagnosis, _ in seen)
        fit = [chances for diagnosis, chances in seen if diagnosis.reason in (None, "unsure")]
        # Photos of one plant share their mistakes, so they are averaged and never multiplied.
        # A healthy leaf doesn't clear a plant, so the photos that show a disease come first.
        ill = [chances for d, chances in seen if not d.abstained and not d.healthy]
        votes = np.array(ill or fit or [seen[0][1]])
        chances = log_sum_exp(votes.T)[:, 0] - np.log(len(votes))
        return replace(self._decide(chances, None if fit else each[0].reason), photos=each)

    def _see(self, photo: Path | bytes, hint: str | None) -> tuple[Diagnosis, Array]:
        image, grid = frame(photo, self.size)
        rows = self.network.infer([image], [WHOLE, grid])[0]
        diagnosis, chances = self._judge(rows[0], flaw_of(image), self.crop_index(hint))
        odds = self.model.symptom_odds(rows[1:], self._owner[chances.argmax()])
        # A segment looks worse to the head than a whole photo does; the cut takes that out.
        odds = (odds - self.model.symptom_cut) / self.model.temperature
        segments = tuple(
            Segment(box, float(np.exp(-np.logaddexp(0, -value))), flagged=bool(value >= 0))
            for box, value in zip(_boxes(grid), odds, strict=False)
        )
        return replace(diagnosis, segments=segments), chances


def _boxes(grid: Grid) -> list[tuple[float, float, float, float]]:
    rows, columns = grid
    return [
        (column / columns, row / rows, (column + 1) / columns, (row + 1) / rows)
        for row, column in product(range(rows), range(columns))
    ]
