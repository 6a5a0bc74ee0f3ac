"""The usual way to differential privacy: Opacus DP-SGD at each member, then FedAvg.

It gets the same frozen features and five members, trains on all photos, pays for no metric,
guard or tuning, and has its learning rate chosen anew for each set and each ε.
"""

import warnings
from functools import cache
from typing import Any

import numpy as np
import torch
from opacus import PrivacyEngine
from opacus.accountants.utils import get_noise_multiplier
from torch.utils.data import DataLoader, TensorDataset

from secure_fl.models.model import Array
from secure_fl.privacy.accounting import DEFAULT_DELTA

MEMBERS = 5
# Chosen, like the middle learning rate, on validation photos from the training sets.
ROUNDS, BATCHES, CLIP, MOMENTUM = 25, 4, 0.5, 0.9


def accuracy(weight: Array, features: Array, labels: Array) -> float:
    return float(((features @ weight.T).argmax(axis=1) == labels).mean())


def best_rate(features: Array, labels: Array, epsilon: float) -> float:
    """By three runs, each validated on another fifth of the training photos."""
    folds = np.random.default_rng(0).permutation(len(labels)) % 5

    def score(rate: float) -> float:
        return sum(
            accuracy(
                train(features[folds != fold], labels[folds != fold], epsilon, rate, fold),
                features[folds == fold],
                labels[folds == fold],
            )
            for fold in range(3)
        )

    middle: float = 0.9 * (len(labels) * epsilon / 1500) ** 0.7
    return max((middle / 2, middle, middle * 2), key=score)


def train(features: Array, labels: Array, epsilon: float, rate: float, seed: int) -> Array:
    """The weights of a linear head. A round is one local epoch, with Poisson sampling."""
    torch.manual_seed(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Opacus remarks on its seeded noise, which suits us here
        members: list[tuple[Any, ...]] = []
        for hand in np.array_split(np.random.default_rng(seed).permutation(len(labels)), MEMBERS):
            head = torch.nn.Linear(features.shape[1], labels.max() + 1, bias=False)
            photos = TensorDataset(torch.tensor(features[hand]), torch.tensor(labels[hand]))
            private = PrivacyEngine().make_private(
                module=head,
                optimizer=torch.optim.SGD(head.parameters(), rate, MOMENTUM),
                data_loader=DataLoader(photos, batch_size=-(-len(hand) // BATCHES)),
                noise_multiplier=_noise(epsilon),
                max_grad_norm=CLIP,
            )
            members.append((head.weight.data, *private))
        average = torch.zeros_like(members[0][0])
        for _ in range(ROUNDS):
            for weight, module, optimizer, batches in members:
                weight.copy_(average)
                for inputs, truths in batches:
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(module(inputs), truths).backward()
                    optimizer.step()
            average = torch.stack([weight for weight, *_ in members]).mean(0)
    return average.numpy()


@cache
def _noise(epsilon: float) -> float:
    noise: float = get_noise_multiplier(
        target_epsilon=epsilon,
        target_delta=DEFAULT_DELTA,
        sample_rate=1 / BATCHES,
        steps=ROUNDS * BATCHES,
        accountant="prv",
    )
    return noise
