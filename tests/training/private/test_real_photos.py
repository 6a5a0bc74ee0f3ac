"""On real photos, under seeded noise of the size that five members add."""

import numpy as np
import pytest

from secure_fl.models.features import Features
from secure_fl.models.model import Model
from secure_fl.photos.scan import scan
from secure_fl.training.evaluate import evaluate
from secure_fl.training.recipe import Holdings
from tests.training.private.runs import recipe_for, states_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "epsilon", "floor"), [("head", 1, 0.74), ("head", 4, 0.84), ("closed-form", 4, 0.76)]
)
def test_the_model_is_accurate_calibrated_and_guarded(real_photos, name, epsilon, floor):
    photos = scan(real_photos / "beans/train").photos
    recipe = recipe_for(photos, name, epsilon)
    holdings = Holdings([p for n, p in enumerate(photos) if n % 10], photos[::10])
    model = Model.from_bytes(recipe.model(states_of(recipe, holdings, excess=1.25**0.5)[-1]))
    scores = evaluate(model, scan(real_photos / "beans/test").photos)
    assert scores.metrics.accuracy > floor
    assert scores.calibration_error < 0.12
    assert scores.reasons.get("unfamiliar", 0) < 0.08 * scores.metrics.photos
    strangers = Features.for_model(model).of(scan(real_photos / "corn/test").photos[::12])[:, 0]
    assert np.mean(model.guard.distances(strangers) > model.guard.cut) > 0.9
