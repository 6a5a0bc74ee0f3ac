"""What to tell a farmer about a class: an expert's words, or else the starter advice."""

from sqlalchemy.orm import Session

from secure_fl.photos.names import key, words
from services.clinic.languages import Language, translate
from services.clinic.schema import Advice, AdviceText
from services.clinic.starter_advice import CROP_NAMES, HEALTHY, STARTERS, Starter
from services.clinic.tables import AdviceRow

_SYNONYMS = {"maize": "corn", "corn(maize)": "corn", "bean": "beans", "tomatoes": "tomato"}


def find(
    session: Session, crop: str, label: str, healthy: bool, language: Language
) -> Advice | None:
    """Words that the farmer can read come first, then an expert's in English."""
    if row := session.get(AdviceRow, (crop, label, language)):
        return Advice.model_validate(row)
    if starter := _starter(crop, label, healthy):
        title, symptoms, prevention = (translate(text, language) for text in starter)
        return Advice(
            title=title, symptoms=symptoms, prevention=prevention, language=language, expert=None
        )
    row = session.get(AdviceRow, (crop, label, "en"))
    return Advice.model_validate(row) if row else None


def write(
    session: Session, crop: str, label: str, language: Language, text: AdviceText, expert: str
) -> None:
    session.merge(
        AdviceRow(crop=crop, label=label, language=language, expert=expert, **text.model_dump())
    )


def crop_name(crop: str, language: Language) -> str:
    return translate(CROP_NAMES.get(_usual(crop), crop), language)


def _starter(crop: str, label: str, healthy: bool) -> Starter | None:
    if healthy:
        return HEALTHY
    crop = _usual(crop)
    fitting = {
        its_crop: starter
        for (its_crop, its_label), starter in STARTERS.items()
        if key(its_label) == key(label) or _without(crop, its_label) == _without(crop, label)
    }
    if not crop:  # a model of one crop may not name it, and the class alone has to do
        return next(iter(fitting.values()), None)
    # The general advice is for annual crops: nobody rotates coffee.
    return fitting.get(crop, fitting.get("")) if crop in CROP_NAMES else None


def _without(crop: str, label: str) -> str:
    """Of beans, "bean rust" and "rust" are one class."""
    return "".join(word for word in words(label).split() if _usual(word) != crop)


def _usual(crop: str) -> str:
    return _SYNONYMS.get(key(crop), key(crop))
