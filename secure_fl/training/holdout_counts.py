"""Reading histograms that may be empty, small or noised. Each estimate leans on a prior."""

from typing import NamedTuple

import numpy as np

from secure_fl.models.model import Array

SMOOTHING = 30  # how many photos the fitted bell curve weighs beside the counts


class Scale(NamedTuple):
    """Equal bins. The outer two take everything beyond them."""

    low: float
    high: float
    bins: int

    @property
    def edges(self) -> Array:
        return np.linspace(self.low, self.high, self.bins + 1)

    @property
    def centres(self) -> Array:
        centres: Array = (self.edges[:-1] + self.edges[1:]) / 2
        return centres

    def bin(self, value: float) -> int:
        return int(np.searchsorted(self.edges[1:-1], value))


def quantile(
    counts: Array, scale: Scale, share: float, noise: float, prior: tuple[float, float]
) -> float:
    """The value that `share` of new photos will fall below. `prior` is a mean and a spread."""
    density = SMOOTHING * _bell(counts, scale, noise, *prior)
    if not noise:  # in noised counts, the tails are nothing but noise
        density += counts
    below = np.concatenate([[0], density.cumsum() / density.sum()])
    return float(np.interp(share, below, scale.edges))


def _bell(counts: Array, scale: Scale, noise: float, mean: float, spread: float) -> Array:
    """Normal curves, averaged by how well each explains the counts."""
    means, spreads = np.meshgrid(
        np.linspace(scale.low, scale.high, 2 * scale.bins), spread * 2 ** np.linspace(-2, 1.5, 15)
    )
    means, spreads = means.reshape(-1, 1), spreads.reshape(-1, 1)
    curves = np.exp(-0.5 * ((scale.centres - means) / spreads) ** 2)
    curves /= curves.sum(axis=1, keepdims=True)
    # A uniform prior on the far means would drag the tails out when the counts say little.
    belief = -0.5 * ((means - mean) / spread) ** 2 - 0.5 * (np.log(spreads / spread) / 0.4) ** 2
    if noise:
        photos = (curves @ counts / (curves**2).sum(axis=1)).clip(min=0)[:, None]
        fit = _log_likelihood(counts - photos * curves, photos * curves + noise**2)
    else:
        fit = np.log(curves + 1e-6) @ counts
    bell: Array = _weights(belief[:, 0] + fit) @ curves
    return bell


def temperature(counts: Array, odds: Array, noise: float) -> float:
    """What to divide log-odds by, so that answers are wrong as often as they say.

    `counts` has a row of wrong and a row of right answers, at each of `odds`.
    """
    logs = np.linspace(-3, 3, 121)
    wrong = np.exp(-np.logaddexp(0, odds / np.exp(logs)[:, None]))
    photos = counts.sum(axis=0)
    # Misses are counted in units of the noise, or its changing size would favour soft answers.
    blur = noise**2 * (wrong**2 + (1 - wrong) ** 2) + 0.2
    chance = photos.clip(min=0) * wrong * (1 - wrong)
    fit = _log_likelihood((counts[0] - photos * wrong) / np.sqrt(blur), 1 + chance / blur)
    doubt = 0.3 if noise else 0.6  # private heads start nearer to the truth
    return float(np.exp(_weights(fit - 0.5 * (logs / doubt) ** 2) @ logs))


def _log_likelihood(misses: Array, variance: Array) -> Array:
    total: Array = -0.5 * (misses**2 / variance + np.log(variance)).sum(axis=1)
    return total


def _weights(logs: Array) -> Array:
    weights: Array = np.exp(logs - logs.max())
    return weights / float(weights.sum())
