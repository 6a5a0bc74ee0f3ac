from collections import Counter
from pathlib import Path

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.photos.photo import Photo
from services.comparison.splits import with_test
from services.experiment import Gathered


def photos(label, count, copies=1):
    return [
        Photo(Path(label), f"{label} {n}".encode(), f"{label} {n // copies}".encode(), "", label)
        for n in range(count)
    ]


def test_each_class_gives_its_share_and_each_seed_another_split():
    held = Gathered({"a": photos("rust", 50) + photos("rare", 2) + photos("lone", 1)}, (), [])
    first, again, second = (with_test(held, 0.2, seed) for seed in (0, 0, 1))
    assert Counter(photo.label for photo in first.test) == {"rust": 10, "rare": 1}
    assert Counter(first.test + first.pooled) == Counter(held.pooled)
    assert first == again != second


def test_near_duplicates_and_copies_at_two_members_stay_on_one_side():
    hand = photos("rust", 60, copies=3)
    split = with_test(Gathered({"a": hand[:40], "b": hand[20:]}, (), []), 0.25, 0)
    assert len(split.test) == len(set(split.test)) == 15
    assert not {p.outline for p in split.test} & {p.outline for p in split.pooled}


def test_given_test_photos_are_kept():
    held = Gathered({"a": photos("rust", 9)}, (), photos("other", 3))
    assert with_test(held, 0.2, 0) == held


def test_too_few_photos():
    with pytest.raises(SecureFLError, match="too few"):
        with_test(Gathered({"a": photos("rust", 4, copies=4)}, (), []), 0.2, 0)
