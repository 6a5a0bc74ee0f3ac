import sys

import numpy as np
import pytest

from secure_fl.aggregation import bfv
from secure_fl.aggregation.fixed_point import Block
from secure_fl.errors import SecureFLError
from secure_fl.federation.cohort import Cohort, Pairs
from secure_fl.federation.encryption import RunKey
from secure_fl.federation.messages import Code, Outcome
from secure_fl.training.recipe import Step
from tests.federation.toy import PLANTED, Federation, Toy, refused

BOUND = 2**31 // 100 - 1


class Extreme(Toy):
    steps = (Step("extremes", {"one": Block((2,), BOUND), "two": Block((2,), 2**45)}, exact=True),)

    def contribute(self, step, broadcast, photos):
        return {"one": np.array([BOUND, -BOUND]), "two": np.array([2**45, 1 - 2**45])}


def encrypted(size=5, recipe=Toy):
    federation = Federation(size, recipe, count=5)
    federation.begin(aggregation="encrypted")
    return federation


def key_of(federation, request):
    cohort = Cohort(federation.charter, federation.plan, request.roster)
    secret = federation.members["m001"].run.joined.secret
    return RunKey(request.key, cohort, Pairs(cohort, "m001", secret))


@pytest.mark.parametrize(
    "aggregation", ["masked", pytest.param("encrypted", marks=pytest.mark.slow)]
)
def test_a_hundred_members_at_the_bounds_sum_exactly(aggregation):
    model = Federation(100, Extreme, count=5).train(aggregation=aggregation)
    assert model["one 0"] == [100 * BOUND, -100 * BOUND]
    assert model["two 0"] == [100 * 2**45, 100 * (1 - 2**45)]


@pytest.mark.parametrize("stage", ["key", "upload", "open", "finish"])
def test_the_member_that_is_asked_first_may_drop_out(stage):
    federation = encrypted()
    federation.reach(stage)
    assert "m001" in federation.coordinator.requests()
    summed = federation.names if stage in ("open", "finish") else federation.names[1:]
    assert federation.complete(without=["m001"])["tally 0"] == federation.expected(summed)


@pytest.mark.parametrize(("aggregation", "readable"), [("masked", True), ("encrypted", False)])
def test_the_coordinator_holds_no_key_and_no_state(aggregation, readable, monkeypatch):
    key = bfv.new_key()
    monkeypatch.setattr(bfv, "new_key", lambda: key)
    federation = Federation(3)
    federation.begin(aggregation=aggregation)
    federation.reach("upload", step=1)
    seen = [*federation.store.values()]
    assert federation.complete()
    seen += federation.traffic
    assert any(PLANTED.to_bytes(8, "little") in data for data in seen) == readable
    assert bool(federation.coordinator.sample.opened) == readable
    assert not any(key[-2000:-1900] in data for data in seen)


def test_the_key_and_one_ciphertext_give_noise():
    class Wide(Toy):
        length = 20_000

    federation = encrypted(3, Wide)
    federation.reach("upload")
    request = federation.pending("m002")
    length = federation.plan.encoding(federation.coordinator.recipe.steps[0]).length
    vector = federation.ask("m002", request).vector
    lanes = key_of(federation, request).bfv.decrypt(vector, length)
    assert np.unpackbits(lanes.view(np.uint8)).reshape(-1, 32).mean(0) == pytest.approx(
        0.5, abs=0.03
    )


def test_a_failed_decryption_ends_the_run():
    federation = encrypted(3)
    federation.reach("upload")
    single = federation.ask("m002", federation.pending("m002")).vector
    federation.reach("finish")
    honest = federation.pending("m001")
    assert federation.ask("m001", honest.replace(total=single)) == refused(Code.ABORTED)
    federation.restart("m001")
    assert federation.ask("m001", honest) == refused(Code.STALE)


def test_a_step_is_decrypted_once():
    federation = encrypted(3)
    federation.reach("finish")
    honest = federation.pending("m001")
    assert isinstance(federation.ask("m001", honest), Outcome)
    assert federation.ask("m001", honest.replace(total=())) == refused(Code.STALE)


def test_a_sealed_state_fits_its_own_step_only():
    federation = encrypted(3)
    federation.reach("upload")
    plain = federation.pending("m001").broadcast
    federation.reach("upload", step=1)
    request = federation.pending("m001")
    for broadcast in (plain, federation.coordinator._at.outcome.state):
        assert federation.ask("m001", request.replace(broadcast=broadcast)) == refused(Code.RULES)


def test_a_run_that_no_member_can_finish_fails():
    class Broken(Toy):
        def finish(self, step, state, total):
            raise SecureFLError("no")

    federation = encrypted(3, Broken)
    federation.reach("failed")
    assert "could not finish" in federation.coordinator.status.problem


def test_a_run_in_which_no_member_can_make_a_key_fails(monkeypatch):
    federation = encrypted(3)
    federation.reach("key")
    monkeypatch.setitem(sys.modules, "tenseal", None)
    assert federation.complete() is None
    assert "No member could go on" in federation.coordinator.status.problem


def test_a_junk_state_buys_no_second_decryption():
    federation = encrypted(3)
    federation.reach("finish")
    honest = federation.pending("m001")
    assert federation.ask("m001", honest.replace(state=b"junk")) == refused(Code.ABORTED)
    assert federation.ask("m001", honest) == refused(Code.STALE)


def test_without_tenseal_masked_mode_works_and_encrypted_mode_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "tenseal", None)
    assert Federation(3).train()
    with pytest.raises(SecureFLError, match="pip install tenseal"):
        encrypted()


def test_too_many_members_are_refused():
    with pytest.raises(SecureFLError, match="250 members at most"):
        encrypted(251)
