"""A federation with a recipe small enough to check by hand. Everything else is the real thing."""

import hashlib
import json
from pathlib import Path

import numpy as np

from secure_fl.aggregation.fixed_point import Block
from secure_fl.federation import messages
from secure_fl.federation.charter import Charter, Seat
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.identity import Identity
from secure_fl.federation.member import Member
from secure_fl.federation.order import Order
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.split import in_holdout
from secure_fl.privacy.accounting import cost_of
from secure_fl.training.recipe import Recipe, Step
from secure_fl.training.report import Report

BACKBONE = PinnedBackbone(name="toy", weights="0" * 64)
OTHER_BACKBONE = PinnedBackbone(name="other", weights="1" * 64)
CROPS = (Crop(name="bean", classes=("rust", "healthy")), Crop(name="corn", classes=("blight",)))
WIDTH = 8
KEY = bytes(32)
PLANTED = 0x0123_4567_89AB_CDEF  # in every state after the first


def _outline(holdout):
    """The start of a sketch that falls on this side."""
    blanks = (Photo(Path(), b"", bytes([n]) + bytes(31), "", "") for n in range(256))
    return next(photo.sketch[:3] for photo in blanks if in_holdout(photo, KEY) == holdout)


def photos(owner, count, crop="bean", label="rust", start=0, holdout=False):
    names = [f"{owner} {crop} {label} {holdout} {n}" for n in range(start, start + count)]
    outline, digests = _outline(holdout), {n: hashlib.sha256(n.encode()).digest() for n in names}
    return [Photo(Path(n), each, outline + each[3:], crop, label) for n, each in digests.items()]


def tally(some):
    return sum((np.frombuffer(photo.digest[:WIDTH], np.uint8) for photo in some), np.zeros(WIDTH))


class Toy(Recipe):
    """Sums the first bytes of the training photos' digests, then of the holdout's."""

    length = 1  # of a block of zeros, which shows noise
    calls = 0

    @property
    def steps(self):
        private = self.settings.epsilon is not None
        cost = cost_of(self.settings.epsilon, self.settings.delta) / 2 if private else 0
        layout = {
            "tally": Block((WIDTH,), 255 * self.settings.max_photos, noise=1e-3 * private),
            "zeros": Block((self.length,), 1, noise=3.0 * private),
        }
        if private or self.settings.recipe != "closed-form":
            return [Step("round", layout, training_cost=cost, fraction=self.fraction)] * 2
        return [Step("tally", layout, exact=True), Step("test", layout, trains=False, tests=True)]

    @property
    def fraction(self):
        return self.settings.tuning.fraction

    def start(self, rival):
        return {}

    def broadcast(self, step, state):
        return state

    def contribute(self, step, broadcast, photos):
        self.calls += 1
        values = tally([*photos.training, *photos.holdout]) + broadcast.get("steer", 0)
        return {"tally": values, "zeros": np.zeros(self.length)}

    def finish(self, step, state, total):
        totals = {f"{name} {step}": values for name, values in total.items()}
        return state | totals | {"planted": np.array([PLANTED])}

    def report(self, state):
        return Report()

    def model(self, state):
        return json.dumps({name: values.tolist() for name, values in state.items()}).encode()


class Federation:
    def __init__(self, size, recipe=Toy, charter=Charter, colluders=1, count=60):
        self.names = [f"m{n:03}" for n in range(1, size + 1)]
        self.identities = {name: Identity.generate() for name in self.names}
        self.charter = charter(
            name="test",
            coordinator_key=bytes(32),
            members=[Seat(name=name, key=key.public) for name, key in self.identities.items()],
            crops=CROPS,
            backbones=(BACKBONE, OTHER_BACKBONE),
            colluders=colluders,
        )
        self.recipe = recipe
        self.photos = {n: photos(n, count) + photos(n, 3, holdout=True) for n in self.names}
        self.stores = {name: {HOLDOUT_KEY: KEY} for name in self.names}
        self.members = {}
        self.traffic = []
        for name in self.names:
            self.restart(name)

    def restart(self, name, policy=None):
        policy = policy or (self.members[name].policy if name in self.members else Policy())
        self.members[name] = Member(
            self.identities[name],
            self.charter,
            policy,
            lambda: self.photos[name],
            self.stores[name],
            self.recipe,
        )

    def allow(self, **policy):
        for member in self.members.values():
            member.policy = Policy(**policy)

    def begin(self, numbers=None, crops=CROPS[:1], **order):
        order = Order(**order)
        backbone = OTHER_BACKBONE if order.backbone == "other" else BACKBONE
        self.plan, self.store = order.plan(crops, len(self.names), backbone), {}
        return self.resume(numbers and [self.names[n - 1] for n in numbers])

    def resume(self, invited=None):
        self.coordinator = Coordinator(
            self.charter, self.plan, self.store, invited=invited, recipes=self.recipe
        )
        return self.coordinator

    def exchange(self, without=()):
        """Deliver the outstanding requests once."""
        for name, request in self.coordinator.requests().items():
            if name not in without:
                reply = self.members[name].handle(request)
                self.traffic += [request, reply]
                self.coordinator.receive(name, reply)

    def reach(self, stage, step=0):
        for _ in range(20):
            status = self.coordinator.status
            if (status.stage, status.step) == (stage, step):
                return
            self.exchange()
        raise AssertionError(f"stuck at {status}")

    def complete(self, without=()):
        """The model, or None if the run fails or can only wait."""
        for _ in range(40):
            if self.coordinator.finished:
                break
            before = self.coordinator.requests()
            self.exchange(without)
            if before.items() & self.coordinator.requests().items():
                self.coordinator.deadline()
        return self.coordinator.model and json.loads(self.coordinator.model)

    def train(self, numbers=None, **order):
        self.begin(numbers, **order)
        return self.complete()

    def expected(self, names, holdout=False):
        some = [p for name in names for p in self.photos[name] if in_holdout(p, KEY) == holdout]
        return tally(some).tolist()

    def pending(self, name):
        return messages.parse_request(self.coordinator.requests()[name])

    def ask(self, name, request):
        """Speak to a member as any coordinator could."""
        return messages.Reply.from_bytes(self.members[name].handle(request.to_bytes())).answer


def refused(code):
    return messages.Refusal(code=code)
