"""HTML in which other people's words stay text."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Literal

import streamlit as st
from babel.dates import format_date, format_timedelta
from markupsafe import Markup

from dashboard.language import _
from secure_fl.errors import SecureFLError

Tone = Literal["good", "warn", "bad", "quiet"]


def tag(name: str, *children: object, css: str = "", **attributes: object) -> Markup:
    """An element. Children and attributes are escaped unless they are elements themselves."""
    named = {"class": css} | {key.replace("_", "-"): value for key, value in attributes.items()}
    given = Markup().join(Markup(' {}="{}"').format(*pair) for pair in named.items() if pair[1])
    inside = Markup().join(str(c) if not isinstance(c, str) else c for c in children)
    end = Markup() if name in ("img", "input") else Markup("</{}>").format(name)
    return Markup("<{}{}>{}{}").format(name, given, inside, end)


def div(css: str, *children: object, **attributes: object) -> Markup:
    return tag("div", *children, css=css, **attributes)


def show(*children: object) -> None:
    st.html(div("own", *children))


def heading(title: str, lead: str = "") -> None:
    show(tag("h1", title), tag("p", lead, css="lead") if lead else "")


def section(title: str, lead: str = "") -> None:
    show(tag("h2", title), small(lead) if lead else "")


def small(*text: str) -> Markup:
    return tag("p", *text, css="small")


def badge(text: str, tone: Tone = "quiet") -> Markup:
    return tag("span", text, css=f"badge {tone}")


def note(text: str, tone: Tone = "quiet") -> Markup:
    return div(f"note {tone}", text, role="alert" if tone == "bad" else "status")


def icon(name: str) -> Markup:
    """One of those in icons.css."""
    return tag("i", css=f"icon {name}")


def bar(share: float, css: str = "") -> Markup:
    return div(f"bar {css}", div("", style=f"width:{min(max(share, 0), 1):.1%}"))


def image(file: bytes, alt: str, kind: str = "jpeg") -> Markup:
    """Inline, so that a private photo has no address of its own."""
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(file).decode()}", alt=alt)


def table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    top = tag("tr", *(tag("th", cell) for cell in head))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return div("scroll", tag("table", top, *body))


def copyable(text: str, label: str) -> Markup:
    field = tag("input", value=text, readonly=True, aria_label=label)
    return div("copy", field, tag("button", label, css="button", data_copy=True))


def plain(text: str) -> str:
    """For a widget's label, which is Markdown. The joiner stops links and shortcodes forming."""
    return re.sub(r"[!-/:-@\[-`{-~]", "\\\\\\g<0>\u2060", " ".join(text.split()))


def percent(share: float) -> str:
    """A model's estimate, which is never quite certain."""
    return f"{min(max(share, 0.01), 0.99):.0%}"


def day(moment: datetime, language: str = "en") -> str:
    local = moment - timedelta(minutes=st.context.timezone_offset or 0)
    return str(format_date(local, "long", locale=language))


def ago(moment: datetime, language: str = "en") -> str:
    passed = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)
    passed = min(passed, timedelta(minutes=-1))
    return str(format_timedelta(passed, granularity="minute", add_direction=True, locale=language))


def run_script(code: str, mark: object = "") -> None:
    """Our own code, never a visitor's words. It runs again only if it or its mark changes."""
    st.html(tag("script", Markup(code), data_mark=mark), unsafe_allow_javascript=True)


def scroll_to_top(mark: object) -> None:
    """Once for each new mark: an answer appears above the button that asked for it."""
    run_script("document.querySelector('.stMain').scrollTo(0, 0)", mark)


@contextmanager
def explaining() -> Iterator[None]:
    """Show a refusal where it happened, and go on with the page."""
    try:
        yield
    except SecureFLError as error:
        show(note(_(str(error)), "bad"))


def on_error(_error: Exception) -> bool:
    """Streamlit has logged it. True keeps its own report off the page."""
    show(note(_("Something went wrong. Reload the page and try again."), "bad"))
    return True
