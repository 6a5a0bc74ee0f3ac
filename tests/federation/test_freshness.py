from dataclasses import replace

import pytest

from secure_fl.federation.messages import Code, Upload
from tests.federation.toy import CROPS, Federation, photos, refused, tally


def names(*numbers):
    return [f"m{number:03}" for number in numbers]


def add(federation, numbers, count, crop="bean", label="rust"):
    for name in names(*numbers):
        federation.photos[name] += photos(name, count, crop, label, len(federation.photos[name]))


@pytest.fixture
def trained():
    federation = Federation(6)
    assert federation.train([1, 2, 3])["tally 0"] == federation.expected(names(1, 2, 3))
    return federation


@pytest.mark.parametrize("cohort", [(1, 4, 5), (2, 3, 4, 5), (1, 2, 3, 4)])
def test_an_overlapping_cohort_is_refused(trained, cohort):
    assert trained.train(cohort) is None
    assert trained.coordinator.status.stage == "failed"
    assert "overlap an earlier run's" in trained.coordinator.status.problem


def test_members_refuse_it_themselves(trained):
    trained.begin([1, 2, 3, 4, 5, 6])
    trained.reach("upload")  # three bring new photos
    request = trained.pending("m001").replace(members=tuple(names(1, 2, 3, 4)))
    for name in request.members:
        assert trained.ask(name, request) == refused(Code.RULES)


def test_a_repeat_uses_the_same_photos_while_a_few_new_ones_wait(trained):
    before = trained.expected(names(1, 2, 3))
    add(trained, [1], 10)
    for backbone in ("other", "toy"):
        assert trained.train([1, 2, 3], backbone=backbone)["tally 0"] == before


def test_next_season_passes_with_a_changed_membership(trained):
    add(trained, [2, 3], 50)
    assert trained.train([2, 3, 4])["tally 0"] == trained.expected(names(2, 3, 4))
    assert trained.train([1, 2, 3]) is None


def test_forty_five_new_photos_are_not_enough(trained):
    before = trained.expected(names(1, 2, 3))
    add(trained, [1, 2, 3], 45)
    assert trained.train([1, 2, 3])["tally 0"] == before


def test_retagged_photos_do_not_pass_for_new_ones(trained):
    for name in names(1, 2, 3):
        trained.photos[name] = [replace(p, digest=p.digest[::-1]) for p in trained.photos[name]]
    assert trained.train([1, 2, 3, 4]) is None  # the difference would be the newcomer


def test_a_deleted_photo_ends_the_repeat(trained):
    del trained.photos["m002"][0]
    assert trained.train([1, 2, 3]) is None


def test_a_repeat_waits_for_every_member():
    federation = Federation(5)
    first = federation.train()
    federation.begin()
    federation.reach("upload")
    assert federation.complete(without=["m005"]) is None
    assert federation.complete() == first


def test_a_lone_newcomer_can_join_a_run_with_dp(trained):
    assert trained.train([1, 2, 3, 4], epsilon=1)


def test_an_interrupted_run_costs_nothing():
    federation = Federation(5)
    federation.begin()
    federation.reach("open")
    assert federation.train([1, 2, 3, 4])["tally 0"] == federation.expected(names(1, 2, 3, 4))


def test_a_member_that_missed_the_opening_can_still_repeat():
    federation = Federation(5)
    federation.begin()
    federation.reach("open")
    first = federation.complete(without=["m005"])
    assert federation.train()["tally 0"] == first["tally 0"]


def test_photos_opened_without_their_member_count_as_used():
    """Six members open a sum of ten. The other four must not pass for fresh afterwards."""
    federation = Federation(10)
    federation.begin()
    federation.reach("open")
    assert federation.complete(without=names(7, 8, 9, 10))
    assert federation.train(range(2, 11)) is None  # the difference would be the first member
    assert federation.train([7, 8, 9]) is None


def test_a_crop_that_too_few_hold_is_left_out():
    federation = Federation(5)
    beans = federation.expected(federation.names)
    add(federation, [1, 2], 60, "corn", "blight")
    assert federation.train(crops=CROPS)["tally 0"] == beans
    assert "2 members have enough photos of corn" in federation.coordinator.report.notes[0]


def test_a_dropout_takes_its_crop_out_of_the_retry_and_the_crop_stays_fresh():
    federation = Federation(5)
    beans = federation.expected(names(1, 2, 3, 4))
    add(federation, [3, 4, 5], 10, "corn", "blight")
    federation.begin(crops=CROPS)
    federation.reach("upload")
    assert federation.complete(without=["m005"])["tally 0"] == beans

    corn = [p for held in federation.photos.values() for p in held if p.crop == "corn"]
    assert federation.train(crops=CROPS)["tally 0"] == tally(corn).tolist()


def test_a_crop_cannot_be_repeated_if_other_members_could_have_opened_another_attempt():
    federation = Federation(10)
    add(federation, [1, 2, 3, 4], 10, "corn", "blight")
    federation.begin(crops=CROPS)
    federation.reach("upload")
    first = federation.pending("m001")
    federation.exchange()
    second = first.replace(attempt=1, members=tuple(names(1, 2, 3, 5, 6, 7)))
    assert all(isinstance(federation.ask(name, second), Upload) for name in names(1, 2, 3))
    federation.exchange(without=names(1, 2, 3, 4))
    assert federation.coordinator.status.step == 1
    assert federation.train([1, 2, 3], crops=CROPS[1:]) is None


def test_an_attempt_that_a_crash_kept_from_being_sent_cannot_be_repeated():
    federation = Federation(4)
    federation.begin()
    federation.reach("upload")
    second = federation.pending("m001").replace(attempt=1, members=tuple(names(1, 2, 4)))
    federation.exchange()
    sent = {name: federation.stores[name]["run-trail"] for name in names(1, 4)}
    for name in second.members:
        federation.ask(name, second)
    for name, trail in sent.items():  # m001 crashes before it writes, and m004 colludes
        federation.stores[name]["run-trail"] = trail
    colluder = federation.members["m004"].selector
    lie = colluder.history.release(1)
    federation.exchange(without=["m002"])
    assert federation.coordinator.status.step == 1
    colluder.history = lie
    assert federation.train([1, 2, 4]) is None  # the difference would be m003


def test_a_repeat_is_tied_to_keys_and_not_to_names(trained):
    one, two, three, four = trained.charter.members[:4]
    trained.charter = trained.charter.replace(members=(one, two, three.replace(key=four.key)))
    trained.identities["m003"] = trained.identities["m004"]
    for name in names(1, 2, 3):
        trained.restart(name)
    assert trained.train() is None


def test_a_crop_that_is_not_fresh_stays_out_of_the_later_steps(trained):
    add(trained, [1, 2, 4], 10, "corn", "blight")
    assert not any(trained.train([1, 2, 4], crops=CROPS)["tally 1"])  # the holdout is all beans


def test_photos_changed_in_the_middle_of_a_run_are_refused():
    federation = Federation(3)
    federation.begin()
    federation.reach("upload")
    del federation.photos["m001"][0]
    federation.restart("m001")
    assert federation.ask("m001", federation.pending("m001")) == refused(Code.PHOTOS_CHANGED)
