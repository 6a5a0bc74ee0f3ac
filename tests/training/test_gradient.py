from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

from secure_fl.errors import FormatError
from secure_fl.federation.order import Order
from secure_fl.federation.outcome import read_tensors, write_tensors
from secure_fl.federation.simulation import simulate
from secure_fl.models.backbones import describe, pin
from secure_fl.models.diagnosis import Diagnoser
from secure_fl.models.model import Model
from secure_fl.models.network import shared_network
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.scan import scan
from secure_fl.training import averaging, standings
from secure_fl.training.evaluate import evaluate
from secure_fl.training.gradient import Gradient
from secure_fl.training.recipe import Holdings
from secure_fl.training.tuning import Tuning
from tests.models.trained import holdings_of, settings_for, summed


@pytest.fixture(scope="module")
def photos(drawn):
    return scan(drawn / "train").photos


@pytest.fixture(scope="module")
def hands(photos):
    return [holdings_of(photos[start::9]) for start in (0, 1)]


@pytest.fixture
def gains(monkeypatch):
    """Decide which round the holdout favours: drawn leaves are too easy to tell."""

    def script(*shares):
        after = standings.Standings.after

        def scripted(self, total, **options):
            found = after(self, total, **options)
            return found._replace(shares=np.array([1, *shares][: len(found.shares)], float))

        monkeypatch.setattr(standings.Standings, "after", scripted)

    return script


def settings_of(photos, recipe="head", **options):
    return settings_for(crops_of(photos), recipe=recipe, tuning=Tuning(**options))


def run(settings, hands, *, crash=False):
    """The recipe and the state after each step taken. A crash leaves nothing but the state."""
    recipe, states, step = Gradient(settings), {}, 0
    state = recipe.start(None)
    while step is not None:
        recipe = Gradient(settings) if crash else recipe
        broadcast = recipe.broadcast(step, state)
        terms = [recipe.contribute(step, broadcast, hand) for hand in hands]
        total = summed(recipe.steps[step].layout, settings.members, terms)
        states[step] = state = read_tensors(write_tensors(recipe.finish(step, state, total)))
        step = recipe.following(step, state)
    return recipe, states


def outcome(recipe, states):
    state = states[max(states)]
    return Model.from_bytes(recipe.model(state)), recipe.report(state)


def trained(photos, hands, **options):
    state = run(settings_of(photos, rounds=2, batch_size=2, **options), hands)[1][2]
    return state["now/head.0.weight"]


def test_fedprox_and_fedavgm_are_fedavg_at_zero_and_differ_otherwise(photos, hands):
    plain = trained(photos, hands)
    assert np.array_equal(plain, trained(photos, hands, strategy="fedprox", proximal=0))
    assert np.array_equal(plain, trained(photos, hands, strategy="fedavgm", momentum=0))
    start = trained(photos, hands, learning_rate=1e-9)
    held = trained(photos, hands, strategy="fedprox", proximal=100)
    pushed = trained(photos, hands, strategy="fedavgm", momentum=0.9)
    held, plain, pushed = (np.linalg.norm(weights - start) for weights in (held, plain, pushed))
    assert 2 * held < plain < pushed


def test_class_weights_change_what_is_learnt(photos, hands):
    assert not np.allclose(trained(photos, hands), trained(photos, hands, class_weights="symptoms"))


def test_the_best_round_is_kept_and_a_stalled_run_stops(photos, hands, gains):
    gains(1.2, 0.5, 0.7, 0.6)
    recipe, states = run(settings_of(photos, rounds=9, patience=2, head="dense"), hands)
    model, report = outcome(recipe, states)
    assert list(states) == [0, 1, 2, 3, 4, 5, 11]
    assert (model.recipe, model.lineage[1:]) == ("head", ("closed-form", "head, round 2"))
    for depth, layer in enumerate(model.head):
        assert np.array_equal(layer.weight, states[2][f"now/head.{depth}.weight"])
        assert not np.array_equal(layer.weight, states[0][f"now/head.{depth}.weight"])
    assert [scores.photos for scores in report.rounds] == [4] * 5
    assert all(0 <= scores.loss < np.log(3) for scores in report.rounds)
    assert ["after round 4" in report.notes[-2], "round 2" in report.notes[-1]] == [True, True]


