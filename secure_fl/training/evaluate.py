"""Score a model on labelled photos that are at hand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from secure_fl.errors import SecureFLError
from secure_fl.models.diagnosis import Diagnoser, Diagnosis, Judge
from secure_fl.models.features import Features
from secure_fl.models.model import Array, Model, class_indices, classes_of, crop_indices, names_of
from secure_fl.models.network import BATCH
from secure_fl.models.parallel import ahead
from secure_fl.models.quality import Flaw, flaw_of
from secure_fl.photos.classes import conform
from secure_fl.photos.frames import prepare
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress, silent
from secure_fl.training.report import Metrics

CALIBRATION_BINS = 15
SHARES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)


@dataclass(frozen=True)
class Evaluation:
    """Accuracy counts every photo, abstained or not."""

    metrics: Metrics
    crop_accuracy: float
    answered: float
    answered_wrongly: float  # as a share of all photos
    reasons: dict[str, int]  # for abstaining
    calibration_error: float  # the mean gap between confidence and accuracy
    accuracy_by_share: dict[float, float]  # if only that share, the surest, were answered

    def summary(self) -> dict[str, Any]:
        return {
            "photos": round(self.metrics.photos),
            "accuracy": self.metrics.accuracy,
            "macro_f1": self.metrics.macro_f1,
            **{name: value for name, value in vars(self).items() if name != "metrics"},
            "classes": self.metrics.classes,
            "confusion": [list(map(round, row)) for row in self.metrics.confusion],
        }


def evaluate(model: Model, photos: Sequence[Photo], progress: Progress = silent) -> Evaluation:
    photos, judge = conform(photos, model.crops), Judge(model)
    task = "Testing the model"
    features = Features.for_model(model, lambda _, *done: progress(task, *done))
    flaws = []  # first, while the scan's frames are still at hand
    for flaw in ahead(lambda photo: flaw_of(prepare(photo, judge.size)), photos):
        flaws.append(flaw)
        progress("Checking light and focus", len(flaws), len(photos))
    pairs = zip(features.each(photos, ["clean"]), flaws, strict=True)
    return score(model, photos, [judge.judge(rows[0], flaw) for rows, flaw in pairs])


def evaluate_degraded(
    model: Model, photos: Sequence[Photo], progress: Progress = silent
) -> dict[str, Evaluation]:
    """Under each of five field conditions. It costs five passes, which are not cached."""
    from secure_fl.training.evaluate_conditions import CONDITIONS

    photos, diagnoser = conform(photos, model.crops), Diagnoser(model)

    def diagnoses(condition: str) -> Iterator[Diagnosis]:
        def render(photo: Photo) -> tuple[Image.Image, Flaw | None]:
            rng = np.random.default_rng([*photo.digest, *condition.encode()])
            image = CONDITIONS[condition](prepare(photo, diagnoser.size), rng)
            return image, flaw_of(image)

        rendered = ahead(render, photos)
        for start in range(0, len(photos), BATCH):
            images, flaws = zip(*islice(rendered, BATCH), strict=True)
            yield from map(diagnoser.judge, diagnoser.network.infer(images)[:, 0], flaws)
            progress(f"Testing under {condition}", start + len(images), len(photos))

    return {name: score(model, photos, list(diagnoses(name))) for name in CONDITIONS}


def symptom_rates(
    model: Model, photos: Sequence[Photo], progress: Progress = silent
) -> tuple[float | None, float | None]:
    """The share of diseased photos, and of healthy ones, in which a segment is flagged."""
    photos, owner = conform(photos, model.crops), crop_indices(model.crops)
    flagged: tuple[list[bool], list[bool]] = [], []
    features = Features.for_model(model, progress).each(photos, ["segments"])
    for rows, well in zip(features, model.healthy[class_indices(model.crops, photos)], strict=True):
        odds = model.symptom_odds(rows[1:], owner[model.log_chances(rows[:1]).argmax()])
        if len(odds):
            flagged[int(well)].append(odds.max() >= model.symptom_cut)
    recall, false_alarms = (float(np.mean(group)) if group else None for group in flagged)
    return recall, false_alarms


def score(model: Model, photos: Sequence[Photo], diagnoses: Sequence[Diagnosis]) -> Evaluation:
    if not photos:
        raise SecureFLError("There are no photos to test on: give a folder for each class.")
    index = {key: place for place, key in enumerate(classes_of(model.crops))}
    truth = class_indices(model.crops, photos)
    answers = np.array([index[d.crop, d.likeliest] for d in diagnoses])
    confidence = np.array([d.confidence for d in diagnoses])
    answered = np.array([not d.abstained for d in diagnoses])
    right, confusion = answers == truth, np.zeros((len(index), len(index)))
    np.add.at(confusion, (truth, answers), 1)
    ranked = right[np.lexsort((-confidence, ~answered))]
    crops = [d.crop == photo.crop for d, photo in zip(diagnoses, photos, strict=True)]
    return Evaluation(
        metrics=Metrics(classes=names_of(model.crops), confusion=confusion.tolist()),
        crop_accuracy=float(np.mean(crops)),
        answered=float(answered.mean()),
        answered_wrongly=float((answered & ~right).mean()),
        reasons=dict(Counter(d.reason for d in diagnoses if d.reason)),
        calibration_error=calibration_error(confidence, right),
        accuracy_by_share={
            share: float(ranked[: max(1, round(share * len(ranked)))].mean()) for share in SHARES
        },
    )


def calibration_error(confidence: Array, right: Array) -> float:
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
