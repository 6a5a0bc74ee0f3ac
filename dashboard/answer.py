"""A diagnosis in plain words and pictures, for farmers and experts alike."""

from collections.abc import Iterable, Sequence
from functools import partial

from markupsafe import Markup

from dashboard.markup import ago, badge, bar, div, icon, image, percent, small, tag
from services.clinic.advice import crop_name
from services.clinic.languages import N_, Language, translate
from services.clinic.schema import Advice, Answer, Message, Reading

REASONS = {
    "dark": (N_("The photo is too dark."), N_("Take it again in daylight.")),
    "blurred": (
        N_("The photo is blurred."),
        N_("Hold the phone still, tap the leaf to focus, and take it again."),
    ),
    "unfamiliar": (
        N_("This does not look like a leaf that I know."),
        N_("Fill the photo with one leaf. If it is another crop or disease, ask an expert."),
    ),
    "unsure": (
        N_("It could be more than one thing."),
        N_("Add a photo of another leaf, or ask an expert."),
    ),
}


def title(label: str, advice: Advice | None) -> str:
    return advice.title if advice else label.replace("_", " ")


def marks(crop: str, drawn: bool, language: Language) -> Markup:
    return div(
        "row",
        badge(crop_name(crop, language)) if crop else "",
        badge(translate(N_("Trained on drawn leaves"), language), "warn") if drawn else "",
    )


def verdict(answer: Answer, advice: Advice | None, language: Language) -> Markup:
    _ = partial(translate, language=language)
    if answer.label is None:
        why, remedy = REASONS[answer.reason or "unsure"]
        words = tag("h1", _("Not sure")), tag("h3", _(why)), tag("p", _(remedy))
        return div("card verdict warn", *words, marks("", answer.drawn, language), role="status")
    sure = answer.confidence
    how = _("Very likely") if sure >= 0.9 else _("Likely") if sure >= 0.7 else _("Possibly")
    return div(
        f"card verdict {'good' if answer.healthy else 'bad'}",
        tag("h1", title(answer.label, advice)),
        div("row spread", tag("b", how), _("{percent} sure").format(percent=percent(sure))),
        bar(sure),
        marks(answer.crop, answer.drawn, language),
        role="status",
    )


def photo(jpeg: bytes, reading: Reading, language: Language) -> Markup:
    """With each segment's chance of symptoms, unless the model could not read the photo."""
    picture = image(jpeg, translate(N_("The plant"), language))
    if reading.reason and not reading.readable:
        return div(
            "", div("photo", picture), small(translate(REASONS[reading.reason][0], language))
        )
    boxes = (
        div(
            "segment flagged" if segment.flagged else "segment",
            tag("span", "! " * segment.flagged, percent(segment.symptom)),
            style=f"inset:{top:.1%} {1 - right:.1%} {1 - bottom:.1%} {left:.1%}",
        )
        for segment in reading.segments
        for left, top, right, bottom in [segment.box]
    )
    return div("", div("photo", picture, *boxes))


def gallery(photos: Sequence[tuple[bytes, Reading]], language: Language) -> list[Markup]:
    """A farmer's photos, and what the numbers on them mean."""
    key = N_("Each number is the chance of symptoms in that part of the photo.")
    grid = div("photos", *(photo(jpeg, reading, language) for jpeg, reading in photos))
    numbered = any(reading.readable for _, reading in photos)
    return [grid, small(translate(key, language))] if numbered else [grid]


def advice_card(advice: Advice | None, healthy: bool, language: Language) -> Markup:
    _ = partial(translate, language=language)
    if advice is None:
        return div("card", _("There is no advice for this yet. Ask an expert."))
    parts = [("search", _("What to look for"), advice.symptoms)]
    parts += [("shield", _("How to prevent disease"), advice.prevention)]
    if not healthy:
        parts += [("talk", _("Treatment"), _("Ask an expert before you buy or spray anything."))]
    source = (
        _("Advice from {name}.").format(name=advice.expert)
        if advice.expert
        else _("A language model wrote this advice. No expert has checked it yet.")
    )
    rows = (
        div("advice", icon(sign), div("", tag("h3", name), tag("p", text, css="said")))
        for sign, name, text in parts
    )
    return div("card", *rows, small(source))


def talk(messages: Iterable[Message], farmer: str, language: Language) -> list[Markup]:
    """`farmer` is what to call the farmer."""
    return [
        div(
            "card message good" if message.expert else "card message quiet mine",
            small(f"{message.expert or farmer} · {ago(message.created, language)}"),
            tag("p", message.text, css="said"),
        )
        for message in messages
    ]
