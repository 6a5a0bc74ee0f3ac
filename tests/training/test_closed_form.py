from dataclasses import replace

import numpy as np
import pytest

from secure_fl.errors import SecureFLError
from secure_fl.models.diagnosis import Diagnoser
from secure_fl.photos.classes import crops_of
from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan
from secure_fl.training.closed_form import ClosedForm
from secure_fl.training.evaluate import evaluate, symptom_rates
from secure_fl.training.recipe import Holdings
from tests.models.trained import drawn_model, holdings_of, settings_for, train


@pytest.fixture(scope="module")
def photos(drawn):
    return holdings_of(scan(drawn / "train").photos).training


def test_the_exact_sum_cannot_be_steered(drawn, photos):
    recipe, hand = ClosedForm(settings_for(crops_of(photos))), Holdings(photos[:9], [])
    state = recipe.start(drawn_model(drawn).to_bytes())
    assert recipe.steps[0].exact
    assert recipe.broadcast(0, state) == {}
    plain, steered = (recipe.contribute(0, b, hand) for b in ({}, {"model": state["rival"]}))
    assert all(np.array_equal(plain[name], steered[name]) for name in plain)


def test_crops_make_a_hierarchy_and_what_has_no_photos_is_left_out(photos):
    bean = [replace(photo, crop="bean") for photo in photos if photo.label != "leaf_spot"]
    corn = [replace(photo, crop="corn") for photo in photos if photo.label == "leaf_spot"]
    crops = (
        Crop(name="bean", classes=("healthy", "mosaic", "rust"), healthy=("healthy",)),
        Crop(name="rice", classes=("blast", "healthy")),
        Crop(name="corn", classes=("leaf_spot",)),
    )
    hands = [Holdings(bean, []), Holdings(corn, []), Holdings([], [])]
    model, report = train(settings_for(crops), hands)
    assert report.photos == len(photos)
    assert report.holdout is None
    assert ["'rice'" in report.notes[0], "'bean/mosaic'" in report.notes[1]] == [True, True]
    diagnoser = Diagnoser(model)
    for photo in (bean[0], bean[-1], corn[0]):
        diagnosis = diagnoser.diagnose(photo.path)
        assert (diagnosis.crop, diagnosis.likeliest) == (photo.crop, photo.label)
    assert diagnoser.diagnose(corn[0].path, "Bean").chances.keys() == {"healthy", "rust"}
    with pytest.raises(SecureFLError, match="name one of bean, corn"):
        diagnoser.diagnose(corn[0].path, "rice")


def test_one_photo_makes_a_model_and_none_an_error(photos):
    settings = settings_for(crops_of(photos))
    model, _ = train(settings, [Holdings(photos[:1], [])])
    assert [crop.classes for crop in model.known_crops] == [(photos[0].label,)]
    with pytest.raises(SecureFLError, match="No member had photos"):
        train(settings, [Holdings([], [])])


@pytest.mark.slow
def test_real_photos_are_learnt_and_other_crops_rejected(real_photos):
    photos = scan(real_photos / "cotton/train").photos[::2]
    model, report = train(settings_for(crops_of(photos)), [holdings_of(photos)])
    test = scan(real_photos / "cotton/test").photos
    scores = evaluate(model, test)
    assert scores.metrics.accuracy > 0.965
    assert report.holdout.accuracy > 0.95
    assert scores.answered >= 0.95
    assert scores.calibration_error < 0.03
    assert symptom_rates(model, test)[0] >= 0.95
    others = [
        replace(photo, label=photos[0].label)
        for crop in ("beans", "corn", "tomato")
        for photo in scan(real_photos / crop / "test").photos[::5]
    ]
    assert evaluate(model, others).answered <= 0.02
