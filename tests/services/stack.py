"""A coordinator in a thread, on real TLS, with members that need no photos and no torch."""

import asyncio
import io
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest

from secure_fl.federation.identity import Identity
from secure_fl.models.backbones import describe
from secure_fl.models.model import Guard, Layer, Model
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop
from secure_fl.training.report import Metrics, Report
from services.calls import call
from services.cli.main import main
from services.codes import Code
from services.connection import connect
from services.coordinator.api import create_app
from services.coordinator.home import CoordinatorHome, Setup
from services.coordinator.membership import Membership
from services.coordinator.runs import Runs
from services.coordinator.service import Service
from services.coordinator.terms import Terms
from services.coordinator.views import Amendment, Enrolment, InvitationRequest, RunOrder
from services.homes import sole_user
from services.web import Server, in_background, listen

CROPS = (Crop(name="", classes=("healthy", "leaf_spot", "rust"), healthy=("healthy",)),)
BACKBONE = PinnedBackbone(name="mobilenetv3-large", weights="0" * 64)


def until(condition, seconds=240):
    """The condition's first true value."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)
    return value


@dataclass
class Result:
    status: int
    out: str
    err: str


def cli(*arguments, status=0):
    """Run a command in this process, and check its exit status."""
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        patch.object(sys, "argv", ["secure-fl", *map(str, arguments)]),
        patch.object(sys, "stdin", io.StringIO()),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
        pytest.raises(SystemExit) as end,
    ):
        main()
    out, err = (stream.buffer.getvalue().decode() for stream in streams)
    result = Result(end.value.code or 0, out, err)
    assert result.status == status, result
    return result


def make_home(folder, port=8443, **setup):
    terms = Terms(crops=CROPS, backbones=(BACKBONE,))
    fields = {"name": "tests", "address": f"127.0.0.1:{port}", "terms": terms} | setup
    return CoordinatorHome.create(folder, Setup(**fields))


class Stack:
    def __init__(self, home, service):
        self.home, self.service, self.operator = home, service, home.operator()
        self.address = home.setup.address
        self.stranger = connect(self.address, home.anchor)

    def enrol(self, code, identity):
        body = {"secret": Code.parse(code).secret.hex(), "key": identity.public.hex()}
        return call(self.stranger, "POST", "/v1/enrolments", json=body).json()["name"]

    def member(self, name):
        """A client that holds a newly enrolled key."""
        identity = Identity.generate()
        self.enrol(self.operator.invite(name).code, identity)
        return connect(self.address, self.home.anchor, identity)

    def on_loop(self, action, *arguments):
        """The link may be touched only from the server's event loop."""

        async def act():
            return action(*arguments)

        return asyncio.run_coroutine_threadsafe(act(), self.service._loop).result()


@contextmanager
def serving(home, listener):
    service = Service(home)
    home.announce(*listener.getsockname())
    server = Server(create_app(service), home.certificate(), on_stop=service.link.wake)
    with sole_user(home.folder, "coordinator serve"), in_background(server, listener):
        until(lambda: server.started)
        yield Stack(home, service)


@contextmanager
def new_stack(folder, **setup):
    listener = listen("127.0.0.1", 0)
    with serving(make_home(folder, listener.getsockname()[1], **setup), listener) as stack:
        yield stack


def seat(home, names=("a", "b", "c")):
    """Enrol members that will never call, and issue the charter."""
    membership = Membership(home)
    for name in names:
        code = Code.parse(membership.invite(InvitationRequest(name=name)).code)
        membership.enrol(Enrolment(secret=code.secret.hex(), key=Identity.generate().public.hex()))
    return membership.issue(Amendment())


def random_model(seed=0, **changes):
    rng, width = np.random.default_rng(seed), describe(BACKBONE.name).width

    def values(*shape):
        return rng.random(shape, np.float32)

    guard = Guard(values(1, width), values(1, 256, width), values(1), values(1))
    head = (Layer(values(4, width), values(4)),)
    return Model(BACKBONE, CROPS, head, np.ones(3, bool), guard).replace(**changes)


def scored(right, rival=None):
    """A report with this many of ten holdout photos right."""
    confusion = ((right, 10 - right, 0), (0, 0, 0), (0, 0, 0))
    holdout = Metrics(classes=CROPS[0].classes, confusion=confusion)
    return Report(photos=90, holdout=holdout, rival_accuracy=rival)


def add_model(home, report, seed=0):
    """Record a finished run, while no server conducts it."""
    runs, data = Runs(home), random_model(seed).to_bytes()
    runs.end(runs.start(RunOrder()).replace(state="finished", report=report), data)
    return data
