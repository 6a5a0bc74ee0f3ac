"""What a user asks of a run. The charter and the photos supply the rest of the plan."""

from collections.abc import Sequence

from pydantic import Field

from secure_fl.federation.plan import Aggregation, Plan
from secure_fl.models.model import RecipeName
from secure_fl.models.pinned import DEFAULT_BACKBONE, PinnedBackbone
from secure_fl.photos.photo import Crop
from secure_fl.record import Record
from secure_fl.training.settings import (
    Delta,
    Epsilon,
    PhotoLimit,
    Seed,
    Settings,
    default_max_photos,
)
from secure_fl.training.tuning import Tuning


def default_recipe(epsilon: float | None) -> RecipeName:
    return "closed-form" if epsilon is None else "head"


class Order(Record):
    """Each description is also the option's help."""

    backbone: str = Field(
        DEFAULT_BACKBONE, max_length=100, description="See `secure-fl backbones`; or a timm name."
    )
    recipe: RecipeName | None = Field(
        None, description="How to train: closed-form unless named, or head with --epsilon."
    )
    aggregation: Aggregation = Field("masked", description="How updates are hidden.")
    epsilon: Epsilon | None = Field(None, description="Train with differential privacy at this ε.")
    delta: Delta = Field(1e-5, description="The δ that goes with ε.")
    seed: Seed = Field(0, description="Fixes splits and initialisation; never keys or noise.")
    max_photos: PhotoLimit | None = Field(
        None, description="The most photos at one member; a million over all unless set."
    )
    tuning: Tuning = Tuning()

    def plan(
        self,
        crops: Sequence[Crop],
        members: int,
        backbone: PinnedBackbone,
        rival: PinnedBackbone | None = None,
    ) -> Plan:
        settings = Settings(
            recipe=self.recipe or default_recipe(self.epsilon),
            backbone=backbone,
            crops=tuple(crops),
            members=members,
            max_photos=self.max_photos or default_max_photos(members),
            seed=self.seed,
            tuning=self.tuning,
            epsilon=self.epsilon,
            delta=self.delta,
            rival=rival,
        )
        return Plan(settings=settings, aggregation=self.aggregation)
