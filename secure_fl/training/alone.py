"""What one holder of photos gets by itself, from the same recipe as a federation."""

from secure_fl.models.model import Model
from secure_fl.progress import Progress, silent
from secure_fl.training.recipe import Holdings
from secure_fl.training.recipes import build
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings


def train_alone(
    settings: Settings, photos: Holdings, progress: Progress = silent
) -> tuple[Model, Report]:
    """Each sum has one term. No message is made, so there is nothing to mask or to noise.

    The model is therefore not private, whatever the settings say, and must stay with its holder.
    """
    tuning = settings.tuning.replace(strategy="fedavg")  # the others reconcile several members
    recipe = build(settings.replace(epsilon=None, rival=None, tuning=tuning), progress)
    state = recipe.start(None)
    number: int | None = 0
    while number is not None:
        step = recipe.steps[number]
        handed = Holdings(
            photos.training if step.trains else [], photos.holdout if step.tests else []
        )
        total = recipe.contribute(number, recipe.broadcast(number, state), handed)
        state = recipe.finish(number, state, total)
        number = recipe.following(number, state)
    return Model.from_bytes(recipe.model(state)), recipe.report(state)
