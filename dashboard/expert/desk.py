"""The experts' desk: the queue, the community's answers and the advice."""

import httpx
import streamlit as st
from markupsafe import Markup

from dashboard.answer import REASONS
from dashboard.connection import browser
from dashboard.expert.advice import edit_advice
from dashboard.expert.review import review_case
from dashboard.markup import (
    ago,
    badge,
    div,
    explaining,
    heading,
    image,
    note,
    percent,
    show,
    small,
    tag,
)
from dashboard.paging import page_number, turn_page
from dashboard.sign_in import Pass
from secure_fl.photos.names import title
from services.clinic.client import Expert, Farmer
from services.clinic.experts import IN_THE_CLEAR, is_private
from services.clinic.schema import Queued, Status
from services.pages import Demo

PASS = Pass("secure-fl-expert")
LISTS: dict[str, Status] = {"Waiting": "waiting", "Retakes": "retake", "Answered": "answered"}


def desk(http: httpx.Client, demo: Demo | None) -> None:
    if not is_private(*browser()):
        return show(note(IN_THE_CLEAR, "warn"))
    expert = Expert(http, demo.expert if demo else PASS.token)
    if not PASS.opens(expert.name):
        lead = "For the clinic's experts. “secure-fl clinic add-expert NAME” makes an account."
        return PASS.form(lead, expert.sign_in, named=True)
    if number := st.session_state.get("case"):
        st.button("← Back to the queue", on_click=st.session_state.pop, args=["case"])
        return review_case(expert, Farmer(http), number)

    with st.container(horizontal=True, vertical_alignment="center"):
        heading("Experts' desk", f"Signed in as {expert.name()}.")
        if not demo and st.button("Sign out"):
            expert.sign_out()
            PASS.keep("")
    views = [*LISTS, "Community", "Advice"]
    view = st.pills(
        "View",
        views,
        default=views[0],
        required=True,
        label_visibility="collapsed",
        key="view",
        persist_state="session",  # so that a case leads back to its own list
    )
    if view in LISTS:
        return _queue(expert, LISTS[view])
    return _moderate(expert) if view == "Community" else edit_advice(expert, Farmer(http))


@st.fragment(run_every=10)
def _queue(expert: Expert, status: Status) -> None:
    with explaining():
        cases = expert.queue(status, page_number(status))
        if not cases:
            show(note("No cases here."))
        elif status == "waiting":
            show(small("The most urgent first: strong symptoms, no answer yet, a long wait."))
        for case in cases:
            with st.container(
                border=True, key=f"card-{case.id}", horizontal=True, vertical_alignment="center"
            ):
                show(_entry(case))
                if st.button("Open", key=f"open-{case.id}", type="primary"):
                    st.session_state["case"] = case.id
                    st.rerun()
        turn_page(status, len(cases))


def _entry(case: Queued) -> Markup:
    answer = case.answer
    if answer.label:
        said = f"Model: {title(answer.crop, answer.label)}, {percent(answer.confidence)}"
    else:
        said = f"Model: not sure. {REASONS[answer.reason or 'unsure'][0]}"
    cutouts = (
        div(
            "photo",
            image(cutout.jpeg, "One of the worst segments"),
            div("segment", tag("span", percent(cutout.symptom))),
        )
        for cutout in case.worst
    )
    words = div(
        "words",
        div("row", tag("h3", f"Case {case.id}"), small(ago(case.since))),
        div(
            "row",
            badge(said, "quiet" if answer.label else "warn"),
            badge(f"Expert: {case.label}", "good") if case.label else "",
            badge("Trained on drawn leaves", "warn") if answer.drawn else "",
        ),
        tag("p", case.question[:200]),
    )
    return div("entry", *cutouts, words)


def _moderate(expert: Expert) -> None:
    posts = expert.posts(page_number("posts"))
    show(small("Farmers' answers show on the board only once they are approved here."))
    if not posts:
        show(note("No answers yet."))
    for post in posts:
        with st.container(
            border=True, key=f"card-post-{post.id}", horizontal=True, vertical_alignment="center"
        ):
            state = badge("On the board", "good") if post.approved else badge("Waiting", "warn")
            byline = small(f"{post.name} · case {post.case_id} · {ago(post.created)}")
            show(div("row", state, byline), tag("p", post.text, css="said"))
            if not post.approved and st.button("Approve", key=f"yes-{post.id}", type="primary"):
                expert.approve(post.id)
                st.rerun()
            if st.button("Remove", key=f"no-{post.id}"):
                expert.remove(post.id)
                st.rerun()
    turn_page("posts", len(posts))
