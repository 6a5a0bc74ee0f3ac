import pytest

from secure_fl.errors import SecureFLError
from secure_fl.photos.names import key
from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan
from tests.photos.samples import labels_of, reasons_of, write, write_zip

# Each folder, and the "crop/class" that it means.
LAYOUTS = {
    "classes": {"a": "/a", "b": "/b"},
    "numbers": {"0": "/0", "1": "/1", "12": "/12"},
    "one class": {"rust": "/rust"},
    "crops": {"bean/healthy": "bean/healthy", "bean/rust": "bean/rust", "corn/x": "corn/x"},
    "crops in no known language": {"p/a": "p/a", "p/b": "p/b", "q/a": "q/a"},
    "dates below": {
        "a/2024-03-01": "/a",
        "a/01.03.2024 north": "/a",
        "a/20240302": "/a",
        "b/March 2024": "/b",
        "b/2024/03/01": "/b",
    },
    "dates in other languages": {"3 de março de 2024/a": "/a", "mayo/b": "/b", "août 2024/b": "/b"},
    "unnamed folders": {"a/New folder (2)": "/a", "b/Nova pasta": "/b"},
    "dates above": {"2024-03-01/a": "/a", "2025/b": "/b"},
    "dates below crops": {"p/a/2024-03-01": "p/a", "q/b/2024-03": "q/b"},
    "farms below": {"healthy/north": "/healthy", "x/north": "/x", "x/south/plot 1": "/x"},
    "farms below diseases": {"rust/north": "/rust", "Early_blight/south": "/Early_blight"},
    "stages below": {"healthy": "/healthy", "x/small spots": "/x", "x/large spots": "/x"},
    "some with subfolders": {"a": "/a", "b/north": "/b"},
    "camera folders": {"a/DCIM/100APPLE": "/a", "b/WhatsApp Images": "/b"},
    "numbered visits": {"a/week 1": "/a", "b/Week2": "/b", "farm_3/b": "/b"},
    "splits": {"train/a": "/a", "Val/a": "/a", "test/b": "/b", "Training Set/b": "/b"},
    "splits above crops": {"train/p/a": "p/a", "test/q/b": "q/b"},
    "splits below crops": {"p/train/a": "p/a", "q/valid/b": "q/b"},
    "splits below classes": {"a/train": "/a", "b/test": "/b"},
    "members above crops": {"m/bean/rust": "bean/rust", "n/bean/healthy": "bean/healthy"},
    "a title above": {
        "Cotton Disease/train/fresh leaf": "Cotton Disease/fresh leaf",
        "Cotton Disease/val/diseased leaf": "Cotton Disease/diseased leaf",
    },
    "PlantVillage": {
        "color/Tomato___Early_blight": "Tomato/Early_blight",
        "color/Corn_(maize)___Common_rust_": "Corn_(maize)/Common_rust",
        "color/Pepper,_bell___healthy/2024": "Pepper,_bell/healthy",
    },
    "PlantVillage with a stray class": {"Tomato___healthy": "Tomato/healthy", "Soil": "/Soil"},
    "spellings": {
        "x/Leaf Spot": "x/Leaf Spot",
        "X_/leaf_spot": "x/Leaf Spot",
        "x/Leaf Spot/1": "x/Leaf Spot",
    },
}


def expected(layout, prefix=""):
    return {f"{prefix}{folder}/1.jpg": tuple(name.split("/")) for folder, name in layout.items()}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_folders(layout, tmp_path):
    found = scan(write(tmp_path, list(expected(layout))))
    assert labels_of(found, tmp_path) == expected(layout)
    assert found.skipped == []


