"""What a member does with a round's broadcast: score it, then train it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.errors import FormatError
from secure_fl.models.backbones import describe
from secure_fl.models.features import Features
from secure_fl.models.model import class_indices, classes_of
from secure_fl.models.model_file import MAX_VALUE
from secure_fl.models.network import DEVICE, load_network, shared_network
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.training import averaging, head, scoring
from secure_fl.training.fine_tune import TunedBackbone
from secure_fl.training.local import Body, FrozenBackbone, Trainer
from secure_fl.training.settings import Settings


class Learner:
    """Every call starts from its broadcast, so nothing carries over but caches."""

    def __init__(self, settings: Settings, epochs: int, progress: Progress) -> None:
        self.settings, self.progress = settings, progress
        tuning = settings.tuning
        self.body: Body = (
            TunedBackbone(load_network(settings.backbone), tuning.blocks, tuning.views, epochs)
            if settings.recipe == "fine-tune"
            else self._frozen
        )
        width, classes = describe(settings.backbone.name).width, len(classes_of(settings.crops))
        outputs = len(settings.crops) + classes
        self.shapes = {name: tuple(tensor.shape) for name, tensor in self.body.tensors.items()}
        self.shapes |= head.shapes(tuning.head, width, outputs)
        self._expected = self.shapes | {
            "counts": (classes,),
            "sharpness": (outputs,),
            "first_weight": (outputs, width),
            "first_bias": (outputs,),
        }

    @cached_property
    def _frozen(self) -> FrozenBackbone:
        return FrozenBackbone(Features(shared_network(self.settings.backbone)))

    def pretrained(self) -> Tensors:
        """The backbone's trainable tensors before any training."""
        tensors = shared_network(self.settings.backbone).tensors()
        return {name: tensors[name] for name in self.body.tensors}

    def score(self, broadcast: Tensors, photos: Sequence[Photo]) -> Tensors:
        tensors, hierarchy = self._take(broadcast)
        crops, photos = self.settings.crops, self._known(broadcast, photos)
        sharpness, weight, bias = (
            torch.tensor(broadcast[name], device=DEVICE)
            for name in ("sharpness", "first_weight", "first_bias")
        )
        answers, losses = scoring.score(
            crops, photos, self.body, lambda x: head.logits_of(tensors, x) * sharpness, hierarchy
        )
        _, first = scoring.score(
            crops, photos, self._frozen, lambda x: x @ weight.T + bias, hierarchy
        )
        return {"answers": answers, "losses": losses, "first_losses": first}

    def train(
        self, broadcast: Tensors, photos: Sequence[Photo], round_: int, rate: float
    ) -> Tensors:
        tensors, hierarchy = self._take(broadcast)
        photos = self._known(broadcast, photos)
        Trainer(self.settings, self.body, tensors, self.progress).train(
            photos, hierarchy, round_, rate
        )
        start = {name: broadcast[name] for name in tensors}
        end = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        return averaging.weighted_update(start, end, len(photos))

    def _known(self, broadcast: Tensors, photos: Sequence[Photo]) -> list[Photo]:
        """A class that the first sum left out stays out."""
        counts = broadcast["counts"][class_indices(self.settings.crops, photos)]
        return list(compress(photos, counts))

    def _take(self, broadcast: Tensors) -> tuple[dict[str, Tensor], head.Hierarchy]:
        if (
            {name: values.shape for name, values in broadcast.items()} != self._expected
            or any(values.dtype != np.float32 for values in broadcast.values())
            or not all((abs(values) <= MAX_VALUE).all() for values in broadcast.values())
            or broadcast["counts"].min() < 0
            or broadcast["counts"].sum() < 1
        ):
            raise FormatError("The round's model does not fit the plan: start the run again.")
        tensors = dict(self.body.tensors)
        with torch.no_grad():
            for name, tensor in tensors.items():
                tensor.copy_(torch.tensor(broadcast[name]))
                tensor.grad = None  # which an interrupted round may have left
        for name in self.shapes.keys() - tensors.keys():
            tensors[name] = torch.tensor(broadcast[name], device=DEVICE, requires_grad=True)
        counts = torch.tensor(broadcast["counts"], device=DEVICE)
        return tensors, head.Hierarchy(self.settings.crops, counts)
