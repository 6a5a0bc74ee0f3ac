import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageFilter

from secure_fl.errors import SecureFLError
from secure_fl.models.diagnosis import Diagnoser
from secure_fl.models.model import Model
from secure_fl.models.network import shared_network
from secure_fl.models.reference import reference_images
from secure_fl.photos.scan import scan
from tests.models.trained import drawn_model


@pytest.fixture(scope="module")
def diagnoser(drawn):
    model = drawn_model(drawn)
    return Diagnoser(model)


@pytest.fixture(scope="module")
def leaves(drawn, diagnoser):
    """For each class, a test photo that is answered rightly."""
    photos = scan(drawn / "test").photos
    right = [photo for photo in photos if diagnoser.diagnose(photo.path).label == photo.label]
    assert len(right) >= 0.75 * len(photos)
    return {photo.label: photo.path for photo in right}


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def test_it_abstains_with_the_reason(diagnoser, leaves):
    with Image.open(leaves["rust"]) as leaf:
        unfit = {
            "dark": leaf.point(lambda value: value // 10),
            "blurred": leaf.filter(ImageFilter.GaussianBlur(leaf.width / 30)),
            "unfamiliar": Image.effect_mandelbrot((224, 224), (-2, -1.5, 1, 1.5), 12),
        }
    for reason, image in unfit.items():
        diagnosis = diagnoser.diagnose(png(image))
        assert (diagnosis.reason, diagnosis.label, diagnosis.abstained) == (reason, None, True)
    unsure = Diagnoser(diagnoser.model.replace(temperature=1000))
    assert unsure.diagnose(leaves["rust"]).reason == "unsure"


def test_drawings_that_are_not_leaves_get_no_answer(diagnoser):
    images = zip(range(10), reference_images(224), strict=False)
    assert all(diagnoser.diagnose(png(image)).abstained for _, image in images)


def test_the_same_photo_gets_the_same_answer(diagnoser, leaves):
    paths = list(leaves.values()) * 2
    with ThreadPoolExecutor(3) as pool:
        at_once = list(pool.map(diagnoser.diagnose, paths))
    assert at_once == [diagnoser.diagnose(path.read_bytes()) for path in paths]


@pytest.mark.parametrize(
    ("size", "count", "last"),
    [
        ((300, 280), 4, (1 / 2, 1 / 2, 1, 1)),
        ((400, 300), 6, (2 / 3, 1 / 2, 1, 1)),
        ((300, 400), 6, (1 / 2, 2 / 3, 1, 1)),
    ],
)
def test_segments_follow_the_shape(diagnoser, leaves, size, count, last):
    with Image.open(leaves["rust"]) as leaf:
        segments = diagnoser.diagnose(png(leaf.resize(size))).segments
    assert (len(segments), segments[-1].box) == (count, last)
    assert any(segment.flagged for segment in segments)
    assert all(segment.flagged == (segment.symptom >= 0.5) for segment in segments)


@pytest.mark.parametrize("corner", range(4))
def test_the_worst_segment_is_where_the_symptoms_are(diagnoser, leaves, corner):
    with Image.open(leaves["healthy"]) as well, Image.open(leaves["rust"]) as ill:
        image = well.resize((224, 224))
        patch = ill.resize((224, 224)).crop((56, 56, 168, 168))
    image.paste(patch, (112 * (corner % 2), 112 * (corner // 2)))
    assert np.argmax([s.symptom for s in diagnoser.diagnose(png(image)).segments]) == corner


def test_one_diseased_photo_speaks_for_the_plant_and_an_unfit_one_does_not(diagnoser, leaves):
    dark = png(Image.new("RGB", (99, 99)))
    plant = diagnoser.diagnose_plant([dark, leaves["healthy"], leaves["healthy"], leaves["rust"]])
    assert (plant.label, plant.healthy) == ("rust", False)
    assert [photo.label for photo in plant.photos] == [None, "healthy", "healthy", "rust"]
    assert diagnoser.diagnose_plant([dark, leaves["healthy"]]).label == "healthy"
    assert diagnoser.diagnose_plant([dark]).reason == "dark"
    assert diagnoser.diagnose_plant([leaves["rust"], leaves["leaf_spot"]]).reason == "unsure"


def test_a_crop_that_it_lacks_is_refused(diagnoser, leaves):
    with pytest.raises(SecureFLError, match="no crop 'rice'"):
        diagnoser.diagnose(leaves["rust"], "rice")


def test_a_saved_model_needs_no_other_weights(diagnoser, leaves, tmp_path, monkeypatch):
    name = "blocks.0.layers.1.bias"
    tuned = {name: shared_network(diagnoser.model.backbone).tensors()[name] + 0.1}
    model = diagnoser.model.replace(tuned=tuned)
    expected = Diagnoser(model).diagnose(leaves["rust"])
    assert expected != diagnoser.diagnose(leaves["rust"])
    model.save(tmp_path / "model")
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(tmp_path / "nowhere"))
    loaded = Model.load(tmp_path / "model")
    assert Diagnoser(loaded).diagnose(leaves["rust"]) == expected
    assert loaded.to_bytes() == model.to_bytes()
