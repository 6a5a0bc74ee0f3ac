"""The features of photos: computed once, while the next photos are being decoded."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from PIL import Image

from secure_fl.models.blocks import WHOLE
from secure_fl.models.cache import Cache
from secure_fl.models.model import Array, Model
from secure_fl.models.network import BATCH, Network, network_of
from secure_fl.models.parallel import ahead, side_by_side
from secure_fl.photos.degrade import degrade
from secure_fl.photos.frames import Grid, forget, frame_of
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress, silent

View = Literal["clean", "degraded", "turned", "segments"]
Key = tuple[Photo, View]
Batch = tuple[tuple[Grid, ...], dict[Key, Image.Image]]  # images that are pooled alike

CHUNK = 1024  # photos whose features are held at once


def view_of(photo: Photo, image: Image.Image, view: View) -> Image.Image:
    """A view depends on the photo alone, so that sums repeat exactly."""
    seed = int.from_bytes(photo.digest)
    if view == "turned":
        return image.transpose(Image.Transpose(seed % len(Image.Transpose)))
    return degrade(image, np.random.default_rng(seed)) if view == "degraded" else image


class Features:
    """Of the network as it is now: after changing its tensors, make another."""

    def __init__(self, network: Network, progress: Progress = silent, *, cache: bool = True):
        self.network, self.progress = network, progress
        self._cache = Cache(network.fingerprint()) if cache else None

    @classmethod
    def for_model(cls, model: Model, progress: Progress = silent) -> "Features":
        """A tuned network is soon replaced, so its features aren't kept."""
        return cls(network_of(model), progress, cache=not model.tuned)

    def of(self, photos: Sequence[Photo], views: Sequence[View] = ("clean",)) -> Array:
        """Photos × views × width."""
        features = np.empty((len(photos), len(views), self.network.backbone.width), np.float32)
        for index, rows in enumerate(self.each(photos, views)):
            features[index] = rows
        return features

    def chunks(
        self, photos: Sequence[Photo], views: Sequence[View] = ("clean",)
    ) -> Iterator[tuple[Sequence[Photo], Array]]:
        """`of` in pieces, so that memory doesn't grow with the photos."""
        each = self.each(photos, views)
        for start in range(0, len(photos), CHUNK):
            chunk = photos[start : start + CHUNK]
            yield chunk, np.stack([next(each) for _ in chunk])

    def each(self, photos: Sequence[Photo], views: Sequence[View]) -> Iterator[Array]:
        """For each photo a row for each view, or for "segments" the whole and then each segment."""
        for start in range(0, len(photos), CHUNK):
            chunk = photos[start : start + CHUNK]
            found = {(photo, view): self._recall(photo, view) for photo in chunk for view in views}
            missing = [key for key, rows in found.items() if rows is None]
            for count, (key, rows) in enumerate(self._compute(missing)):
                found[key] = rows
                if self._cache:
                    self._cache.put(_name(*key), rows)
                done = start + len(chunk) - (len(missing) - count) // len(views)
                self.progress("Reading photos", done, len(photos))
            self.progress("Reading photos", start + len(chunk), len(photos))
            for photo in chunk:
                forget(photo)
                yield np.concatenate([found[photo, view] for view in views])

    @cached_property
    def _folded(self) -> Network:
        return self.network.folded()

    def _recall(self, photo: Photo, view: View) -> Array | None:
        width = self.network.backbone.width
        return self._cache.get(_name(photo, view), width) if self._cache else None

    def _compute(self, wanted: Sequence[Key]) -> Iterator[tuple[Key, Array]]:
        if not wanted:
            return
        network = self._folded

        def infer(batch: Batch) -> Iterator[tuple[Key, Array]]:
            grids, images = batch
            # Kernels round differently at other batch sizes, so a short batch is filled up.
            filled = (list(images.values()) * BATCH)[:BATCH]
            return zip(images, network.infer(filled, grids), strict=False)

        size = network.backbone.size
        for done in side_by_side(infer, _batches(wanted, size), size):
            yield from done


def _batches(wanted: Sequence[Key], size: int) -> Iterator[Batch]:
    """A photo is decoded once for all its views."""
    views: dict[Photo, list[View]] = {}
    for photo, view in wanted:
        views.setdefault(photo, []).append(view)

    def render(photo: Photo) -> tuple[Grid, list[Image.Image]]:
        image, grid = frame_of(photo, size)
        return grid, [view_of(photo, image, view) for view in views[photo]]

    batches: dict[tuple[Grid, ...], dict[Key, Image.Image]] = {}
    for photo, (grid, images) in zip(views, ahead(render, views), strict=True):
        for view, image in zip(views[photo], images, strict=True):
            grids = (WHOLE, grid) if view == "segments" else (WHOLE,)
            batches.setdefault(grids, {})[photo, view] = image
            if len(batches[grids]) == BATCH:
                yield grids, batches.pop(grids)
    yield from batches.items()


def _name(photo: Photo, view: View) -> str:
    return f"{photo.digest.hex()}.{view}"
