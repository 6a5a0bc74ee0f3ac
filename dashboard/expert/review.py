"""One case, as an expert works on it."""

import streamlit as st

from dashboard.answer import photo, talk, verdict
from dashboard.markup import (
    ago,
    badge,
    div,
    explaining,
    heading,
    note,
    scroll_to_top,
    section,
    show,
    small,
)
from secure_fl.models.model import classes_of
from secure_fl.photos.names import title
from services.clinic.client import Expert, Farmer
from services.clinic.languages import LANGUAGES
from services.clinic.schema import MAX_TEXT, Case, Review

STATES = {"waiting": "Waiting", "retake": "Asked for a new photo", "answered": "Answered"}


def review_case(expert: Expert, clinic: Farmer, number: int) -> None:
    case = expert.case(number)
    scroll_to_top(number)
    heading(f"Case {case.id}", f"Opened {ago(case.created)}, in {LANGUAGES[case.language]}.")
    show(
        div(
            "row",
            badge(STATES[case.status], "good" if case.status == "answered" else "warn"),
            badge("May be used for training" if case.consent.training else "Not for training"),
            badge("May be shown to others" if case.consent.board else "Private"),
        )
    )
    left, right = st.columns(2, gap="large")
    with left:
        chosen = _photos(case)
    with right:
        show(small("The model's answer"), verdict(case.answer, None, "en"))
        with explaining():
            _label(expert, clinic, case, chosen)
        with explaining():
            _messages(expert, case)
        with explaining():
            _board(expert, case)
        # For abuse, and for a farmer who has lost the link and wants the case gone.
        if st.popover("Delete the case").button("Yes, delete it for good", type="primary"):
            expert.delete_case(case.id)
            del st.session_state["case"]
            st.rerun()


def _photos(case: Case) -> list[int]:
    """Those that the expert finds fit to train on."""
    chosen = []
    for place, picture in enumerate(case.photos, 1):
        show(div("large", photo(picture.jpeg, picture, "en")))
        fit = picture.confirmed if case.label else picture.readable
        if st.checkbox(
            f"Photo {place} shows the class clearly", fit, key=f"{case.id}-{picture.id}"
        ):
            chosen.append(picture.id)
    return chosen


def _label(expert: Expert, clinic: Farmer, case: Case, chosen: list[int]) -> None:
    section("Your label")
    if case.label:
        filed = f" Photos in the training folder: {case.in_training}."
        show(note(f"{case.expert} labelled it {title(case.crop, case.label)}.{filed}", "good"))
    classes = classes_of(clinic.about().crops)
    given = (case.crop, case.label) if case.label else (case.answer.crop, case.answer.label)
    picked = st.selectbox(
        "Class",
        classes,
        classes.index(given) if given in classes else None,
        format_func=lambda pair: title(*pair),
        key=f"class-{case.id}",
    )
    drawn = f"drawn-{case.id}"
    if st.session_state.get(drawn, len(case.photos)) < len(case.photos):
        show(note("The farmer has added a photo. Look at it before you confirm.", "warn"))
    st.session_state[drawn] = len(case.photos)
    # New photos make new buttons, so a press counts only for the photos that were on the screen.
    key = f"{case.id}-{len(case.photos)}"
    with st.container(horizontal=True):
        verb = "Confirm the label" if picked in (given, None) else "Correct the label"
        if st.button(verb, type="primary", disabled=not picked, key=f"label-{key}") and picked:
            expert.review(case.id, Review(crop=picked[0], label=picked[1], photos=chosen))
            st.rerun()
        if st.button("Ask for a new photo", disabled=case.status == "retake", key=f"retake-{key}"):
            expert.ask_for_retake(case.id)
            st.rerun()


def _messages(expert: Expert, case: Case) -> None:
    section("Messages", "Name a treatment here, or a disease that the model lacks.")
    if case.messages:
        show(*talk(case.messages, "Farmer", "en"))
    replies = sum(bool(said.expert) for said in case.messages)
    with st.form(f"reply-{case.id}-{replies}", border=False):
        text = st.text_area("Write to the farmer", max_chars=MAX_TEXT)
        if st.form_submit_button("Send") and text.strip():
            expert.reply(case.id, text)
            st.rerun()


def _board(expert: Expert, case: Case) -> None:
    if not case.consent.board:
        return
    section("Community board", "It shows one photo, your label and the question below.")
    if case.topic:
        show(note(f"On the board: {case.topic}", "good"))
        if st.button("Take it off the board"):
            expert.withdraw(case.id)
            st.rerun()
        return
    asked = next((said.text for said in case.messages if not said.expert), "")
    with st.form(f"publish-{case.id}", border=False):
        text = st.text_area("The question, without names or numbers", asked, max_chars=MAX_TEXT)
        if st.form_submit_button("Publish"):
            expert.publish(case.id, text.strip() or "Have you seen this?")
            st.rerun()
