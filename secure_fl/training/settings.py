"""Everything public that decides what a run computes."""

from typing import Annotated

from pydantic import Field

from secure_fl.models.model import RecipeName
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop
from secure_fl.record import Many, Record
from secure_fl.training.tuning import Tuning

Epsilon = Annotated[float, Field(ge=0.01, le=1000)]
Delta = Annotated[float, Field(ge=1e-12, le=1e-3)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
PhotoLimit = Annotated[int, Field(ge=1, le=100_000_000)]

MIN_PHOTO_LIMIT, PHOTO_LIMIT_STEP = 50_000, 10_000


class Settings(Record):
    recipe: RecipeName
    backbone: PinnedBackbone
    crops: Many[Crop] = Field(min_length=1)
    members: int = Field(ge=2, le=10_000)  # at most this many vectors go into one sum
    max_photos: PhotoLimit  # at one member; the true counts stay hidden
    seed: Seed = 0
    tuning: Tuning = Tuning()
    epsilon: Epsilon | None = None
    delta: Delta = 1e-5
    rival: PinnedBackbone | None = None  # of the published model that the holdout also scores


def default_max_photos(members: int) -> int:
    """A million photos in all keep the closed form to one lane a value, up to 20 members."""
    return max(1_000_000 // members // PHOTO_LIMIT_STEP * PHOTO_LIMIT_STEP, MIN_PHOTO_LIMIT)
