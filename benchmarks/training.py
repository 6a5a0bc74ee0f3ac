"""Time and upload to an accuracy on cotton's test photos, with three members and cold caches."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import flower, folders
from benchmarks.deployment import deployed
from benchmarks.flower import learning
from benchmarks.flower.deployment import rounds
from benchmarks.rows import MB, Row
from secure_fl.models.model import Model
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal
from secure_fl.training.evaluate import evaluate
from services.coordinator.views import RunOrder

GOALS = ((0.97, 5, 25), (0.9915, 3, 5))  # an accuracy, and the targets for time and for bytes
PEER_ROUNDS = 5  # at most
BACKBONES = (
    "mobilenetv3-small",
    DEFAULT_BACKBONE,
    "dinov2-small",
)  # each from cold, quickest first


class Result(NamedTuple):
    name: str
    accuracy: float
    seconds: float
    uploaded: float


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    hands = deal(scan(photos / "cotton/train").photos, flower.MEMBERS, "iid", seed=0)
    shares = [folders.copied(hand, scratch / f"photos-{n}") for n, hand in enumerate(hands)]
    test = photos / "cotton/test"
    sides = [list(_told(side(shares, test, scratch))) for side in (_peer, _ours)]
    never = Result("never", *[math.nan] * 3)
    for goal, faster, fewer in GOALS:
        peer, ours = (next((r for r in side if r.accuracy >= goal), never) for side in sides)
        what = f"to {100 * goal:g}% on cotton ({ours.name})"
        yield Row(f"Time {what}", "s", peer.seconds, ours.seconds, faster)
        yield Row(f"A member's upload {what}", "MB", peer.uploaded / MB, ours.uploaded / MB, fewer)


def _told(results: Iterable[Result]) -> Iterator[Result]:
    for result in results:
        name, accuracy, seconds, uploaded = result
        print(f"  {name}: {accuracy:.3%}, {seconds:.1f} s, {uploaded / MB:.2f} MB", flush=True)
        yield result


def _peer(shares: Sequence[Path], test: Path, scratch: Path) -> Iterator[Result]:
    with closing(rounds(scratch / "flower", shares, learning.first_weights(test))) as peer:
        for number, each in enumerate(islice(peer, PEER_ROUNDS), 1):
            accuracy = learning.accuracy(each.weights, test)
            yield Result(f"Flower, round {number}", accuracy, each.seconds, each.uploaded)
            if accuracy >= GOALS[-1][0]:
                return


def _ours(shares: Sequence[Path], test: Path, scratch: Path) -> Iterator[Result]:
    for backbone in BACKBONES:
        with deployed(scratch / backbone, shares, backbone) as ours:
            proxies = [ours.route(member) for member in ours.members]
            for member in ours.members:
                ours.start(member)
            ours.wait_for_members()
            run = ours.train(RunOrder(backbone=backbone))
            uploaded = max(proxy.uploaded for proxy in proxies)
            model = Model.load(ours.home.model_file(run.id))
        accuracy = evaluate(model, scan(test).photos).metrics.accuracy
        yield Result(backbone, accuracy, run.seconds, uploaded)
