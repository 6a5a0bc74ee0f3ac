"""The recipe that some settings name."""

from secure_fl.progress import Progress, silent
from secure_fl.training.recipe import Recipe
from secure_fl.training.settings import Settings


def build(settings: Settings, progress: Progress = silent) -> Recipe:
    # Imported on demand: some recipes need torch or Opacus merely to be defined.
    if settings.epsilon is not None:
        from secure_fl.training.private.recipe import PrivateRecipe

        return PrivateRecipe(settings, progress)
    if settings.recipe == "closed-form":
        from secure_fl.training.closed_form import ClosedForm

        return ClosedForm(settings, progress)
    from secure_fl.training.gradient import Gradient

    return Gradient(settings, progress)
