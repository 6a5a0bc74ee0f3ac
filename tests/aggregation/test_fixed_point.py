import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.aggregation.fixed_point import (
    CHECK_LANES,
    Block,
    CorruptSumError,
    FixedPoint,
    RangeError,
)


def summed(encoding, rows):
    lanes = [encoding.encode({"x": np.array(row)}) for row in rows]
    return encoding.decode(np.sum(lanes, axis=0, dtype=np.uint32))["x"]


@given(
    members=st.sampled_from([2, 3, 4, 5, 64, 100, 128, 129]),
    bound=st.floats(1e-6, 1e9),
    bits=st.integers(1, 44),
    seed=st.integers(0, 99),
)
def test_a_sum_is_within_the_resolution_and_never_wraps(members, bound, bits, seed):
    resolution = bound / 2**bits
    rows = np.random.default_rng(seed).uniform(-bound, bound, (members, 6))
    rows[:, 0], rows[:, 1] = bound, -bound
    total = summed(FixedPoint({"x": Block((6,), bound, resolution)}, members), rows)
    exact = rows.astype(np.longdouble).sum(axis=0)
    assert np.abs(total - exact).max() <= members * resolution * 0.51


@given(st.integers(1, 2**45), st.integers(2, 100))
def test_counts_are_exact(bound, members):
    total = summed(FixedPoint({"x": Block((3,), bound)}, members), [[bound, -bound, 1]] * members)
    assert total.tolist() == [members * bound, -members * bound, members]


def test_a_second_lane_is_taken_only_when_needed():
    def lanes(bound):
        return FixedPoint({"x": Block((10,), bound, 2**-16)}, 5).length - CHECK_LANES

    assert (lanes(6553), lanes(6554)) == (10, 20)


@pytest.mark.parametrize("row", [[np.nan, 0], [0, np.inf], [-np.inf, 0], [0, 1.001], [-2, 0], [0]])
def test_values_outside_the_plan_are_refused(row):
    with pytest.raises(RangeError):
        FixedPoint({"x": Block((2,), 1)}, 3).encode({"x": np.array(row)})


def test_a_bound_past_two_lanes_is_refused():
    with pytest.raises(RangeError):
        FixedPoint({"x": Block((1,), 2**60)}, 3)


def test_a_members_noise_spans_at_least_sixteen_units():
    encoding = FixedPoint({"x": Block((1,), 1e6, noise=1.0)}, 100)
    share = 1 / np.sqrt(100)
    assert summed(encoding, [[share / 16]]) == pytest.approx(share / 16, rel=0.5)


def test_a_mask_that_did_not_cancel_is_caught():
    encoding = FixedPoint({"x": Block((2,), 1)}, 3)
    with pytest.raises(CorruptSumError):
        encoding.decode(encoding.encode({"x": np.zeros(2)}) + 1)
