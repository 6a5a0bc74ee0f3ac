"""What one run will do. Each member derives the steps from it with its own code."""

import secrets
from typing import Literal

from pydantic import Field

from secure_fl.aggregation import bfv
from secure_fl.aggregation.fixed_point import Block, FixedPoint
from secure_fl.aggregation.totals import MaskedTotal
from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.record import Digest, Record
from secure_fl.training.recipe import Recipe, Step
from secure_fl.training.settings import MIN_PHOTO_LIMIT, PHOTO_LIMIT_STEP, Settings

Aggregation = Literal["masked", "encrypted"]

ENERGY = "joules"  # a block that every sum carries beside the recipe's own
MAX_JOULES = 1e8


class PlanError(SecureFLError):
    """The charter does not allow a plan."""


class Plan(Record):
    settings: Settings
    aggregation: Aggregation = "masked"
    nonce: Digest = Field(default_factory=lambda: secrets.token_bytes(32))

    @property
    def encrypted(self) -> bool:
        return self.aggregation == "encrypted"

    @property
    def private(self) -> bool:
        return self.settings.epsilon is not None

    @property
    def crop_names(self) -> tuple[str, ...]:
        return tuple(crop.name for crop in self.settings.crops)

    def exact(self, step: Step) -> bool:
        """Whether the step's sum is under the freshness rule."""
        return step.exact and not self.private

    def check(self, charter: Charter) -> None:
        settings = self.settings
        for backbone in filter(None, (settings.backbone, settings.rival)):
            if backbone not in charter.backbones:
                raise PlanError(f"The charter does not allow these weights of {backbone.name}.")
        crops = set(settings.crops)
        if len(crops) < len(settings.crops) or not crops <= set(charter.crops):
            raise PlanError("The plan's crops and classes are not the charter's.")
        if settings.max_photos < MIN_PHOTO_LIMIT or settings.max_photos % PHOTO_LIMIT_STEP:
            # A finer limit would let a coordinator count a member's photos by its refusals.
            raise PlanError(
                f"--max-photos must be a multiple of {PHOTO_LIMIT_STEP}, from {MIN_PHOTO_LIMIT} up."
            )
        if self.encrypted:
            bfv.check(settings.members)

    def encoding(self, step: Step) -> FixedPoint:
        layout = {**step.layout, ENERGY: Block((), MAX_JOULES, resolution=0.01)}
        return FixedPoint(layout, self.settings.members)

    def total(self, step: Step) -> MaskedTotal | bfv.EncryptedTotal:
        length = self.encoding(step).length
        return bfv.EncryptedTotal(length) if self.encrypted else MaskedTotal(length)

    def upload_bytes(self, recipe: Recipe) -> int:
        """About what one member sends, if every step is taken once."""
        lengths = [self.encoding(step).length for step in recipe.steps]
        if self.encrypted:
            return sum(16 * (length + -length % bfv.SLOTS) for length in lengths)
        return 4 * sum(lengths)
