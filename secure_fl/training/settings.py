"""Everything public that decides what a run computes."""

from typing import Literal

from pydantic import Field

from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop
from secure_fl.record import Record
from secure_fl.training.tuning import Tuning

RecipeName = Literal["closed-form", "head", "fine-tune"]


class Settings(Record):
    recipe: RecipeName
    backbone: PinnedBackbone
    crops: tuple[Crop, ...] = Field(min_length=1)
    members: int = Field(ge=2, le=10_000)  # at most this many vectors go into one sum
    max_photos: int = Field(ge=1, le=100_000_000)  # at one member; the true counts stay hidden
    seed: int = Field(default=0, ge=0, lt=2**32)
    tuning: Tuning = Tuning()
    epsilon: float | None = Field(default=None, ge=0.01, le=1000)
    delta: float = Field(default=1e-5, ge=1e-12, le=1e-3)
    rival: PinnedBackbone | None = None  # of the published model that the holdout also scores


def default_max_photos(members: int) -> int:
    """A million photos in all keep the closed form to one lane a value, up to 20 members."""
    return max(1_000_000 // members, 50_000)
