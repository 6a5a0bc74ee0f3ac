import io
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from PIL import Image

from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan
from secure_fl.storage import StorageError, write_durably
from services.calls import Refused
from services.clinic import training_folder
from services.clinic.client import Farmer
from services.clinic.doctor import Doctor
from services.clinic.schema import PAGE, Consent, Review
from services.clinic.tables import Table
from tests.services.clinic.kit import MARKUP, SECRET, dark, leaf, with_metadata


def label(expert, case, name):
    expert.review(case.id, Review(crop="", label=name, photos=[case.photos[0].id]))


def filed(clinic):
    return sorted(path.parent.name for path in clinic.training.root.rglob("*.jpg"))


def age(clinic, number, days):
    with clinic.cases() as cases:
        case = cases.by_number(number)
        case.updated -= timedelta(days=days)
        case.since -= timedelta(days=days)


def test_the_migrations_make_the_tables(clinic):
    with clinic.database.session() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Table.metadata) == []


def test_a_case_needs_consent_to_review_and_assumes_no_other(ask, expert):
    with pytest.raises(Refused, match="agree"):
        ask(review=False, training=True)
    assert expert.queue() == []
    assert ask().case().consent == Consent(training=False, board=False)


def test_a_key_opens_its_own_case_alone(ask, farmer, clinic):
    first, second = ask(question="first"), ask(question="second")
    assert [one.case().messages[0].text for one in (first, second)] == ["first", "second"]
    for wrong in ("", "1", first.token[:-1], first.token + "a"):
        with pytest.raises(Refused):
            Farmer(farmer.http, wrong).case()
    first.delete_case()
    assert second.case().id == 2
    assert second.token.encode() not in clinic.database.path.read_bytes()


def test_replies_and_retakes_go_both_ways(ask, expert, drawn):
    mine = ask(dark(), question=MARKUP)
    expert.reply(1, "Is it on the old leaves?")
    assert mine.case().status == "answered"
    mine.reply("Yes")
    assert [entry.question for entry in expert.queue()] == ["Yes"]
    expert.ask_for_retake(1)
    expert.reply(1, "The underside, please")
    assert (mine.case().status, expert.queue()) == ("retake", [])
    mine.add_photos([leaf(drawn, "rust").read_bytes()])
    case = expert.case(1)
    assert (case.status, len(case.photos), case.answer.label) == ("waiting", 2, "rust")
    assert [(said.expert, said.text) for said in case.messages] == [
        (None, MARKUP),
        ("expert", "Is it on the old leaves?"),
        (None, "Yes"),
        ("expert", "The underside, please"),
    ]


def test_metadata_is_stripped_on_arrival(ask, expert, clinic, drawn):
    photo = with_metadata(leaf(drawn, "rust"))
    assert photo.count(SECRET.encode()) == 3
    label(expert, ask(photo, training=True).case(), "rust")
    (kept,) = clinic.training.root.rglob("*.jpg")
    assert SECRET.encode() not in clinic.database.path.read_bytes() + kept.read_bytes()
    assert not Image.open(io.BytesIO(kept.read_bytes())).getexif()


def test_training_follows_the_label_and_the_consent(ask, expert, clinic, drawn):
    mine = ask(leaf(drawn, "rust").read_bytes(), dark())
    label(expert, mine.case(), "rust")
    assert filed(clinic) == []
    mine.set_consent(Consent(training=True))
    assert filed(clinic) == ["rust"]  # and not the dark one, which the expert left out
    label(expert, mine.case(), "leaf_spot")
    assert [photo.label for photo in scan(clinic.training.root).photos] == ["leaf_spot"]
    mine.set_consent(Consent())
    assert filed(clinic) == []


def test_consent_without_an_experts_label_trains_nothing(ask, expert, clinic):
    case = ask(training=True).case()
    with pytest.raises(Refused, match="no such class"):
        label(expert, case, "../elsewhere")
    assert filed(clinic) == []


@pytest.mark.parametrize("by_farmer", [True, False])
def test_deleting_leaves_no_trace(by_farmer, ask, expert, clinic):
    mine = ask(question=SECRET, training=True)
    label(expert, mine.case(), "rust")
    pixels = expert.case(1).photos[0].jpeg
    pieces = [pixels[start : start + 64] for start in (1000, 5000, 9000)]
    assert any(piece in clinic.database.path.read_bytes() for piece in pieces)
    mine.delete_case() if by_farmer else expert.delete_case(1)
    left = b"".join(path.read_bytes() for path in clinic.database.path.parent.iterdir())
    assert not any(piece in left for piece in [*pieces, SECRET.encode()])
    assert filed(clinic) == []


