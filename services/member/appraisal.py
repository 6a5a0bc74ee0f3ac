"""What a run will cost a member, and what it gained. None of this leaves the member."""

import math

from secure_fl.federation.plan import Plan
from secure_fl.models.model import Model
from secure_fl.models.network import shared_network
from secure_fl.models.pace import photos_per_second
from secure_fl.training import ridge
from secure_fl.training.alone import train_alone
from secure_fl.training.evaluate import evaluate
from secure_fl.training.private.recipe import TUNING_ROUNDS
from secure_fl.training.recipe import Holdings, Recipe
from secure_fl.training.settings import MIN_PHOTO_LIMIT, Settings
from services.wording import size

SLOW_LINK = 1e6 / 8  # bytes a second, assumed until an upload has been timed
GRADIENT_PASSES = 6  # a float32 training pass, in units of fast inference


def forecast(plan: Plan, recipe: Recipe, photos: int, upload_rate: float | None) -> str:
    """For a cold cache, and for every step that the plan allows."""
    settings, upload = plan.settings, plan.upload_bytes(recipe)
    pace = photos_per_second(shared_network(settings.backbone), seconds=0)
    seconds = photos * passes(recipe) / pace + upload / (upload_rate or SLOW_LINK)
    minutes = math.ceil(seconds / 60)
    return (
        f"Expect to upload about {size(upload)} in {len(recipe.steps)} sums (downloads are not "
        f"counted), and roughly {minutes} minute{'s' * (minutes != 1)} of work on "
        f"{photos:,} photos."
    )


def passes(recipe: Recipe) -> float:
    """How often a photo goes through the backbone, in units of fast inference."""
    settings, tuning = recipe.settings, recipe.settings.tuning
    if settings.recipe != "fine-tune":
        return len(ridge.VIEWS)
    if settings.epsilon is None:
        rounds = sum(step.fraction for step in recipe.steps if step.trains and not step.exact)
        return len(ridge.VIEWS) + GRADIENT_PASSES * rounds * tuning.local_epochs
    # Most private sums train the head on cached features, and none has local epochs.
    return len(ridge.VIEWS) + GRADIENT_PASSES * (tuning.rounds or TUNING_ROUNDS)


def compare(model: Model, photos: Holdings) -> tuple[float, float]:
    """The accuracy on the holdout of the model, and of a closed form on these photos alone."""
    settings = Settings(
        recipe="closed-form",
        backbone=model.backbone,
        crops=model.crops,
        members=2,
        max_photos=max(len(photos.training), MIN_PHOTO_LIMIT),
    )
    alone, _ = train_alone(settings, Holdings(photos.training, []))
    ours, theirs = (evaluate(each, photos.holdout).metrics.accuracy for each in (model, alone))
    return ours, theirs
