"""Gaussian differential privacy (Dong, Roth and Su 2022).

A sum that one photo moves by at most C, under noise of standard deviation zC, is μ-GDP with
μ = 1/z. Its *cost* is μ², and the costs of successive sums add up exactly.

Opacus has the same conversion, but imports torch and overflows for a large ε. The tests hold
the two together.
"""

import math

import scipy  # its parts load on first use, and most commands never use them

DEFAULT_DELTA = 1e-5
DEFAULT_BUDGET = 8.0  # the ε that one photo may spend in its life


def cost_of(epsilon: float, delta: float) -> float:
    """The largest μ² that is (ε, δ)-differentially private."""
    mu = scipy.optimize.brentq(
        lambda mu: _delta(epsilon, mu) - delta, delta, 20 + epsilon, xtol=1e-15
    )
    return float(mu**2)


def epsilon_of(cost: float, delta: float) -> float:
    """The smallest ε at which a cost of μ² is (ε, δ)-differentially private."""
    mu = math.sqrt(cost)
    if mu == 0 or _delta(0, mu) <= delta:
        return 0.0
    return float(
        scipy.optimize.brentq(lambda epsilon: _delta(epsilon, mu) - delta, 0, cost + 20 * mu)
    )


def _delta(epsilon: float, mu: float) -> float:
    """Φ(μ/2 − ε/μ) − exp(ε) Φ(−μ/2 − ε/μ), in logarithms so that nothing overflows."""
    log_ndtr = scipy.special.log_ndtr
    return math.exp(log_ndtr(mu / 2 - epsilon / mu)) - math.exp(
        epsilon + log_ndtr(-mu / 2 - epsilon / mu)
    )
