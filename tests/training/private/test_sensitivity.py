"""One photo moves a member's term by no more than the step charges it, whatever is broadcast."""

import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from secure_fl.aggregation.fixed_point import FixedPoint
from secure_fl.errors import FormatError
from secure_fl.models.model import Layer, Model
from secure_fl.models.network import Network
from secure_fl.photos.scan import scan
from secure_fl.photos.split import in_holdout
from secure_fl.training.recipe import Holdings
from tests.training.private.runs import loss_between, recipe_for, states_of

RECIPES = ["closed-form", "head", pytest.param("fine-tune", marks=pytest.mark.slow)]
KEY = b"key"


@pytest.fixture(scope="module")
def photos(drawn):
    """Two crops, more than one batch, and two photos on each side of the split to take out."""
    found = sorted(scan(drawn / "train").photos, key=lambda photo: photo.digest)
    holdout = [photo for photo in found if in_holdout(photo, KEY)][:2]
    training = [photo for photo in found if not in_holdout(photo, KEY)][:9]
    assert len(holdout) == 2
    return [replace(p, crop="ab"[number % 2]) for number, p in enumerate(holdout + training)]


def split(photos):
    holdout = [photo for photo in photos if in_holdout(photo, KEY)]
    return Holdings([photo for photo in photos if photo not in holdout], holdout)


@pytest.fixture(scope="module", params=RECIPES)
def run(request, photos):
    """A recipe, and an honest broadcast for one step of each kind."""
    rounds = {} if request.param == "closed-form" else {"rounds": 2}
    recipe = recipe_for(photos, request.param, 1000, **rounds)
    states = states_of(recipe, split(photos))
    kinds = {step.title: number for number, step in enumerate(recipe.steps)}
    return recipe, {number: recipe.broadcast(number, states[number]) for number in kinds.values()}


def check(recipe, number, broadcast, photos):
    """The largest share of the step's cost that taking out a photo uses."""
    step = recipe.steps[number]
    whole = recipe.contribute(number, broadcast, split(photos))
    FixedPoint(step.layout, 5).encode(whole)  # raises for NaN, and beyond the public bounds
    shares = []
    for photo in photos[:4]:
        rest = recipe.contribute(number, broadcast, split([p for p in photos if p != photo]))
        cost = step.holdout_cost if in_holdout(photo, KEY) else step.training_cost
        loss = loss_between(step, whole, rest)
        assert loss <= cost * (1 + 1e-6)
        shares.append(loss / cost if cost else 0)
    return max(shares)


def test_honest_broadcasts(run, photos):
    recipe, broadcasts = run
    assert all(check(recipe, *shown, photos) > 0 for shown in broadcasts.items())


def craft(broadcast, values):
    """`values` gives an array of a shape. A model file is only read if it is finite."""
    if "model" not in broadcast:
        return {name: values(array.shape) for name, array in broadcast.items()}
    model = Model.from_bytes(broadcast["model"].tobytes())

    def swap(array):
        return np.nan_to_num(values(array.shape)).clip(-1e11, 1e11)

    model = model.replace(
        head=(Layer(*map(swap, model.head[0])),),
        guard=type(model.guard)(*map(swap, model.guard)),
        tuned={name: swap(array) for name, array in model.tuned.items()},
    )
    return {"model": np.frombuffer(model.to_bytes(), np.uint8)}


@pytest.mark.parametrize("choices", [[0], [-1e300, 1e300], [np.nan, np.inf, -3, 1e-320]])
def test_crafted_broadcasts(run, photos, choices):
    recipe, broadcasts = run
    rng = np.random.default_rng(0)
    for number, honest in broadcasts.items():
        crafted = craft(honest, lambda shape: np.asarray(rng.choice(choices, shape), float))
        check(recipe, number, crafted, photos)


def test_the_bound_is_reached(photos):
    """So the checks above would notice a little less noise, or a little less clipping."""
    recipe = recipe_for(photos, rounds=1)
    broadcast = recipe.broadcast(3, states_of(recipe, split(photos))[3])
    assert check(recipe, 3, broadcast, photos) > 0.9999


def test_the_bound_holds_when_the_backbone_sees_other_batches(photos, monkeypatch, tmp_path):
    terms = []
    for number, held in enumerate((photos, photos[1:])):
        monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path / str(number)))
        recipe = recipe_for(photos)
        terms.append(recipe.contribute(0, recipe.start(None), Holdings(held, [])))
    alone = recipe.contribute(0, recipe.start(None), Holdings(photos[:1], []))
    assert terms[0]["offsets"] - terms[1]["offsets"] == pytest.approx(alone["offsets"], abs=1e-9)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_features_that_are_not_numbers(run, photos, monkeypatch, tmp_path):
    recipe, broadcasts = run
    standardise = Network._standardise

    def spoil(self, pooled):
        features = standardise(self, pooled)
        return features / (features[..., :1] * 1e4).long().remainder(2)

    monkeypatch.setattr(Network, "_standardise", spoil)
    monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path))
    fresh = type(recipe)(recipe.settings, recipe.progress)
    for shown in broadcasts.items():
        check(fresh, *shown, photos)


def test_a_malformed_broadcast_is_refused_with_or_without_photos(run, photos):
    recipe, broadcasts = run
    for number, honest in broadcasts.items():
        for name in honest:
            for holdings in (split(photos), split([])):
                with pytest.raises(FormatError):
                    recipe.contribute(number, honest | {name: np.zeros((1, 1, 1, 2))}, holdings)


def test_a_copy_counts_once_and_a_lost_file_sits_out(run, photos, tmp_path, caplog):
    recipe, broadcasts = run
    spoiled = shutil.copy(photos[0].path, tmp_path / "changed.jpg")
    lost = [
        replace(p, path=spoiled, digest=p.digest[::-1], sketch=p.sketch[:3] + bytes(29))
        for p in photos[1:3]
    ]
    for number, broadcast in broadcasts.items():
        plain = recipe.contribute(number, broadcast, split(photos))
        messy = recipe.contribute(number, broadcast, split([*photos, *photos, *lost]))
        assert loss_between(recipe.steps[number], plain, messy) < 1e-12
    assert "changed.jpg" in caplog.text


def test_files_with_one_sketch_cost_one_photo_together_and_each_alone(run, photos):
    """They can differ in label and in pixels: every blank frame has the same sketch."""
    recipe, broadcasts = run
    for number, broadcast in broadcasts.items():
        step = recipe.steps[number]
        side = photos[:3] if step.tests else photos[2:5]
        files = [replace(photo, sketch=side[0].sketch) for photo in side]
        terms = [recipe.contribute(number, broadcast, split(files[:n])) for n in range(4)]
        losses = [loss_between(step, terms[a], terms[b]) for a, b in combinations(range(4), 2)]
        assert 0 < max(losses) <= (step.training_cost + step.holdout_cost) * (1 + 1e-6)
