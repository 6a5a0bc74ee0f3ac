import numpy as np
import pytest

from benchmarks import audit
from secure_fl.federation import contribution
from secure_fl.photos.scan import scan


def test_the_bound_needs_better_than_chance_and_grows_with_the_evidence():
    assert audit.lower_bound(0, 100, 400) == audit.lower_bound(55, 100, 400) == 0
    # A coin of these odds gives 100 heads in a row as often as the doubt that δ leaves.
    chance = 1 / (1 + np.exp(-audit.lower_bound(100, 100, 400)))
    assert chance**100 == pytest.approx(0.05 - 2 * 400 * 1e-5)


@pytest.mark.slow
def test_the_audit_catches_members_that_add_no_noise(drawn, tmp_path, monkeypatch):
    photos = scan(drawn / "train").photos
    canaries = audit.draw_canaries(tmp_path, sorted({photo.label for photo in photos}), 64)
    *_, gap = audit.verdict([audit.attack(photos, canaries, 0.5)], "sums")
    assert abs(gap) < 2  # 0.14 is allowed, and chance adds 0.25 or so

    monkeypatch.setattr(contribution, "gaussian", lambda shape, _: np.zeros(shape))
    *_, bound, gap = audit.verdict([audit.attack(photos, canaries, 0.5)], "sums")
    assert bound > 0.5 and gap > 10
