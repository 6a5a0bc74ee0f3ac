import httpx
import numpy as np
import pytest

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation.identity import Identity, SignatureError
from secure_fl.training.report import Report
from services.calls import Refused, Unreachable
from services.codes import Code
from services.connection import CHUNK
from services.coordinator.catalogue import Catalogue, judge
from services.following import Follower, SignedRelease, download
from tests.services.stack import add_model, make_home, random_model, scored, seat

PRIVATE = {"epsilon": 1.0, "delta": 1e-5}


@pytest.mark.parametrize(
    ("ours", "theirs", "report", "verdict"),
    [
        ({}, {}, scored(9, 0.9), "Published: 90.0%"),
        (PRIVATE, PRIVATE, scored(9, 0.8), "Published"),
        ({}, {}, scored(8, 0.9), "80.0% on the holdout, against the published model's 90.0%"),
        ({}, {}, scored(10), "not measured beside"),
        ({}, {}, Report(rival_accuracy=0), "not measured beside"),
        ({"known": np.array([True, True, False])}, {}, scored(10, 0.5), "classes differ"),
        ({}, PRIVATE, scored(10, 0.5), "privacy mode differs"),
        (PRIVATE, {}, scored(10, 0.5), "privacy mode differs"),
        (PRIVATE | {"epsilon": 8.0}, PRIVATE, scored(10, 0.5), "ε is larger"),
    ],
)
def test_only_a_like_model_that_is_no_worse_is_published_unasked(ours, theirs, report, verdict):
    published, why = judge(random_model(**ours), random_model(**theirs), report)
    assert verdict in why
    assert published == verdict.startswith("Published")


def test_publishing_and_rolling_back(tmp_path):
    home = make_home(tmp_path)
    seat(home)
    catalogue = Catalogue(home)
    for report, published in ((scored(8), 1), (scored(7, 0.8), 1), (scored(9, 0.8), 3)):
        add_model(home, report)
        assert catalogue.published() == published
    assert catalogue.publish(2).published
    assert [catalogue.roll_back().id for _ in range(2)] == [3, 1]
    with pytest.raises(SecureFLError, match="No earlier model"):
        catalogue.roll_back()
    assert [model.published for model in catalogue.models()] == [False, False, True]
    details = [event.detail for event in home.audit() if event.action == "published"]
    assert details == [
        "Model 1, automatically",
        "Model 3, automatically",
        "Model 2, by the operator",
    ]


def test_names_stay_text_in_a_card(tmp_path):
    home = make_home(tmp_path, name="![x](http://a.example) <b>")
    seat(home)
    add_model(home, scored(8))
    card = Catalogue(home).models()[0].card
    assert card.startswith(r"# Model 1 of \!\[x\](http\://a.example) \<b\>")
    assert "| healthy | 10 | 100.0% | 80.0% |" in card


def test_outsiders_get_the_published_model_only_while_it_is_shared(stack, tmp_path):
    seat(stack.home)
    follower = Follower.from_code(stack.home.code())
    stack.home.share(True)
    assert follower.fetch(tmp_path) is None
    data = add_model(stack.home, scored(8))
    add_model(stack.home, scored(5, 0.8), seed=1)
    assert follower.fetch(tmp_path).read_bytes() == data
    assert stack.stranger.get("/v1/models/2/file").status_code == 401
    stack.home.share(False)
    with pytest.raises(Refused, match="does not share its model"):
        follower.fetch(tmp_path)
    with pytest.raises(SecureFLError, match="not the one that made this code"):
        Follower(Code(address=stack.address, pin=bytes(20))).fetch(tmp_path)


def test_a_download_resumes_and_only_what_was_signed_is_kept(stack, tmp_path):
    seat(stack.home)
    data, http, ranges = add_model(stack.home, scored(8)), stack.member("m"), []
    signed = SignedRelease(**http.get("/v1/published").json())
    release = signed.verified(stack.home.anchor)
    for forged in (
        signed.replace(unverified=release.replace(card="Flawless")),
        SignedRelease.sign(release, Identity.generate()),
    ):
        with pytest.raises(SignatureError):
            forged.verified(stack.home.anchor)

    def cut_second(request):
        ranges.append(request.headers["Range"])
        if len(ranges) == 2:
            raise httpx.ReadError("cut", request=request)

    http.event_hooks["request"] = [cut_second]
    with pytest.raises(Unreachable):
        download(http, release, tmp_path / "a")
    assert download(http, release, tmp_path / "a").read_bytes() == data
    assert ranges[1] == ranges[2] == f"bytes={CHUNK}-{2 * CHUNK - 1}"

    stack.home.model_file(1).write_bytes(random_model(1).to_bytes())
    with pytest.raises(FormatError, match="not the one that was signed"):
        download(http, release, tmp_path / "b")
    assert not list((tmp_path / "b").glob("*.safetensors"))


def test_an_unreadable_published_model_stops_no_run(tmp_path):
    home = make_home(tmp_path)
    seat(home)
    add_model(home, scored(8))
    home.model_file(1).write_bytes(b"from another version")
    add_model(home, scored(9))
    assert "can't be read" in Catalogue(home).models()[0].verdict
