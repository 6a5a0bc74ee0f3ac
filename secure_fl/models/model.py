"""A trained model: everything that turns a photo's features into an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.names import title
from secure_fl.photos.photo import Crop, Photo

Array = NDArray[Any]
RecipeName = Literal["closed-form", "head", "fine-tune"]

NEVER = -1e4  # a logit whose probability is zero, and which is still a number


def classes_of(crops: Sequence[Crop]) -> list[tuple[str, str]]:
    """Every (crop, class), in the order that heads and confusion matrices use."""
    return [(crop.name, label) for crop in crops for label in crop.classes]


def names_of(crops: Sequence[Crop]) -> tuple[str, ...]:
    """The classes as reports name them."""
    return tuple(title(crop, label) for crop, label in classes_of(crops))


def crop_indices(crops: Sequence[Crop]) -> NDArray[np.intp]:
    """For each class, the index of its crop."""
    return np.repeat(np.arange(len(crops)), [len(crop.classes) for crop in crops])


def class_indices(crops: Sequence[Crop], photos: Sequence[Photo]) -> NDArray[np.intp]:
    """For each photo, the index of its class."""
    index = {key: place for place, key in enumerate(classes_of(crops))}
    return np.array([index[photo.crop, photo.label] for photo in photos], np.intp)


def log_sum_exp(values: Array) -> Array:
    total: Array = np.logaddexp.reduce(values, axis=-1, keepdims=True)
    return total


class Layer(NamedTuple):
    weight: Array  # outputs × inputs
    bias: Array


class Guard(NamedTuple):
    """How far features lie from each crop's training photos: a low-rank Mahalanobis distance.

    With y = x − centre, it is scale · (‖y‖² − ‖basis·y‖²). The scale puts a typical photo near 1.
    """

    centre: Array  # crops × width
    basis: Array  # crops × rank × width; the rank may be 0
    scale: Array  # crops
    cut: Array  # crops; a photo beyond it is unfamiliar

    def distances(self, features: Array) -> Array:
        """Photos × crops."""
        squares = []
        for centre, basis in zip(self.centre, self.basis, strict=True):
            offset = features.astype(np.float64) - centre
            squares.append((offset**2).sum(axis=1) - ((offset @ basis.T) ** 2).sum(axis=1))
        distances: Array = np.stack(squares, axis=1) * self.scale
        return distances


@dataclass(frozen=True, eq=False)
class Model:
    backbone: PinnedBackbone
    crops: tuple[Crop, ...]  # all that the run named, with or without photos
    head: tuple[Layer, ...]  # ReLU between; gives a logit for each crop, then for each class
    known: NDArray[np.bool_]  # for each class, whether it had photos; no other is ever answered
    guard: Guard
    temperature: float = 1.0  # divides the logits
    symptom_cut: float = 0.0  # the log-odds of disease from which a segment is flagged
    tuned: dict[str, Array] = field(default_factory=dict)  # replace the network's own tensors
    recipe: RecipeName = "closed-form"
    epsilon: float | None = None
    delta: float | None = None
    lineage: tuple[str, ...] = ()  # what it was made from, oldest first
    frozen: dict[str, Array] = field(default_factory=dict)  # the rest, in a standalone file

    @property
    def healthy(self) -> NDArray[np.bool_]:
        return np.array([label in crop.healthy for crop in self.crops for label in crop.classes])

    @property
    def known_crops(self) -> tuple[Crop, ...]:
        """The crops and classes that it can answer."""
        known = {key for key, has in zip(classes_of(self.crops), self.known, strict=True) if has}
        crops = (
            Crop(
                name=crop.name,
                classes=tuple(label for label in crop.classes if (crop.name, label) in known),
                healthy=tuple(label for label in crop.healthy if (crop.name, label) in known),
            )
            for crop in self.crops
        )
        return tuple(crop for crop in crops if crop.classes)

    def log_chances(self, features: Array, crop: int | None = None) -> Array:
        """Photos × classes: the log of p(crop) · p(class | crop). A given crop is certain."""
        logits = features.astype(np.float64)
        for depth, layer in enumerate(self.head):
            logits = (logits.clip(min=0) if depth else logits) @ layer.weight.T + layer.bias
        by_crop, by_class = np.split(logits / self.temperature, [len(self.crops)], axis=1)
        owner = crop_indices(self.crops)
        allowed = self.known if crop is None else self.known & (owner == crop)
        present = np.unique(owner[allowed])
        by_crop = by_crop - log_sum_exp(by_crop[:, present])
        chances = np.full(by_class.shape, NEVER)
        for index in present:
            own = allowed & (owner == index)
            chances[:, own] = by_class[:, own] - log_sum_exp(by_class[:, own]) + by_crop[:, [index]]
        return chances

    def symptom_odds(self, segments: Array, crop: int) -> Array:
        """Each segment's log-odds of disease, before calibration.

        Empty unless the model knows the crop both healthy and diseased.
        """
        own = self.known & (crop_indices(self.crops) == crop)
        well, ill = own & self.healthy, own & ~self.healthy
        if not (well.any() and ill.any()):
            return np.empty(0)
        chances = self.replace(temperature=1).log_chances(segments, crop)
        odds: Array = log_sum_exp(chances[:, ill]) - log_sum_exp(chances[:, well])
        return odds[:, 0]

    def replace(self, **changes: Any) -> "Model":
        return replace(self, **changes)

    def to_bytes(self) -> bytes:
        """The light file, which leaves out the pretrained weights."""
        from secure_fl.models.model_file import encode

        return encode(self.replace(frozen={}))

    @staticmethod
    def from_bytes(data: bytes) -> "Model":
        """Read a light or a standalone file, from anyone."""
        from secure_fl.models.model_file import decode

        return decode(data)

    def save(self, path: Path) -> None:
        """Write the standalone file, which needs nothing else to diagnose."""
        from secure_fl.models.model_file import save

        save(self, path)

    @staticmethod
    def load(path: Path) -> "Model":
        from secure_fl.models.model_file import load

        return load(path)
