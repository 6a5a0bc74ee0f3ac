"""What runs inside the tests' processes: the real command, with a tap and a tripwire."""

import os
import pickle
import signal
import sys
import time
from pathlib import Path

import numpy as np

from secure_fl.federation import outcome
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.member import Member
from secure_fl.federation.messages import parse_request
from services.cli.main import main
from services.coordinator.link import Link
from services.coordinator.runs import Runs

# The fork server imports these once, so that a start or a restart costs little.
PRELOAD = [
    __name__,
    "services.member.runner",
    "services.member.appraisal",
    "services.coordinator.server",
    "services.pages",
]


def command(arguments, environment, output, folder, tricks):
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    sys.stdout, sys.stderr = (os.fdopen(stream, "w", buffering=1) for stream in (1, 2))
    import torch

    torch.set_num_threads(1)
    for trick in tricks:
        globals()[trick](Path(folder))
    sys.argv = ["secure-fl", *arguments]
    main()


def _around(owner, name):
    def install(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **options: wrapper(original, *args, **options))

    return install


def _die_once(folder, *point):
    mark = folder / "-".join(map(str, ("killed", *point)))
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def _note(file, entry):
    with file.open("ab") as stream:
        stream.write(pickle.dumps(entry))


def notes(file):
    with file.open("rb") as stream:
        while stream.peek():
            yield pickle.load(stream)


def note_replies(folder):
    @_around(Member, "handle")
    def handle(original, member, request):
        reply = original(member, request)
        _note(folder / "replies", (request, reply))
        return reply


def kill_member(folder):
    """At each request: once on its arrival, and once with the reply written but not sent."""

    @_around(Member, "handle")
    def handle(original, member, request):
        parsed = parse_request(request)
        point = parsed.kind, getattr(parsed, "step", 0)
        _die_once(folder, *point, "before")
        reply = original(member, request)
        _die_once(folder, *point, "after")
        return reply


def kill_coordinator(folder):
    """At each stage: once with a reply taken, and once with the next stage just written."""

    @_around(Coordinator, "receive")
    def receive(original, coordinator, member, reply):
        before = coordinator.status
        original(coordinator, member, reply)
        moved = (coordinator.status.stage, coordinator.status.step) != (before.stage, before.step)
        _die_once(folder, before.stage, before.step, "after" if moved else "during")

    @_around(Runs, "end")
    def end(original, *arguments):
        original(*arguments)
        _die_once(folder, "ended")


def note_calls(folder):
    @_around(Link, "serve")
    def serve(original, link, member, route, body):
        _note(folder / "calls", (member, route, body))
        return original(link, member, route, body)


def steer(folder):
    """Send a crafted state with the closed form's sum."""

    @_around(outcome, "before")
    def before(original, recipe, step, state):
        result = original(recipe, step, state)
        if step != 0:
            return result
        (folder / "steered").touch()
        crafted = {name: np.full(688, 7, np.float32) for name in ("mean", "scale", "model")}
        return result.replace(broadcast=outcome.write_tensors(crafted))


def dawdle(folder):
    """Work on the first sum for longer than the grace period."""

    @_around(Member, "handle")
    def handle(original, member, request):
        parsed = parse_request(request)
        if (parsed.kind, getattr(parsed, "step", None)) == ("upload", 0):
            time.sleep(18)
        return original(member, request)
