import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from secure_fl.privacy.clipping import clipped_sum


@pytest.mark.parametrize("limit", [0.3, 1, 100])
def test_equals_forming_and_clipping_each_matrix(limit):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(9, 2, 3)) * rng.random((9, 1, 1)), rng.normal(size=(9, 2, 5))
    matrices = left.mT @ right
    expected = sum(matrix / max(np.linalg.norm(matrix), limit) for matrix in matrices)
    assert clipped_sum(left, right, limit) == pytest.approx(expected)


@given(
    arrays(float, (1, 3, 2), elements=st.floats()), arrays(float, (1, 3, 4), elements=st.floats())
)
def test_any_photo_gives_at_most_one(left, right):
    assert np.linalg.norm(clipped_sum(left, right, 0.3)) <= 1 + 1e-9


def test_views_that_nearly_cancel_cannot_hide_their_length():
    right = np.array([[[1e12, 0], [1e12, 1e3]]])
    assert np.linalg.norm(clipped_sum(np.array([[[1], [-1]]]), right)) <= 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_photo_that_is_not_finite_counts_as_zero(bad):
    right = np.array([[[0.5, 0]], [[bad, 1]]])
    assert clipped_sum(np.ones((2, 1, 1)), right).tolist() == [[0.5, 0]]