@pytest.mark.parametrize("prefix", ["", "My leaves/"], ids=["of the contents", "of the folder"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_zip_reads_as_its_folder(layout, prefix, tmp_path):
    if not prefix and len({key(folder.split("/")[0]) for folder in layout}) == 1 < len(layout):
        prefix = "Another/"  # with one top folder, the two kinds of ZIP are the same
    names = expected(layout, prefix)
    root = write_zip(tmp_path / "leaves.zip", list(names))
    assert labels_of(scan(root), root) == names


def test_zips_inside_a_folder_count_as_folders(tmp_path):
    write_zip(tmp_path / "a.zip", ["1.jpg"])
    write_zip(tmp_path / "b.ZIP", ["b/2.jpg"])
    write_zip(tmp_path / "train.zip", ["train/c/3.jpg"])
    assert [(p.crop, p.label) for p in scan(tmp_path).photos] == [("", "a"), ("", "b"), ("", "c")]


def test_downloaded_zips_keep_the_names_of_their_folders(tmp_path):
    write_zip(tmp_path / "healthy-20240301T101010Z-1-001.zip", ["healthy/1.jpg"])
    write_zip(tmp_path / "rust (1).zip", ["rust/2.jpg"])
    assert [(p.crop, p.label) for p in scan(tmp_path).photos] == [("", "healthy"), ("", "rust")]


def test_a_reading_that_could_be_otherwise_is_stated(tmp_path):
    write(tmp_path, ["a/north/1.jpg", "a/south/1.jpg", "b/north/1.jpg"])
    (remark,) = scan(tmp_path).remarks()
    assert "Read 'a', 'b' as crops and 'north', 'south' as classes" in remark


def test_a_crop_among_classes_is_refused(tmp_path):
    write(tmp_path, ["healthy/1.jpg", "corn/healthy/1.jpg", "corn/rust/1.jpg"])
    with pytest.raises(SecureFLError, match="'corn' stands among the classes"):
        scan(tmp_path)


def test_known_classes_settle_the_level(tmp_path):
    write(tmp_path, ["a/north/1.jpg", "ferrugem/north/1.jpg"])
    crops = [Crop(name="bean", classes=("A", "rust"))]
    found = scan(tmp_path, crops=crops, aliases={"Ferrugem": "rust"})
    assert [(p.crop, p.label) for p in found.photos] == [("bean", "A"), ("bean", "rust")]
    assert found.notes == ["Photos in 'north' take the class of the folder above."]


CROPS = [Crop(name=name, classes=("healthy", "2024")) for name in ("bean", "corn")]


def test_known_crops_settle_theirs(tmp_path):
    write(tmp_path, ["bean/north/healthy/1.jpg", "corn/south/2024/1.jpg"])
    found = scan(tmp_path, crops=CROPS)
    assert [(p.crop, p.label) for p in found.photos] == [("bean", "healthy"), ("corn", "2024")]


@pytest.mark.parametrize("folder", ["Corn", "corn/train"])
def test_the_folder_itself_may_name_a_known_crop(folder, tmp_path):
    (photo,) = scan(write(tmp_path / folder, ["healthy/1.jpg"]), crops=CROPS).photos
    assert photo.crop == "corn"


@pytest.mark.parametrize("name", ["potato/healthy/1.jpg", "Potato___healthy/1.jpg"])
def test_another_crops_photos_are_never_taken_for_a_known_one(name, tmp_path):
    with pytest.raises(SecureFLError, match=r"Unknown crop '[Pp]otato'"):
        scan(write(tmp_path, [name]), crops=CROPS[:1])


def test_photos_outside_class_folders_are_named(tmp_path):
    names = ["top.jpg", "bean/loose.jpg", "bean/healthy/1.jpg", "bean/x/1.jpg", "test/blind.jpg"]
    found = scan(write(tmp_path, names))
    assert len(found.photos) == 2
    assert set(reasons_of(found)) == {"top.jpg", "loose.jpg", "blind.jpg"}


@pytest.mark.parametrize("names", [[], ["1.jpg"], ["2024-03-01/1.jpg", "train/1.jpg"]])
def test_without_classes_there_is_a_remedy(names, tmp_path):
    with pytest.raises(SecureFLError, match=r"No usable photos.*sheet of labels"):
        scan(write(tmp_path, names))


BEANS = [Crop(name="beans", classes=("healthy", "rust"))]


@pytest.mark.parametrize("crops", [[], BEANS], ids=["no charter", "a charter"])
@pytest.mark.parametrize("beside", ["", "rust", "2027-01-02/healthy"])
@pytest.mark.parametrize("wrapper", ["", "My Photos/"])
@pytest.mark.parametrize("name", ["pb.zip", "new/Leaf diseases.zip"])
def test_a_zip_of_classes_reads_in_a_folder_as_it_does_alone(
    name, wrapper, beside, crops, tmp_path
):
    write(tmp_path, {"new/notes.txt": b"rain"})
    write(tmp_path, [f"{beside}/1.jpg"] if beside else [])
    write_zip(tmp_path / name, [f"{wrapper}healthy/2.jpg", f"{wrapper}rust/3.jpg"])
    found, crop = scan(tmp_path, crops=crops), "beans" if crops else ""
    assert [(p.crop, p.label) for p in found.photos] == [
        (crop, p.path.parent.name) for p in found.photos
    ]
    assert (len(found.photos), found.remarks()) == (2 + bool(beside), [])


def test_zips_that_are_named_after_crops_stay_apart(tmp_path):
    write_zip(tmp_path / "beans.zip", ["My Photos/healthy/1.jpg", "My Photos/rust/2.jpg"])
    write_zip(tmp_path / "corn.zip", ["healthy/3.jpg", "rust/4.jpg"])
    assert [p.crop for p in scan(tmp_path).photos] == ["beans", "beans", "corn", "corn"]
    with pytest.raises(SecureFLError, match="Unknown crop 'corn'"):
        scan(tmp_path, crops=BEANS)


def test_a_zip_beside_a_crop_is_another(tmp_path):
    write_zip(tmp_path / "corn.zip", ["healthy/1.jpg", "rust/2.jpg"])
    found = scan(write(tmp_path, ["beans/rust/3.jpg"]))
    assert [p.crop for p in found.photos] == ["beans", "corn", "corn"]


def test_a_zip_that_is_one_class_keeps_its_name(tmp_path):
    write_zip(tmp_path / "healthy.zip", ["healthy leaves/1.jpg"])
    write_zip(tmp_path / "rust.zip", ["north/2.jpg", "south/3.jpg"])
    assert [p.label for p in scan(tmp_path).photos] == ["healthy", "rust", "rust"]


def test_a_refusal_names_the_folder_as_it_is(tmp_path):
    write(tmp_path, ["healthy/1.jpg", "corn/2024/healthy/1.jpg"])
    with pytest.raises(SecureFLError, match="'corn/2024/healthy'"):
        scan(tmp_path)


def test_photos_with_no_crop_join_the_one_that_has_their_classes(tmp_path):
    found = scan(write(tmp_path, ["RUST/1.jpg", "beans___healthy/1.jpg", "beans___rust/1.jpg"]))
    assert {photo.crop for photo in found.photos} == {"beans"}
    assert found.remarks() == ["Photos with no crop are read as 'beans', like those beside them."]
