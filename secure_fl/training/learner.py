"""What a member does with a round's broadcast: score it, then train it."""

import math
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.errors import FormatError
from secure_fl.models.features import Features
from secure_fl.models.model import class_indices, classes_of
from secure_fl.models.model_file import MAX_VALUE
from secure_fl.models.network import DEVICE, shared_network
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.training import averaging, fine_tune, head, local, standings
from secure_fl.training.recipe import Holdings
from secure_fl.training.settings import Settings

HEAD_PACE = 4.0  # times the learning rate, which is the backbone's


class Learner:
    """Every call starts from its broadcast, so nothing carries over but caches."""

    def __init__(self, settings: Settings, rounds: int, progress: Progress) -> None:
        self.settings, self.rounds, self.progress = settings, rounds, progress
        self._network = network = shared_network(settings.backbone)
        blocks = settings.tuning.blocks if settings.recipe == "fine-tune" else 0
        self._depth = fine_tune.frozen_depth(network, blocks)
        self._paces = fine_tune.paces(network, self._depth)
        width, classes = network.backbone.width, len(classes_of(settings.crops))
        outputs = len(settings.crops) + classes
        self.shapes = {name: tuple(network.get_parameter(name).shape) for name in self._paces}
        self.shapes |= head.shapes(settings.tuning.head, width, outputs)
        first = {"first_weight": (outputs, width), "first_bias": (outputs,)}
        self._expected = self.shapes | first | {"counts": (classes,)}

    def pretrained(self) -> Tensors:
        """The backbone's trainable tensors before any training."""
        tensors = self._network.tensors()
        return {name: tensors[name] for name in self._paces}

    def contribute(self, broadcast: Tensors, photos: Holdings, done: int) -> Tensors:
        """Score the model of `done` rounds, and train it unless that is all the rounds."""
        self._check(broadcast)
        frozen = local.FrozenBackbone(Features(self._network))
        body: local.Body = self._tuned if self._paces else frozen
        tensors, tuning = self._load(broadcast, body), self.settings.tuning
        counts, weight, bias = (
            torch.tensor(broadcast[name], device=DEVICE)
            for name in ("counts", "first_weight", "first_bias")
        )
        hierarchy = head.Hierarchy(self.settings.crops, counts, tuning.class_weights)

        holdout = self._known(broadcast, photos.holdout)
        _, first_losses = standings.score(holdout, frozen, [(weight, bias)], hierarchy)
        answers, losses = standings.score(holdout, body, head.layers_of(tensors), hierarchy)
        scores = {"answers": answers, "losses": losses, "first_losses": first_losses}
        if done == self.rounds:
            return scores

        training = self._known(broadcast, photos.training)
        start = {name: broadcast[name] for name in tensors}
        rate = tuning.learning_rate * (1 + math.cos(math.pi * done / self.rounds)) / 2
        rates = {
            name: rate * self._paces.get(name, HEAD_PACE) * averaging.size_of(values)
            for name, values in start.items()
        }
        local.train(self.settings, body, tensors, rates, hierarchy, training, done, self.progress)
        # One transfer from a GPU is much quicker than hundreds.
        flat = torch.cat([tensor.detach().flatten() for tensor in tensors.values()]).cpu()
        parts = zip(start, flat.split([values.size for values in start.values()]), strict=True)
        end = {name: part.view(start[name].shape).numpy() for name, part in parts}
        return scores | averaging.weighted_update(start, end, len(training))

    @cached_property
    def _tuned(self) -> fine_tune.TunedBackbone:
        tuning = self.settings.tuning
        epochs = self.rounds * tuning.local_epochs
        return fine_tune.TunedBackbone(deepcopy(self._network), self._depth, tuning.views, epochs)

    def _check(self, broadcast: Tensors) -> None:
        if (
            {name: values.shape for name, values in broadcast.items()} != self._expected
            or any(values.dtype != np.float32 for values in broadcast.values())
            or not all((abs(values) <= MAX_VALUE).all() for values in broadcast.values())
            or broadcast["counts"].min() < 0
            or broadcast["counts"].sum() < 1
        ):
            raise FormatError("The round's model does not fit the plan: start the run again.")

    def _load(self, broadcast: Tensors, body: local.Body) -> dict[str, Tensor]:
        tensors = dict(body.tensors)
        for name, tensor in tensors.items():
            tensor.detach().copy_(torch.tensor(broadcast[name]), non_blocking=True)
            tensor.grad = None  # which an interrupted round may have left
        for name in sorted(self.shapes.keys() - tensors.keys()):
            tensors[name] = torch.tensor(broadcast[name], device=DEVICE, requires_grad=True)
        return tensors

    def _known(self, broadcast: Tensors, photos: Sequence[Photo]) -> list[Photo]:
        """A class that had no photos in the first sum stays out."""
        counts = broadcast["counts"][class_indices(self.settings.crops, photos)]
        return list(compress(photos, counts))
