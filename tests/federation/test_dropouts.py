import json
import math
from contextlib import suppress
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.federation.messages import Code, Release
from secure_fl.photos.classes import UnknownName
from secure_fl.storage import StorageError
from tests.federation.toy import Federation, Toy, photos, refused


def subsets(names):
    return [gone for size in range(len(names) + 1) for gone in combinations(names, size)]


@pytest.mark.parametrize("stage", ["hello", "upload", "open"])
@pytest.mark.parametrize("size", [3, 4, 5, 6])
def test_any_subset_dropping_gives_the_exact_sum_or_a_clean_wait(size, stage):
    for gone in subsets(Federation(size).names):
        federation = Federation(size, count=5)
        coordinator = federation.begin()
        federation.reach(stage)
        left = [name for name in federation.names if name not in gone]
        model = federation.complete(without=gone)

        needed = 3 if stage == "hello" else {3: 3, 4: 3, 5: 4, 6: 4}[size]
        if len(left) >= needed:
            summed = federation.names if stage == "open" else left
            assert model["tally 0"] == federation.expected(summed)
            assert model["tally 1"] == federation.expected(left, holdout=True)
        else:
            status = coordinator.status
            assert (model, status.stage, set(status.waiting_for)) == (None, stage, set(gone))
            assert status.problem
            assert federation.complete()["tally 0"] == federation.expected(federation.names)


def test_a_retry_masks_again_without_training_again():
    federation = Federation(5)
    federation.begin()
    federation.reach("upload")
    federation.exchange(without=["m005"])
    federation.coordinator.deadline()
    assert federation.coordinator.status.attempt == 1
    federation.exchange()
    assert federation.coordinator.status.stage == "open"
    assert federation.members["m001"].run.recipe.calls == 1


@pytest.mark.parametrize("aggregation", ["masked", "encrypted"])
def test_a_redelivered_request_gets_the_same_bytes_even_after_a_crash(aggregation):
    federation = Federation(3)
    coordinator = federation.begin(aggregation=aggregation)
    while not coordinator.finished:
        for name, request in coordinator.requests().items():
            reply = federation.members[name].handle(request)
            federation.restart(name)
            assert federation.members[name].handle(request) == reply
            coordinator.receive(name, reply)
            coordinator.receive(name, reply)
    assert federation.complete()["tally 0"] == federation.expected(federation.names)


@given(st.lists(st.tuples(st.sampled_from("dlcmx"), st.integers(0, 4)), max_size=60))
def test_crashes_losses_and_replays_in_any_order_leave_the_sum_exact(events):
    federation = Federation(5, count=5)
    federation.begin()
    old = []
    for event, number in events:
        name, coordinator = federation.names[number], federation.coordinator
        if event == "c":
            federation.resume()
        elif event == "m":
            federation.restart(name)
        elif event == "x" and old:
            name, request = old[number % len(old)]
            coordinator.receive(name, federation.members[name].handle(request))
        elif request := coordinator.requests().get(name):
            old.append((name, request))
            reply = federation.members[name].handle(request)
            if event == "d":
                coordinator.receive(name, reply)
    assert federation.complete()["tally 0"] == federation.expected(federation.names)


class Disk(dict):
    room = math.inf  # in writes
    failure = StorageError

    def __setitem__(self, name, value):
        if self.room <= 0:
            raise self.failure
        self.room -= 1
        super().__setitem__(name, value)


@pytest.mark.parametrize("order", [{}, {"epsilon": 1}, {"aggregation": "encrypted"}])
@pytest.mark.parametrize("writes", [1, 2, 3])
def test_a_crash_between_a_members_writes_loses_nothing(writes, order):
    federation = Federation(3, count=5)
    federation.stores["m001"] = disk = Disk(federation.stores["m001"])
    disk.failure = SystemExit
    coordinator = federation.begin(**order)
    for _ in range(8):
        if request := coordinator.requests().get("m001"):
            federation.restart("m001")
            disk.room = writes
            with suppress(SystemExit):
                federation.members["m001"].handle(request)
        disk.room = math.inf
        federation.restart("m001")
        federation.exchange()
    expected = federation.expected(federation.names)
    assert json.loads(coordinator.model)["tally 0"] == pytest.approx(expected, abs=0.1)


def test_a_release_does_not_read_the_upload_back():
    federation = Federation(3, count=5)
    federation.begin()
    federation.reach("open")
    federation.stores["m001"]["run-answer"] = b"unreadable"
    assert isinstance(federation.ask("m001", federation.pending("m001")), Release)


