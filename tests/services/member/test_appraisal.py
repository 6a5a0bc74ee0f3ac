from types import SimpleNamespace

import pytest

from secure_fl.training import ridge
from secure_fl.training.recipe import Step
from secure_fl.training.tuning import Tuning
from services.member.appraisal import GRADIENT_PASSES, passes


@pytest.mark.parametrize(
    ("recipe", "epsilon", "gradient_passes"),
    [("head", None, 0), ("head", 4, 0), ("fine-tune", None, 25 * 2), ("fine-tune", 4, 3)],
)
def test_only_sums_that_train_the_backbone_are_forecast_as_slow(recipe, epsilon, gradient_passes):
    tuning = Tuning(rounds=3, local_epochs=2)
    settings = SimpleNamespace(recipe=recipe, epsilon=epsilon, tuning=tuning)
    run = SimpleNamespace(settings=settings, steps=[Step("Training", {})] * 25)
    assert passes(run) == len(ridge.VIEWS) + GRADIENT_PASSES * gradient_passes
