import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.aggregation.fixed_point import FixedPoint
from secure_fl.training import averaging
from secure_fl.training.averaging import REACH, advance, size_of, weighted_update
from secure_fl.training.settings import default_max_photos
from tests.models.trained import summed

START = {"large": np.full((4, 3), 8, np.float32), "zeros": np.zeros(5, np.float32)}


def total_of(ends, photos, members=5):
    shapes = {name: values.shape for name, values in START.items()}
    layout = averaging.layout(shapes, members, default_max_photos(members))
    terms = [weighted_update(START, end, count) for end, count in zip(ends, photos, strict=True)]
    return summed(layout, members, terms)


def moved(share):
    return {name: values + share * size_of(values) for name, values in START.items()}


@given(st.lists(st.integers(0, 200_000), min_size=2, max_size=5).filter(any), st.integers(0, 99))
def test_updates_average_by_photo_count(photos, seed):
    shares = np.random.default_rng(seed).uniform(-REACH, REACH, len(photos)).tolist()
    now, velocity = advance(START, {}, total_of(map(moved, np.array(shares) * 0.99), photos), 0)
    rounding = len(photos) * 2.0**-10 / sum(photos)
    for name, values in moved(0.99 * np.average(shares, weights=photos)).items():
        assert now[name] == pytest.approx(values, abs=(rounding + 1e-5) * size_of(START[name]))
    assert velocity == {}


@pytest.mark.parametrize("members", [2, 5, 100, 10_000])
def test_an_update_takes_one_lane_a_value(members):
    layout = averaging.layout({"weights": (1000,)}, members, default_max_photos(members))
    assert FixedPoint(layout, members).length < 1010


def test_an_update_beyond_reach_keeps_its_direction_and_is_counted():
    far = moved(50) | {"zeros": moved(25)["zeros"]}
    total = total_of([far] * 5, [200_000] * 5)
    now, _ = advance(START, {}, total, 0)
    assert total["shortened"] == 5
    assert now["large"] == pytest.approx(moved(REACH)["large"], rel=0.01)
    assert now["zeros"] == pytest.approx(moved(REACH / 2)["zeros"], rel=0.01)


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_an_update_that_is_no_number_counts_as_standing_still(broken):
    total = total_of([moved(1) | {"zeros": moved(broken)["zeros"]}, moved(1)], [10, 10])
    assert total["shortened"] == 1
    assert advance(START, {}, total, 0)[0]["large"] == pytest.approx(moved(0.5)["large"])


def test_momentum_carries_the_last_step_on():
    total = total_of([moved(0.125)], [10])
    first, velocity = advance(START, {}, total, 0.5)
    second, _ = advance(first, velocity, total, 0.5)
    assert (first["large"][0, 0], second["large"][0, 0]) == (9, 10.5)


def test_a_round_without_photos_changes_nothing():
    now, _ = advance(START, {}, total_of([moved(1)], [0]), 0)
    assert all(np.array_equal(now[name], START[name]) for name in START)
