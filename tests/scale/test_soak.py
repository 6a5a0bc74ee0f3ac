import numpy as np
import pytest

from benchmarks.processes import afresh
from tests.scale.soak import MEMBERS, STEP_COST, STEPS, soak

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return afresh(soak, tmp_path_factory.mktemp("soak"))  # it forks, which pytest's threads forbid


def test_the_run_met_kills_and_retries(log):
    assert min(log.kills) > 20
    assert any(attempt and len(names) < MEMBERS for (_, attempt), names in log.members.items())
    assert not log.refusals


def test_each_step_opens_once_to_the_exact_sum(log):
    for step in range(STEPS):
        (attempt,) = log.opened[step]
        expected = sum(log.tallies[name] - step for name in log.members[step, attempt])
        assert log.sums[str(step)] == expected.tolist()


def test_a_request_gets_one_mask_and_no_mask_is_used_twice(log):
    assert {len(masks) for masks in log.masks.values()} == {1}
    assert len(set.union(*log.masks.values())) == len(log.masks) >= 3 * STEPS


def test_ledgers_pay_once_for_each_step_and_never_get_it_back(log):
    for name, history in log.spent.items():
        paid = np.round(np.array(history) / STEP_COST)
        assert (np.diff(paid, axis=0) >= 0).all()
        assert (paid.min(axis=1) >= log.owed[name]).all()
        assert paid.max() <= len(log.asked[name])


def test_memory_is_flat(log):
    growth = np.subtract(log.memory[STEPS - 1], log.memory[STEPS // 2 + 10])
    assert growth.max() < 8e6  # a vector leaked at each step would be 18 MB
