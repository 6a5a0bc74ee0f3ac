"""Where each crop's features lie, and the sums that find out.

Noise is set by the longest vector that a photo could give. Most of a feature vector's length is
what all leaves share, so it pays to take that out before anything is learned.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.model import Array, Layer
from secure_fl.photos.photo import Photo
from secure_fl.privacy.clipping import clipped_sum
from secure_fl.training.private.context import Context
from secure_fl.training.private.stage import Noise, Part, Stage, received

FRAMES = ("centre", "scale", "basis")
BIAS = 0.2  # a constant feature, beside others whose length is about 1
DOUBT = 0.75  # the squared length of a crop's mean features, before any photo is seen
MIN_SPREAD = 0.1  # the mean squared distance of photos from their centre is at least this
MAX_SCALE = 10.0
MAX_RANK = 64
LEVEL = 0.02  # directions with more than this share of the variance are shrunk


class Frame(NamedTuple):
    """Features less a centre, shrunk along a few directions, and scaled to about unit length."""

    centre: Array
    scale: Array
    basis: Array  # orthogonal rows; each direction loses its row's squared length

    def offsets(self, features: Array) -> Array:
        return self._stretch(features - self.centre)

    def embed(self, features: Array) -> Array:
        """Unit vectors, one value longer than the features."""
        offsets = self.offsets(features)
        rows = np.concatenate([offsets, np.full((*offsets.shape[:-1], 1), BIAS)], axis=-1)
        rows /= np.sqrt(np.einsum("...i,...i", rows, rows))[..., None]
        return rows

    def layer(self, weights: Array) -> Layer:
        """The layer on plain features that ranks classes as `weights` does on embedded ones."""
        weight = self._stretch(weights[:, :-1])
        return Layer(weight, BIAS * weights[:, -1] - weight @ self.centre)

    def _stretch(self, vectors: Array) -> Array:
        rows = vectors.reshape(-1, vectors.shape[-1])
        stretched: Array = (rows - rows @ self.basis.T @ self.basis) * self.scale
        return stretched.reshape(vectors.shape)


def frames_of(context: Context, tensors: Tensors) -> list[Frame]:
    """One for each crop, then one for all crops together."""
    count, width = context.crops + 1, context.width
    rank = min(tensors.get("basis", np.empty(0)).size // (count * width), MAX_RANK)
    basis = received(tensors, "basis", (count, rank, width), 1)
    basis /= np.linalg.norm(basis, axis=-1, keepdims=True).clip(min=1)
    centre = received(tensors, "centre", (count, width), 1)
    return list(map(Frame, centre, received(tensors, "scale", (count,), MAX_SCALE), basis))


def first_frames(context: Context) -> Tensors:
    count = context.crops + 1
    return {
        "centre": np.zeros((count, context.width)),
        "scale": np.ones(count),
        "basis": np.zeros((count, 0, context.width)),
        "doubt": np.full(context.crops, DOUBT),  # the expected squared error of each centre
        "photos": np.zeros(context.crops),
        "precision": np.zeros(()),  # of those counts: 1 / variance
    }


def count_noise(state: Tensors) -> float:
    """The standard deviation of each crop's count of photos."""
    return 1 / math.sqrt(state["precision"])


def photos_of(state: Tensors) -> Array:
    """Each crop's photos, as a number that is safe to divide by."""
    photos: Array = state["photos"].clip(min=max(count_noise(state), 1))
    return photos


class Centring(Stage):
    """Moves each centre towards its photos. A second pass clips tighter, so it sees more."""

    title = "Finding the photos' centre"
    shown = FRAMES

    def parts(self) -> dict[str, Part]:
        crops = self.context.crops
        return {"photos": Part((crops,), 0.12), "offsets": Part((crops, self.context.width), 0.88)}

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        frames = frames_of(self.context, broadcast)
        for crop, labels, features, weights in self.context.groups(photos):
            left = np.tile(weights[:, None], (len(labels), 1, 1))
            sums["offsets"][crop] += clipped_sum(left, frames[crop].offsets(features))[0]
            sums["photos"][crop] += len(labels)

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        """Old and new estimates are weighed by their precision, as in a Kalman filter."""
        precision = state["precision"] + noise["photos"] ** -2
        news = (total["photos"] - state["photos"]) / noise["photos"] ** 2
        counts = {"photos": state["photos"] + news / precision, "precision": np.array(precision)}
        photos = photos_of(counts)
        divisor = photos * state["scale"][:-1]
        error = self.context.width * (noise["offsets"] / divisor) ** 2
        gain = state["doubt"] / (state["doubt"] + error)
        centres = state["centre"][:-1] + total["offsets"] * (gain / divisor)[:, None]
        centres = np.vstack([centres, np.average(centres, axis=0, weights=photos)])
        doubt = state["doubt"] * (1 - gain)
        # Features have unit length, so the centre's length tells how far they lie from it.
        floor = MIN_SPREAD + np.append(doubt, np.average(doubt, weights=photos))
        scale = (1 - (centres**2).sum(axis=1)).clip(min=floor) ** -0.5
        return counts | {"centre": centres, "scale": scale, "doubt": doubt}


class Whitening(Stage):
    """Shrinks the directions in which photos vary most, where they show above the noise."""

    title = "Finding how the photos vary"
    shown = FRAMES

    def parts(self) -> dict[str, Part]:
        width = self.context.width
        return {"gram": Part((self.context.crops, width * (width + 1) // 2), 1)}

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        frames = frames_of(self.context, broadcast)
        triangle, lengths = self._triangle()
        for crop, _, features, weights in self.context.groups(photos):
            embedded = frames[crop].embed(features)[..., :-1]
            gram = clipped_sum(weights[:, None] * embedded, embedded)
            sums["gram"][crop] += gram[triangle] * lengths

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        width, scale = self.context.width, state["scale"].copy()
        basis = np.zeros((len(scale), min(MAX_RANK, width), width))
        gram, (triangle, lengths) = np.zeros((width, width)), self._triangle()
        for crop, photos in enumerate(photos_of(state)):
            gram[triangle] = total["gram"][crop] / lengths / photos
            variances, directions = _spikes(gram, math.sqrt(width / 2) * noise["gram"] / photos)
            kept = 1 / (1 + variances / LEVEL)
            basis[crop, : len(kept)] = directions * np.sqrt(1 - np.sqrt(kept))[:, None]
            scale[crop] /= math.sqrt(max(1 - float(variances @ (1 - kept)), 0.1))
        return {"basis": basis[:, basis.any(axis=(0, 2))], "scale": scale.clip(max=MAX_SCALE)}

    def _triangle(self) -> tuple[tuple[Array, Array], Array]:
        """A value off the diagonal stands for two. Weighed so, half a matrix keeps its length."""
        rows, columns = np.tril_indices(self.context.width)
        return (rows, columns), np.where(rows == columns, 1, math.sqrt(2))


def _spikes(matrix: Array, noise: float) -> tuple[Array, Array]:
    """The leading directions of a noised covariance, and the true variance along each.

    Noise alone gives eigenvalues up to 2 × `noise`. A true one of λ > `noise` shows as
    λ + noise²/λ, in a direction whose squared cosine with the true one is 1 − (noise/λ)².
    """
    values, vectors = np.linalg.eigh(matrix, "L")
    leading = np.flatnonzero(values > 2 * noise)[::-1][:MAX_RANK]
    return np.sqrt(values[leading] ** 2 - 4 * noise**2), vectors[:, leading].T
