"""How a round's starting model does on the holdout, counted within that round's own sum."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from secure_fl.aggregation.fixed_point import Block, Layout, Tensors
from secure_fl.models.model import class_indices, classes_of, names_of
from secure_fl.photos.photo import Crop, Photo
from secure_fl.training.head import Hierarchy
from secure_fl.training.local import CLEAN, DEGRADED, Body, Sample, cut
from secure_fl.training.report import Metrics
from secure_fl.training.settings import Settings

# A model's loss is taken at the temperature that suits it best, since calibration comes later.
TEMPERATURES = 2.0 ** np.arange(-2, 7.5, 0.5)
WORST = 5.0  # the most that one photo loses, so that a wrong label can't choose the round
DOUBT = 1.0  # added to both losses of a comparison, so that two tiny ones count as equal


def layout(settings: Settings) -> Layout:
    classes = len(classes_of(settings.crops))
    losses = Block((2, len(TEMPERATURES)), WORST * settings.max_photos, 1e-6)  # a row a view
    confusion = Block((classes, classes), settings.max_photos)
    return {"answers": confusion, "losses": losses, "first_losses": losses}


@torch.no_grad()
def score(
    crops: Sequence[Crop],
    photos: Sequence[Photo],
    body: Body,
    logits_of: Callable[[Tensor], Tensor],
    hierarchy: Hierarchy,
) -> tuple[np.ndarray, np.ndarray]:
    """The confusion matrix of the clean views, and the losses of both."""
    classes, device = len(hierarchy.counts), hierarchy.counts.device
    answers, losses = np.zeros((classes, classes)), np.zeros((2, len(TEMPERATURES)))
    runs = cut(photos, min(body.at_once, 16))
    for view in (CLEAN, DEGRADED):
        pieces = [[Sample(photo, view) for photo in run] for run in runs]
        for run, features in zip(runs, body.features(pieces), strict=True):
            logits, truths = logits_of(features).double(), class_indices(crops, run)
            heated = logits / torch.tensor(TEMPERATURES, device=device)[:, None, None]
            chances = hierarchy.log_chances(heated).cpu().numpy()[:, range(len(run)), truths]
            losses[view] += np.nan_to_num(-chances, nan=WORST).clip(0, WORST).sum(axis=1)
            if view == CLEAN:
                np.add.at(
                    answers, (truths, hierarchy.log_chances(logits).argmax(1).cpu().numpy()), 1
                )
    return answers, losses


def standing(total: Tensors) -> float:
    """The loss as a share of the closed form's on the same photos, whichever members came."""
    now, first = (total[name].sum(axis=0).min() + DOUBT for name in ("losses", "first_losses"))
    return float(now / first)


def loss_of(total: Tensors) -> float:
    return float(total["losses"][CLEAN].min() / max(total["answers"].sum(), 1))


def metrics_of(crops: Sequence[Crop], answers: np.ndarray, loss: float) -> Metrics:
    return Metrics(classes=names_of(crops), confusion=answers.tolist(), loss=loss)