def test_a_member_that_cannot_write_sends_nothing_and_recovers():
    federation = Federation(5)  # enough to go on without it, but it gets until the deadline
    federation.stores["m001"] = disk = Disk(federation.stores["m001"])
    federation.restart("m001")
    coordinator = federation.begin()
    for stage in ("hello", "upload"):
        disk.room = 0
        federation.exchange()
        assert coordinator.status.stage == stage
        assert coordinator.status.waiting_for == {"m001": Code.FAILED}
        disk.room = math.inf
        federation.exchange()
    disk.room = 0
    assert federation.ask("m001", federation.pending("m001")) == refused(Code.FAILED)
    assert federation.complete()["tally 0"] == federation.expected(federation.names)


def test_a_failing_member_is_left_out_and_its_error_text_stays_at_home():
    class Failing(Toy):
        def contribute(self, step, broadcast, photos):
            raise OSError("secret-farm/field 7.jpg")

    federation = Federation(5)
    federation.recipe = Failing
    federation.restart("m002")
    federation.recipe = Toy
    assert federation.train()["tally 0"] == federation.expected(["m001", "m003", "m004", "m005"])
    assert "secret-farm" in str(federation.members["m002"].latest.problem)
    assert not any(b"secret-farm" in message for message in federation.traffic)


def test_a_class_that_the_charter_lacks_has_its_own_code_and_is_waited_for():
    class Unknown(dict):
        def __missing__(self, name):
            raise UnknownName("class", "secret-pest", ["rust"], photos(name, 1)[0])

    federation = Federation(5)
    federation.photos = Unknown(federation.photos)
    own = federation.photos.pop("m002")
    coordinator = federation.begin()
    federation.exchange()
    assert coordinator.status.waiting_for == {"m002": Code.CLASSES}
    assert not any(b"secret-pest" in message for message in federation.traffic)
    federation.photos["m002"] = own
    assert federation.complete()["tally 0"] == federation.expected(federation.names)


def test_a_sum_that_has_had_all_its_attempts_says_so(monkeypatch):
    monkeypatch.setattr("secure_fl.federation.coordinator.MAX_ATTEMPTS", 1)
    federation = Federation(5, count=5)
    federation.begin()
    federation.reach("upload")
    assert federation.complete(without=["m005"]) is None
    assert "all its 1 attempts" in federation.coordinator.status.problem
    assert federation.complete()


@pytest.mark.parametrize(("fraction", "asked"), [(0.1, 6), (0.8, 8), (1, 10)])
def test_a_fraction_of_the_members_is_never_fewer_than_the_threshold(fraction, asked):
    federation = Federation(10, count=5)
    federation.allow(allow_gradients=True)
    federation.begin(recipe="head", tuning={"fraction": fraction})
    federation.reach("upload")
    members = list(federation.coordinator.requests())
    assert len(members) == asked
    assert federation.complete()["tally 0"] == federation.expected(members)


def test_members_known_to_be_offline_are_not_waited_for():
    federation = Federation(5)
    federation.begin()
    federation.reach("open")
    federation.coordinator.absent = {"m003"}
    federation.exchange()
    assert list(federation.coordinator.requests()) == ["m001", "m002", "m004", "m005"]


def test_a_garbled_reply_counts_as_a_dropout():
    federation = Federation(5)
    federation.begin()
    federation.reach("upload")
    federation.coordinator.receive("m005", b"\x00garbage")
    assert federation.coordinator.status.waiting_for["m005"] == Code.MALFORMED
    model = federation.complete(without=["m005"])
    assert model["tally 0"] == federation.expected(federation.names[:4])


def test_silent_members_are_not_swapped_for_each_other_for_ever():
    federation = Federation(6, count=5)
    federation.begin()
    federation.reach("upload")
    federation.exchange(without=["m006"])
    federation.coordinator.deadline()
    assert federation.complete(without=["m004", "m005", "m006"]) is None
    status = federation.coordinator.status
    assert status.attempt <= 6
    assert status.problem == "A sum needs 4 members, and 3 have answered."


def test_a_member_that_comes_back_stands_in_for_one_that_left():
    federation = Federation(5)
    federation.begin()
    federation.reach("upload")
    federation.exchange(without=["m005"])
    federation.coordinator.deadline()
    assert federation.complete(without=["m001"])["tally 0"] == federation.expected(
        federation.names[1:]
    )
