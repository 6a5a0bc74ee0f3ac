"""Find labels that look wrong to a model trained on all the other photos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from secure_fl.photos.photo import Photo

MIN_CLASS = 10  # photos; the others can't vouch for a label that fewer hold
MARGIN = 0.3  # by which another class must beat the label, where 1 is certainty
RIDGES = np.logspace(-3, 1, 9)
ROWS = 4096  # held in float64 at once

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Suspect:
    photo: Photo
    looks_like: tuple[str, str]  # a crop and a class
    margin: float


def suspects(photos: Sequence[Photo], features: Array) -> list[Suspect]:
    """The likeliest mistakes first. `features` has a row for each photo."""
    counts = Counter((photo.crop, photo.label) for photo in photos)
    classes = {name: position for position, name in enumerate(counts)}
    truth = np.array([classes[photo.crop, photo.label] for photo in photos])
    scores = left_out_scores(features, np.eye(len(classes))[truth])
    margins = scores.max(axis=1) - scores[np.arange(len(photos)), truth]
    names = list(classes)
    found = [
        Suspect(photo, names[row.argmax()], float(margin))
        for photo, row, margin in zip(photos, scores, margins, strict=True)
        if margin > MARGIN and counts[photo.crop, photo.label] >= MIN_CLASS
    ]
    return sorted(found, key=lambda suspect: -suspect.margin)


def left_out_scores(features: Array, targets: Array, ridges: Array = RIDGES) -> Array:
    """What ridge regression on all other rows predicts for each row, at the best of `ridges`.

    No refit is needed: leaving a row out divides its residual by 1 − its leverage.
    """
    count, width = features.shape
    mean, prior = features.mean(axis=0, dtype=np.float64), targets.mean(axis=0)
    pieces = [slice(start, start + ROWS) for start in range(0, count, ROWS)]
    gram, moment = np.zeros((width, width)), np.zeros((width, targets.shape[1]))
    for piece in pieces:
        centred = features[piece] - mean
        gram += centred.T @ centred
        moment += centred.T @ targets[piece]
    spectrum, basis = np.linalg.eigh(gram)
    moment = basis.T @ moment
    errors = np.empty((len(ridges), *targets.shape), np.float32)
    for piece in pieces:
        turned = (features[piece] - mean) @ basis
        for position, ridge in enumerate(ridges):
            shrunk = turned / (spectrum + ridge)
            leverage = (shrunk * turned).sum(axis=1, keepdims=True) + 1 / count
            errors[position, piece] = (targets[piece] - prior - shrunk @ moment) / (1 - leverage)
    best: Array = min(errors, key=lambda error: float(np.square(error).sum()))
    return targets - best
