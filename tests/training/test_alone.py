import numpy as np
import pytest

from secure_fl.federation.order import Order
from secure_fl.federation.simulation import holdout_key, simulate
from secure_fl.models.backbones import pin
from secure_fl.models.features import Features
from secure_fl.models.model import Model
from secure_fl.photos.classes import crops_of
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal, in_holdout
from secure_fl.training.alone import train_alone
from secure_fl.training.recipe import Holdings
from secure_fl.training.tuning import Tuning


@pytest.fixture(scope="module")
def photos(drawn):
    return scan(drawn / "train").photos


@pytest.fixture(scope="module")
def holdings(photos):
    holdout = [photo for photo in photos if in_holdout(photo, holdout_key(0))]
    return Holdings([photo for photo in photos if photo not in holdout], holdout)


def plan(photos, **options):
    order = Order(**options)
    return order.plan(crops_of(photos), 3, pin(order.backbone))


def test_on_all_photos_it_gives_the_federations_closed_form(photos, holdings):
    alone, report = train_alone(plan(photos).settings, holdings)
    run = simulate(plan(photos), dict(zip("abc", deal(photos, 3, "iid", 0), strict=True)))
    features = Features.for_model(alone).of(photos)[:, 0]
    chances = [np.exp(m.log_chances(features)) for m in (alone, Model.from_bytes(run.model))]
    assert (report.photos, report.holdout) == (run.report.photos, run.report.holdout)
    np.testing.assert_allclose(*chances, atol=0.02)


def test_it_takes_the_rounds_and_never_claims_privacy(photos, holdings):
    settings = plan(photos, epsilon=1, tuning=Tuning(rounds=2)).settings
    model, report = train_alone(settings, holdings)
    assert len(report.rounds) == 3
    assert model.epsilon is None
