"""A second run on cotton, by the same running members, once a ninth of their photos are new."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import flower, folders
from benchmarks.deployment import deployed
from benchmarks.processes import wait_for
from benchmarks.rows import Row
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal
from services.coordinator.views import RunOrder
from services.member.journal import Comparison

NEW = 70  # of a member's 602, so that the holdout leaves the 50 that make an exact sum fresh


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    dealt = deal(scan(photos / "cotton/train").photos, flower.MEMBERS, "iid", seed=0)
    hands = [sorted(hand, key=lambda photo: photo.digest) for hand in dealt]
    shares = [folders.copied(hand[NEW:], scratch / f"photos-{n}") for n, hand in enumerate(hands)]
    with deployed(scratch, shares) as ours:
        for member in ours.members:
            ours.start(member)
        ours.wait_for_members()
        cold = ours.train(RunOrder())
        wait_for(lambda: all(member.recall(Comparison) for member in ours.members))  # idle again
        for hand, share in zip(hands, shares, strict=True):
            folders.copied(hand[:NEW], share)
        again = ours.train(RunOrder())
    assert (again.report.photos or 0) > (cold.report.photos or 0), "the new photos were left out"
    yield Row(
        "Retraining with new photos, against the cold run", "s", cold.seconds, again.seconds, 4
    )
