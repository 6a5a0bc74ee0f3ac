"""How a round's starting model does on the holdout, counted within that round's own sum."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from secure_fl.aggregation.fixed_point import Block, Layout
from secure_fl.models.model import Array, class_indices, classes_of
from secure_fl.photos.photo import Photo
from secure_fl.training.head import Hierarchy, logits_of
from secure_fl.training.local import CLEAN, DEGRADED, Body, Sample, cut
from secure_fl.training.settings import Settings

# A model's loss is taken at the temperature that suits it best, since calibration comes later.
TEMPERATURES = 2.0 ** np.arange(-4, 4.5, 0.5)
WORST = 5.0  # the most that one photo loses, so that a wrong label can't choose the round
AT_ONCE = 16


def layout(settings: Settings) -> Layout:
    classes = len(classes_of(settings.crops))
    losses = Block((2, len(TEMPERATURES)), WORST * settings.max_photos, 1e-6)  # a row a view
    confusion = Block((classes, classes), settings.max_photos)
    return {"answers": confusion, "losses": losses, "first_losses": losses}


@torch.no_grad()
def score(
    photos: Sequence[Photo],
    body: Body,
    layers: Sequence[tuple[Tensor, Tensor]],
    hierarchy: Hierarchy,
) -> tuple[Array, Array]:
    """The confusion matrix of the clean views, and the losses of the clean and the degraded."""
    classes = len(hierarchy.counts)
    answers, losses = np.zeros((classes, classes)), np.zeros((2, len(TEMPERATURES)))
    heats = hierarchy.counts.new_tensor([1, *TEMPERATURES])[:, None, None]
    runs = cut(photos, min(body.at_once, AT_ONCE))
    for view in (CLEAN, DEGRADED):
        pieces = [[Sample(photo, view) for photo in run] for run in runs]
        for run, features in zip(runs, body.features(pieces), strict=True):
            truths = class_indices(hierarchy.crops, run)
            chances = hierarchy.log_chances(logits_of(layers, features) / heats).cpu().numpy()
            # Crafted weights can give NaN, and an error would tell their maker about the photo.
            lost = np.nan_to_num(-chances[1:, range(len(run)), truths], nan=WORST)
            losses[view] += lost.clip(0, WORST).sum(axis=1)
            if view == CLEAN:
                np.add.at(answers, (truths, chances[0].argmax(axis=1)), 1)
    return answers, losses
