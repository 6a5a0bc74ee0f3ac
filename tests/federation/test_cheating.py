"""What members do when the coordinator does not follow the protocol."""

from itertools import combinations

import numpy as np
import pytest

from secure_fl.aggregation.fixed_point import CorruptSumError
from secure_fl.aggregation.totals import MaskedTotal
from secure_fl.federation import masking
from secure_fl.federation.charter import Charter
from secure_fl.federation.identity import Identity
from secure_fl.federation.messages import Code, Invite, OpenRequest, Release, SignedHello, Upload
from secure_fl.federation.outcome import write_tensors
from tests.federation.toy import BACKBONE, CROPS, Federation, refused


def at_upload(size=5, **options):
    federation = Federation(size, count=5, **options)
    federation.begin()
    federation.reach("upload")
    return federation, federation.pending("m001")


def uploads(federation, request):
    return {name: federation.ask(name, request) for name in request.members}


def opening(request, sent, name):
    boxes = {sender: up.boxes[name] for sender, up in sent.items() if name in up.boxes}
    return OpenRequest(plan=request.plan, step=request.step, attempt=request.attempt, boxes=boxes)


def releases(federation, request, sent, names):
    answers = {name: federation.ask(name, opening(request, sent, name)) for name in names}
    return {name: each for name, each in answers.items() if isinstance(each, Release)}


def unmask(federation, sent, released, names=None):
    encoding = federation.plan.encoding(federation.coordinator.recipe.steps[0])
    total = MaskedTotal(encoding.length)
    for name in names or sent:
        total.add(sent[name].vector)
    commitments = {name: upload.commitment for name, upload in sent.items()}
    total.correct(masking.correction(released, commitments, encoding.length))
    return encoding.decode(total.lanes)["tally"].tolist()


@pytest.mark.parametrize(
    ("colluders", "cohort", "threshold"), [(1, 3, 3), (1, 5, 4), (1, 10, 6), (3, 10, 7), (2, 3, 4)]
)
def test_thresholds(colluders, cohort, threshold):
    assert Federation(3, colluders=colluders).charter.threshold(cohort) == threshold


def test_only_the_whole_sum_opens():
    federation, request = at_upload()
    sent = uploads(federation, request)
    released = releases(federation, request, sent, sent)
    assert unmask(federation, sent, released) == federation.expected(sent)
    for size in range(1, 5):
        for some in combinations(sent, size):
            with pytest.raises(CorruptSumError, match="did not cancel"):
                unmask(federation, sent, released, some)
    with pytest.raises(CorruptSumError, match="wrong share"):
        unmask(federation, sent, dict(list(released.items())[:3]))


@pytest.mark.parametrize(
    "change",
    [
        {"broadcast": write_tensors({"steer": np.ones(1)})},
        {"members": ("m001", "m002", "m003", "m004")},
        {"attempt": 1},
    ],
)
def test_members_shown_different_things_release_nothing(change):
    federation, request = at_upload()
    shown = dict.fromkeys(request.members, request) | {"m001": request.replace(**change)}
    sent = {name: federation.ask(name, each) for name, each in shown.items()}
    assert all(isinstance(upload, Upload) for upload in sent.values())
    for name, each in shown.items():
        assert federation.ask(name, opening(each, sent, name)) == refused(Code.RULES)


def test_no_state_steers_an_exact_sum():
    federation, request = at_upload()
    request = request.replace(broadcast=write_tensors({"steer": np.full(1, 1000.0)}))
    sent = uploads(federation, request)
    released = releases(federation, request, sent, sent)
    assert unmask(federation, sent, released) == federation.expected(sent)


@pytest.mark.parametrize("victim", [0, 1])
def test_an_altered_hello_is_refused(victim):
    federation, request = at_upload()
    roster = list(request.roster)
    hello = roster[victim].hello.replace(key=Identity.generate().public)
    for signature in (roster[victim].signature, Identity.generate().sign("hello", b"")):
        roster[victim] = roster[victim].replace(hello=hello, signature=signature)
        assert federation.ask("m001", request.replace(roster=tuple(roster))) == refused(Code.RULES)


def test_a_hello_from_another_run_or_twice_over_is_refused():
    federation, old = at_upload()
    federation.begin()
    federation.reach("upload")
    new = federation.pending("m001")
    for roster in ((*new.roster[:4], old.roster[4]), (*new.roster[:4], new.roster[3])):
        request = new.replace(roster=roster, members=new.members[:4])
        assert federation.ask("m001", request) == refused(Code.RULES)
    assert federation.ask("m001", old) == refused(Code.STALE)


