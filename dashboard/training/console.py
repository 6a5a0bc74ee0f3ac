"""The operator's pages, behind the sign-in."""

from collections.abc import Callable

import streamlit as st

from dashboard.connection import connect
from dashboard.markup import div, show, tag
from dashboard.sign_in import Pass
from dashboard.training.live import live_page
from dashboard.training.members import members_page
from dashboard.training.models import models_page
from dashboard.training.privacy import privacy_page
from dashboard.training.runs import runs_page
from services.clinic.languages import N_
from services.coordinator.client import Operator
from services.pages import Site

PASS = Pass("secure-fl-operator")
PAGES: dict[str, Callable[[Operator], None]] = {
    N_("Training"): live_page,
    N_("Privacy"): privacy_page,
    N_("Runs"): runs_page,
    N_("Models"): models_page,
    N_("Members"): members_page,
}


def console(site: Site, title: str) -> None:
    if site.demo:
        if title == "Training" and site.demo.operator.published():
            link = tag("a", "Try it on a photo", href="diagnose")
            show(div("note good", "The model is published. ", link))
        PAGES[title](site.demo.operator)
    elif site.coordinator:
        http = connect(site.coordinator)
        operator = Operator(http, PASS.token)
        if PASS.opens(operator.members):
            PAGES[title](operator)
            if st.button("Sign out", type="tertiary"):
                PASS.keep("")
        else:
            lead = "With the operator's password, which “secure-fl coordinator password” prints."
            PASS.form(lead, lambda _name, password: Operator.sign_in(http, password), named=False)
