"""How good one model is on the test photos."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from secure_fl.models.features import Features
from secure_fl.models.model import Model, class_indices, crop_indices
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.training.evaluate import evaluate, evaluate_degraded
from secure_fl.training.report import Metrics
from services.comparison.study import Method


def score(
    model: Model, photos: Sequence[Photo], method: Method, progress: Progress
) -> tuple[dict[str, float], Metrics]:
    metrics = evaluate(model, photos, progress).metrics
    figures = headline(metrics)
    if method.symptoms:
        figures |= _flagging(model, photos, progress)
    if method.degraded:
        for name, under in evaluate_degraded(model, photos, progress).items():
            figures[f"accuracy_{name.replace(' ', '_').replace('-', '_')}"] = under.metrics.accuracy
    return figures, metrics


def headline(metrics: Metrics) -> dict[str, float]:
    """Precision, recall and F1 are means over the classes that have photos."""
    present = np.sum(metrics.confusion, axis=1) > 0
    return {
        "accuracy": metrics.accuracy,
        "precision": fmean(metrics.precision[present].tolist() or [0]),
        "recall": fmean(metrics.recall[present].tolist() or [0]),
        "f1": metrics.macro_f1,
    }


def _flagging(model: Model, photos: Sequence[Photo], progress: Progress) -> dict[str, float]:
    """The shares of diseased photos, and of healthy ones, in which a segment is flagged."""
    owner = crop_indices(model.crops)
    flagged: dict[str, list[bool]] = {}
    features = Features.for_model(model, progress).each(photos, ["segments"])
    for rows, truth in zip(features, class_indices(model.crops, photos), strict=True):
        odds = model.symptom_odds(rows[1:], owner[model.log_chances(rows[:1]).argmax()])
        name = "false_alarms" if model.healthy[truth] else "symptom_recall"
        flagged.setdefault(name, []).append(bool((odds >= model.symptom_cut).any()))
    return {name: fmean(flags) for name, flags in sorted(flagged.items(), reverse=True)}
