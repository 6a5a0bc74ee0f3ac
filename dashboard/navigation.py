"""Which pages a site has, and the frame around them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st

from dashboard import markup
from dashboard.connection import connect
from dashboard.expert.desk import desk
from dashboard.farmer.case import case_page
from dashboard.farmer.community import community_page
from dashboard.farmer.diagnosis import diagnosis_page
from dashboard.language import _, choose_language, language
from dashboard.markup import div, explaining, note, run_script, small, tag
from dashboard.trade_off import trade_off_page
from dashboard.training.console import PAGES, console
from services.clinic.client import Farmer
from services.clinic.languages import N_, translate
from services.pages import Site


@dataclass(frozen=True)
class Page:
    path: str
    title: str  # in English
    draw: Callable[[], None]
    for_farmers: bool = False
    listed: bool = True


def show(site: Site) -> None:
    pages = _pages(site)
    links = [
        st.Page(page.draw, title=page.title, url_path=page.path, default=page is pages[0])
        for page in pages
    ]
    chosen = st.navigation(links, position="hidden")
    page = pages[links.index(chosen)]
    spoken = language() if page.for_farmers else "en"  # the frame speaks as its page does
    say = partial(translate, language=spoken)
    name = say(N_("Crop clinic")) if site.clinic and not site.demo else "secure-fl"
    st.set_page_config(f"{say(page.title)} · {name}", layout="wide")
    run_script(f"document.documentElement.lang = '{spoken}'")
    with st.container(key="top", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.html(div("own brand", tag("i"), name), width="content")
        for other, link in zip(pages, links, strict=True):
            if other.listed:
                with st.container(key="here" if other is page else None, width="content"):
                    st.page_link(link, label=say(other.title))
    with st.container(key="farmer" if page.for_farmers else "staff"):
        if site.demo and site.demo.drawn:
            st.session_state["drawn"] = True  # downloads say so too
            drawn = N_("This demo uses leaves drawn by code. It says nothing about real plants.")
            markup.show(note(say(drawn), "warn"))
        with st.container(), explaining():
            chosen.run()
        if page.for_farmers:
            _footer()


def _pages(site: Site) -> list[Page]:
    pages = []
    if site.coordinator or site.demo:
        pages += [Page(title.lower(), title, partial(console, site, title)) for title in PAGES]
    if site.comparison:
        pages.append(Page("trade-off", "Trade-off", partial(trade_off_page, site.comparison)))
    if site.clinic:
        farmer = Farmer(connect(site.clinic))
        samples = site.demo.samples if site.demo else []
        diagnose = partial(diagnosis_page, farmer, samples)
        clinic = [
            Page("diagnose", N_("Check a plant"), diagnose, for_farmers=True),
            Page("community", N_("Community"), partial(community_page, farmer), for_farmers=True),
            Page("experts", N_("Experts"), partial(desk, farmer.http, site.demo)),
            Page("case", N_("Your case"), partial(case_page, farmer), True, listed=False),
        ]
        # In the demo, trying the model comes right after watching it train.
        pages = [*pages[:1], clinic[0], *pages[1:], *clinic[1:]]
    return pages


def _footer() -> None:
    with st.container(key="footer"):
        choose_language()
        if language() != "en":
            unreviewed = _("A language model wrote this translation. Nobody has checked it yet.")
            markup.show(small(unreviewed))
