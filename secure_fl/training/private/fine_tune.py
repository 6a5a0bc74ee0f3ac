"""Gradient steps on the head and on a few of the backbone's parameters together."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.features import Features, view_of
from secure_fl.models.network import BATCH, load_network
from secure_fl.models.parallel import ahead
from secure_fl.models.reference import reference_images
from secure_fl.photos.frames import prepare
from secure_fl.photos.photo import Photo
from secure_fl.privacy.clipping import clipped_sum
from secure_fl.training.private.adjustments import Adjustable
from secure_fl.training.private.classifier import CLIP, MOMENTUM, Descent, head_of
from secure_fl.training.private.context import VIEW_WEIGHTS, Context, Group
from secure_fl.training.private.familiarity import Familiarity
from secure_fl.training.private.frame import photos_of
from secure_fl.training.private.scoring import TUNED
from secure_fl.training.private.stage import Noise, Part, received

BLOCKS = 2  # the upper blocks that are tuned, unless the plan says otherwise
SHARE = 0.25  # of a round's budget; the head has the rest
PACE = 4.0  # how far the backbone moves the logits in a step, relative to the head
MAX_PACED_STEP = 60.0  # training diverges at about three times this
MAX_ADJUSTMENT = 1.0


class TunedDescent(Descent):
    title = "Training the head and the backbone"
    shown = (*Descent.shown, "adjustments", "round")

    @cached_property
    def backbone(self) -> Adjustable:
        settings = self.context.settings
        return Adjustable(load_network(settings.backbone), settings.tuning.blocks or BLOCKS)

    def parts(self) -> dict[str, Part]:
        head = super().parts()["gradient"]._replace(share=1 - SHARE)
        return {"gradient": head, "backbone": Part((self.backbone.size,), SHARE)}

    def prepare(self, state: Tensors) -> Tensors:
        """Measure, on public images, how strongly the adjustments move the head's logits."""
        if "adjustments" in state:
            return {}
        zeros = np.zeros(self.backbone.size)
        self.backbone.assign(zeros)
        rows = head_of(self.context, state).weight[self.context.crops :]
        pulls = np.resize(rows - rows.mean(axis=0), (BATCH, self.context.width))
        images = list(islice(reference_images(self._size), BATCH))
        gradients = self.backbone.gradients(self.backbone.features(images), pulls)
        leverage = max(float(np.median(np.linalg.norm(gradients, axis=1))), 1)
        counters = {"leverage": np.array(leverage), "round": np.zeros(())}
        return counters | {"adjustments": zeros, "drift": zeros}

    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        frames, weights = self._read(broadcast)
        rows = head_of(self.context, dict(broadcast, weights=weights)).weight
        self.adjust(broadcast)
        images = ahead(partial(self._render, int(received(broadcast, "round", (), 1e6))), photos)
        for start in range(0, len(photos), BATCH):
            batch = photos[start : start + BATCH]
            features = self.backbone.features(list(islice(images, BATCH)))
            views = features.detach().cpu().numpy()[: len(batch), None].astype(float)
            residuals = np.zeros((BATCH, len(weights)))  # stay zero for what fills up the batch
            for own, group in self.context.split(batch, views, np.ones(1)):
                left, right = self._factors(frames, weights, group)
                sums["gradient"] += clipped_sum(left, right, CLIP)
                residuals[: len(batch)][own] = left.sum(axis=1)
            gradients = self.backbone.gradients(features, residuals @ rows)
            # As in the head, a photo weighs by its residual, whatever the size of its inputs.
            with np.errstate(all="ignore"):
                weight = np.linalg.norm(residuals, axis=1) / np.linalg.norm(gradients, axis=1)
            sums["backbone"] += clipped_sum(weight[:, None, None], gradients[:, None], CLIP)[0]
            self.context.progress("Reading photos", start + len(batch), len(photos))

    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        photos = photos_of(state).sum()
        size = (PACE * self._step_size(photos, noise["backbone"])).clip(max=MAX_PACED_STEP)
        drift = MOMENTUM * state["drift"] - size / state["leverage"] * total["backbone"] / photos
        return super().update(state, total, noise) | {
            "adjustments": (state["adjustments"] + drift).clip(-MAX_ADJUSTMENT, MAX_ADJUSTMENT),
            "drift": drift,
            "round": state["round"] + 1,
        }

    def adjust(self, tensors: Tensors) -> None:
        shape = (self.backbone.size,)
        self.backbone.assign(received(tensors, "adjustments", shape, MAX_ADJUSTMENT))

    @property
    def _size(self) -> int:
        return self.backbone.network.backbone.size

    def _render(self, number: int, photo: Photo) -> Image.Image:
        """One view a round, since each costs a pass through the backbone."""
        turn = (photo.digest[0] + number) % round(1 / VIEW_WEIGHTS[1])
        return view_of(photo, prepare(photo, self._size), "clean" if turn else "degraded")


class TunedFamiliarity(Familiarity):
    shown = (*Familiarity.shown, "adjustments")

    def __init__(self, context: Context, budget: float, descent: TunedDescent) -> None:
        super().__init__(context, budget)
        self._descent = descent

    def prepare(self, state: Tensors) -> Tensors:
        self._descent.adjust(state)
        return {TUNED + name: values for name, values in self._descent.backbone.folded().items()}

    def _groups(self, broadcast: Tensors, photos: Sequence[Photo]) -> Iterator[Group]:
        self._descent.adjust(broadcast)
        network = load_network(self.context.settings.backbone)
        network.assign(self._descent.backbone.folded())
        for chunk, features in Features(network, self.context.progress, cache=False).chunks(photos):
            for _, group in self.context.split(chunk, features.astype(float), np.ones(1)):
                yield group
