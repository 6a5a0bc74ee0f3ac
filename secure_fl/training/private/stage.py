"""One noised sum. Its noise and its cost are both worked out here, and nowhere else."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from secure_fl.aggregation.fixed_point import Block, Tensors
from secure_fl.errors import FormatError
from secure_fl.models.model import Array
from secure_fl.photos.photo import Photo, PhotoError
from secure_fl.training.private.context import Context
from secure_fl.training.recipe import Step

Shape = tuple[int, ...]
Noise = Mapping[str, float]  # for each part, the standard deviation in the opened sum


class Part(NamedTuple):
    """An array that one photo moves by at most 1, in Euclidean length."""

    shape: Shape
    share: float  # of the step's budget, relative to the other parts


# Zeros. The opened noise grows with dropouts and with members who trust nobody; these show it.
SILENCE = {"silence": Part((1024,), 1e-6)}


class Stage(ABC):
    title: str
    on_holdout = False
    shown: Sequence[str] = ()  # the names in the state that members need

    def __init__(self, context: Context, budget: float) -> None:
        """`budget` is the μ² that the step may charge each photo."""
        self.context, self._budget = context, budget

    @abstractmethod
    def parts(self) -> dict[str, Part]: ...

    @abstractmethod
    def add(self, sums: Tensors, broadcast: Tensors, photos: Sequence[Photo]) -> None:
        """Add the photos to the parts, which start as zeros. `broadcast` is untrusted."""

    @abstractmethod
    def update(self, state: Tensors, total: Tensors, noise: Noise) -> Tensors:
        """What changes in the state."""

    def prepare(self, state: Tensors) -> Tensors:
        """What the state gains before this step."""
        return {}

    @cached_property
    def step(self) -> Step:
        parts, most = self.parts() | SILENCE, self.context.settings.max_photos
        unit = self._budget / sum(part.share for part in parts.values())
        layout = {
            name: Block(part.shape, most, noise=1 / math.sqrt(unit * part.share))
            for name, part in parts.items()
        }
        cost = sum(1 / block.noise**2 for block in layout.values())
        if self.on_holdout:
            return Step(self.title, layout, trains=False, tests=True, holdout_cost=cost)
        return Step(self.title, layout, training_cost=cost)

    def contribute(self, broadcast: Tensors, photos: Sequence[Photo]) -> Tensors:
        sums = {name: np.zeros(block.shape) for name, block in self.step.layout.items()}
        try:
            self.add(sums, broadcast, photos)
        except PhotoError as error:
            # A refusal would tell the coordinator that the photo is there, so it sits out.
            if len(photos) == 1:
                logging.getLogger(__name__).warning("%s It sits out.", error)
                return self.contribute(broadcast, [])
            half = len(photos) // 2
            one, other = (
                self.contribute(broadcast, part) for part in (photos[:half], photos[half:])
            )
            return {name: one[name] + other[name] for name in sums}
        return sums

    def finish(self, state: Tensors, total: Tensors) -> Tensors:
        layout = self.step.layout
        excess = max(float(total["silence"].std()) / layout["silence"].noise, 1)
        noise = {name: excess * block.noise for name, block in layout.items()}
        return state | self.update(state, total, noise)


def received(broadcast: Tensors, name: str, shape: Shape, bound: float) -> Array:
    """An array of the coordinator's, made finite and small.

    Clipping would hold without the bound. But huge weights would magnify rounding, which depends
    on a photo's place among the others, until one photo changed what the others give.
    """
    if name not in broadcast or broadcast[name].shape != shape:
        raise FormatError(f"The coordinator's '{name}' does not fit the plan.")
    values: Array = np.nan_to_num(broadcast[name].real.astype(np.float64)).clip(-bound, bound)
    return values
