import numpy as np
import pytest
from PIL import Image

from secure_fl.photos import augment as module
from secure_fl.photos.augment import augment


def views(image, count):
    return [np.asarray(augment(image, np.random.default_rng(seed))) for seed in range(count)]


@pytest.mark.parametrize("side", [64, 75])
def test_views_vary_and_repeat_by_seed(side):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8))
    first, again = views(image, 20), views(image, 20)
    assert {view.shape for view in first} == {(side, side, 3)}
    assert len({view.tobytes() for view in first}) >= 18
    assert np.array_equal(first, again)


def test_warping_leaves_no_blank_corner(monkeypatch):
    monkeypatch.setattr(module, "DEGRADED", 0)
    assert np.min(views(Image.new("RGB", (75, 75), "white"), 300)) == 255


def test_the_middle_of_the_photo_stays_in_view(monkeypatch):
    monkeypatch.setattr(module, "DEGRADED", 0)
    image = Image.new("RGB", (64, 64))
    image.paste("white", (28, 28, 36, 36))
    areas = [view[..., 0].sum() / 255 / 64 for view in views(image, 200)]
    assert 0.8**2 - 0.05 < min(areas) < 0.8
    assert 1.9 < max(areas) < 1.5**2 + 0.1
