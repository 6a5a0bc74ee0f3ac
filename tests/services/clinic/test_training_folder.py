import shutil

import pytest

from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan
from services.clinic.tables import CaseRow, PhotoRow
from services.clinic.training_folder import TrainingFolder
from tests.services.clinic.kit import leaf

CLASSES = ("healthy", "bean rust")
ONE = [Crop(name="", classes=CLASSES)]
BEANS = [Crop(name="beans", classes=CLASSES)]
TWO = [Crop(name="beans", classes=CLASSES), Crop(name="corn", classes=("healthy", "blight"))]


def confirmed(crop, label, jpeg):
    photos = [PhotoRow(jpeg=jpeg, confirmed=True)]
    return CaseRow(id=1, crop=crop, label=label, for_training=True, photos=photos)


@pytest.mark.parametrize(
    ("crops", "folders", "crop", "label", "expected"),
    [
        (ONE, [], "", "bean rust", "bean rust"),
        (ONE, ["Bean_Rust", "healthy"], "", "bean rust", "Bean_Rust"),
        (ONE, ["train/healthy/2024"], "", "bean rust", "train/bean rust"),
        (ONE, ["beans/healthy"], "", "bean rust", "beans/bean rust"),
        (TWO, [], "corn", "blight", "corn/blight"),
        (TWO, ["beans/healthy", "corn/healthy"], "corn", "healthy", "corn/healthy"),
        (TWO, ["Corn/healthy"], "corn", "blight", "Corn/blight"),
        (TWO, ["bean rust", "healthy"], "corn", "healthy", "corn___healthy"),
        (TWO, ["blight", "healthy"], "beans", "healthy", "beans___healthy"),
        (TWO, ["Bean_Rust"], "beans", "healthy", "healthy"),
        (BEANS, ["Healthy"], "beans", "healthy", "Healthy"),
        (BEANS, ["train/healthy/2024"], "beans", "bean rust", "train/bean rust"),
    ],
)
def test_the_member_reads_the_photo_as_the_expert_labelled_it(
    crops, folders, crop, label, expected, tmp_path, drawn
):
    for number, folder in enumerate(folders):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(leaf(drawn, "healthy", number), tmp_path / folder)
    case = confirmed(crop, label, leaf(drawn, "rust").read_bytes())
    TrainingFolder(tmp_path, tuple(crops)).add(case)
    photos = scan(tmp_path, crops=crops).photos
    (new,) = (photo for photo in photos if photo.path.name.startswith("clinic-"))
    assert (new.crop, new.label, new.path.parent) == (crop, label, tmp_path / expected)
    assert len(photos) == len(folders) + 1
    without_a_charter = {photo.crop for photo in scan(tmp_path).photos}
    assert len(without_a_charter) <= len({photo.crop for photo in photos})


@pytest.mark.parametrize("name", ["..", "../out", "a\\b", "C:x", ".hidden"])
def test_a_models_names_lead_nowhere_else(name, tmp_path):
    folder = TrainingFolder(tmp_path / "deep" / "photos")
    folder.add(confirmed("", name, b"photo"))
    folder.add(confirmed(name, "rust", b"photo"))
    assert list(tmp_path.iterdir()) == []
