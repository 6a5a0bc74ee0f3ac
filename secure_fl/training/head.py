"""The head as gradient steps see it: its first weights, its logits and the hierarchy's loss."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.model import NEVER, Array, Layer, Model, crop_indices
from secure_fl.photos.photo import Crop
from secure_fl.training.tuning import ClassWeights, HeadKind

T = TypeVar("T")

PREFIX = "head."
HIDDEN = 128  # units in each hidden layer, besides those that carry the closed form
FIRST_MARGIN = 1.5  # in logits, between a typical photo's class and the next
SMOOTHING = 0.1  # of the labels, so that photos already right still pull towards a set margin
LAST_MARGIN = 3.3  # about where that smoothing leads
TEMPERATURE = 0.5  # about what undoes it; the holdout calibrates from here


def shapes(kind: HeadKind, inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
    hidden = [2 * outputs + HIDDEN] * 2 if kind == "dense" else []
    found: dict[str, tuple[int, ...]] = {}
    for depth, (columns, rows) in enumerate(pairwise([inputs, *hidden, outputs])):
        found |= {f"{PREFIX}{depth}.weight": (rows, columns), f"{PREFIX}{depth}.bias": (rows,)}
    return found


def layers_of(tensors: Mapping[str, T]) -> list[tuple[T, T]]:
    count = sum(name.startswith(PREFIX) for name in tensors) // 2
    return [(tensors[f"{PREFIX}{i}.weight"], tensors[f"{PREFIX}{i}.bias"]) for i in range(count)]


def softened(model: Model, total: Tensors, margin: float) -> Layer:
    """The closed form's head, with each of its classifiers scaled down to this margin.

    Its own logits are so sharp that small steps in the backbone would throw them about.
    `total` is the sum that it was fitted to.
    """
    ((weight, bias),), owner, crops = model.head, crop_indices(model.crops), len(model.crops)
    sums = np.concatenate([total[f"sums{crop}"] for crop in range(crops)])[model.known]
    logits = sums / total["counts"][model.known, None] @ weight.T + bias  # of each class's mean
    owners = owner[model.known]

    def divisor(scores: Array, truths: Array) -> float:
        if scores.shape[1] < 2:
            return 1.0
        right = np.eye(scores.shape[1], dtype=bool)[truths]
        margins = scores[right] - np.where(right, -np.inf, scores).max(axis=1)
        return max(float(np.median(margins)) / margin, 1.0)

    present, truths = np.unique(owners, return_inverse=True)
    divisors = np.full(len(weight), divisor(logits[:, present], truths))
    for crop in present:
        own = crops + np.flatnonzero(model.known & (owner == crop))
        divisors[own] = divisor(logits[owners == crop][:, own], np.arange(len(own)))
    return Layer(weight / divisors[:, None], bias / divisors)


def first_head(kind: HeadKind, linear: Layer, seed: int) -> Tensors:
    """A head of this kind that gives exactly the linear layer's logits."""
    outputs, inputs = linear.weight.shape
    head = {
        name: np.zeros(shape, np.float32) for name, shape in shapes(kind, inputs, outputs).items()
    }
    (weight, bias), *upper = layers_of(head)
    if not upper:
        weight[:], bias[:] = linear
        return head
    # Since z = relu(z) − relu(−z), two units carry each logit. The rest start random and unheard.
    (middle, _), (last, _) = upper
    rng, carriers = np.random.default_rng(seed), 2 * outputs
    weight[:carriers], bias[:carriers] = (np.concatenate([part, -part]) for part in linear)
    weight[carriers:] = rng.normal(0, np.sqrt(2), (HIDDEN, inputs))  # features have unit length
    middle[:carriers, :carriers] = np.eye(carriers)
    middle[carriers:, carriers:] = rng.normal(0, np.sqrt(2 / HIDDEN), (HIDDEN, HIDDEN))
    last[:, :carriers] = np.hstack([np.eye(outputs), -np.eye(outputs)])
    return head


def logits_of(layers: Sequence[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
    for depth, (weight, bias) in enumerate(layers):
        features = functional.linear(features.relu() if depth else features, weight, bias)
    return features


def class_weights(kind: ClassWeights, crops: Sequence[Crop], counts: Array) -> Array:
    """For each class, what its photos weigh. The mean over all photos is 1."""
    weights: Array = {
        "none": np.ones(len(counts)),
        "balanced": 1 / counts.clip(min=1),
        "symptoms": np.array([2 - (label in c.healthy) for c in crops for label in c.classes]),
    }[kind]
    return weights * float(counts.sum() / (weights @ counts))


class Hierarchy:
    """The crops and classes that a run has photos of. `counts` are of all members, by class."""

    def __init__(self, crops: Sequence[Crop], counts: Tensor, weights: ClassWeights) -> None:
        self.crops, self.counts, self.known = crops, counts, counts > 0
        self.weights = counts.new_tensor(class_weights(weights, crops, counts.cpu().numpy()))
        self.owner = torch.tensor(crop_indices(crops), device=counts.device)
        self.within = functional.one_hot(self.owner, len(crops)).T.bool() & self.known

    def split(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The logs of p(crop), and of p(class | its crop)."""
        by_crop, by_class = logits.split(list(self.within.shape), dim=-1)
        totals = torch.where(self.within, by_class.unsqueeze(-2), NEVER).logsumexp(-1)
        return (
            torch.where(self.within.any(1), by_crop, NEVER).log_softmax(-1),
            torch.where(self.known, by_class - totals[..., self.owner], NEVER),
        )

    def log_chances(self, logits: Tensor) -> Tensor:
        """What `Model.log_chances` gives."""
        by_crop, by_class = self.split(logits)
        return by_crop[..., self.owner] + by_class

    def tilt(self, truths: Tensor) -> Tensor:
        """How much likelier each crop and class is among one member's photos, as logits.

        Added in training, it keeps a member from teaching its own mix of classes to everyone
        (logit adjustment, Menon et al. 2021).
        """
        counts = torch.stack([truths.bincount(minlength=len(self.counts)), self.counts])
        logs = torch.cat([counts @ self.within.T.float(), counts], 1).log1p()
        return logs[0] - logs[1]

    def losses(self, logits: Tensor, truths: Tensor, tilt: Tensor) -> Tensor:
        """For each photo, the cross-entropy of its crop plus that of its class within the crop."""
        crops, siblings = self.owner[truths], self.within[self.owner[truths]]
        wanted = torch.cat([_smooth(crops, self.within.any(1)), _smooth(truths, siblings)], 1)
        crop_targets, class_targets = self.split(wanted + tilt)
        by_crop, by_class = self.split(logits + tilt)
        crop_loss = -(crop_targets.exp() * by_crop).sum(1)
        return crop_loss - (siblings * class_targets.exp() * by_class).sum(1)


def _smooth(truths: Tensor, among: Tensor) -> Tensor:
    """The logits of smoothed labels."""
    spread = SMOOTHING / among.sum(-1, keepdim=True).clamp_min(1)
    return (functional.one_hot(truths, among.shape[-1]) * (1 - SMOOTHING) + spread).log()
