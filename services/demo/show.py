"""The demo from start to end: photos, a federation, a run, and the pages."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from secure_fl.errors import SecureFLError
from secure_fl.photos.classes import crops_of
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.scan import scan
from secure_fl.progress import Progress
from services.clinic.server import demo_app
from services.coordinator.views import RunOrder
from services.demo.federation import LOOPBACK, MEMBERS, federation, in_background
from services.samples import sample_photos
from services.web import Server

SAMPLES = 6
GRACE = 60  # seconds; these members are never far away


@dataclass(frozen=True)
class Chosen:
    folder: Path
    crops: tuple[Crop, ...]
    samples: list[Path]  # to try on the page
    drawn: bool


def choose_photos(folder: Path | None, notify: Callable[[str], None], progress: Progress) -> Chosen:
    spare = None
    if folder is None:
        spare = sample_photos(notify)
        folder = spare.train
    found = scan(folder, progress=progress)
    for remark in found.remarks():
        notify(remark)
    if len(found.photos) < len(MEMBERS):
        raise SecureFLError(f"{folder} has too few photos for {len(MEMBERS)} members. Add more.")
    samples = _of_each_class(scan(spare.test).photos if spare else found.photos)
    return Chosen(folder, crops_of(found.photos), samples, drawn=bool(spare and spare.drawn))


def show(photos: Chosen, listener: socket.socket, say: Callable[[str], None]) -> NoReturn:
    """Until it is interrupted. Nothing is left behind but the feature cache."""
    name = "the demo, on drawn leaves" if photos.drawn else "the demo"
    with (
        TemporaryDirectory(prefix="secure-fl-demo-", ignore_cleanup_errors=True) as scratch,
        federation(Path(scratch), name, photos.folder, photos.crops) as operator,
    ):
        run = operator.train(RunOrder(grace=GRACE))
        app = demo_app(
            Path(scratch, "clinic"), operator=operator, samples=photos.samples, drawn=photos.drawn
        )
        with in_background(Server(app), listener):
            url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
            say(f"{len(MEMBERS)} members are training. Watch them at {url} (Ctrl-C stops all).")
            while run.state == "running":
                time.sleep(0.5)
                run = operator.run(run.id)
            if run.state == "failed":
                raise SecureFLError(run.activity)
            if (holdout := run.report.holdout) and holdout.photos:
                kind = "leaves drawn by code" if photos.drawn else "photos"
                say(f"Accuracy {holdout.accuracy:.1%} on {holdout.photos:.0f} held-out {kind}.")
            if run.model:
                say(f"The model is published. Try a photo at {url}")
            while True:
                time.sleep(3600)


def _of_each_class(photos: list[Photo]) -> list[Path]:
    classes: dict[tuple[str, str], list[Path]] = {}
    for photo in photos:
        classes.setdefault((photo.crop, photo.label), []).append(photo.path)
    return list(filter(None, chain.from_iterable(zip_longest(*classes.values()))))[:SAMPLES]
