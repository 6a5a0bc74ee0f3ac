"""A farmer's own case, which its link alone opens."""

from datetime import datetime
from urllib.parse import urljoin

import streamlit as st

from dashboard.answer import advice_card, gallery, marks, talk, title
from dashboard.farmer import picker
from dashboard.language import _, language
from dashboard.markup import (
    copyable,
    day,
    div,
    explaining,
    heading,
    note,
    scroll_to_top,
    section,
    show,
    small,
    tag,
)
from dashboard.sign_in import safe_token
from services.calls import Refused
from services.clinic.client import Farmer
from services.clinic.schema import MAX_TEXT, Case, Consent


def go_to_case(key: str) -> None:
    st.switch_page(st.Page(lambda: None, title="case", url_path="case"), query_params={"key": key})


def consent_boxes(given: Consent | None = None) -> Consent:
    given = given or Consent()
    return Consent(
        training=st.checkbox(_("My photos may be used to improve the model."), given.training),
        board=st.checkbox(_("Other farmers may see my photos and my question."), given.board),
    )


def case_page(anyone: Farmer) -> None:
    key = safe_token(st.query_params.get("key", ""))
    if st.session_state.get("deleted") == key:
        return show(note(_("Your case and its photos are deleted."), "good"))
    farmer = Farmer(anyone.http, key)
    with st.container(), explaining():
        if shots := picker.arrived():
            farmer.add_photos([shot.file for shot in shots])
    scroll_to_top(picker.uploader())
    case = farmer.case()
    heading(_("Your case"))
    _watch(farmer, case.expires)
    _outcome(farmer, case)
    link = urljoin(st.context.url or "", f"case?key={key}")
    keep = _("It is the only way back to your case. Anyone who has it can open the case.")
    show(div("card", tag("h3", _("Keep this link")), small(keep), copyable(link, _("Copy"))))
    _messages(farmer, case)
    section(_("Your photos"))
    show(*gallery([(shot.jpeg, shot) for shot in case.photos], language()))
    if case.status != "retake":
        picker.buttons(primary=False)
    return _choices(farmer, case)


@st.fragment(run_every=10)
def _watch(farmer: Farmer, expires: datetime) -> None:
    """Show a reply without a reload. Every message, photo and label moves the expiry."""
    try:
        changed = farmer.case().expires != expires
    except Refused:
        changed = True
    if changed:
        st.rerun()


def _outcome(farmer: Farmer, case: Case) -> None:
    if case.status == "waiting":
        show(note(_("Waiting for an expert. Come back to this page for the answer.")))
    elif case.status == "retake":
        show(note(_("The expert asks for a new photo: one leaf, close up, in daylight."), "warn"))
        picker.buttons()
    elif case.label is None:
        show(note(_("An expert has replied."), "good"))
    if case.label:
        advice = farmer.advice(case.crop, case.label, language())
        found = div(
            f"card verdict {'good' if case.healthy else 'bad'}",
            tag("h1", title(case.label, advice)),
            tag("p", _("Checked by {name}.").format(name=case.expert)),
            marks(case.crop, False, language()),
        )
        show(found, advice_card(advice, case.healthy, language()))


def _messages(farmer: Farmer, case: Case) -> None:
    section(_("Messages"))
    if case.messages:
        show(*talk(case.messages, _("You"), language()))
    with st.form(f"reply-{sum(not said.expert for said in case.messages)}", border=False):
        text = st.text_area(_("Write to the expert"), max_chars=MAX_TEXT)
        if st.form_submit_button(_("Send"), width="stretch") and text.strip():
            with explaining():
                farmer.reply(text)
                st.rerun()


def _choices(farmer: Farmer, case: Case) -> None:
    until = _("This case is kept until {date}. Photos given to improve the model stay after that.")
    section(_("Your choices"), until.format(date=day(case.expires, language())))
    if (consent := consent_boxes(case.consent)) != case.consent:
        farmer.set_consent(consent)
        st.rerun()
    if st.button(_("Delete this case"), width="stretch"):
        show(note(_("This deletes the photos and the messages for good."), "warn"))
        st.button(
            _("Yes, delete"), on_click=_delete, args=[farmer], type="primary", width="stretch"
        )


def _delete(farmer: Farmer) -> None:
    with explaining():
        farmer.delete_case()
        st.session_state["deleted"] = farmer.token
