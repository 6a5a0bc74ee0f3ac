import io
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from secure_fl.models.diagnosis import Diagnoser
from secure_fl.models.model import Model
from services.calls import Refused
from services.clinic.client import Farmer
from services.clinic.doctor import Doctor
from services.clinic.schema import MAX_BODY, MAX_PHOTO_BYTES
from tests.services.clinic.kit import dark, jpeg, leaf, model_of


def test_the_answer_is_the_librarys_and_never_changes(farmer, drawn):
    photo = leaf(drawn, "rust").read_bytes()
    own = Diagnoser(Model.load(model_of(drawn))).diagnose(photo)
    answer = farmer.diagnose([photo])
    assert (answer.label, answer.confidence) == ("rust", pytest.approx(own.confidence))
    assert [part.flagged for part in answer.photos[0].segments] == [s.flagged for s in own.segments]
    farmer.diagnose([dark()])
    assert farmer.diagnose([photo]) == answer


@pytest.mark.parametrize(("size", "segments"), [((400, 400), 4), ((300, 600), 6)])
def test_a_photo_is_cut_by_its_shape(farmer, drawn, size, segments):
    with Image.open(leaf(drawn, "rust")) as image:
        assert len(farmer.diagnose([jpeg(image.resize(size))]).photos[0].segments) == segments


def test_a_dark_photo_gets_no_label_and_no_say(farmer, drawn):
    alone = farmer.diagnose([dark()])
    assert (alone.label, alone.abstained, alone.reason) == (None, True, "dark")
    both = farmer.diagnose([dark(), leaf(drawn, "rust").read_bytes()])
    assert (both.label, [photo.reason for photo in both.photos]) == ("rust", ["dark", None])


def test_a_diagnosis_writes_nothing(farmer, tmp_path, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    large = jpeg(Image.frombytes("RGB", (1500, 1500), os.urandom(1500 * 1500 * 3)))
    assert len(large) > 2**21  # past the size at which Starlette starts a temporary file
    before = files()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "no temporary folder"))
    farmer.diagnose([large])
    assert files() == before


@pytest.mark.parametrize(
    ("photos", "crop", "status", "words"),
    [
        ([b"not a photo"], None, 400, "not a JPEG"),
        ([b""], None, 400, "Can't use this photo"),
        ([dark()[:700]], None, 400, "damaged"),
        ([], None, 422, "photos"),
        ([dark()] * 6, None, 413, "at most 5"),
        ([dark()], "mango", 400, "no crop"),
    ],
    ids=["text", "empty", "cut", "none", "many", "crop"],
)
def test_bad_input_gets_one_line(farmer, photos, crop, status, words):
    with pytest.raises(Refused, match=words) as refusal:
        farmer.diagnose(photos, crop)
    assert refusal.value.status == status


def test_uploads_and_posts_have_size_limits(farmer, ask):
    with pytest.raises(Refused, match="over 30 MB"):
        farmer.diagnose([bytes(MAX_PHOTO_BYTES + 1)])
    declared = {"Content-Length": str(MAX_BODY + 1)}
    assert farmer.http.post("/v1/diagnosis", headers=declared).status_code == 413
    with pytest.raises(Refused, match="at most 2000"):
        ask().reply("x" * 2001)


def test_posts_have_a_rate_limit_for_each_address(farmer, visit):
    def status(caller):
        with pytest.raises(Refused) as refusal:
            caller.post(1, "name", "text")
        return refusal.value.status

    assert [status(farmer) for _ in range(61)] == [404] * 60 + [429]
    assert status(Farmer(visit("192.0.2.8"))) == 404


def test_every_upload_counts_toward_a_rate_limit(farmer):
    statuses = [farmer.http.put("/_stcore/upload_file/a/b").status_code for _ in range(301)]
    assert statuses == [404] * 300 + [429]


def test_twenty_farmers_at_once_each_get_their_own(farmer, drawn):
    labels = ["rust", "healthy", "leaf_spot", "rust"] * 5
    photos = [leaf(drawn, label).read_bytes() for label in labels]

    def visit(number):
        answer = farmer.diagnose([photos[number]])
        key = farmer.open_case([photos[number]], review=True, question=str(number))
        return answer.label, Farmer(farmer.http, key).case().messages[0].text

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(visit, range(20))) == [(x, str(n)) for n, x in enumerate(labels)]


def test_without_a_model_it_says_so(clinic, farmer):
    clinic.doctor = Doctor()
    assert not farmer.about().ready
    with pytest.raises(Refused, match="not ready"):
        farmer.diagnose([dark()])


def test_the_documented_request(farmer, drawn):
    photo = io.BytesIO(leaf(drawn, "healthy").read_bytes())
    answer = farmer.http.post("/v1/diagnosis", files={"photos": photo}).json()
    assert (answer["label"], answer["healthy"], answer["abstained"]) == ("healthy", True, False)
    assert farmer.http.get("/v1/diagnosis").status_code == 404
