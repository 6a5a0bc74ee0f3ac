"""Signing in. The API checks the token on every call: hiding a page protects nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from dashboard.markup import explaining, heading, run_script
from services.calls import Refused


def safe_token(text: str) -> str:
    """A cookie or an address may hold anything, and a header may not."""
    return text if re.fullmatch(r"[\w.=-]{1,500}", text, re.ASCII) else "none"


@dataclass(frozen=True)
class Pass:
    """A token, kept in a cookie so that reloading the page doesn't sign anyone out."""

    name: str

    @property
    def token(self) -> str:
        return safe_token(st.session_state.get(self.name, st.context.cookies.get(self.name, "")))

    def opens(self, ask: Callable[[], object]) -> bool:
        """Whether the API answers this call, which uses the token."""
        if self.name in st.session_state:
            run_script(f"keepToken('{self.name}', '{self.token}')")
        try:
            ask()
        except Refused as refusal:
            if refusal.status == 401:
                return False
            raise
        return True

    def keep(self, token: str) -> None:
        st.session_state[self.name] = token
        st.rerun()

    def form(self, lead: str, sign_in: Callable[[str, str], str], *, named: bool) -> None:
        with st.container(key="narrow"):
            heading("Sign in", lead)
            with st.form("sign-in", border=False):
                name = st.text_input("Name", autocomplete="username") if named else ""
                password = st.text_input(
                    "Password", type="password", autocomplete="current-password"
                )
                if st.form_submit_button("Sign in", type="primary"):
                    with explaining():
                        self.keep(sign_in(name, password))
