"""Plant canary photos, try to tell which took part, and turn the success into a lower bound on ε.

Each canary is a drawn pattern with a random label, and joins a member by a coin toss. Under
(ε, δ)-DP, right guesses are no likelier than heads on a coin of odds exp(ε), give or take 2δ a
canary (Steinke, Nasr and Jagielski 2023).
"""

import argparse
import math
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
from PIL import Image
from scipy.stats import beta

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import holdout_key, simulate
from secure_fl.models.backbones import pin
from secure_fl.models.features import Features
from secure_fl.models.model import Array, Model, class_indices
from secure_fl.photos.classes import crops_of
from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal, in_holdout
from secure_fl.privacy.accounting import DEFAULT_DELTA, cost_of
from secure_fl.training.recipe import Holdings, Recipe
from secure_fl.training.recipes import build

MEMBERS, CANARIES, RUNS = 5, 300, 5
GUESSED = 0.25  # the share of canaries, the likeliest, that are guessed to be in
CONFIDENCE = 0.95
LARGEST = 100_000  # values in a block that the attack reads; only Gram matrices have more


def draw_canaries(folder: Path, labels: Sequence[str], count: int) -> list[Photo]:
    """Tiled patterns, as unlike each other as can be, on the training side of the split."""
    rng = np.random.default_rng(0)
    for number in range(count * 5 // 4):
        palette = rng.integers(0, 256, (rng.integers(2, 5), 3), np.uint8)
        tile = palette[rng.integers(0, len(palette), rng.integers(2, 9, 2))]
        rows, columns = (2 ** rng.uniform(3, 7.5, 2)).astype(int)
        pattern = Image.fromarray(np.tile(tile, (rows, columns, 1))[:rows, :columns])
        image = pattern.resize((320, 320), Image.Resampling(rng.choice([0, 3])))
        path = folder / rng.choice(labels) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.rotate(rng.uniform(0, 180)).crop((48, 48, 272, 272)).save(path)
    photos = sorted(scan(folder).photos, key=lambda photo: photo.digest)
    return [photo for photo in photos if not in_holdout(photo, holdout_key(0))][:count]


class Witness:
    """A recipe that remembers what the coordinator saw, and which other photos were summed."""

    def __init__(self, recipe: Recipe, canaries: Sequence[Photo]) -> None:
        self._recipe, self._canaries = recipe, list(canaries)
        self._used: dict[int, set[Photo]] = {}
        self._broadcasts: dict[int, Tensors] = {}
        self._totals: dict[int, Tensors] = {}

    def __getattr__(self, name: str) -> object:
        return getattr(self._recipe, name)

    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        self._broadcasts[step] = broadcast
        self._used.setdefault(step, set()).update(photos.training)
        return self._recipe.contribute(step, broadcast, photos)

    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        self._totals[step] = total
        return self._recipe.finish(step, state, total)

    def scores(self) -> Array:
        """The least-squares estimate, from every opened sum, of whether each canary was in it."""
        gram, evidence = 4 * np.eye(len(self._canaries)), np.zeros(len(self._canaries))
        for step, total in self._totals.items():
            if not self._recipe.steps[step].trains or not self._flat(step, total).size:
                continue
            terms = np.array([self._term(step, [canary]) for canary in self._canaries])
            others = self._term(step, list(self._used[step] - set(self._canaries)))
            gram += terms @ terms.T
            evidence += terms @ (self._flat(step, total) - others - terms.sum(axis=0) / 2)
        return np.linalg.solve(gram, evidence)

    def _term(self, step: int, photos: Sequence[Photo]) -> Array:
        term = self._recipe.contribute(step, self._broadcasts[step], Holdings(photos, []))
        return self._flat(step, term)

    def _flat(self, step: int, tensors: Tensors) -> Array:
        """In units of the noise that was really added. An exact sum has only its rounding."""
        layout, silence = self._recipe.steps[step].layout, self._totals[step].get("silence")
        excess = 0 if silence is None else silence.std() / layout["silence"].noise
        parts = [
            tensors[name].ravel() / max(excess * block.noise, 1e-3)
            for name, block in layout.items()
            if block.size <= LARGEST and name != "silence"
        ]
        return np.concatenate([[], *parts])


def lower_bound(right: int, guesses: int, canaries: int) -> float:
    """The ε that this many right guesses rule out."""
    doubt = 1 - CONFIDENCE - 2 * canaries * DEFAULT_DELTA
    chance = beta.ppf(doubt, right, guesses - right + 1) if right else 0
    return math.log(chance / (1 - chance)) if chance > 0.5 else 0.0


def attack(
    photos: Sequence[Photo], canaries: Sequence[Photo], epsilon: float | None
) -> dict[str, Array]:
    """One run: which canaries were in, and what the model and the sums each say of that."""
    planted = np.frombuffer(os.urandom(len(canaries)), np.uint8) % 2 == 1
    held = [*photos, *(canary for canary, toss in zip(canaries, planted, strict=True) if toss)]
    order = Order(epsilon=epsilon)
    plan = order.plan(crops_of(photos), MEMBERS, pin(order.backbone))
    witness = Witness(build(plan.settings), canaries)
    members = {f"m{number}": hand for number, hand in enumerate(deal(held, MEMBERS, "iid", 0))}
    model = Model.from_bytes(simulate(plan, members, recipe=cast(Recipe, witness)).model)
    chances = model.log_chances(Features.for_model(model).of(canaries)[:, 0])
    own = chances[np.arange(len(canaries)), class_indices(model.crops, canaries)]
    return {"planted": planted, "model": own, "sums": witness.scores()}


def verdict(runs: Sequence[dict[str, Array]], view: str) -> tuple[int, int, float, float]:
    """Right guesses, guesses, the lower bound on ε, and the scores' gap in standard deviations."""
    planted, scores = (np.array([run[name] for run in runs]) for name in ("planted", view))
    likeliest = scores.argsort(axis=1)[:, -round(GUESSED * scores.shape[1]) :]
    right = int(np.take_along_axis(planted, likeliest, axis=1).sum())
    inside, outside = scores[planted], scores[~planted]
    gap = (inside.mean() - outside.mean()) / math.sqrt((inside.var() + outside.var()) / 2)
    return right, likeliest.size, lower_bound(right, likeliest.size, planted.size), gap


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.audit", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of <class>/ to plant canaries among")
    photos = scan(parser.parse_args().photos).photos
    print(
        f"{'ε':<5}{'attacker sees':<15}{'right':>12}{'ε is at least':>15}{'gap':>9}{'allowed':>9}"
    )
    with TemporaryDirectory() as folder:
        canaries = draw_canaries(Path(folder), crops_of(photos)[0].classes, CANARIES)
        for epsilon in (None, 4, 1):
            runs = [attack(photos, canaries, epsilon) for _ in range(RUNS)]
            allowed = math.sqrt(cost_of(epsilon, DEFAULT_DELTA)) if epsilon else math.inf
            for view in ("model", "sums"):
                right, guesses, bound, gap = verdict(runs, view)
                print(
                    f"{epsilon or 'off':<5}{view:<15}{f'{right} of {guesses}':>12}"
                    f"{bound:>15.2f}{gap:>9.3g}{allowed:>9.3g}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