def test_a_photo_joins_training_only_once_its_label_is_committed(ask, clinic):
    ask(training=True)
    with pytest.raises(StorageError), clinic.cases() as cases:
        cases.review(cases.by_number(1), Review(crop="", label="rust", photos=[1]), False, "expert")
        raise StorageError("full")
    assert filed(clinic) == []


def test_deleting_finds_what_a_full_disk_or_a_crash_left(ask, expert, clinic, drawn, monkeypatch):
    def room_for_one(path, data):
        if filed(clinic):
            path.with_name(".draft-cut").write_bytes(data[:2000])
            raise StorageError("full")
        write_durably(path, data)

    mine = ask(*(leaf(drawn, "rust", n).read_bytes() for n in (0, 1)), training=True)
    monkeypatch.setattr(training_folder, "write_durably", room_for_one)
    with pytest.raises(Refused, match="full"):
        expert.review(1, Review(crop="", label="rust", photos=[1, 2]))
    assert len(list(clinic.training.root.glob("rust/*"))) == 2
    mine.delete_case()
    assert list(clinic.training.root.glob("rust/*")) == []


def test_deleting_finds_a_photo_that_was_moved_and_spares_the_others(ask, expert, clinic):
    mine, other = ask(training=True), ask(training=True)
    for each in (mine, other):
        label(expert, each.case(), "rust")
    moved = (clinic.training.root / "rust").rename(clinic.training.root / "ferrugem")
    mine.delete_case()
    assert [path.name[:9] for path in moved.iterdir()] == ["clinic-2-"]


@pytest.mark.parametrize(("picked", "hints"), [("beans", ["beans"] * 2), (None, [None] * 2)])
def test_added_photos_keep_the_crop_that_was_picked(picked, hints, ask, monkeypatch):
    examine, seen = Doctor.examine, []

    def as_beans(doctor, photos, crop):
        seen.append(crop)
        return examine(doctor, photos, None).model_copy(update={"crop": "beans"})

    monkeypatch.setattr(Doctor, "examine", as_beans)
    monkeypatch.setattr(Doctor, "crops", (Crop(name="beans", classes=("healthy", "rust")),))
    mine = ask(crop=picked)
    mine.add_photos([dark()])
    assert seen == hints
    monkeypatch.setattr(Doctor, "crops", (Crop(name="corn", classes=("healthy", "rust")),))
    mine.add_photos([dark()])
    assert seen[-1] is None  # a later model lacks it


def test_a_link_lasts_until_the_case_has_been_quiet_too_long(ask, expert, clinic):
    old, recent = ask(question=SECRET, training=True), ask()
    label(expert, old.case(), "rust")
    age(clinic, 1, days=91)
    age(clinic, 2, days=89)
    with pytest.raises(Refused, match="expired"):
        old.case()
    with clinic.cases() as cases:
        cases.expire()
    assert SECRET.encode() not in clinic.database.path.read_bytes()
    assert (recent.case().id, filed(clinic)) == (2, ["rust"])


def test_the_queue_puts_the_most_urgent_first(ask, expert, clinic, drawn):
    ask(leaf(drawn, "healthy").read_bytes())
    ask(leaf(drawn, "rust").read_bytes())
    first, second = expert.queue()
    assert (first.id, second.id) == (2, 1)
    chances = sorted(segment.symptom for segment in first.answer.photos[0].segments)
    assert [cutout.symptom for cutout in first.worst] == chances[:-3:-1]
    age(clinic, 1, days=5)
    assert [entry.id for entry in expert.queue()] == [1, 2]


def test_every_case_and_answer_is_on_some_page(ask, expert, farmer):
    numbers = list(range(1, PAGE + 2))
    for _ in numbers:
        ask(dark(), board=True)
    expert.publish(1, "Spots")
    for number in numbers:
        farmer.post(1, "a", str(number))
    assert [case.id for page in (0, 1) for case in expert.queue(page=page)] == numbers
    assert [post.id for page in (0, 1) for post in expert.posts(page)] == numbers[::-1]
    assert len(expert.posts()) == len(expert.queue()) == PAGE


def test_the_board_needs_consent_and_moderation(ask, expert, farmer):
    mine = ask(question=SECRET)
    with pytest.raises(Refused, match="not agreed"):
        expert.publish(1, "Spots")
    mine.set_consent(Consent(board=True))
    assert farmer.board() == []
    with pytest.raises(Refused, match="no longer"):
        farmer.post(1, "a", "too soon")
    expert.publish(1, "Spots")
    for text in ("kind", "rude"):
        farmer.post(1, "a", text)
    assert farmer.board()[0].posts == []
    rude, kind = expert.posts()
    expert.approve(kind.id)
    expert.remove(rude.id)
    assert [post.text for post in farmer.board()[0].posts] == ["kind"]
    assert SECRET not in farmer.http.get("/v1/board").text
    mine.set_consent(Consent())
    assert (farmer.board(), expert.posts()) == ([], [])
