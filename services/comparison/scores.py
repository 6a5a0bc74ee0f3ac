"""How good one model is on the test photos."""

import re
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from secure_fl.models.diagnosis import Diagnoser
from secure_fl.models.features import Features
from secure_fl.models.model import Model
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.training import evaluate
from secure_fl.training.report import Metrics
from services.comparison.study import Method


def score(
    model: Model, photos: Sequence[Photo], method: Method, progress: Progress
) -> tuple[dict[str, float], Metrics]:
    # `evaluate` would decode each photo again, to judge a quality that no figure here depends on.
    features, judge = Features.for_model(model, progress), Diagnoser(model).judge
    diagnoses = [judge(rows[0], None) for rows in features.each(photos, ["clean"])]
    metrics = evaluate.score(model, photos, diagnoses).metrics
    figures = headline(metrics)
    if method.symptoms:
        recall, false_alarms = evaluate.symptom_rates(model, photos, progress)
        rates = {"symptom_recall": recall, "false_alarms": false_alarms}
        figures |= {name: rate for name, rate in rates.items() if rate is not None}
    if method.degraded:
        for condition, under in evaluate.evaluate_degraded(model, photos, progress).items():
            name = re.sub(r"\W", "_", condition.lower())
            figures[f"accuracy_{name}"] = under.metrics.accuracy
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
