"""Test accuracy against ε through the real simulation, beside Opacus DP-SGD with FedAvg."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import privacy_peer as peer
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import simulate
from secure_fl.models.backbones import pin
from secure_fl.models.diagnosis import Judge
from secure_fl.models.features import Features
from secure_fl.models.model import Array, Model, class_indices
from secure_fl.models.network import shared_network
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal
from secure_fl.training.evaluate import score

SETS = ("cotton", "corn", "beans", "tomato")
EPSILONS = (0.5, 1.0, 4.0, 8.0)
RUNS = 5
COLUMNS = ("accuracy", "± sd", "peer", "± sd", "calibration", "own cut", "others cut")

Accuracies = Mapping[tuple[str, float], tuple[Array, Array]]  # ours and the peer's, of each run


def features_of(photos: Sequence[Photo]) -> Array:
    return Features(shared_network(pin(DEFAULT_BACKBONE))).of(photos)[:, 0]


def ours(
    train: Sequence[Photo], test: Sequence[Photo], others: Array, order: Order
) -> tuple[float, ...]:
    """Accuracy, calibration error, and the shares of own and of other crops that the guard cuts."""
    hands = deal(train, peer.MEMBERS, "iid", order.seed)
    plan = order.plan(crops_of(train), peer.MEMBERS, pin(order.backbone))
    model = Model.from_bytes(simulate(plan, {f"m{n}": h for n, h in enumerate(hands)}).model)
    judge, own = Judge(model), features_of(test)
    scores = score(model, test, [judge.judge(row, None) for row in own])
    cut = ((model.guard.distances(rows) > model.guard.cut).mean() for rows in (own, others))
    return scores.metrics.accuracy, scores.calibration_error, *cut


def theirs(train: Sequence[Photo], test: Sequence[Photo], epsilon: float) -> list[float]:
    crops = crops_of(train)
    known, unseen = ((features_of(side), class_indices(crops, side)) for side in (train, test))
    rate = peer.best_rate(*known, epsilon)
    return [peer.accuracy(peer.train(*known, epsilon, rate, seed), *unseen) for seed in range(RUNS)]


def plot(accuracies: Accuracies, epsilons: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, len(SETS), sharey=True)
    for name, panel in zip(SETS, panels, strict=True):
        for side, (label, style) in enumerate(
            (("secure-fl", "o-"), ("DP-SGD, then FedAvg", "s--"))
        ):
            runs = np.array([accuracies[name, epsilon][side] for epsilon in epsilons])
            panel.plot(epsilons, runs.mean(axis=1), style, label=label, markersize=4)
            panel.fill_between(epsilons, runs.min(axis=1), runs.max(axis=1), alpha=0.2)
        panel.set(title=name, xscale="log", xlabel="ε (less is more private)")
        panel.set_xticks(epsilons, [f"{epsilon:g}" for epsilon in epsilons])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Test accuracy, %")
    panels[0].legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.privacy", description=__doc__)
    parser.add_argument("photos", type=Path, help=f"holds {', '.join(SETS)}, as train/ and test/")
    parser.add_argument("--recipe", choices=("head", "closed-form"), default="head")
    parser.add_argument("--epsilon", type=float, nargs="+", default=EPSILONS)
    parser.add_argument("--plot", type=Path, help="also run the peer, and draw both in this file")
    arguments = parser.parse_args()

    tests = {name: scan(arguments.photos / name / "test").photos for name in SETS}
    accuracies = {}
    print(f"{'in %':<8}{'ε':>4}", *(f"{column:>11}" for column in COLUMNS))
    for name, test in tests.items():
        train = scan(arguments.photos / name / "train").photos
        others = features_of([photo for other in SETS if other != name for photo in tests[other]])
        for epsilon in arguments.epsilon:
            orders = (Order(recipe=arguments.recipe, epsilon=epsilon, seed=n) for n in range(RUNS))
            accuracy, *rest = 100 * np.array([ours(train, test, others, o) for o in orders]).T
            rival = 100 * np.array(theirs(train, test, epsilon) if arguments.plot else [np.nan] * 2)
            accuracies[name, epsilon] = accuracy, rival
            row = [accuracy.mean(), accuracy.std(ddof=1), rival.mean(), rival.std(ddof=1)]
            row += [values.mean() for values in rest]
            print(f"{name:<8}{epsilon:>4g}", *(f"{value:>11.1f}" for value in row), flush=True)
    if arguments.plot:
        plot(accuracies, arguments.epsilon, arguments.plot)


if __name__ == "__main__":
    main()
