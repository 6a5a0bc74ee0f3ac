"""One member's local epochs in a round."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from secure_fl.models.features import Features, View
from secure_fl.models.model import class_indices
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.training import head
from secure_fl.training.averaging import size_of
from secure_fl.training.settings import Settings

T = TypeVar("T")

CLEAN, DEGRADED = 0, 1  # the closed form's two views; higher numbers are augmented ones
WARM_UP = 4  # steps: Adam starts afresh each round, and its first steps are its largest
HEAD_RATE = 1.0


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
            yield torch.from_numpy(rows).to(self._features.network.centre.device)


def cut(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Into as few runs of at most `size` as there can be, of nearly one length."""
    count = math.ceil(len(items) / size)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


class Trainer:
    """Changes `tensors`, which are the body's and the head's, in place."""

    def __init__(
        self, settings: Settings, body: Body, tensors: Mapping[str, Tensor], progress: Progress
    ) -> None:
        self.settings, self.body, self.tensors, self.progress = settings, body, tensors, progress

    def train(
        self, photos: Sequence[Photo], hierarchy: head.Hierarchy, round_: int, rate: float
    ) -> None:
        tuning, crops = self.settings.tuning, self.settings.crops
        counts = hierarchy.counts
        weights = counts.new_tensor(
            head.class_weights(tuning.class_weights, crops, counts.cpu().numpy())
        )
        truths = torch.tensor(class_indices(crops, photos), device=counts.device)
        tilt = hierarchy.tilt(truths)
        optimizer = self._optimizer(rate)
        warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min((n + 1) / WARM_UP, 1))
        proximal = tuning.proximal if tuning.strategy == "fedprox" else 0
        anchors = [(now, now.detach().clone()) for now in self.tensors.values() if proximal]
        for local in range(tuning.local_epochs):
            epoch = round_ * tuning.local_epochs + local
            order = np.random.default_rng([self.settings.seed, epoch]).permutation(len(photos))
            batches = [
                cut(run, self.body.at_once) for run in cut(order.tolist(), tuning.batch_size)
            ]
            samples = [Sample(photo, self.body.view(photo, epoch)) for photo in photos]
            features = self.body.features(
                [[samples[index] for index in piece] for batch in batches for piece in batch]
            )
            for done, batch in enumerate(batches, local * len(batches) + 1):
                for piece in batch:
                    logits = head.logits_of(self.tensors, next(features))
                    own = truths[list(piece)]
                    losses = hierarchy.losses(logits, own, tilt) * weights[own]
                    (losses.sum() / sum(map(len, batch))).backward()
                for now, anchor in anchors:  # FedProx (Li et al. 2020)
                    (proximal / 2 * (now - anchor).square().sum()).backward()
                optimizer.step()
                optimizer.zero_grad()
                warm_up.step()
                self.progress(
                    f"Training round {round_ + 1}", done, tuning.local_epochs * len(batches)
                )

    def _optimizer(self, rate: float) -> torch.optim.Optimizer:
        """Sizes are rounded to powers of two, since a few groups step faster than hundreds."""
        groups: dict[float, list[Tensor]] = {}
        for name, tensor in self.tensors.items():
            size = 2.0 ** round(math.log2(size_of(tensor.detach().cpu().numpy())))
            groups.setdefault(size * (HEAD_RATE if name.startswith("head") else 1), []).append(
                tensor
            )
        return torch.optim.Adam(
            [{"params": group, "lr": rate * size} for size, group in groups.items()], fused=True
        )
