"""Long lists, a page at a time."""

import streamlit as st

from dashboard.markup import scroll_to_top
from services.clinic.schema import PAGE


def page_number(name: str) -> int:
    return int(st.session_state.get(f"page-{name}", 0))


def turn_page(name: str, shown: int, back: str = "Back", more: str = "More") -> None:
    page = page_number(name)
    scroll_to_top((name, page))
    with st.container(horizontal=True):
        for label, step, possible in ((back, -1, page > 0), (more, 1, shown == PAGE)):
            if possible and st.button(label):
                st.session_state[f"page-{name}"] = page + step
                st.rerun()
