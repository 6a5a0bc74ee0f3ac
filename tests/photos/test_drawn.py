from secure_fl.photos.classes import crops_of
from secure_fl.photos.drawn import draw_leaves
from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan


def test_a_seed_fixes_the_leaves_and_another_adds_new_ones(tmp_path):
    draw_leaves(tmp_path / "one", 2, seed=0)
    draw_leaves(tmp_path / "two", 2, seed=0)
    draw_leaves(tmp_path / "two", 2, seed=1)
    one, two = (scan(tmp_path / name).photos for name in ("one", "two"))
    assert (len(one), len(two)) == (6, 12)
    assert {photo.digest for photo in one} < {photo.digest for photo in two}
    classes = ("healthy", "leaf_spot", "rust")
    assert crops_of(one) == (Crop(name="", classes=classes, healthy=("healthy",)),)
