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
from services.coordinator.client import Operator
from services.pages import Site

PASS = Pass("secure-fl-operator")
PAGES: dict[str, Callable[[Operator], None]] = {
    "Training": live_page,
    "Privacy": privacy_page,
    "Runs": runs_page,
    "Models": models_page,
    "Members": members_page,
}


def console(site: Site, title: str) -> None:
    if site.demo:
        if title == "Training" and any(model.published for model in site.demo.operator.models()):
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
