import numpy as np
import pytest
from PIL import Image

from secure_fl.photos.degrade import DEGRADATIONS, degrade
from secure_fl.training.evaluate_conditions import CONDITIONS


@pytest.mark.parametrize("change", [degrade, *DEGRADATIONS, *CONDITIONS.values()])
def test_a_change_depends_on_its_seed_alone_and_leaves_the_original(change, drawn):
    with Image.open(min((drawn / "test/rust").iterdir())) as file:
        image = file.resize((96, 96))
    before = image.tobytes()
    first, again, other = (change(image, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.size, first.mode) == (image.size, "RGB")
    assert first.tobytes() == again.tobytes()
    assert len({before, first.tobytes(), other.tobytes()}) == 3
    assert image.tobytes() == before
