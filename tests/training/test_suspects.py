from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import scan
from secure_fl.training import suspects as module
from secure_fl.training.suspects import left_out_scores, suspects


@pytest.mark.parametrize("width", [5, 40])
def test_the_shortcut_matches_refitting_without_each_row(width, monkeypatch):
    monkeypatch.setattr(module, "ROWS", 7)
    rng = np.random.default_rng(0)
    features, targets = rng.normal(1, 1, (20, width)), rng.normal(1, 1, (20, 3))
    scores = left_out_scores(features, targets, np.array([0.5]))
    for row in range(20):
        x, y = np.delete(features, row, 0), np.delete(targets, row, 0)
        centred = x - x.mean(0)
        weights = np.linalg.solve(centred.T @ centred + 0.5 * np.eye(width), centred.T @ y)
        expected = (features[row] - x.mean(0)) @ weights + y.mean(0)
        assert scores[row] == pytest.approx(expected, abs=1e-5)


def test_a_wrong_label_is_found_and_a_rare_class_is_not_blamed():
    kinds = [0] * 20 + [1] * 20 + [0, 0]
    labels = ["a"] * 20 + ["b"] * 20 + ["b", "rare"]
    features = np.eye(8)[kinds] + np.random.default_rng(0).normal(0, 0.05, (42, 8))
    photos = [Photo(Path(str(n)), b"", b"", "bean", label) for n, label in enumerate(labels)]
    (suspect,) = suspects(photos, features)
    assert (suspect.photo, suspect.looks_like) == (photos[40], ("bean", "a"))


@pytest.mark.slow
def test_wrong_labels_among_field_photos(real_photos):
    from secure_fl.models.backbones import pin
    from secure_fl.models.features import Features
    from secure_fl.models.network import load_network
    from secure_fl.models.pinned import DEFAULT_BACKBONE

    photos = scan(real_photos / "beans/train").photos
    features = Features(load_network(pin(DEFAULT_BACKBONE))).of(photos)[:, 0]
    classes = sorted({photo.label for photo in photos})
    rng = np.random.default_rng(0)
    changed = set()
    for position in rng.choice(len(photos), len(photos) // 20, replace=False):
        others = [label for label in classes if label != photos[position].label]
        photos[position] = replace(photos[position], label=rng.choice(others))
        changed.add(photos[position])
    flagged = {suspect.photo for suspect in suspects(photos, features)}
    print(f"{len(flagged & changed)} of {len(changed)} found, {len(flagged - changed)} others")
    assert len(flagged & changed) > 0.75 * len(changed)
    assert len(flagged - changed) < 0.03 * len(photos)
