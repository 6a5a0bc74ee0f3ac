"""From photos of a plant to one answer, and on to an expert."""

from functools import cache
from pathlib import Path

import streamlit as st

from dashboard.answer import advice_card, gallery, verdict
from dashboard.farmer import picker
from dashboard.farmer.case import consent_boxes, go_to_case
from dashboard.farmer.plant import Plant, Shot
from dashboard.language import _, language
from dashboard.markup import (
    div,
    explaining,
    heading,
    icon,
    image,
    note,
    plain,
    scroll_to_top,
    section,
    show,
    small,
)
from secure_fl.photos.archive import open_file
from services.clinic import pictures
from services.clinic.advice import crop_name
from services.clinic.client import Farmer
from services.clinic.schema import MAX_PHOTOS, MAX_TEXT, About


def diagnosis_page(farmer: Farmer, samples: list[Path]) -> None:
    about = farmer.about()
    if not about.ready:
        return _wait_for_model(farmer)
    plant: Plant = st.session_state.setdefault("plant", Plant())
    with st.container():
        shots = _gather(plant)
        if not shots:
            _welcome()
    scroll_to_top((picker.uploader(), len(shots)))
    crop = _pick_crop(about)
    if shots:
        with st.container(key="answer"):
            with explaining():
                _answer(farmer, plant, shots, crop)
            st.button(_("Check another plant"), on_click=plant.clear, width="stretch")
            if len(shots) < MAX_PHOTOS:
                section(_("Add a photo of the same plant"))
                picker.buttons(primary=False)
            _ask_an_expert(farmer, plant, shots, about.keep_days)
    else:
        with st.container(key="start"):
            picker.buttons()
            show(small(icon("lock"), _("Your photo is not kept unless you send it to an expert.")))
            _samples(samples, plant)
    return None


def _gather(plant: Plant) -> list[Shot]:
    """The plant's photos, with those that have just arrived."""
    if len(plant.shots()) < len(plant.names):
        plant.clear()
        show(note(_("Your earlier photos are no longer here. Please send them again."), "warn"))
    for shot in picker.arrived(MAX_PHOTOS - len(plant.names)):
        plant.add(shot)
    return plant.shots()


@st.fragment(run_every=2)
def _wait_for_model(farmer: Farmer) -> None:
    if farmer.about().ready:
        st.rerun()
    heading(_("The model is not ready yet"), _("This page will open by itself when it is."))


def _welcome() -> None:
    heading(_("Is my plant sick?"), _("Send a photo of a leaf and get an answer at once."))
    tips = [
        ("leaf", _("One leaf, close up")),
        ("sun", _("In daylight")),
        ("focus", _("Hold still")),
    ]
    show(div("tips", *(div("card", icon(name), text) for name, text in tips)))


def _pick_crop(about: About) -> str | None:
    if len(about.crops) < 2:
        return None
    names = {"": _("Find it for me")}
    names |= {crop.name: plain(crop_name(crop.name, language())) for crop in about.crops}
    crop = st.pills(
        _("Crop"), list(names), default="", required=True, format_func=names.__getitem__, key="crop"
    )
    return crop or None


def _read(path: Path) -> bytes:
    with open_file(path) as file:  # it may be in a ZIP
        return file.read()


@cache
def _thumbnail(path: Path) -> bytes:
    return pictures.shrink(_read(path), 200)


def _samples(samples: list[Path], plant: Plant) -> None:
    if not samples:
        return
    section(_("Or try a sample"))
    with st.container(key="samples", horizontal=True):
        for path in samples:
            with st.container(gap="xsmall"):
                show(image(_thumbnail(path), path.parent.name))
                if st.button(_("Try"), key=f"sample-{path}", width="stretch"):
                    plant.add(Shot.of(_read(path)))
                    st.rerun()


def _answer(farmer: Farmer, plant: Plant, shots: list[Shot], crop: str | None) -> None:
    if plant.answer is None or plant.crop != crop:
        with st.spinner(_("Looking at the photo…")):
            plant.answer, plant.crop = farmer.diagnose([shot.file for shot in shots], crop), crop
    answer, spoken = plant.answer, language()
    advice = farmer.advice(answer.crop, answer.label, spoken) if answer.label else None
    photos = list(zip((shot.preview for shot in shots), answer.photos, strict=True))
    parts = [verdict(answer, advice, spoken), *gallery(photos, spoken)]
    if answer.label:
        flagged = any(part.flagged for reading in answer.photos for part in reading.segments)
        if answer.healthy and flagged:
            look = _("Look closely at the marked parts. If you see damage, ask an expert.")
            parts.append(note(look, "warn"))
        parts.append(advice_card(advice, answer.healthy, spoken))
    show(*parts)


def _ask_an_expert(farmer: Farmer, plant: Plant, shots: list[Shot], days: int) -> None:
    kept = _(
        "The clinic keeps your photos until you delete the case, "
        "or for {days} days after the last message."
    )
    section(_("Ask an expert"), kept.format(days=days))
    with st.form("ask", border=False):
        question = st.text_area(_("What have you noticed? (optional)"), max_chars=MAX_TEXT)
        review = st.checkbox(_("An expert may see my photos."))
        consent = consent_boxes()
        if st.form_submit_button(_("Send to an expert"), type="primary", width="stretch"):
            with explaining():
                key = farmer.open_case(
                    [shot.file for shot in shots],
                    crop=plant.crop,
                    question=question,
                    language=language(),
                    review=review,
                    **consent.model_dump(),
                )
                plant.clear()
                go_to_case(key)
