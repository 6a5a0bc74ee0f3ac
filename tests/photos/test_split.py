from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import SecureFLError
from secure_fl.photos.photo import Photo
from secure_fl.photos.split import HOLDOUT_SHARE, deal, in_holdout


def photos(count):
    return [
        Photo(Path(f"{n}.jpg"), n.to_bytes(32), (n << 236).to_bytes(32), "", "abcd"[n % 4])
        for n in range(count)
    ]


def test_the_holdout_takes_its_share_and_differs_by_key():
    one, other = ({p for p in photos(10_000) if in_holdout(p, key)} for key in (b"1", b"2"))
    assert len(one) / 10_000 == pytest.approx(HOLDOUT_SHARE, abs=0.01)
    assert len(one & other) < len(one) / 5


def test_the_side_is_permanent_and_depends_on_the_outline_alone():
    for changes in ({}, {"digest": b"x", "label": "x", "crop": "x", "path": Path("x")}):
        sides = [in_holdout(replace(photo, **changes), b"key") for photo in photos(40)]
        assert [position for position, side in enumerate(sides) if side] == [9, 35]


@given(
    st.integers(1, 12), st.sampled_from(["iid", "dirichlet:0.001", "dirichlet:5"]), st.integers(0)
)
def test_every_photo_is_dealt_once_and_nobody_is_left_out(members, split, seed):
    hands = deal(photos(12), members, split, seed)
    assert len(hands) == members
    assert all(hands)
    assert Counter(photo for hand in hands for photo in hand) == Counter(photos(12))
    assert hands == deal(photos(12)[::-1], members, split, seed)


def test_iid_is_even_and_a_small_concentration_is_not():
    for hand in deal(photos(400), 5, "iid", 0):
        assert set(Counter(photo.label for photo in hand).values()) == {20}
    hands = deal(photos(400), 5, "dirichlet:0.1", 0)
    assert any(len({photo.label for photo in hand}) < 4 for hand in hands)
    assert deal(photos(400), 5, "iid", 0) != deal(photos(400), 5, "iid", 1)


@pytest.mark.parametrize("split", ["", "dirichlet", "dirichlet:0", "dirichlet:nan", "iid:1"])
def test_bad_splits(split):
    with pytest.raises(SecureFLError, match="Unknown split"):
        deal(photos(9), 3, split, 0)


def test_too_few_photos():
    with pytest.raises(SecureFLError, match="2 photos among 3"):
        deal(photos(2), 3, "iid", 0)