def test_the_cohort_cannot_shrink_to_lower_the_threshold():
    federation, request = at_upload()
    federation.ask("m001", request)
    smaller = request.replace(roster=request.roster[:3], members=request.members[:3], attempt=1)
    assert federation.ask("m001", smaller) == refused(Code.RULES)


@pytest.mark.parametrize(
    "change",
    [
        {"members": ("m001", "m002", "m003")},
        {"members": ("m001", "m001", "m002", "m003")},
        {"members": ("m001", "m002", "m003", "stranger")},
        {"members": ("m002", "m003", "m004", "m005")},
        {"step": 2},
    ],
)
def test_a_sum_outside_the_rules_is_refused(change):
    federation, request = at_upload()
    assert federation.ask("m001", request.replace(**change)) == refused(Code.RULES)


def test_a_reflected_or_missing_box_releases_nothing():
    federation, request = at_upload()
    sent = uploads(federation, request)
    honest = opening(request, sent, "m001")
    reflected = honest.boxes | {"m002": sent["m001"].boxes["m002"]}
    missing = {name: box for name, box in honest.boxes.items() if name != "m002"}
    for boxes in (reflected, missing):
        assert federation.ask("m001", honest.replace(boxes=boxes)) == refused(Code.RULES)
    assert isinstance(federation.ask("m001", honest), Release)


def test_a_late_upload_stays_masked():
    federation, first = at_upload()
    late = uploads(federation, first)
    second = first.replace(attempt=1, members=first.members[:4])
    sent = uploads(federation, second)
    assert unmask(federation, sent, releases(federation, second, sent, sent))
    assert list(releases(federation, first, late, late)) == ["m005"]  # one share of the four


def test_a_step_takes_no_attempt_after_its_release():
    federation, request = at_upload()
    releases(federation, request, uploads(federation, request), ["m001"])
    federation.restart("m001")
    assert federation.ask("m001", request.replace(attempt=1)) == refused(Code.STALE)


class Lax(Charter):
    def threshold(self, cohort):
        return super().threshold(cohort) - 1


def opens_two_attempts(size, charter):
    """Have some members release for one attempt and the rest for the next. m001 colludes."""
    for count in range(1, size):
        federation, first = at_upload(size, charter=charter)
        needed, sent = federation.charter.threshold(size), uploads(federation, first)
        memory = dict(federation.stores["m001"])
        early = releases(federation, first, sent, federation.names[:count])
        federation.stores["m001"] = memory
        federation.restart("m001")
        second = first.replace(attempt=1, members=("m001", *federation.names[count:]))
        again = uploads(federation, second)
        if len(early) >= needed and all(isinstance(each, Upload) for each in again.values()):
            late = releases(federation, second, again, again)
            assert unmask(federation, sent, early) == federation.expected(sent)
            assert unmask(federation, again, late) == federation.expected(again)
            return True
    return False


@pytest.mark.parametrize("size", [5, 6, 7, 10])
def test_two_attempts_never_both_open_unless_the_threshold_is_lowered(size):
    assert not opens_two_attempts(size, Charter)
    assert opens_two_attempts(size, Lax)


@pytest.mark.parametrize(
    "change",
    [
        {"backbone": BACKBONE.replace(weights="f" * 64)},
        {"rival": BACKBONE.replace(weights="f" * 64)},
        {"crops": (CROPS[0].replace(classes=("rust",)),)},
        {"max_photos": 61},
        {"max_photos": 50_001},
    ],
)
def test_a_plan_outside_the_charter_is_refused(change):
    federation = Federation(3)
    federation.begin()
    invite = federation.pending("m001")
    plan = invite.plan.replace(settings=invite.plan.settings.replace(**change))
    assert federation.ask("m001", invite.replace(plan=plan)) == refused(Code.PLAN)
    assert federation.ask("m001", invite.replace(charter=bytes(32))) == refused(Code.CHARTER)


def test_a_run_that_was_left_cannot_be_joined_again():
    federation, _ = at_upload()
    old = Invite(charter=federation.charter.digest(), plan=federation.plan)
    federation.begin()
    federation.exchange()
    assert federation.ask("m001", old) == refused(Code.STALE)
    assert federation.complete()["tally 0"] == federation.expected(federation.names)


def test_a_key_of_low_order_is_refused():
    federation, request = at_upload()
    hello = request.roster[4].hello.replace(key=bytes(32))
    signature = federation.identities["m005"].sign("hello", hello.to_bytes())
    roster = (*request.roster[:4], SignedHello(hello=hello, signature=signature))
    assert federation.ask("m001", request.replace(roster=roster)) == refused(Code.RULES)
