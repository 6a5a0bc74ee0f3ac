"""The farmers' languages, from the gettext catalogues in `locale/`."""

from functools import cache
from pathlib import Path
from typing import Literal

from babel.messages.pofile import read_po

Language = Literal["en", "pt", "hi", "bn", "sw"]
LANGUAGES: dict[Language, str] = {
    "en": "English",
    "pt": "Português",
    "hi": "हिन्दी",
    "bn": "বাংলা",
    "sw": "Kiswahili",
}
CATALOGUES = Path(__file__).with_name("locale")


def N_(message: str) -> str:
    """Mark a message for the catalogues. It is translated where it is shown."""
    return message


def translate(message: str, language: Language) -> str:
    return _catalogue(language).get(message, message)


def negotiate(accept_language: str) -> Language:
    """The first of the browser's languages that we speak. Browsers list them best first."""
    wanted = (tag.split(";")[0].split("-")[0].strip() for tag in accept_language.lower().split(","))
    return next((known for tag in wanted for known in LANGUAGES if known == tag), "en")


@cache
def _catalogue(language: Language) -> dict[str, str]:
    if language == "en":
        return {}
    with (CATALOGUES / f"{language}.po").open("rb") as file:
        return {
            str(message.id): str(message.string)
            for message in read_po(file)
            if message.id and message.string and not message.fuzzy
        }
