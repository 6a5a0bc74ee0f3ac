"""The holdout sum, when the coordinator crafts the models that it sends to be scored."""

from dataclasses import replace

import numpy as np
import pytest

from secure_fl.errors import FormatError
from secure_fl.models.features import Features
from secure_fl.models.model import Layer, Model
from secure_fl.models.network import BATCH, network_of
from secure_fl.photos.scan import scan
from secure_fl.training.head import first_head, layers_of
from secure_fl.training.holdout import Holdout
from secure_fl.training.recipe import Holdings
from tests.training.private.runs import loss_between, recipe_for, states_of


@pytest.fixture(scope="module")
def run(drawn):
    """A recipe that scores a rival, a model that it might make, and more than a batch of photos."""
    photos = scan(drawn / "test").photos[: BATCH + 3]
    photos = [replace(photo, crop="ab"[number % 2]) for number, photo in enumerate(photos)]
    plain = recipe_for(photos, "closed-form", 1000)
    model = Model.from_bytes(plain.model(states_of(plain, Holdings(photos, []))[-1]))
    return recipe_for(photos, "closed-form", rival=model.backbone), model, photos


def scored(recipe, model, rival, photos):
    broadcast = Holdout.broadcast(model.to_bytes(), rival and rival.to_bytes())
    return recipe.contribute(len(recipe.steps) - 1, broadcast, Holdings([], photos))


def hair_trigger(model, photos):
    """A tuned backbone, and a head that turns the least change in features into another answer."""
    rng = np.random.default_rng(0)
    tuned = {
        name: values * rng.uniform(0.9, 1.1, values.shape)
        for name, values in network_of(model).tensors().items()
        if name.endswith(".bias")
    }
    model = model.replace(tuned=tuned)
    weight = 1e9 * rng.normal(size=model.head[0].weight.shape)
    last = Features.for_model(model).of(photos[-1:])[0, 0]
    return model.replace(head=(Layer(weight, -weight @ last),))


def one_class(model, _):
    return model.replace(known=np.arange(len(model.known)) == 0)


@pytest.mark.parametrize("craft", [one_class, pytest.param(hair_trigger, marks=pytest.mark.slow)])
def test_a_photo_moves_only_its_own_counts(run, craft):
    recipe, model, photos = run
    model, step = craft(model, photos), recipe.steps[-1]
    whole, rest, alone = (scored(recipe, model, model, p) for p in (photos, photos[1:], photos[:1]))
    assert whole["answers"].sum() == len(photos)
    assert all((whole[name] - rest[name] == alone[name]).all() for name in whole)
    assert 0 < loss_between(step, whole, rest) <= step.holdout_cost


def test_models_that_no_recipe_makes_are_refused_before_a_photo_is_read(run, monkeypatch):
    recipe, model, photos = run
    monkeypatch.delattr(Features, "each")
    outputs, width = model.head[0].weight.shape
    wide = [(1, width), (10_000, 1), (1, 10_000), (outputs, 1)]
    wide = model.replace(head=tuple(Layer(np.ones(shape), np.ones(shape[0])) for shape in wide))
    dense = layers_of(first_head("dense", model.head[0], 0))
    crafted = (
        wide,
        model.replace(head=tuple(Layer(*layer) for layer in dense)),
        model.replace(guard=model.guard._replace(basis=np.zeros((2, 500, width)))),
        model.replace(tuned={"unknown": np.zeros(1)}),
    )
    for pair in [(model, None), *((model, c) for c in crafted), *((c, model) for c in crafted)]:
        with pytest.raises(FormatError):
            scored(recipe, *pair, photos)
    exposed = Holdout.broadcast(wide.replace(epsilon=None, delta=None).to_bytes(), None)
    with pytest.raises(FormatError, match="no recipe makes"):
        Holdout(recipe.settings).contribute(exposed, photos)
