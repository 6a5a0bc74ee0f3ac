from html.parser import HTMLParser
from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from dashboard.answer import REASONS, advice_card, verdict
from dashboard.markup import table, tag
from dashboard.training.results import matrix
from secure_fl.models.diagnosis import Reason
from secure_fl.training.report import Metrics
from services.clinic.schema import Advice, Answer

texts = st.text(st.sampled_from("<>&\"'{}%/= ab;#"), min_size=1)
ELEMENT = "<u onclick=x>{0}</u>"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(str(html))

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@given(texts)
def test_text_stays_text_in_children_and_attributes(text):
    parsed = Parsed(tag("p", text, tag("b", text), title=text))
    assert (parsed.tags, parsed.text) == ([("p", {"title": text}), ("b", {})], text * 2)


def test_names_of_classes_crops_and_people_stay_text():
    names = dict.fromkeys(("crop", "label", "likeliest"), ELEMENT)
    flags = dict.fromkeys(("healthy", "abstained", "drawn"), False)
    answer = Answer(confidence=0.8, reason=None, photos=[], **names, **flags)
    words = dict.fromkeys(("title", "symptoms", "prevention", "expert"), ELEMENT)
    for html in (
        verdict(answer, None, "pt"),
        advice_card(Advice(language="en", **words), False, "en"),
        matrix(Metrics(classes=(ELEMENT,), confusion=((1,),))),
        table([ELEMENT], [[ELEMENT]]),
    ):
        parsed = Parsed(html)
        assert ELEMENT in parsed.text and "u" not in dict(parsed.tags)


def test_every_reason_to_abstain_has_words():
    assert set(REASONS) == {word for part in get_args(Reason) for word in get_args(part)}
