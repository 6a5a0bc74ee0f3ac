from collections import Counter
from pathlib import Path

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.photos.photo import Photo
from secure_fl.progress import silent
from secure_fl.record import digest
from services.experiment import Gathered, read
from tests.photos.samples import write


def photos(label, count, copies=1):
    return [
        Photo(Path(label), f"{label} {n}".encode(), digest(label, n // copies), "", label)
        for n in range(count)
    ]


def test_each_class_gives_its_share_and_each_seed_another_split():
    held = Gathered({"a": photos("rust", 50) + photos("rare", 2) + photos("lone", 1)}, (), [])
    first, again, second = (held.with_test(0.2, seed) for seed in (0, 0, 1))
    assert Counter(photo.label for photo in first.test) == {"rust": 10, "rare": 1}
    assert Counter(first.test + first.pooled) == Counter(held.pooled)
    assert first == again != second


def test_near_duplicates_and_copies_at_two_members_stay_on_one_side():
    hand = photos("rust", 60, copies=3)
    split = Gathered({"a": hand[:40], "b": hand[20:]}, (), []).with_test(0.25, 0)
    assert len(split.test) == len(set(split.test)) == 15
    assert not {p.outline for p in split.test} & {p.outline for p in split.pooled}


def test_given_test_photos_are_kept():
    held = Gathered({"a": photos("rust", 9)}, (), photos("other", 3))
    assert held.with_test(0.2, 0) == held


def test_too_few_photos():
    with pytest.raises(SecureFLError, match="too few"):
        Gathered({"a": photos("rust", 4, copies=4)}, (), []).with_test(0.2, 0)


def test_a_test_photo_never_trains(tmp_path):
    write(tmp_path, ["train/a/1.jpg", "train/b/2.jpg", "test/a/3.jpg"])
    said = []
    held = read(tmp_path, None, tmp_path / "test", False, said.append, silent)
    assert [photo.path.name for photo in held.pooled + held.test] == ["1.jpg", "2.jpg", "3.jpg"]
    assert "don't train" in said[-1]
    with pytest.raises(SecureFLError, match="no photo to train on"):
        read(tmp_path, None, tmp_path, False, said.append, silent)


def test_one_sheet_labels_the_folders_of_all_members(tmp_path):
    labels = {"north": "rust", "south": "healthy", "west": "rust"}
    write(tmp_path, [f"{name}/1.jpg" for name in labels] + ["$RECYCLE.BIN/1.jpg"])
    sheet = tmp_path / "labels.csv"
    sheet.write_text("".join(f"{name}/1.jpg,{label}\n" for name, label in labels.items()))
    said = []
    held = read(tmp_path, sheet, None, True, said.append, silent)
    assert {name: photo.label for name, (photo,) in held.members.items()} == labels
    assert said == ["Labels come from column 2 of labels.csv."]
