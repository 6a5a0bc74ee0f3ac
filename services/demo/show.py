"""The demo from start to end: a federation, a run, and the pages."""

import importlib
import socket
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from fastapi import FastAPI

from secure_fl.errors import SecureFLError
from secure_fl.federation.messages import Code
from secure_fl.storage import write_durably
from services.clinic import experts
from services.clinic.clinic import Clinic
from services.clinic.doctor import Doctor
from services.clinic.server import clinic_app
from services.coordinator.client import Operator
from services.coordinator.views import RunOrder, RunView
from services.demo import LOOPBACK, MEMBERS
from services.demo.federation import federation, last_words
from services.demo.photos import Chosen
from services.pages import Demo
from services.web import Server, in_background

GRACE = 60  # seconds; these members are never far away


def show(photos: Chosen, listener: socket.socket, say: Callable[[str], None]) -> NoReturn:
    """Until it is interrupted. Nothing is left behind but the feature cache."""
    name = "the demo, on drawn leaves" if photos.drawn else "the demo"
    url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    with (
        TemporaryDirectory(prefix="secure-fl-demo-", ignore_cleanup_errors=True) as scratch,
        federation(Path(scratch), name, photos.folder, photos.crops) as operator,
    ):
        run = operator.train(RunOrder(grace=GRACE))
        with in_background(Server(_pages(Path(scratch, "clinic"), operator, photos)), listener):
            say(f"{len(MEMBERS)} members are training. Watch them at {url} (Ctrl-C stops all).")
            importlib.import_module("secure_fl.models.diagnosis")  # slow, so before it is needed
            run = _ended(run, operator, Path(scratch))
            if (holdout := run.report.holdout) and holdout.photos:
                kind = "leaves drawn by code" if photos.drawn else "photos"
                say(f"Accuracy {holdout.accuracy:.1%} on {holdout.photos:.0f} held-out {kind}.")
            if run.model:
                say(f"The model is published. Try a photo at {url}")
            while True:
                time.sleep(3600)


def _pages(folder: Path, operator: Operator, photos: Chosen) -> FastAPI:
    """The operator's pages and a clinic together, both signed in. For loopback alone."""

    def fetch(downloads: Path) -> Path | None:
        if (model := operator.published()) is None:
            return None
        file = downloads / f"{model}.safetensors"
        if not file.exists():
            write_durably(file, operator.model_file(model))
        return file

    clinic = Clinic(folder, Doctor(drawn=photos.drawn), keep_days=90)
    with clinic.database.session() as session:
        name = "the demo's expert"
        token = experts.sign_in(session, name, experts.add(session, name))
    return clinic_app(clinic, fetch, Demo(operator, token, photos.samples, photos.drawn))


def _ended(run: RunView, operator: Operator, folder: Path) -> RunView:
    """Nobody watches these members' own screens, so their trouble ends the demo."""
    while run.state == "running":
        time.sleep(0.5)
        run = operator.run(run.id)
        for member, why in run.waiting.items():
            if why in (Code.FAILED.meaning, Code.CLASSES.meaning):
                raise SecureFLError(f"{member}: {last_words(folder, member)}")
    if run.state == "failed":
        raise SecureFLError(run.activity)
    return run
