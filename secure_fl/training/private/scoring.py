"""The holdout sum under noise. The holdout's photos spend their own budget on it."""

from collections.abc import Sequence

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.errors import SecureFLError
from secure_fl.models.model import Array, Model
from secure_fl.photos.photo import Photo
from secure_fl.training.holdout import Holdout
from secure_fl.training.private.classifier import head_of
from secure_fl.training.private.context import Context
from secure_fl.training.private.familiarity import guard_of
from secure_fl.training.private.frame import count_noise
from secure_fl.training.private.stage import Noise, Part, Stage
from secure_fl.training.report import Report

TUNED = "tuned."  # starts the state's names for the backbone's tensors
EVIDENCE = 3  # standard deviations by which a crop's count must clear zero


def require_private(model: bytes) -> None:
    if Model.from_bytes(model).epsilon is None:
        raise SecureFLError(
            "A run with --epsilon can't build on or be compared with a model made without it, "
            "which would carry its photos in unprotected: start the run without that model."
        )


class Scoring(Stage):
    title = "Scoring the model on the holdout"
    on_holdout = True
    shown = ("model", "rival")

    def __init__(self, context: Context, budget: float) -> None:
        super().__init__(context, budget)
        self._holdout = Holdout(context.settings, context.progress)

    def parts(self) -> dict[str, Part]:
        names = ["confusion", "confidence", "symptoms"]
        names += ["rival"] if self.context.settings.rival else []
        layout = self._holdout.layout
        # Accuracy gets two cells of its own: a confusion matrix adds up the noise of all of its.
        return {name: Part(layout[name].shape, 1) for name in names} | {"answers": Part((2,), 2)}

    def prepare(self, state: Tensors) -> Tensors:
        settings, photos = self.context.settings, state["photos"]
        present = (photos > EVIDENCE * count_noise(state)) | (photos == photos.max())
        recipe = f"{settings.recipe}, ε = {settings.epsilon:g}, δ = {settings.delta:g}"
        model = Model(
            backbone=settings.backbone,
            crops=settings.crops,
            head=(head_of(self.context, state),),
            known=present[self.context.owner],
            guard=guard_of(state),
            tuned={k.removeprefix(TUNED): v for k, v in state.items() if k.startswith(TUNED)},
            recipe=settings.recipe,
            epsilon=settings.epsilon,
            delta=settings.delta,
            lineage=(f"{settings.backbone.name} {settings.backbone.weights}", recipe),
        )
        return Holdout.broadcast(model.to_bytes(), None)

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        for name in broadcast.keys() & self.shown:
            require_private(broadcast[name].tobytes())
        counts = self._holdout.contribute(broadcast, photos)
        right = counts["confusion"].trace()
        counts["answers"] = np.array([right, counts["confusion"].sum() - right])
        sums |= {name: counts[name] for name in self.parts()}

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        model = Model.from_bytes(state["model"].tobytes())
        holdout = Holdout(self.context.settings, noise=noise["confidence"])
        counts = {name: np.zeros(block.shape) for name, block in holdout.layout.items()} | total
        model = holdout.conclude(model, counts).replace(guard=model.guard)
        diagonal, confusion = np.eye(len(model.known), dtype=bool), total["confusion"].copy()
        for cells, photos in zip((diagonal, ~diagonal), total["answers"], strict=True):
            confusion[cells] = _nearest_counts(confusion[cells], photos)
        scores = {"confusion": confusion, "rival_right": counts["rival"]}
        blur = {"blur": np.array(noise["answers"])}
        return Holdout.broadcast(model.to_bytes(), None) | scores | blur

    def report(self, state: Tensors) -> Report:
        photos, blur = state["confusion"].sum(), float(state["blur"])
        if photos < 2 * EVIDENCE * blur:
            return Report(notes=("The holdout is too small to score the model through the noise.",))
        total = {"confusion": state["confusion"], "rival": state["rival_right"]}
        report = self._holdout.report(total)
        note = f"Noise moves the holdout's accuracy by about {100 * blur / photos:.1f} points."
        return report.replace(notes=(*report.notes, note))


def _nearest_counts(noised: Array, photos: float) -> Array:
    """The nearest counts that are not negative and add up to `photos`.

    Merely raising the negative ones to zero would invent photos in every empty cell.
    """
    excess = (np.sort(noised)[::-1].cumsum() - max(photos, 0)) / np.arange(1, len(noised) + 1)
    counts: Array = (noised - excess.max(initial=-np.inf)).clip(min=0)
    return counts
