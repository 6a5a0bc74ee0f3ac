import numpy as np
import pytest

from secure_fl.errors import FormatError
from secure_fl.models.model import Layer
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.scan import scan
from secure_fl.training.holdout import BLOCKS, CONFIDENCE, DISTANCE, Holdout
from secure_fl.training.holdout_counts import quantile, temperature
from tests.models.trained import drawn_model, settings_for


@pytest.fixture(scope="module")
def model(drawn):
    return drawn_model(drawn)


@pytest.fixture(scope="module")
def photos(drawn):
    return scan(drawn / "train").photos[::5]


def crafted(model):
    weight, bias = model.head[0]
    guard = model.guard._replace(basis=model.guard.basis * 1e9)
    return model.replace(head=(Layer(weight * 1e8, bias),), temperature=1e-6, guard=guard)


@pytest.mark.parametrize("craft", [lambda model: model, crafted])
def test_a_photo_adds_one_to_at_most_one_cell_of_each_block(model, photos, craft):
    holdout = Holdout(settings_for(model.crops, rival=model.backbone))
    broadcast = holdout.broadcast(craft(model).to_bytes(), model.to_bytes())
    more, fewer = (holdout.contribute(broadcast, some) for some in (photos, photos[1:]))
    assert tuple(more) == BLOCKS
    assert all(abs(more[name] - fewer[name]).sum() <= 1 for name in BLOCKS)
    assert [more[name].sum() for name in BLOCKS[:4]] == [len(photos)] * 4


def test_the_rival_is_scored_by_the_names_of_its_classes(model, photos):
    holdout = Holdout(settings_for(model.crops, rival=model.backbone))
    (crop,), (weight, bias) = model.crops, model.head[0]
    reordered = model.replace(
        crops=(crop.replace(classes=crop.classes[::-1]),),
        head=(Layer(weight[[0, 3, 2, 1]], bias[[0, 3, 2, 1]]),),
    )
    renamed = model.replace(crops=(crop.replace(name="rice"),))
    same, none = (
        holdout.report(holdout.contribute(holdout.broadcast(model.to_bytes(), rival), photos))
        for rival in (reordered.to_bytes(), renamed.to_bytes())
    )
    assert same.rival_accuracy == same.holdout.accuracy > 0.8
    assert none.rival_accuracy == 0


def test_a_model_outside_the_plan_is_refused(model, photos):
    holdout = Holdout(settings_for(model.crops))
    for other in (
        model.replace(backbone=PinnedBackbone(name=model.backbone.name, weights="0" * 64)),
        model.replace(crops=(model.crops[0].replace(name="rice"),)),
    ):
        with pytest.raises(FormatError):
            holdout.contribute(holdout.broadcast(other.to_bytes(), None), photos)
    with pytest.raises(FormatError):
        holdout.contribute({}, photos)


def test_an_empty_holdout_leaves_the_model_much_as_it_was(model):
    holdout = Holdout(settings_for(model.crops))
    total = holdout.contribute(holdout.broadcast(model.to_bytes(), None), [])
    after = holdout.conclude(model, total)
    assert after.temperature == pytest.approx(model.temperature)
    assert after.guard.cut == pytest.approx(model.guard.cut, rel=0.1)
    assert holdout.report(total).holdout is None


@pytest.mark.parametrize(("count", "noise"), [(15, 0), (100, 0), (5000, 0), (500, 5)])
def test_the_cut_lets_through_its_share_of_new_photos(count, noise):
    rng, shares = np.random.default_rng(0), []
    for _ in range(20):
        counts = np.histogram(rng.normal(0.1, 0.22, count), DISTANCE.edges)[0]
        counts = counts + rng.normal(0, noise, DISTANCE.bins)
        cut = quantile(counts, DISTANCE, 0.98, noise, (-0.3, 0.25))
        shares.append((rng.normal(0.1, 0.22, 5000) < cut).mean())
    assert 0.96 < np.mean(shares) < 0.992  # from a prior that is far too low


def test_a_stray_photo_does_not_open_the_guard():
    values = [*np.random.default_rng(0).normal(0, 0.2, 100), 4]
    assert quantile(np.histogram(values, DISTANCE.edges)[0], DISTANCE, 0.98, 0, (0, 0.25)) < 0.7


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("truth", [0.4, 1, 3])
def test_the_temperature_is_recovered(truth, noise):
    rng = np.random.default_rng(0)
    odds = rng.exponential(5 * truth, 10_000)
    right = rng.random(len(odds)) < 1 / (1 + np.exp(-odds / truth))
    counts = np.array(
        [np.histogram(np.arcsinh(odds[side]), CONFIDENCE.edges)[0] for side in (~right, right)]
    )
    counts = counts + rng.normal(0, noise, counts.shape)
    assert temperature(counts, np.sinh(CONFIDENCE.centres), noise) == pytest.approx(truth, rel=0.1)


def test_noise_alone_does_not_soften_a_model():
    rng, odds = np.random.default_rng(0), np.sinh(CONFIDENCE.centres)
    found = [temperature(rng.normal(0, 20, (2, len(odds))), odds, 20) for _ in range(50)]
    assert np.mean(np.log(found)) == pytest.approx(0, abs=0.05)
