"""A simulated run, from folders of photos to a scored model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import simulate
from secure_fl.models.backbones import pin
from secure_fl.models.model import Model
from secure_fl.photos.classes import conform, crops_of
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal
from secure_fl.progress import Progress
from secure_fl.record import Record
from secure_fl.training.report import Report

DEFAULT_MEMBERS = 5
FOLDERS = "folders"  # the split in which each top folder is a member


@dataclass(frozen=True)
class Gathered:
    members: dict[str, list[Photo]]
    crops: tuple[Crop, ...]
    test: list[Photo]

    @property
    def pooled(self) -> list[Photo]:
        """A photo that two members hold counts once."""
        return list({p.digest: p for hand in self.members.values() for p in hand}.values())

    def shared(self, members: int, split: str, seed: int) -> "Gathered":
        if split == FOLDERS:
            return self
        hands = enumerate(deal(self.pooled, members, split, seed), 1)
        return replace(self, members={f"member {number}": hand for number, hand in hands})


class Result(Record):
    accuracy: float | None
    macro_f1: float | None
    seconds: float
    members: int
    upload_bytes_per_member: int
    download_bytes_per_member: int
    epsilon: float | None
    report: Report


def gather(
    root: Path,
    labels: Path | None,
    test: Path | None,
    members: int | None,
    split: str,
    seed: int,
    notify: Callable[[str], None],
    progress: Progress,
) -> Gathered:
    """Read the photos and give each member its share."""
    split = split.casefold()
    folders = member_folders(root, members) if split == FOLDERS else [root]
    photos = read(folders, labels, test, notify, progress)
    return photos.shared(members or DEFAULT_MEMBERS, split, seed)


def read(
    folders: Sequence[Path],
    labels: Path | None,
    test: Path | None,
    notify: Callable[[str], None],
    progress: Progress,
) -> Gathered:
    """Each folder's photos, as a member of that name."""

    def photos(folder: Path, sheet: Path | None, crops: tuple[Crop, ...] = ()) -> list[Photo]:
        found = scan(folder, labels=sheet, crops=crops, progress=progress)
        for remark in found.remarks():
            notify(remark)
        return found.photos

    hands = {folder.name: photos(folder, labels) for folder in folders}
    crops = crops_of(photo for hand in hands.values() for photo in hand)
    if sum(len(crop.classes) for crop in crops) < 2:
        raise SecureFLError(
            f"{folders[0]} has one class only: give a folder for each of two or more."
        )
    tests = photos(test, None, crops) if test else []
    trained = {photo.digest for hand in hands.values() for photo in hand}
    if seen := sum(photo.digest in trained for photo in tests):
        notify(f"{seen} of the test photos are also training photos, which flatters the score.")
    return Gathered({name: conform(hand, crops) for name, hand in hands.items()}, crops, tests)


def member_folders(root: Path, members: int | None = None) -> list[Path]:
    folders = [
        path
        for path in sorted(root.iterdir())
        if (path.is_dir() or path.suffix.casefold() == ".zip")
        and not path.name.startswith((".", "__MACOSX"))
    ]
    if len(folders) < 3 or members not in (None, len(folders)):
        raise SecureFLError(
            f"--split folders makes a member of each top folder, and {root} has {len(folders)}: "
            f"give {members or 'at least 3'}."
        )
    return folders


def run(order: Order, photos: Gathered, dropout: float, progress: Progress) -> tuple[Model, Result]:
    from secure_fl.training.evaluate import evaluate  # it loads torch

    started = time.perf_counter()
    plan = order.plan(photos.crops, len(photos.members), pin(order.backbone))
    simulated = simulate(plan, photos.members, dropout=dropout, progress=progress)
    model = Model.from_bytes(simulated.model)
    metrics = simulated.report.holdout
    if photos.test:
        metrics = evaluate(model, photos.test, progress).metrics
    scored = metrics if metrics and metrics.photos else None
    return model, Result(
        accuracy=scored.accuracy if scored else None,
        macro_f1=scored.macro_f1 if scored else None,
        seconds=time.perf_counter() - started,
        members=len(photos.members),
        upload_bytes_per_member=simulated.upload_bytes,
        download_bytes_per_member=simulated.download_bytes,
        epsilon=order.epsilon,
        report=simulated.report,
    )
