"""Editing what farmers are told about a class."""

import streamlit as st

from dashboard.markup import explaining, note, show, small
from secure_fl.models.model import classes_of
from secure_fl.photos.names import title
from services.clinic.client import Expert, Farmer
from services.clinic.languages import LANGUAGES
from services.clinic.schema import MAX_TEXT, MAX_TITLE


def edit_advice(expert: Expert, clinic: Farmer) -> None:
    classes = classes_of(clinic.about().crops)
    if not classes:
        return show(note("There is no model yet, so there are no classes to advise on."))
    with st.container(horizontal=True):
        crop, label = st.selectbox("Class", classes, format_func=lambda pair: title(*pair))
        language = st.selectbox("Language", list(LANGUAGES), format_func=LANGUAGES.__getitem__)
    advice = clinic.advice(crop, label, language)
    if advice is None or advice.language != language:
        show(note("There is no advice in this language yet.", "warn"))
    elif advice.expert:
        show(note(f"Last saved by {advice.expert}.", "good"))
    else:
        show(note("Model-written and unreviewed. Saving it puts your name to it.", "warn"))
    given = advice.model_dump() if advice else {"title": label}
    with st.form(f"advice-{crop}-{label}-{language}", border=False):
        text = {
            "title": st.text_input("Name", given["title"], max_chars=MAX_TITLE),
            "symptoms": st.text_area("Symptoms", given.get("symptoms"), max_chars=MAX_TEXT),
            "prevention": st.text_area("Prevention", given.get("prevention"), max_chars=MAX_TEXT),
        }
        show(small("Every farmer sees this. Give pesticides and doses in a reply to one case."))
        if st.form_submit_button("Save", type="primary"):
            with explaining():
                expert.write_advice(crop, label, language, **{k: v or "" for k, v in text.items()})
                st.rerun()
    return None
