from pathlib import Path

import numpy as np
import pytest

from secure_fl.aggregation.fixed_point import FixedPoint
from secure_fl.models.backbones import CLIP, describe
from secure_fl.models.features import Features
from secure_fl.models.model import class_indices
from secure_fl.models.network import shared_network
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal
from secure_fl.training import ridge
from tests.models.trained import settings_for, summed

WIDTH = describe(DEFAULT_BACKBONE).width
VIEWS = len(ridge.VIEWS)
CROPS = (Crop(name="", classes=("a", "b", "c")),)


def invented(count, seed=0):
    """Features as awkward as real ones: a large common part, and a long thin tail."""
    world, rng = np.random.default_rng(99), np.random.default_rng(seed)
    spread, labels = 0.15 / np.arange(1, WIDTH + 1) ** 0.7, rng.choice(3, count, p=[0.6, 0.3, 0.1])
    centres = world.normal(0, 0.03, WIDTH) + world.normal(0, 0.1, (3, WIDTH)) * spread
    noise = rng.normal(size=(count, 1, WIDTH)) + rng.normal(0, 0.5, (count, VIEWS, WIDTH))
    features = (centres[labels, None] + noise * spread).clip(-CLIP, CLIP).astype(np.float32)
    photos = [Photo(Path(), n.to_bytes(32), b"", "", "abc"[k]) for n, k in enumerate(labels)]
    return photos, features


def federated(settings, hands, photos, features):
    row = {photo: index for index, photo in enumerate(photos)}
    chunks = ([(hand, features[[row[photo] for photo in hand]])] for hand in hands)
    terms = [ridge.statistics(settings, chunk) for chunk in chunks]
    return summed(ridge.layout(settings), settings.members, terms)


def pooled_ridge(features, labels, strength):
    """Weighted ridge regression with an intercept, straight from the rows."""
    weights = np.tile(ridge.VIEW_WEIGHTS, len(labels))[:, None]
    rows, targets = (
        features.reshape(-1, WIDTH).astype(float),
        np.eye(labels.max() + 1)[labels].repeat(VIEWS, 0),
    )
    rows = rows - (weights * rows).sum(0) / len(labels)
    system = rows.T @ (weights * rows) + strength * np.eye(WIDTH)
    return np.linalg.solve(system, rows.T @ (weights * targets))


def check_against_pooled(photos, features, split):
    settings = settings_for(crops_of(photos))
    hands = deal(photos, 5, split, 0)
    lacking = any(len({p.label for p in hand}) < len(settings.crops[0].classes) for hand in hands)
    assert lacking == (split != "iid")
    model = ridge.fit(settings, federated(settings, hands, photos, features))
    exact = ridge.fit(settings, ridge.statistics(settings, [(photos, features)]))
    chances, expected = (np.exp(m.log_chances(features[:, 1])) for m in (model, exact))
    assert abs(chances - expected).max() < 0.02
    # The head is a map of the ridge scores: its rows lie in the span of the pooled solution.
    labels, weight = class_indices(settings.crops, photos), exact.head[0].weight[1:].T
    solutions = (pooled_ridge(features, labels, s)[:, 1:] for s in ridge.STRENGTHS[:12])
    missed = min(np.linalg.lstsq(solution, weight)[1].sum() for solution in solutions)
    assert np.sqrt(missed) < 1e-6 * np.linalg.norm(weight)


@pytest.mark.parametrize("split", ["iid", "dirichlet:0.1"])
def test_the_federated_model_is_ridge_on_the_pooled_photos(split):
    check_against_pooled(*invented(600), split)


@pytest.mark.slow
def test_also_on_real_photos(real_photos):
    photos = scan(real_photos / "beans/train").photos[::3]
    features = Features(shared_network(settings_for(CROPS).backbone)).of(photos, ridge.VIEWS)
    for split in ("iid", "dirichlet:0.1"):
        check_against_pooled(photos, features, split)


@pytest.mark.parametrize(("each", "repeats"), [(40, 1), (400, 500)])
def test_no_number_of_photos_costs_precision(each, repeats):
    settings, (_, unseen) = settings_for(CROPS), invented(300, seed=9)
    terms = [ridge.statistics(settings, [invented(each, seed)]) for seed in range(5)]
    terms = [{name: values * repeats for name, values in term.items()} for term in terms]
    exact = {name: sum(term[name] for term in terms) for name in terms[0]}
    opened = summed(ridge.layout(settings), 5, terms)
    assert opened["counts"].sum() in (200, 1_000_000)
    ours, truth = (ridge.fit(settings, t).log_chances(unseen[:, 0]) for t in (opened, exact))
    assert abs(np.exp(ours) - np.exp(truth)).max() < 0.02


def test_the_extreme_member_fits_the_bounds_in_one_lane_a_product():
    settings = settings_for(CROPS)
    features = np.full((1, VIEWS, WIDTH), CLIP, np.float32)
    term = ridge.statistics(settings, [(invented(1)[0], features)])
    lanes = FixedPoint(ridge.layout(settings), 5).encode(
        {name: values * settings.max_photos for name, values in term.items()}
    )
    assert lanes.nbytes < 1_290_000


def test_the_chosen_strength_is_near_the_best_and_the_guard_near_one():
    settings, (photos, features), (others, unseen) = (
        settings_for(CROPS),
        invented(500),
        invented(1500, seed=1),
    )
    total, truth = ridge.statistics(settings, [(photos, features)]), class_indices(CROPS, others)
    model = ridge.fit(settings, total)
    gram = ridge._symmetric(total["gram0"], WIDTH)
    spectrum = ridge.Spectrum(ridge.Moments(gram, total["sums0"], total["counts"]))
    layers = map(spectrum.classifier, ridge.STRENGTHS)
    scores = [((unseen[:, 0] @ w.T + b).argmax(1) == truth).mean() for w, b in layers]
    assert max(scores) - min(scores) > 0.05
    assert (model.log_chances(unseen[:, 0]).argmax(1) == truth).mean() > max(scores) - 0.025
    assert 0.6 < np.median(model.guard.distances(unseen[:, 0])) < 1.4
