"""One member's local epochs in a round."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from secure_fl.models.features import Features, View
from secure_fl.models.model import class_indices
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.record import digest
from secure_fl.training import head
from secure_fl.training.settings import Settings

T = TypeVar("T")

CLEAN, DEGRADED = 0, 1  # views that the closed form has too; higher numbers are augmented
WARM_UP = 4  # steps: Adam starts afresh each round, and its first steps are its largest


class Sample(NamedTuple):
    photo: Photo
    view: int


class Body(Protocol):
    """What lies below the head."""

    @property
    def tensors(self) -> Mapping[str, Tensor]:
        """Those that train."""

    @property
    def at_once(self) -> int:
        """The most samples in a piece."""

    def view(self, photo: Photo, epoch: int) -> int:
        """The view of this photo to train on."""

    def features(self, pieces: Sequence[Sequence[Sample]]) -> Iterator[Tensor]:
        """For each piece, computed when it is asked for."""


def turn(photo: Photo, epoch: int, views: int) -> int:
    """Each photo goes round its views from a place of its own, so that every epoch is a mix."""
    return (int.from_bytes(photo.digest[:4]) + epoch) % views


class FrozenBackbone:
    """Cached features, for the head recipe."""

    at_once = 4096

    def __init__(self, features: Features) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._features = features

    def view(self, photo: Photo, epoch: int) -> int:
        return turn(photo, epoch, 2)

    def features(self, pieces: Sequence[Sequence[Sample]]) -> Iterator[Tensor]:
        views: tuple[View, ...] = ("clean", "degraded")
        each = self._features.each([photo for piece in pieces for photo, _ in piece], views)
        for piece in pieces:
            rows = np.stack([next(each)[view] for _, view in piece])
            yield torch.from_numpy(rows).to(self._features.network.centre.device, non_blocking=True)


def cut(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Into as few runs of at most `size` as there can be, of nearly one length."""
    count = math.ceil(len(items) / size)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def train(
    settings: Settings,
    body: Body,
    tensors: Mapping[str, Tensor],
    rates: Mapping[str, float],
    hierarchy: head.Hierarchy,
    photos: Sequence[Photo],
    round_: int,
    progress: Progress,
) -> None:
    """Change `tensors`, which are the body's and the head's, in place."""
    tuning, weights = settings.tuning, hierarchy.weights
    truths = torch.tensor(class_indices(settings.crops, photos), device=weights.device)
    layers, tilt = head.layers_of(tensors), hierarchy.tilt(truths)
    optimizer = _optimizer(tensors, rates)
    steps = tuning.local_epochs * math.ceil(len(photos) / tuning.batch_size)
    warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min((n + 1) / WARM_UP, 1))
    proximal = tuning.proximal if tuning.strategy == "fedprox" else 0
    anchors = [(now, now.detach().clone()) for now in tensors.values() if proximal]
    for epoch in range(round_ * tuning.local_epochs, (round_ + 1) * tuning.local_epochs):
        # By digest, so that members whose folders look alike don't all meet one class at once.
        order = sorted(
            range(len(photos)), key=lambda i: digest(settings.seed, epoch, photos[i].digest)
        )
        samples = [Sample(photos[index], body.view(photos[index], epoch)) for index in order]
        batches = [cut(batch, body.at_once) for batch in cut(samples, tuning.batch_size)]
        pieces = [piece for batch in batches for piece in batch]
        stream = zip(
            body.features(pieces), truths[order].split(list(map(len, pieces))), strict=True
        )
        for batch in batches:
            for features, own in islice(stream, len(batch)):
                losses = hierarchy.losses(head.logits_of(layers, features), own, tilt)
                (losses @ weights[own] / sum(map(len, batch))).backward()
            for now, anchor in anchors:  # FedProx (Li et al. 2020)
                (proximal / 2 * (now - anchor).square().sum()).backward()
            optimizer.step()
            optimizer.zero_grad()
            warm_up.step()
            progress(f"Training round {round_ + 1}", warm_up.last_epoch, steps)


def _optimizer(tensors: Mapping[str, Tensor], rates: Mapping[str, float]) -> torch.optim.Optimizer:
    groups: dict[float, list[Tensor]] = {}  # a few groups step faster than hundreds
    for name, tensor in tensors.items():
        groups.setdefault(rates[name], []).append(tensor)
    return torch.optim.Adam([{"params": v, "lr": rate} for rate, v in groups.items()], fused=True)
