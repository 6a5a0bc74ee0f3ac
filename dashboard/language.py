"""The language of this visitor."""

import streamlit as st

from services.clinic.languages import LANGUAGES, Language, negotiate, translate


def language() -> Language:
    """The one they chose, or else their browser's."""
    chosen: Language | None = st.session_state.get("language")
    return chosen or negotiate(st.context.headers.get("Accept-Language", ""))


def _(message: str) -> str:
    return translate(message, language())


def choose_language() -> None:
    def keep() -> None:
        st.session_state["language"] = st.session_state["languages"]

    st.pills(
        "Language",
        list(LANGUAGES),
        default=language(),
        required=True,
        format_func=LANGUAGES.__getitem__,
        key="languages",
        on_change=keep,
        label_visibility="collapsed",
    )
