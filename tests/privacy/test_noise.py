import random

import numpy as np
import pytest
import torch
from scipy import stats

from secure_fl.privacy import noise
from secure_fl.privacy.noise import gaussian


def test_draws_are_independent_gaussians_of_the_given_spread():
    draws = gaussian((500, 1000), 3.0)
    assert (draws.shape, draws.dtype) == ((500, 1000), np.float64)
    flat = draws.ravel() / 3
    # Each limit fails by chance less than once in 10⁹ runs.
    assert stats.kstest(flat, "norm").pvalue > 1e-10
    assert flat.var() == pytest.approx(1, abs=0.015)
    assert abs(np.mean(flat[1:] * flat[:-1])) < 0.01
    assert 1100 < (abs(flat) > 3).sum() < 1600


def test_fixed_seeds_do_not_repeat_the_noise():
    def seeded():
        random.seed(0)
        np.random.seed(0)
        torch.manual_seed(0)
        return gaussian((100,), 1.0)

    assert not np.isin(seeded(), seeded()).any()


def test_the_extreme_words_give_finite_and_equal_tails(monkeypatch):
    words = np.array([0, -(2**63), 2**63 - 1, -1], np.int64)
    monkeypatch.setattr(noise.os, "urandom", lambda size: words.tobytes())
    assert gaussian((4,), 1.0) == pytest.approx([9.155, -9.155, 0, 0], abs=1e-3)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0)])
def test_any_shape(shape):
    assert gaussian(shape, 1.0).shape == shape
