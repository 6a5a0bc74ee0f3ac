import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.comparison.selectors import Point, Preference, choose, fits, losses

LEAN, QUICK, BEST = Point(1, 30, 0.90), Point(3, 10, 0.95), Point(5, 50, 1.0)
THREE = [LEAN, QUICK, BEST]


def test_the_loss_is_the_weighted_mean_of_scaled_costs():
    assert losses(THREE, (1, 1, 1)) == pytest.approx([1.5 / 3, 1 / 3, 2 / 3])
    assert losses(THREE, (2, 0, 6)) == pytest.approx([0.75, 0.5, 0.25])


def test_each_selector_has_its_own_answer():
    assert choose(THREE, Preference()) == (1, 2, 0)


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_wh": 3}, 1),
        ({"max_wh": 2.9}, 0),
        ({"max_seconds": 49}, 1),
        ({"max_wh": 2, "max_seconds": 20}, None),
        ({"max_seconds": 0}, None),
    ],
)
def test_both_limits_bind(limits, expected):
    assert choose(THREE, Preference(**limits)).constrained == expected


def test_equal_and_zero_values_divide_nothing_by_zero():
    same = [Point(0, 0, 0.9)] * 2
    assert losses(same, (1, 1, 1)) == [0, 0]
    assert choose(same, Preference()) == (0, 0, 0)


SMALL = st.integers(1, 5)


@given(
    st.lists(st.builds(Point, SMALL, SMALL, SMALL.map(lambda x: x / 5)), min_size=1),
    st.tuples(*[st.integers(0, 3)] * 3).filter(any),
    SMALL,
)
def test_no_choice_is_beaten_at_everything(points, weights, limit):
    preference = Preference(weights=weights, max_wh=limit)
    chosen = choose(points, preference)
    assert (chosen.constrained is None) == (not any(fits(p, preference) for p in points))
    for best in (points[place] for place in chosen if place is not None):
        assert not any(
            p != best and p.watt_hours <= best.watt_hours and p.seconds <= best.seconds
            for p in points
            if p.f1 >= best.f1
        )
