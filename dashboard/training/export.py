"""Tables as downloads."""

import streamlit as st

from services.spreadsheet import Rows, to_csv


def download(name: str, rows: Rows) -> None:
    if st.session_state.get("drawn"):
        name = f"drawn-leaves-{name}"
    st.download_button("Download as CSV", to_csv(rows), name, "text/csv", on_click="ignore")