def test_training_that_does_harm_leaves_the_closed_form_and_says_so(photos, hands):
    options = {"rounds": 1, "learning_rate": 1, "batch_size": 1, "local_epochs": 1, "blocks": 1}
    recipe, states = run(settings_of(photos, "fine-tune", **options), hands)
    model, report = outcome(recipe, states)
    assert list(states) == [0, 1, 2, 4]
    assert (model.recipe, model.tuned) == ("closed-form", {})
    assert np.array_equal(model.head[0].weight, states[0]["fixed/first_weight"])
    assert "shortened" in report.notes[-2]
    assert "is the closed form" in report.notes[-1]


def test_any_step_can_follow_a_crash(photos, hands, gains):
    gains(0.9, 0.8)
    options = {"rounds": 2, "local_epochs": 1, "blocks": 1, "views": 1, "strategy": "fedavgm"}
    settings = settings_of(photos, "fine-tune", **options)
    steady, crashing = (outcome(*run(settings, hands[:1], crash=c))[0] for c in (False, True))
    assert steady.tuned
    for name, values in steady.tuned.items():
        assert crashing.tuned[name] == pytest.approx(values, abs=1e-4)


def test_a_hierarchy_is_tuned_and_guarded_on_its_new_features(photos, gains):
    gains(0.5)
    mixed = [replace(p, crop="corn" if p.label == "rust" else "bean") for p in photos[::5]]
    hands = [holdings_of([p for p in mixed if p.crop == crop]) for crop in ("bean", "corn")]
    settings = settings_of(mixed, "fine-tune", rounds=1, local_epochs=1, blocks=2)
    recipe, states = run(settings, [*hands, Holdings([], [])])
    model, first = outcome(recipe, states)[0], Model.from_bytes(recipe.model(states[0]))
    pretrained = shared_network(settings.backbone).tensors()
    assert {name.split(".")[1] for name in model.tuned} == {"5", "6"}
    assert not any("running" in name for name in model.tuned)
    assert not any(np.array_equal(pretrained[k], values) for k, values in model.tuned.items())
    assert (model.guard.centre != first.guard.centre).any(axis=1).all()
    assert evaluate(model, mixed).metrics.accuracy > 0.9

    beans = recipe.contribute(3, recipe.broadcast(3, states[2]), hands[0])
    partly = Model.from_bytes(recipe.model(recipe.finish(3, states[2], beans)))
    assert (partly.guard.centre != first.guard.centre).any(axis=1).tolist() == [True, False]
    assert np.array_equal(partly.head[0].weight, states[1]["now/head.0.weight"])


@pytest.fixture(scope="module")
def first_round(photos, hands):
    recipe, states = run(settings_of(photos, rounds=1), hands)
    return recipe, recipe.broadcast(1, states[0])


@pytest.mark.parametrize(
    "damage",
    [
        lambda sent: {},
        lambda sent: sent | {"centre": sent["counts"]},
        lambda sent: sent | {"head.0.weight": sent["head.0.weight"].T},
        lambda sent: sent | {"head.0.bias": sent["head.0.bias"].astype(np.int32)},
        lambda sent: sent | {"head.0.bias": sent["head.0.bias"] * np.nan},
        lambda sent: sent | {"counts": 0 * sent["counts"]},
        lambda sent: sent | {"counts": np.float32([9, 9, -1])},
    ],
)
def test_a_broadcast_that_does_not_fit_the_plan_is_refused(first_round, hands, damage):
    recipe, sent = first_round
    with pytest.raises(FormatError, match="does not fit the plan"):
        recipe.contribute(1, damage(sent), hands[0])


def test_weights_that_overflow_give_a_term_within_bounds(photos, hands):
    recipe = Gradient(settings_of(photos, "fine-tune", rounds=1, local_epochs=1, blocks=2))
    state = recipe.finish(0, {}, recipe.contribute(0, {}, hands[0]))
    sent = {name: np.full_like(values, 1e11) for name, values in recipe.broadcast(1, state).items()}
    total = summed(recipe.steps[1].layout, 5, [recipe.contribute(1, sent, hands[0])])
    assert (total["shortened"], total["answers"].sum()) == (1, len(hands[0].holdout))


@pytest.mark.parametrize(("weights", "kept"), [("none", "closed-form"), ("symptoms", "head")])
def test_a_slight_gain_replaces_the_closed_form_only_for_another_aim(photos, hands, weights, kept):
    recipe = Gradient(settings_of(photos, rounds=1, class_weights=weights))
    state = recipe.finish(0, {}, recipe.contribute(0, {}, hands[0]))
    for step in (1, 2):
        total = recipe.contribute(step, recipe.broadcast(step, state), hands[0])
        total["losses"][:], total["first_losses"][:] = 19, 20
        state = recipe.finish(step, state, total)
    assert Model.from_bytes(recipe.model(state)).recipe == kept


