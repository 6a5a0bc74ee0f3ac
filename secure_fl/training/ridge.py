"""Ridge regression from sums: the model that pooled photos would give, however they are split."""

import math
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

import numpy as np

from secure_fl.aggregation.fixed_point import Block, FixedPoint, Layout, Tensors
from secure_fl.errors import SecureFLError
from secure_fl.models.backbones import CLIP, describe
from secure_fl.models.model import Array, Guard, Layer, Model, class_indices, crop_indices
from secure_fl.photos.photo import Photo
from secure_fl.training.settings import Settings

VIEWS: Final = ("clean", "degraded", "turned")
VIEW_WEIGHTS = np.array([0.4, 0.2, 0.4])  # a photo weighs 1 in all
INDEPENDENT = 2.25  # how many unrelated rows the views of one photo are worth
GRAM_STEP = 2.0**-16
SUMS_STEP = 2.0**-24  # finer, because centring spreads this error over the whole Gram matrix
STRENGTHS = 2.0 ** np.arange(-6.5, 6, 0.5)
MARGIN = 16  # of the ridge strength over the rounding noise
OVERFIT = 2.0  # about how much too sure the training photos make the logits
GUARD_RANK = 128
GUARD_CUT = 1.5  # until a holdout says better


class Moments(NamedTuple):
    gram: Array  # XᵀX
    sums: Array  # classes × width: YᵀX
    counts: Array  # photos in each class


