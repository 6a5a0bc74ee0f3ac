"""The sums that learn the head: a row for each crop, then for each class, on embedded features."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.model import Array, Layer
from secure_fl.photos.photo import Photo
from secure_fl.privacy.clipping import clipped_sum
from secure_fl.training.private.context import Context, Group
from secure_fl.training.private.frame import BIAS, FRAMES, Frame, frames_of, photos_of
from secure_fl.training.private.stage import Noise, Part, Stage, received

CLIP = 0.3  # a photo's gradient is cut to this length; the longest is √2 for each classifier
MOMENTUM = 0.7
REACH = 140.0  # the sum of all step sizes, where photos number 300 times the run's noise
REACH_GROWTH = 0.7  # more photos or less noise allow longer steps: the exponent
MAX_STEP = 40.0
MAX_WEIGHT = 1000.0
SHARPNESS = 40.0  # turns squared distances from a crop's or class's centre into logits
APART = 0.3  # the squared distance to expect between a class's centre and its crop's


def head_shape(context: Context) -> tuple[int, int]:
    return context.crops + len(context.owner), context.width + 1


def class_rows(context: Context, crop: int) -> Array:
    return context.crops + np.flatnonzero(context.owner == crop)


def head_of(context: Context, state: Tensors) -> Layer:
    """The head on plain features."""
    *frames, pooled = frames_of(context, state)
    layers = [pooled.layer(state["weights"][: context.crops])]
    layers += [f.layer(state["weights"][class_rows(context, c)]) for c, f in enumerate(frames)]
    return Layer(*map(np.concatenate, zip(*layers, strict=True)))


def _nearest(centres: Array, photos: Array) -> Array:
    """Rows that favour the nearest of these centres, and those with more photos."""
    bias = np.log(photos / photos.sum()) - SHARPNESS * (centres**2).sum(axis=1) / 2
    return np.column_stack([SHARPNESS * centres, bias / BIAS])


def _first_weights(context: Context, state: Tensors) -> Array:
    """The centres already tell crops apart, at no further cost."""
    centres = frames_of(context, state)[-1].offsets(state["centre"][:-1])
    weights = np.zeros(head_shape(context))
    weights[: context.crops] = _nearest(centres, photos_of(state))
    return weights


class ClassMeans(Stage):
    """The closed form: in a whitened frame, the nearest class mean is discriminant analysis."""

    title = "Summing each class's features"
    shown = FRAMES

    def parts(self) -> dict[str, Part]:
        classes = len(self.context.owner)
        return {"counts": Part((classes,), 0.1), "sums": Part((classes, self.context.width), 0.9)}

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        frames = frames_of(self.context, broadcast)
        for crop, labels, features, weights in self.context.groups(photos):
            left, embedded = labels[:, None] * weights[:, None], frames[crop].embed(features)
            own = self.context.owner == crop
            sums["sums"][own] += clipped_sum(left, embedded[..., :-1])
            sums["counts"][own] += labels.sum(axis=0)

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        context, counts = self.context, total["counts"].clip(min=noise["counts"])
        gain = APART / (APART + context.width * (noise["sums"] / counts) ** 2)
        means = total["sums"] * (gain / counts)[:, None]
        weights = _first_weights(context, state)
        weights[context.crops :] = _nearest(means, counts)
        return {"weights": weights}


class Descent(Stage):
    """One step of gradient descent with Nesterov's momentum, on all photos."""

    title = "Training the head"
    shown: Sequence[str] = (*FRAMES, "ahead")

    def __init__(self, context: Context, budget: float, rounds: int) -> None:
        super().__init__(context, budget)
        self._rounds = rounds

    def parts(self) -> dict[str, Part]:
        return {"gradient": Part(head_shape(self.context), 1)}

    def prepare(self, state: Tensors) -> Tensors:
        if "weights" in state:
            return {}
        weights = _first_weights(self.context, state)
        return {"weights": weights, "velocity": np.zeros_like(weights), "ahead": weights}

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        frames, weights = self._read(broadcast)
        for group in self.context.groups(photos):
            sums["gradient"] += clipped_sum(*self._factors(frames, weights, group), CLIP)

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        photos = photos_of(state)
        photos = np.append(np.full(len(photos), photos.sum()), photos[self.context.owner])[:, None]
        move = self._step_size(photos, noise["gradient"]) * total["gradient"] / photos
        velocity = MOMENTUM * state["velocity"] - move
        weights = (state["weights"] + velocity).clip(-MAX_WEIGHT, MAX_WEIGHT)
        return {"weights": weights, "velocity": velocity, "ahead": weights + MOMENTUM * velocity}

    def _step_size(self, photos: Array, noise: float) -> Array:
        signal = photos * math.sqrt(self._rounds) / noise / 300
        size: Array = (REACH * signal**REACH_GROWTH / self._rounds).clip(max=MAX_STEP)
        return size

    def _read(self, broadcast: Tensors) -> tuple[list[Frame], Array]:
        weights = received(broadcast, "ahead", head_shape(self.context), MAX_WEIGHT)
        return frames_of(self.context, broadcast), weights

    def _factors(
        self, frames: Sequence[Frame], weights: Array, group: Group
    ) -> tuple[Array, Array]:
        """Each photo's gradient as residuals ⊗ inputs, with a term for each classifier and view."""
        crops = self.context.crops
        classifiers = [(frames[group.crop], class_rows(self.context, group.crop), group.labels)]
        if crops > 1:
            classifiers.append((frames[-1], np.arange(crops), np.eye(crops)[[group.crop]]))
        residuals, inputs = [], []
        for frame, rows, truth in classifiers:
            embedded = frame.embed(group.features)
            chances = softmax(np.tensordot(embedded, weights[rows].T, 1), axis=-1)
            residual = np.zeros((*embedded.shape[:2], len(weights)))
            residual[..., rows] = (chances - truth[:, None]) * group.weights[:, None]
            residuals.append(residual)
            inputs.append(embedded)
        return np.concatenate(residuals, axis=1), np.concatenate(inputs, axis=1)
