"""A model's card: what it knows, how it was made, how well it did, and where to doubt it."""

import re

from secure_fl.models.model import Model
from secure_fl.training.report import Metrics
from services.coordinator.views import RunView

USE = """\
## Use and limits

It suggests a likely class for a photo of a leaf, and abstains on photos unlike those it was
trained on. Treatment is an expert's call. The holdout comes from the same farms and cameras as
the training photos, so expect less elsewhere. The members chose the labels, and nobody else has
checked them.
"""


def write_card(federation: str, run: RunView, model: Model) -> str:
    privacy = "none"
    if model.epsilon is not None:
        privacy = (
            f"ε = {model.epsilon:g}, δ = {model.delta:g}, for one photo; all figures are noised"
        )
    photos = run.report.photos
    facts = {
        "Trained": f"{run.started:%Y-%m-%d}, by {len(run.members)} members",
        "Training photos": "not counted" if photos is None else f"{photos:,.0f}",
        "Backbone": f"{_text(model.backbone.name)} (weights {model.backbone.weights[:16]})",
        "Recipe": model.recipe,
        "Made from": _text(", then ".join(model.lineage)),
        "Aggregation": run.order.aggregation,
        "Differential privacy": privacy,
    }
    lines = [f"# Model {run.id} of {_text(federation)}", ""]
    lines += [f"- {name}: {fact}" for name, fact in facts.items() if fact]
    lines += [f"- Note: {_text(note)}" for note in run.report.notes]
    for crop in model.known_crops:
        name = f"Classes of {_text(crop.name)}" if crop.name else "Classes"
        lines.append(f"- {name}: {_text(', '.join(crop.classes))}")
    return "\n".join(
        [*lines, "", "## On the members' holdout", "", *_scores(run.report.holdout), "", USE]
    )


def _scores(holdout: Metrics | None) -> list[str]:
    if not holdout or not holdout.photos:
        return ["Not measured."]
    rows = zip(holdout.classes, holdout.confusion, holdout.precision, holdout.recall, strict=True)
    return [
        f"Accuracy {holdout.accuracy:.1%} and macro F1 {holdout.macro_f1:.1%}, "
        f"on {holdout.photos:,.0f} photos.",
        "",
        "| Class | Photos | Precision | Recall |",
        "|---|--:|--:|--:|",
        *(
            f"| {_text(name)} | {sum(row):,.0f} | {precision:.1%} | {recall:.1%} |"
            for name, row, precision, recall in rows
            if sum(row)
        ),
    ]


def _text(text: str) -> str:
    """Names stay text, never Markdown."""
    return re.sub(r"([\\`*_\[\]<>|#!$~&:@])", r"\\\1", " ".join(text.split()))
