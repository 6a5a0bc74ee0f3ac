"""The guard, cut on the training photos: under noise the holdout is too small to place it."""

from collections.abc import Iterator, Sequence

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.model import Guard
from secure_fl.photos.photo import Photo
from secure_fl.privacy.clipping import clipped_sum
from secure_fl.training.holdout import FAMILIAR_SHARE
from secure_fl.training.holdout_counts import Scale, quantile
from secure_fl.training.private.context import Group
from secure_fl.training.private.frame import FRAMES, frames_of
from secure_fl.training.private.stage import Noise, Part, Stage

DISTANCE = Scale(-3, 3, 30)  # log of the squared length of a photo's offset
PRIOR = (-0.1, 0.4)  # its mean and spread


class Familiarity(Stage):
    title = "Measuring what a familiar photo is"
    shown: Sequence[str] = FRAMES

    def parts(self) -> dict[str, Part]:
        return {"distances": Part((self.context.crops, DISTANCE.bins), 1)}

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        frames = frames_of(self.context, broadcast)
        for crop, _, features, _ in self._groups(broadcast, photos):
            squares = (frames[crop].offsets(features[:, :1]) ** 2).sum(axis=-1, keepdims=True)
            cells = np.diff(squares < np.exp(DISTANCE.edges[1:-1]), prepend=False, append=True)
            sums["distances"][crop] += clipped_sum(np.isfinite(squares), cells)[0]

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        cuts = [
            quantile(counts, DISTANCE, FAMILIAR_SHARE, noise["distances"], PRIOR)
            for counts in total["distances"]
        ]
        return {"cut": np.exp(cuts)}

    def _groups(self, broadcast: Tensors, photos: Sequence[Photo]) -> Iterator[Group]:
        return self.context.groups(photos)


def guard_of(state: Tensors) -> Guard:
    """Its distance is the squared length of the offset in the crop's frame."""
    centre, scale, basis = (state[name][:-1] for name in FRAMES)
    # (I − bbᵀ)² = I − (2 − ‖b‖²) bbᵀ
    twice = basis * np.sqrt(2 - (basis**2).sum(axis=-1, keepdims=True))
    return Guard(centre, twice, scale**2, state["cut"])
