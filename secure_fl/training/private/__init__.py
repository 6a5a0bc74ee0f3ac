"""The recipes under differential privacy."""

from secure_fl.errors import SecureFLError
from secure_fl.progress import Progress, silent
from secure_fl.training.private.recipe import PrivateRecipe
from secure_fl.training.recipe import Recipe
from secure_fl.training.settings import Settings
from secure_fl.training.tuning import Tuning

_LOCAL = "members take no local steps, which their share of the noise would not cover"
_ALL = "each round is one step on all photos of all members"
_REFUSALS = {
    "strategy": _LOCAL,
    "local_epochs": _LOCAL,
    "proximal": _LOCAL,
    "fraction": _ALL,
    "batch_size": _ALL,
    "class_weights": "clipping gives every photo the same weight at most",
    "head": "the head is linear, since every further weight takes as much noise",
    "patience": "stopping early would need a score that each round pays for",
}


def private_recipe(settings: Settings, progress: Progress = silent) -> Recipe:
    for option, value in settings.tuning:
        if option not in ("rounds", "blocks") and value != getattr(Tuning(), option):
            reason = _REFUSALS.get(option, "it follows from ε")
            raise SecureFLError(
                f"--{option.replace('_', '-')} can't be set with --epsilon, because {reason}: "
                "leave one of them out."
            )
    return PrivateRecipe(settings, progress)
