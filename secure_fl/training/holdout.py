"""The last sum of a run: counts on the holdout, from which the model is scored and calibrated."""

import math
from collections.abc import Sequence

import numpy as np

from secure_fl.aggregation.fixed_point import Block, Layout, Tensors
from secure_fl.errors import FormatError, SecureFLError
from secure_fl.models.model import (
    Array,
    Model,
    class_indices,
    classes_of,
    crop_indices,
    log_sum_exp,
    names_of,
)
from secure_fl.models.model_file import MAX_CLASSES
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress, silent
from secure_fl.training.holdout_counts import Scale, quantile, temperature
from secure_fl.training.report import Metrics, Report
from secure_fl.training.ridge import GUARD_RANK
from secure_fl.training.settings import Settings
from secure_fl.training.tuning import HeadKind

# A photo adds 1 to at most one cell of each of these, and to nothing else.
BLOCKS = ("confusion", "confidence", "distance", "symptoms", "rival")

CONFIDENCE = Scale(-1, 5, 24)  # asinh of the log-odds of the answer
DISTANCE = Scale(-3, 5, 80)  # log of the guard's distance
SYMPTOMS = Scale(-6, 6, 60)  # asinh of the worst segment's log-odds of disease
FAMILIAR_SHARE = 0.98  # of a crop's own photos, that the guard lets through
MISSED_SHARE = 0.03  # of diseased photos; under 5%, as new photos vary
FEW = 30  # holdout photos that say little


class Holdout:
    """`noise` is the standard deviation that DP adds to every count."""

    def __init__(self, settings: Settings, progress: Progress = silent, noise: float = 0.0):
        self.settings, self.progress, self.noise = settings, progress, noise

    @property
    def layout(self) -> Layout:
        classes = len(classes_of(self.settings.crops))
        if classes > MAX_CLASSES:
            raise SecureFLError(f"A model has at most {MAX_CLASSES} classes: merge some of these.")
        shapes = (
            (classes, classes),  # true × answered
            (2, CONFIDENCE.bins),  # wrong and right answers
            (len(self.settings.crops), DISTANCE.bins),
            (2, SYMPTOMS.bins),  # diseased and healthy photos
            (1,),  # the rival's right answers
        )
        return {
            name: Block(shape, self.settings.max_photos, noise=self.noise)
            for name, shape in zip(BLOCKS, shapes, strict=True)
        }

    @staticmethod
    def broadcast(model: bytes, rival: bytes | None) -> Tensors:
        files = {"model": model, "rival": rival}
        return {name: np.frombuffer(data, np.uint8) for name, data in files.items() if data}

    def contribute(self, broadcast: Tensors, photos: Sequence[Photo]) -> Tensors:
        from secure_fl.models.features import Features

        model = received(broadcast, "model", self.settings.backbone)
        if model.crops != self.settings.crops:
            raise FormatError("The model to score has other classes than the plan.")
        # Whatever can be refused is refused before a photo is read.
        reader, pinned = Features.for_model(model, self.progress), self.settings.rival
        if rival := pinned and received(broadcast, "rival", pinned):
            rival_reader = Features.for_model(rival, self.progress)
        counts = {name: np.zeros(block.shape) for name, block in self.layout.items()}
        features = reader.each(photos, ["segments"])
        for rows, truth in zip(features, class_indices(model.crops, photos), strict=True):
            for name, cell in cells(model, rows, truth).items():
                counts[name][cell] += 1
        if rival:
            classes = classes_of(rival.crops)
            features = rival_reader.each(photos, ["segments"])
            for rows, photo in zip(features, photos, strict=True):
                answer = classes[rival.log_chances(rows[:1]).argmax()]
                counts["rival"] += answer == (photo.crop, photo.label)
        return counts

    def conclude(self, model: Model, total: Tensors) -> Model:
        """Calibrate the model that was broadcast. With few photos it keeps near what it had."""
        cuts = [
            quantile(counts, DISTANCE, FAMILIAR_SHARE, self.noise, (math.log(cut) - 0.75, 0.25))
            for counts, cut in zip(total["distance"], model.guard.cut, strict=True)
        ]
        ill = quantile(total["symptoms"][0], SYMPTOMS, MISSED_SHARE, self.noise, (3, 1.1))
        well = quantile(total["symptoms"][1], SYMPTOMS, 1 - MISSED_SHARE, self.noise, (-1, 1.1))
        heat = temperature(total["confidence"], np.sinh(CONFIDENCE.centres), self.noise)
        return model.replace(
            temperature=model.temperature * heat,
            guard=model.guard._replace(cut=np.exp(cuts)),
            symptom_cut=math.sinh(min(ill, max(well, 0))),  # lower, where that raises few alarms
        )

    def report(self, total: Tensors) -> Report:
        """The holdout's part of the report."""
        confusion = total["confusion"].clip(min=0)
        metrics = Metrics(classes=names_of(self.settings.crops), confusion=confusion.tolist())
        if metrics.photos < 1:
            return Report(notes=("No photo fell in the holdout, so the model is not scored.",))
        few = f"The holdout has only {metrics.photos:.0f} photos, so its scores are rough."
        rival = float(np.clip(total["rival"][0] / metrics.photos, 0, 1))
        return Report(
            holdout=metrics,
            rival_accuracy=rival if self.settings.rival else None,
            notes=(few,) if metrics.photos < FEW else (),
        )


def cells(model: Model, rows: Array, truth: int) -> dict[str, tuple[int, int]]:
    """Where one photo counts. `rows` are the features of its whole, then of its segments."""
    owner, (chances,) = crop_indices(model.crops), model.log_chances(rows[:1])
    answer = int(chances.argmax())
    odds = chances[answer] - log_sum_exp(np.delete(chances, answer))[0]
    distance = model.guard.distances(rows[:1])[0, owner[truth]]
    found = {
        "confusion": (truth, answer),
        "confidence": (int(answer == truth), CONFIDENCE.bin(math.asinh(odds))),
        "distance": (owner[truth], DISTANCE.bin(math.log(max(distance, 1e-9)))),
    }
    if len(symptoms := model.symptom_odds(rows[1:], owner[answer])):
        found["symptoms"] = (int(model.healthy[truth]), SYMPTOMS.bin(math.asinh(symptoms.max())))
    return found


def received(broadcast: Tensors, name: str, backbone: PinnedBackbone) -> Model:
    """Only of a size that recipes make: a huge one's running time could show a photo."""
    from secure_fl.training.head import layers_of, shapes

    model = Model.from_bytes(broadcast.get(name, np.empty(0)).tobytes())
    if model.backbone != backbone or model.frozen:
        raise FormatError(f"The {name} to score is not built on the plan's backbone.")
    sizes = model.head[0].weight.shape[1], len(model.head[-1].bias)
    kinds: list[HeadKind] = ["linear", "dense"] if model.epsilon is None else ["linear"]
    head = [(weight.shape, bias.shape) for weight, bias in model.head]
    usual = any(head == layers_of(shapes(kind, *sizes)) for kind in kinds)
    if not usual or model.guard.basis.shape[1] > GUARD_RANK:
        raise FormatError(f"The {name} to score has a head or a guard that no recipe makes.")
    return model
