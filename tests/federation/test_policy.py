from dataclasses import replace

import numpy as np
import pytest

from secure_fl.federation.messages import Code
from secure_fl.federation.policy import Policy
from secure_fl.privacy.accounting import cost_of
from secure_fl.privacy.ledger import Ledger
from tests.federation.toy import Federation, Toy, photos, refused, tally


class Wide(Toy):
    length = 100_000


def spent(federation, name):
    return Ledger(federation.stores[name]).spent(federation.photos[name][:60])


def test_gradients_without_dp_wait_for_a_yes():
    federation = Federation(3)
    coordinator = federation.begin(recipe="head")
    assert federation.complete() is None
    assert set(coordinator.status.waiting_for.values()) == {Code.APPROVAL}
    federation.allow(approved=[federation.plan.digest()])
    assert federation.complete()
    assert federation.train(recipe="head") is None


def test_a_member_that_demands_dp_sits_out_other_runs():
    federation = Federation(4)
    federation.members["m004"].policy = Policy(require_dp=True)
    assert federation.train()["tally 0"] == federation.expected(federation.names[:3])
    assert federation.train(epsilon=1)
    assert federation.coordinator.status.cohort == tuple(federation.names)


@pytest.mark.parametrize("aggregation", ["masked", "encrypted"])
@pytest.mark.parametrize(("gone", "trust_nobody"), [(0, False), (2, False), (2, True)])
def test_the_opened_noise_is_what_the_accounting_assumes(gone, trust_nobody, aggregation):
    federation = Federation(7, Wide, count=0)
    federation.allow(trust_nobody=trust_nobody)
    federation.begin(epsilon=1, aggregation=aggregation)
    federation.reach("upload")
    noise = np.array(federation.complete(without=federation.names[:gone])["zeros 0"])
    members = 7 - gone
    honest = noise.var() * (members - 1) / members  # a colluder knows its own share
    assert honest == pytest.approx(3.0**2 * (members - 1 if trust_nobody else 1), rel=0.03)


def test_a_step_is_debited_before_the_upload_and_once_whatever_its_attempts():
    federation = Federation(5)
    federation.begin(epsilon=2)
    federation.reach("upload")
    for attempt in range(3):
        federation.ask("m001", federation.pending("m001").replace(attempt=attempt))
        federation.restart("m001")
        assert spent(federation, "m001") == pytest.approx(cost_of(2, 1e-5) / 2)


def test_a_member_that_trusts_nobody_pays_for_each_attempt():
    federation = Federation(5)
    federation.allow(trust_nobody=True)
    federation.begin(epsilon=2)
    federation.reach("upload")
    for attempt in (0, 1, 1, 2):
        federation.ask("m001", federation.pending("m001").replace(attempt=attempt))
    assert spent(federation, "m001") == pytest.approx(3 * cost_of(2, 1e-5) / 2)


def test_malformed_requests_take_no_more_than_the_plan_costs():
    federation = Federation(3)
    federation.begin(epsilon=2)
    federation.reach("upload")
    for step in (0, 1) * 5:
        federation.ask("m001", federation.pending("m001").replace(step=step, broadcast=b"junk"))
    assert spent(federation, "m001") == pytest.approx(cost_of(2, 1e-5))


def test_a_photo_moved_to_another_crop_in_mid_run_sits_out():
    federation = Federation(3)
    federation.begin(epsilon=1)
    federation.reach("upload")
    moved = federation.photos["m001"].pop(0)
    expected = federation.expected(federation.names)
    federation.photos["m001"].append(replace(moved, crop="corn", label="blight"))
    federation.restart("m001")
    assert federation.complete()["tally 0"] == pytest.approx(expected, abs=0.1)


def test_spent_photos_sit_out_and_new_ones_take_part():
    federation = Federation(3)
    assert federation.train(epsilon=7)
    new = {name: photos(name, 70, start=100) for name in federation.names}
    for name in federation.names:
        federation.photos[name] += new[name]
    expected = tally([photo for each in new.values() for photo in each])
    assert federation.train(epsilon=7) is None
    federation.allow(approved=[federation.plan.digest()])
    assert federation.complete()["tally 0"] == pytest.approx(expected, abs=0.1)
    assert spent(federation, "m001") == pytest.approx(cost_of(7, 1e-5))


@pytest.mark.parametrize("order", [{"epsilon": 9}, {"epsilon": 7.9, "delta": 1e-3}])
def test_no_plan_raises_the_budget(order):
    federation = Federation(3)
    federation.begin(**order)
    assert federation.ask("m001", federation.pending("m001")) == refused(Code.APPROVAL)
    federation.allow(approved=[federation.plan.digest()])
    assert federation.complete()["tally 0"] == pytest.approx(np.zeros(8), abs=0.1)
    assert not spent(federation, "m001").any()


def test_under_dp_a_hello_says_nothing_of_the_photos():
    federation = Federation(3)
    federation.train()
    federation.photos["m002"] = []
    federation.begin(epsilon=1)
    federation.reach("upload")
    hellos = [signed.hello for signed in federation.pending("m001").roster]
    assert len({(hello.offers, hello.doubt) for hello in hellos}) == 1


@pytest.mark.parametrize("count", [0, 1])
def test_the_wait_for_a_yes_says_nothing_of_the_photos(count):
    federation = Federation(3)
    federation.photos["m001"] = photos("m001", count)
    assert federation.train(epsilon=7)
    federation.begin(epsilon=7)
    assert federation.ask("m001", federation.pending("m001")) == refused(Code.APPROVAL)
