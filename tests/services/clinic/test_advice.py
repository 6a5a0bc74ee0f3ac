import re
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.pofile import read_po

import dashboard
from secure_fl.photos.names import is_healthy
from services.clinic import advice
from services.clinic.languages import CATALOGUES, LANGUAGES, negotiate
from services.clinic.starter_advice import STARTERS


@pytest.fixture(scope="module")
def messages():
    folders = Path(dashboard.__file__).parent, CATALOGUES.parent
    keywords = {name: DEFAULT_KEYWORDS[name] for name in ("_", "N_")}
    return {found[2] for path in folders for found in extract_from_dir(path, keywords=keywords)}


@pytest.mark.parametrize("language", sorted(set(LANGUAGES) - {"en"}))
def test_a_catalogue_has_every_message_with_its_blanks(language, messages):
    def blanks(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name is not None}

    with (CATALOGUES / f"{language}.po").open("rb") as file:
        catalogue = {message.id: message.string for message in read_po(file) if message.id}
    assert set(catalogue) == messages
    for source, translation in catalogue.items():
        assert translation and blanks(translation) == blanks(source), source


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("pt-BR,pt;q=0.9,en;q=0.8", "pt"),
        ("fr-CD, SW;q=0.8, en;q=0.5", "sw"),
        ("en-IN,hi;q=0.9", "en"),
        ("bn", "bn"),
        ("de,*;q=0.1", "en"),
        ("", "en"),
    ],
)
def test_the_browsers_language_is_followed(header, language):
    assert negotiate(header) == language


def test_every_class_of_the_real_sets_has_advice(real_photos, clinic):
    folders = list(real_photos.glob("*/train/*/"))
    assert folders
    with clinic.database.session() as session:
        for folder in folders:
            for crop in ("", folder.parts[-3].removesuffix("-field")):
                assert advice.find(session, crop, folder.name, is_healthy(folder.name), "sw")


def test_advice_is_found_in_any_spelling_but_not_for_another_crop(clinic):
    with clinic.database.session() as session:
        assert advice.find(session, "Maize", "Common_Rust", False, "pt").title == "Ferrugem comum"
        assert advice.find(session, "potato", "late blight", False, "en") is None


def test_starter_advice_gives_no_dose():
    for starter in STARTERS.values():
        assert not re.search(r"\d|icide|spray", " ".join(starter))


def test_an_experts_words_replace_the_starter_in_their_language(expert, farmer):
    assert farmer.advice("", "rust", "pt").expert is None
    expert.write_advice("", "rust", "pt", title="T", symptoms="S", prevention="P")
    edited = farmer.advice("", "rust", "pt")
    assert (edited.title, edited.expert) == ("T", "expert")
    assert farmer.advice("", "rust", "hi").expert is None


@pytest.mark.parametrize(
    ("crop", "label", "title"),
    [
        ("beans", "rust", "Bean rust"),
        ("Bean", "beans_rust", "Bean rust"),
        ("maize", "RUST", "Rust"),  # it has several rusts
        ("corn", "Maize rust", "Rust"),
        ("Corn_(maize)", "Common_rust", "Common rust"),
        ("tomato", "Tomato_early_blight", "Early blight"),
        ("", "rust", "Rust"),
        ("", "blight", None),
        ("tomato", "blight", None),
        ("corn", "bean rust", None),
        ("coffee", "rust", None),
    ],
)
def test_advice_goes_by_crop_and_class_together(crop, label, title, clinic):
    with clinic.database.session() as session:
        found = advice.find(session, crop, label, False, "en")
    assert (found and found.title) == title