def test_rounds_are_ranked_with_the_class_weights_that_train_them(first_round, photos):
    plain, sent = first_round
    weighted = Gradient(settings_of(photos, rounds=1, class_weights="symptoms"))
    for label, weight in (("healthy", 0.6), ("rust", 1.2)):
        hand = Holdings([], [photo for photo in photos if photo.label == label][:2])
        one, other = (
            recipe.contribute(2, sent | {"counts": np.float32([9, 9, 9])}, hand)["losses"]
            for recipe in (plain, weighted)
        )
        assert other[:, -1] == pytest.approx(weight * one[:, -1])


def test_a_class_that_the_first_sum_lacked_stays_out(first_round, hands):
    recipe, sent = first_round
    term = recipe.contribute(1, sent | {"counts": np.float32([9, 9, 0])}, hands[0])
    assert 0 < term["weight"] == sum(photo.label != "rust" for photo in hands[0].training)


def members_of(photos, *cuts):
    return {
        f"member {i}": list(hand)
        for i, hand in enumerate(np.split(photos[::3] + photos[1::3] + photos[2::3], cuts))
    }


@pytest.mark.parametrize("aggregation", ["masked", "encrypted"])
def test_a_hidden_round_is_the_plain_weighted_average(photos, aggregation, gains, monkeypatch):
    gains(0.5)
    ends, update = [], averaging.weighted_update

    def record(start, end, count):
        ends.append((end["head.0.weight"].copy(), count))
        return update(start, end, count)

    monkeypatch.setattr(averaging, "weighted_update", record)
    order = Order(recipe="head", aggregation=aggregation, tuning=Tuning(rounds=1))
    plan = order.plan(crops_of(photos), 3, pin(DEFAULT_BACKBONE))
    model = Model.from_bytes(simulate(plan, members_of(photos, 24, 50)).model)
    weights, counts = zip(*ends, strict=True)
    step = 2.0**-9 * averaging.size_of(weights[0]) / sum(counts)
    assert len(counts) == 3
    assert abs(model.head[0].weight - np.average(weights, 0, counts)).max() < 1.5 * step
    assert abs(model.head[0].weight - np.average(weights, 0)).max() > 20 * step


def test_a_fraction_of_the_members_is_never_fewer_than_the_threshold(drawn, photos, monkeypatch):
    asked, update = [], averaging.weighted_update
    monkeypatch.setattr(averaging, "weighted_update", lambda *a: asked.append(1) or update(*a))
    order = Order(recipe="head", tuning=Tuning(rounds=3, fraction=0.1))
    plan = order.plan(crops_of(photos), 5, pin(DEFAULT_BACKBONE))
    by_class = sorted(photos, key=lambda photo: photo.label)
    members = {f"member {i}": by_class[18 * i : 18 * i + 18] for i in range(5)}
    assert len(simulate(plan, members).report.rounds) == 4
    assert len(asked) == 3 * 4


@pytest.mark.slow
def test_xception_is_tuned_from_local_weights(photos, hands, tmp_path, gains, monkeypatch):
    gains(0.5)
    monkeypatch.setattr("secure_fl.models.reference.COUNT", 8)
    torch.manual_seed(0)
    whole = timm.create_model(describe("xception").source)
    torch.save(whole.state_dict(), tmp_path / "xception.pth")
    options = {"rounds": 1, "local_epochs": 1, "blocks": 1, "head": "dense"}
    settings = settings_of(photos, "fine-tune", **options)
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(tmp_path))
    hand = Holdings(photos[::25], photos[1:2])
    outcome(*run(settings.replace(backbone=pin("xception")), [hand]))[0].save(tmp_path / "model")
    (tmp_path / "xception.pth").unlink()
    model = Model.load(tmp_path / "model")
    assert model.tuned
    assert Diagnoser(model).diagnose(photos[0].path).likeliest in model.crops[0].classes


@pytest.mark.slow
def test_fine_tuning_improves_on_the_closed_form_on_real_photos(real_photos):
    photos = scan(real_photos / "beans/train").photos[::3]
    settings = settings_of(photos, "fine-tune", rounds=4, blocks=4)
    recipe, states = run(settings, [holdings_of(photos[start::2]) for start in (0, 1)])
    test = scan(real_photos / "beans/test").photos
    first = evaluate(Model.from_bytes(recipe.model(states[0])), test)
    tuned = evaluate(outcome(recipe, states)[0], test)
    assert tuned.metrics.accuracy > first.metrics.accuracy
