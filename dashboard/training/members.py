"""Who belongs, inviting another, and the charter that binds them."""

import streamlit as st

from dashboard.markup import (
    badge,
    copyable,
    div,
    explaining,
    heading,
    note,
    section,
    show,
    small,
    table,
    tag,
)
from services.coordinator.client import Operator
from services.wording import COMPARE_FINGERPRINTS

STATES = {
    "invited": "Invited",
    "joined": "Joined; not yet in the charter",
    "chartered": "In the charter",
    "revoked": "Revoked",
}


def members_page(operator: Operator) -> None:
    heading("Members", "The coordinator never has one member's photo counts or scores.")
    _roll(operator)
    _invite(operator)
    _charter(operator)


@st.fragment(run_every=3)
def _roll(operator: Operator) -> None:
    with explaining():
        rows = [
            (m.name, STATES[m.state], badge("Online", "good") if m.online else badge("Offline"))
            for m in operator.members()
        ]
        roll = div("long", table(["Member", "Standing", "Link"], rows))
        show(roll if rows else note("No members yet."))


def _invite(operator: Operator) -> None:
    section("Invite a member")
    with (
        st.form("invite", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("The cooperative's name", max_chars=100)
        asked = st.form_submit_button("Invite", type="primary")
    if asked:
        with explaining():
            invitation = operator.invite(name)
            until = f"It works once, until {invitation.expires:%d %B %Y}, and is shown only now."
            command = f"secure-fl member join {invitation.code} --photos PHOTOS"
            title = tag("h3", f"Send this to {invitation.name}")
            show(div("card", title, small(until), copyable(command, "Copy")))


def _charter(operator: Operator) -> None:
    section("Charter", COMPARE_FINGERPRINTS)
    for charter in operator.charters(1):
        crops = [(crop.name or "Classes", ", ".join(crop.classes)) for crop in charter.crops]
        rows = [("Fingerprint", charter.fingerprint), ("Members", ", ".join(charter.members))]
        rows += [*crops, ("Backbones", ", ".join(charter.backbones))]
        show(table([f"Edition {charter.edition}", ""], rows))
    if st.button("Issue a charter for today's members"):
        with explaining():
            operator.issue_charter()
            st.rerun()
