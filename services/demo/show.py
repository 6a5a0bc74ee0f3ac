"""The demo from start to end: a federation, a run, and the pages."""

import socket
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from secure_fl.errors import SecureFLError
from secure_fl.federation.messages import Code
from services.clinic.server import demo_app
from services.coordinator.views import RunOrder
from services.demo import LOOPBACK, MEMBERS
from services.demo.federation import federation, in_background, last_words
from services.demo.photos import Chosen
from services.web import Server

GRACE = 60  # seconds; these members are never far away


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
                for member, why in run.waiting.items():
                    if why == Code.FAILED.meaning:
                        raise SecureFLError(f"{member}: {last_words(Path(scratch), member)}")
            if run.state == "failed":
                raise SecureFLError(run.activity)
            if (holdout := run.report.holdout) and holdout.photos:
                kind = "leaves drawn by code" if photos.drawn else "photos"
                say(f"Accuracy {holdout.accuracy:.1%} on {holdout.photos:.0f} held-out {kind}.")
            if run.model:
                say(f"The model is published. Try a photo at {url}")
            while True:
                time.sleep(3600)
