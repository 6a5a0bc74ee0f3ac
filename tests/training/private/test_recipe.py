from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from secure_fl.aggregation.fixed_point import FixedPoint
from secure_fl.errors import SecureFLError
from secure_fl.federation.plan import Plan
from secure_fl.federation.simulation import simulate
from secure_fl.models.backbones import pin
from secure_fl.models.features import Features
from secure_fl.models.model import Model, class_indices
from secure_fl.photos.scan import scan
from secure_fl.privacy.accounting import epsilon_of
from secure_fl.training.recipe import Holdings
from tests.training.private.runs import recipe_for, states_of


@pytest.fixture(scope="module")
def photos(drawn):
    return Holdings(scan(drawn / "train").photos, scan(drawn / "test").photos)


def trained(recipe, photos, **options):
    state = states_of(recipe, photos, **options)[-1]
    return Model.from_bytes(recipe.model(state)), recipe.report(state)


def accuracy(model, photos):
    answers = model.log_chances(Features.for_model(model).of(photos)[:, 0]).argmax(axis=1)
    return (answers == class_indices(model.crops, photos)).mean()


@pytest.mark.parametrize("name", ["closed-form", "head", "fine-tune"])
@pytest.mark.parametrize("epsilon", [0.01, 1, 50, 1000])
def test_every_block_is_noised_and_each_side_spends_epsilon(photos, name, epsilon):
    recipe = recipe_for(photos.training, name, epsilon)
    for step in recipe.steps:
        assert all(block.noise > 0 for block in step.layout.values())
        assert (step.trains, step.tests) == (step.training_cost > 0, step.holdout_cost > 0)
        assert not step.exact and step.fraction == 1
        FixedPoint(step.layout, 100)
    for side in ("training_cost", "holdout_cost"):
        cost = sum(getattr(step, side) for step in recipe.steps)
        assert epsilon_of(cost, 1e-5) == pytest.approx(epsilon)


@pytest.mark.parametrize("name", ["closed-form", "head"])
@pytest.mark.parametrize("aggregation", ["masked", "encrypted"])
def test_a_federation_learns_and_the_model_records_its_privacy(photos, name, aggregation):
    recipe = recipe_for(photos.training, name, 1000, **({"rounds": 6} if name == "head" else {}))
    members = {f"m{number}": photos.training[number::5] for number in range(5)}
    plan = Plan(settings=recipe.settings, aggregation=aggregation)
    run = simulate(plan, members, dropout=0.1)
    model = Model.from_bytes(run.model)
    assert accuracy(model, photos.holdout) > 0.7
    assert (model.recipe, model.epsilon, model.delta) == (name, 1000, 1e-5)
    assert model.backbone.weights in model.lineage[0] and "ε = 1000" in model.lineage[1]
    assert 65 < run.report.photos < 95 and run.report.photos % 1


@pytest.mark.parametrize("name", ["closed-form", "head"])
def test_a_hierarchy_routes_crops_and_leaves_out_one_that_nobody_holds(photos, name, tmp_path):
    for number, photo in enumerate(photos.training[::3]):
        (tmp_path / photo.label).mkdir(exist_ok=True)
        blue = Image.merge("RGB", Image.open(photo.path).split()[::-1])
        blue.save(tmp_path / photo.label / f"{number}.jpg")
    held = [replace(photo, crop="green") for photo in photos.training]
    held += [replace(photo, crop="blue") for photo in scan(tmp_path).photos]
    recipe = recipe_for([*held, replace(held[0], crop="none")], name, 1000)
    model, report = trained(recipe, Holdings(held, []))
    assert {crop.name for crop in model.known_crops} == {"green", "blue"}
    assert "'none'" in report.notes[0]
    assert accuracy(model, held) > 0.9


@pytest.mark.parametrize("name", ["closed-form", "head"])
@pytest.mark.parametrize("epsilon", [0.01, 1000])
def test_no_photos_give_a_valid_model_and_a_warning(photos, name, epsilon):
    _, report = trained(recipe_for(photos.training, name, epsilon), Holdings([], []))
    assert report.holdout is None
    assert any("raise ε" in note for note in report.notes)


def test_more_noise_than_planned_is_not_mistaken_for_photos(photos):
    """Members who trust nobody each add all of the noise."""
    held = [replace(photo, crop="held") for photo in photos.training]
    absent = [replace(held[0], crop=f"absent{number}") for number in range(3)]
    recipe = recipe_for(held + absent, "closed-form", 1000)
    model, _ = trained(recipe, Holdings(held, []), excess=30)
    assert [crop.name for crop in model.known_crops] == ["held"]


def test_noise_does_not_bias_the_holdout(photos):
    classes = [replace(photos.training[0], label=str(label)) for label in range(10)]
    recipe = recipe_for(classes, "closed-form", 1)
    state, last = states_of(recipe, Holdings([], []))[-2], len(recipe.steps) - 1
    rng, accuracies = np.random.default_rng(0), []
    for _ in range(10):
        layout = recipe.steps[last].layout
        total = {name: rng.normal(0, block.noise, block.shape) for name, block in layout.items()}
        total["confusion"] += 27 * np.eye(10) + 3 * np.eye(10)[::-1]
        total["answers"] += (270, 30)
        accuracies.append(recipe.report(recipe.finish(last, state, total)).holdout.accuracy)
    assert np.mean(accuracies) == pytest.approx(0.9, abs=0.02)


def test_a_model_made_without_privacy_is_refused_and_a_private_one_is_scored(photos):
    model, _ = trained(recipe_for(photos.training, "closed-form", 1000), photos)
    recipe = recipe_for(photos.training, "closed-form", 1000, rival=pin("mobilenetv3-large"))
    _, report = trained(recipe, photos, rival=model.to_bytes())
    assert report.rival_accuracy == pytest.approx(accuracy(model, photos.holdout), abs=0.03)

    exposed = model.replace(epsilon=None, delta=None).to_bytes()
    with pytest.raises(SecureFLError, match="made without"):
        recipe.start(exposed)
    shown = {"model": model.to_bytes(), "rival": exposed}
    broadcast = {name: np.frombuffer(data, np.uint8) for name, data in shown.items()}
    with pytest.raises(SecureFLError, match="made without"):
        recipe.contribute(len(recipe.steps) - 1, broadcast, photos)


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"strategy": "fedprox"}, "--strategy .* no local steps"),
        ({"local_epochs": 5}, "--local-epochs .* no local steps"),
        ({"fraction": 0.5}, "--fraction .* all members"),
        ({"head": "dense"}, "--head .* linear"),
        ({"learning_rate": 0.1}, "--learning-rate .* follows from ε"),
    ],
)
def test_what_cannot_be_private_is_refused_with_a_reason(photos, option, reason):
    with pytest.raises(SecureFLError, match=reason):
        recipe_for(photos.training, **option)
