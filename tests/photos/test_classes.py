from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import SecureFLError
from secure_fl.photos.classes import UnknownName, conform, crops_of
from secure_fl.photos.names import is_healthy, key
from secure_fl.photos.photo import Crop, Photo

BEAN = Crop(name="Bean", classes=("angular leaf spot", "bean rust", "healthy"))
CORN = Crop(name="Corn", classes=("healthy", "blight"))


def photos(*names):
    return [Photo(Path("1.jpg"), b"", b"", *name.split("/")) for name in names]


def conformed(names, crops, aliases=None):
    return [f"{p.crop}/{p.label}" for p in conform(photos(*names), crops, aliases or {})]


def test_spellings_of_one_name():
    names = ["Café rust", "CAFE\u0301_RUST", " café  rust ", "café-rust", "CaféRust", "ｃafé rust"]
    names.append("Café rust.")
    assert len(set(map(key, names))) == 1
    assert len(set(map(key, ["ma", "má", "mà", "रोग", "राग"]))) == 5


@pytest.mark.parametrize(
    "name",
    [
        *(
            "Healthy",
            "fresh cotton leaf",
            "Tomato_healthy",
            "HealthyLeaf",
            "healthy2",
            "no disease",
        ),
        *("Saudável", "hoja sana", "feuille saine", "yenye afya", "स्वस्थ"),
    ],
)
def test_healthy_names(name):
    assert is_healthy(name)


@pytest.mark.parametrize(
    "name",
    ["unhealthy", "UnHealthy", "not healthy", "não saudável", "abnormal", "fresh rust", "sand"],
)
def test_other_names(name):
    assert not is_healthy(name)


def test_crops_are_sorted_and_in_their_commonest_spelling():
    found = photos("corn/x", "Bean/rust", "bean/Rust", "bean/rust", "bean/Fresh")
    assert crops_of(found) == crops_of(reversed(found))
    assert crops_of(found) == (
        Crop(name="bean", classes=("Fresh", "rust"), healthy=("Fresh",)),
        Crop(name="corn", classes=("x",)),
    )


def test_photos_without_a_crop_join_one_only_if_it_has_all_their_classes():
    assert [crop.name for crop in crops_of(photos("bean/a", "bean/b", "/a"))] == ["bean"]
    assert [crop.name for crop in crops_of(photos("corn/a", "/a", "/c"))] == ["", "corn"]
    assert [crop.name for crop in crops_of(photos("bean/a", "bean/b", "/a", "/c"))] == ["", "bean"]
    assert len(crops_of(photos("bean/a", "corn/a", "/a", "/c"))) == 3


def test_a_single_known_name_is_not_called_the_nearest():
    with pytest.raises(UnknownName, match=r"\. The only one is 'Bean'\. Rename"):
        conformed(["potato/healthy"], [BEAN])


def test_labels_match_by_name_not_position():
    names = ["CORN/Healthy", "bean/bean_rust", "corn/blight"]
    assert conformed(names, [BEAN, CORN]) == ["Corn/healthy", "Bean/bean rust", "Corn/blight"]


def test_a_missing_crop_on_either_side():
    assert conformed(["/healthy", "/blight"], [BEAN, CORN]) == ["Corn/healthy", "Corn/blight"]
    assert conformed(["/bean rust", "/blight"], [BEAN, CORN]) == ["Bean/bean rust", "Corn/blight"]
    assert conformed(["bean/healthy"], [BEAN.replace(name="")]) == ["/healthy"]
    with pytest.raises(SecureFLError, match="could be of Bean or Corn"):
        conformed(["/healthy"], [BEAN, CORN])


@pytest.mark.parametrize(
    ("name", "unknown", "nearest"),
    [
        ("bean/been rust", "been rust", "bean rust"),
        ("/angular spot", "angular spot", "angular leaf spot"),
        ("bean/saudável", "saudável", "healthy"),
        ("beans/healthy", "beans", "Bean"),
    ],
)
def test_an_unknown_name_is_refused_with_the_nearest(name, unknown, nearest):
    with pytest.raises(UnknownName, match=f"{unknown}.*nearest is '{nearest}'") as caught:
        conformed([name], [BEAN, CORN])
    assert (caught.value.name, caught.value.nearest) == (unknown, nearest)


def test_aliases_rename_classes_and_crops():
    aliases = {"Ferrugem": "Bean_Rust", "feija\u0303o": "bean", "healthy": "bean rust"}
    names = ["feijão/ferrugem", "/FERRUGEM", "bean/healthy"]
    assert conformed(names, [BEAN, CORN], aliases) == ["Bean/bean rust"] * 2 + ["Bean/healthy"]
    with pytest.raises(UnknownName):
        conformed(["corn/ferrugem"], [BEAN, CORN], aliases)


names = st.text("aA_- é\u0301ßİ\n\udce9\u200b", max_size=3)


@given(st.lists(st.tuples(names, names), min_size=1, max_size=6))
def test_photos_always_conform_to_their_own_crops(pairs):
    found = photos(*(f"{crop}/{label}" for crop, label in pairs))
    crops = crops_of(found)
    result = conform(found, crops)
    assert [key(photo.label) for photo in result] == [key(photo.label) for photo in found]
    assert conform(result, crops) == result
