"""The photos as private sums take them: as features, a crop at a time."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from secure_fl.models.backbones import describe
from secure_fl.models.model import Array, class_indices, crop_indices
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.training.settings import Settings

# Not the exact sum's views: under noise a turned one adds nothing, and would cost a pass.
VIEWS: Final = ("clean", "degraded")
VIEW_WEIGHTS = np.array([0.8, 0.2])
KEPT_BYTES = 2**29  # of features, held in memory from one step to the next


class Group(NamedTuple):
    """Some photos of one crop."""

    crop: int
    labels: Array  # photos × the crop's classes, one-hot
    features: Array  # photos × views × width
    weights: Array  # of the views; they add up to 1


class Context:
    """What all stages of a run share."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings, self.progress = settings, progress
        self.width = describe(settings.backbone.name).width
        self.crops = len(settings.crops)
        self.owner = crop_indices(settings.crops)
        self._kept: dict[bytes, Array] = {}

    def groups(self, photos: Sequence[Photo]) -> Iterator[Group]:
        """The photos as the pretrained backbone sees them."""
        from secure_fl.models.features import CHUNK, Features
        from secure_fl.models.network import shared_network

        network = shared_network(self.settings.backbone)
        for start in range(0, len(photos), CHUNK):
            chunk = photos[start : start + CHUNK]
            found: dict[bytes, Array] = {}
            if missing := [photo for photo in chunk if photo.digest not in self._kept]:
                features = Features(network, self._advance(start, len(photos)))
                digests = (photo.digest for photo in missing)
                found = dict(zip(digests, features.of(missing, VIEWS), strict=True))
            rows = np.array([found.get(p.digest, self._kept.get(p.digest)) for p in chunk], float)
            if len(self._kept) * 4 * rows[0].size < KEPT_BYTES:
                self._kept |= found
            for _, group in self.split(chunk, rows, VIEW_WEIGHTS):
                yield group

    def split(
        self, photos: Sequence[Photo], features: Array, weights: Array
    ) -> Iterator[tuple[Array, Group]]:
        """For each crop, which of the photos show it, and their group."""
        classes = class_indices(self.settings.crops, photos)
        for crop in np.unique(self.owner[classes]):
            own = self.owner[classes] == crop
            labels = classes[own, None] == np.flatnonzero(self.owner == crop)
            yield own, Group(int(crop), labels.astype(float), features[own], weights)

    def _advance(self, start: int, photos: int) -> Progress:
        return lambda task, done, _: self.progress(task, start + done, photos)
