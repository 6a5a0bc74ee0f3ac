"""A simulated run, from folders of photos to a scored model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import simulate
from secure_fl.models.backbones import pin
from secure_fl.models.model import Model
from secure_fl.photos.archive import is_archive
from secure_fl.photos.classes import conform, crops_of
from secure_fl.photos.find import is_hidden
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal, draw_test
from secure_fl.progress import Notify, Progress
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

    def with_test(self, share: float, seed: int) -> "Gathered":
        """Set that share of each class aside, unless there are test photos already."""
        if self.test:
            return self
        aside = draw_test(self.pooled, share, seed)
        members = {
            name: [photo for photo in hand if photo.outline not in aside]
            for name, hand in self.members.items()
        }
        return replace(self, members=members, test=[p for p in self.pooled if p.outline in aside])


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
    notify: Notify,
    progress: Progress,
) -> Gathered:
    """Read the photos and give each member its share."""
    split = split.casefold()
    photos = read(root, labels, test, split == FOLDERS, notify, progress)
    if split == FOLDERS and members not in (None, len(photos.members)):
        raise _wrong_folders(root, len(photos.members), str(members))
    return photos.shared(members or DEFAULT_MEMBERS, split, seed)


def read(
    root: Path,
    labels: Path | None,
    test: Path | None,
    by_folder: bool,
    notify: Notify,
    progress: Progress,
) -> Gathered:
    """The photos as one member's, or with each top folder as a member."""
    notify = cache(notify)  # folders that are laid out alike get the same remarks

    def photos(folder: Path, sheet: Path | None = None, crops: Sequence[Crop] = ()) -> list[Photo]:
        found = scan(folder, labels=sheet, crops=crops, progress=progress)
        for remark in found.remarks():
            notify(remark)
        return found.photos

    if not by_folder:
        hands = {root: photos(root, labels)}
    elif labels:  # the sheet's paths are those of the whole
        folders, everyone = _member_folders(root), photos(root, labels)
        hands = {folder: [] for folder in folders}
        for photo in everyone:
            if (top := root / photo.path.relative_to(root).parts[0]) in hands:
                hands[top].append(photo)
    else:
        hands = {folder: photos(folder) for folder in _member_folders(root)}
    crops = crops_of(chain(*hands.values()))
    if sum(len(crop.classes) for crop in crops) < 2:
        raise SecureFLError(f"{root} has one class only: give a folder for each of two or more.")

    tests = photos(test, crops=crops) if test else []
    tested = {photo.digest for photo in tests}
    if both := tested.intersection(photo.digest for photo in chain(*hands.values())):
        notify(f"{len(both)} photos of {root} are test photos too, so they don't train.")
    members = {}
    for folder, hand in hands.items():
        members[folder.name] = conform((p for p in hand if p.digest not in tested), crops)
        if not members[folder.name]:
            raise SecureFLError(
                f"{folder} has no photo to train on: it needs labelled ones that --test lacks."
            )
    return Gathered(members, crops, tests)


def _member_folders(root: Path) -> list[Path]:
    if root.is_file():
        raise SecureFLError(f"--split folders needs a folder, and {root} is a file: unpack it.")
    folders = [
        path
        for path in sorted(root.iterdir())
        if (path.is_dir() or is_archive(path)) and not is_hidden(path.name)
    ]
    if len(folders) < 3:
        raise _wrong_folders(root, len(folders), "at least 3")
    return folders


def _wrong_folders(root: Path, count: int, wanted: str) -> SecureFLError:
    return SecureFLError(
        f"--split folders makes a member of each top folder, and {root} has {count}: give {wanted}."
    )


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