def layout(settings: Settings) -> Layout:
    width, most = describe(settings.backbone.name).width, settings.max_photos
    clip = CLIP * 1.001  # room for float32's rounding
    blocks = {"counts": Block((len(crop_indices(settings.crops)),), most)}
    for index, crop in enumerate(settings.crops):
        blocks[f"gram{index}"] = Block((width * (width + 1) // 2,), most * clip**2, GRAM_STEP)
        blocks[f"sums{index}"] = Block((len(crop.classes), width), most * clip, SUMS_STEP)
    return blocks


def statistics(settings: Settings, chunks: Iterable[tuple[Sequence[Photo], Array]]) -> Tensors:
    """One member's term, from `Features.chunks(photos, VIEWS)`."""
    width, owner = describe(settings.backbone.name).width, crop_indices(settings.crops)
    upper = np.triu(np.ones((width, width), bool))
    term = {name: np.zeros(block.shape) for name, block in layout(settings).items()}
    for photos, features in chunks:
        classes = class_indices(settings.crops, photos)
        term["counts"] += np.bincount(classes, minlength=len(owner))
        for crop in np.unique(owner[classes]):
            own = owner[classes] == crop
            rows = (features[own] * np.sqrt(VIEW_WEIGHTS)[:, None]).reshape(-1, width)
            term[f"gram{crop}"] += (rows.T @ rows)[upper]
            labels = np.flatnonzero(owner == crop)[:, None] == classes[own]
            term[f"sums{crop}"] += labels @ (VIEW_WEIGHTS @ features[own])
    return term


def fit(settings: Settings, total: Tensors) -> Model:
    """A crop classifier, a disease classifier for each crop, and the guard, all uncalibrated."""
    width, owner = describe(settings.backbone.name).width, crop_indices(settings.crops)
    crops, known = len(settings.crops), total["counts"] > 0
    if not known.any():
        raise SecureFLError("No member had photos to train on: add photos and start again.")
    floor = _least_strength(settings)
    weight, bias = np.zeros((crops + len(owner), width)), np.zeros(crops + len(owner))
    guard = Guard(
        centre=np.zeros((crops, width)),
        basis=np.zeros((crops, min(GUARD_RANK, width // 4), width)),
        scale=np.ones(crops),
        cut=np.full(crops, GUARD_CUT),
    )
    present, gram, sums = np.unique(owner[known]), np.zeros((width, width)), []
    for crop in present:
        own = known & (owner == crop)
        moments = Moments(
            _symmetric(total[f"gram{crop}"], width),
            total[f"sums{crop}"][known[owner == crop]],
            total["counts"][own],
        )
        spectrum = Spectrum(moments)
        rows = crops + np.flatnonzero(own)
        weight[rows], bias[rows] = spectrum.classifier(spectrum.best_strength(floor))
        guard.centre[crop] = spectrum.mean
        guard.basis[crop], guard.scale[crop] = spectrum.familiar(guard.basis.shape[1], floor)
        gram += moments.gram
        sums.append(moments.sums.sum(axis=0))
    if len(present) > 1:
        counts = np.bincount(owner, total["counts"])[present]
        spectrum = Spectrum(Moments(gram, np.array(sums), counts))
        strength = spectrum.best_strength(floor * math.sqrt(len(present)))
        weight[present], bias[present] = spectrum.classifier(strength)
    return Model(settings.backbone, settings.crops, (Layer(weight, bias),), known, guard)


class Spectrum:
    """The centred Gram matrix, diagonalised once to serve every ridge strength."""

    def __init__(self, moments: Moments) -> None:
        self.counts, self.photos = moments.counts, float(moments.counts.sum())
        self.mean = moments.sums.sum(axis=0) / self.photos
        centred = moments.gram - self.photos * np.outer(self.mean, self.mean)
        values, vectors = np.linalg.eigh(centred)
        self.values, self.vectors = values[::-1].clip(min=0), vectors[:, ::-1]
        self.targets = (moments.sums - np.outer(self.counts, self.mean)) @ self.vectors

    def best_strength(self, floor: float) -> float:
        """By generalised cross-validation (Golub, Heath and Wahba 1979), which needs only sums."""
        variance = self.photos - (self.counts**2).sum() / self.photos
        explained = (self.targets**2).sum(axis=0)

        def error(strength: float) -> float:
            fitted = explained * (self.values + 2 * strength) / (self.values + strength) ** 2
            return float((variance - fitted.sum()) / self._slack(strength) ** 2)

        return float(min(STRENGTHS.clip(min=floor), key=error))

    def classifier(self, strength: float) -> Layer:
        """Ridge regression on one-hot labels, its scores rescaled into logits.

        The rescaling is a classes × classes map that makes it penalised discriminant analysis
        (Hastie, Buja and Tibshirani 1995), so that no class hides between two others.
        """
        ridge = self.targets / (self.values + strength)
        residual = np.diag(self.counts) - ridge @ self.targets.T
        weight = np.linalg.solve(residual, ridge) * self.photos * self._slack(strength) / OVERFIT
        midpoint = (weight * self.targets).sum(axis=1) / self.counts / 2
        weight = weight @ self.vectors.T
        return Layer(weight, np.log(self.counts / self.photos) - midpoint - weight @ self.mean)

    def familiar(self, rank: int, floor: float) -> tuple[Array, float]:
        """The guard's basis and scale: leading directions shrink to the level of the rest."""
        used = min(rank, int(self.photos) // 4)
        level = max(self.values[used], floor)
        kept = level / self.values.clip(min=level)
        basis = (self.vectors[:, :rank] * np.sqrt(1 - kept[:rank])).T
        # New photos lie farther out than those that chose the directions.
        nearer = (1 - (used + 1) / (INDEPENDENT * self.photos)) ** 2
        return basis, nearer * self.photos / max(kept @ self.values, floor)

    def _slack(self, strength: float) -> float:
        """The share of the views' degrees of freedom that the fit leaves unused."""
        used = (self.values / (self.values + strength)).sum() + 1
        return float(max(1 - used / (INDEPENDENT * self.photos), 0.01))


def _least_strength(settings: Settings) -> float:
    """Well above the spectral norm of what rounding adds to a Gram matrix."""
    gram = layout(settings)["gram0"]
    if FixedPoint({"gram": gram}, settings.members).length >= 2 * gram.size:
        return float(STRENGTHS[0])  # two lanes leave no rounding to speak of
    width = describe(settings.backbone.name).width
    return MARGIN * 2 * GRAM_STEP * math.sqrt(width * settings.members / 12)


def _symmetric(upper: Array, width: int) -> Array:
    matrix = np.zeros((width, width))
    matrix[np.triu_indices(width)] = upper
    return matrix + np.triu(matrix, 1).T
