"""The board where farmers answer each other."""

import streamlit as st

from dashboard.answer import marks, title
from dashboard.language import _, language
from dashboard.markup import ago, div, explaining, heading, image, note, show, small, tag
from dashboard.paging import page_number, turn_page
from services.clinic.client import Farmer
from services.clinic.schema import MAX_NAME, MAX_TEXT, Topic


def community_page(farmer: Farmer) -> None:
    heading(_("Community"), _("Questions from other farmers. Share what has worked for you."))
    topics = farmer.board(page_number("board"))
    if not topics:
        show(note(_("There are no questions here yet.")))
    for topic in topics:
        with st.container(border=True, key=f"card-{topic.id}"):
            _topic(farmer, topic)
            _answer(farmer, topic)
    turn_page("board", len(topics), _("Back"), _("More"))


def _topic(farmer: Farmer, topic: Topic) -> None:
    spoken = language()
    words = [tag("p", topic.text, css="said"), marks(topic.crop, topic.drawn, spoken)]
    if topic.label:
        words.insert(
            0, tag("h3", title(topic.label, farmer.advice(topic.crop, topic.label, spoken)))
        )
    posts = (
        div(
            "card message quiet",
            small(f"{post.name} · {ago(post.created, spoken)}"),
            tag("p", post.text, css="said"),
        )
        for post in topic.posts
    )
    show(div("entry", image(topic.jpeg, _("The plant")), div("words", *words)), *posts)


def _answer(farmer: Farmer, topic: Topic) -> None:
    if st.session_state.get("answering") != topic.id:
        if st.button(_("Write an answer"), key=f"answer-{topic.id}"):
            st.session_state["answering"] = topic.id
            st.rerun()
        return
    form = st.empty()
    with form.form("post", border=False):
        name = st.text_input(_("Your name (optional)"), max_chars=MAX_NAME)
        text = st.text_area(_("Your answer"), max_chars=MAX_TEXT)
        sent = st.form_submit_button(_("Send"), type="primary")
    if sent and text.strip():
        with explaining():
            farmer.post(topic.id, name.strip() or _("A farmer"), text)
            del st.session_state["answering"]
            with form:
                show(
                    note(_("Thank you. Your answer will show once an expert has read it."), "good")
                )
