"""A long private run whose coordinator and members are processes, killed at random moments."""

import json
import random
import time
from collections import Counter, defaultdict
from multiprocessing import get_context

import numpy as np
import psutil

from secure_fl.aggregation.fixed_point import CHECK_LANES
from secure_fl.federation import messages
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.member import Member
from secure_fl.federation.order import Order
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.privacy.ledger import Ledger
from secure_fl.storage import FolderStore
from tests.federation import toy

STEPS, MEMBERS = 200, 5
STEP_COST = 0.001
KILL_CHANCE = 0.05  # in each call


class Long(toy.Toy):
    length = 50_000  # so that one vector leaked at each step would show

    @property
    def steps(self):
        first = super().steps[0]
        return [toy.Step("round", first.layout, training_cost=STEP_COST)] * STEPS

    def broadcast(self, step, state):
        return {"steer": np.array(-step)}

    def finish(self, step, state, total):
        return state | {str(step): total["tally"].round()}  # its noise is far below a half


class Party:
    """An object that lives in a process of its own, with nothing but its folder to restart from."""

    def __init__(self, make):
        self.make, self.kills, self.busy = make, 0, 0.01
        self._start()

    def _start(self):
        self.pipe, theirs = get_context("fork").Pipe()
        self.process = get_context("fork").Process(target=self._serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def _serve(self, pipe):
        party = self.make()
        while True:
            name, arguments = pipe.recv()
            found = getattr(party, name)
            pipe.send(found(*arguments) if callable(found) else found)

    def call(self, name, *arguments, kill_at=None):
        """`kill_at` is a share of the time that such a call takes. A killed call gives None."""
        self.pipe.send((name, arguments))
        start = time.monotonic()
        if kill_at is None:
            result = self.pipe.recv()
            self.busy = max(0.9 * self.busy, min(time.monotonic() - start, 0.05))
            return result
        time.sleep(kill_at * self.busy)
        self.process.kill()
        self.process.join()
        self.kills += 1
        self._start()
        return None

    @property
    def memory(self):
        return psutil.Process(self.process.pid).memory_info().rss


class Log:
    """What an onlooker saw."""

    def __init__(self):
        self.members = {}  # of each (step, attempt)
        self.opened = defaultdict(set)  # the attempts at each step for which shares were released
        self.masks = defaultdict(set)  # of each (member, step, attempt), where the lanes are zero
        self.asked = defaultdict(set)  # the steps for which each member was asked to upload
        self.spent = defaultdict(list)  # each ledger's photos, after each request to its member
        self.owed = defaultdict(list)  # beside it, the steps that it had uploaded for by then
        self.memory = {}  # of the coordinator and a member, at each step
        self.refusals = Counter()

    def see(self, name, request, reply):
        request = messages.parse_request(request)
        if isinstance(request, messages.UploadRequest):
            self.members[request.step, request.attempt] = request.members
            self.asked[name].add(request.step)
        match reply and messages.Reply.from_bytes(reply).answer:
            case messages.Upload(vector=(vector,)):
                self.masks[name, request.step, request.attempt].add(vector[: 4 * CHECK_LANES])
            case messages.Release():
                self.opened[request.step].add(request.attempt)
            case messages.Refusal(code=code):
                self.refusals[code] += 1
        self.owed[name].append(len({step for who, step, _ in self.masks if who == name}))


def soak(folder):
    """The first member is never killed, nor the coordinator after halfway: they show any leak."""
    federation, log, chance = toy.Federation(MEMBERS, count=10), Log(), random.Random(0)
    charter, plan = federation.charter, Order(epsilon=1).plan(toy.CROPS[:1], MEMBERS, toy.BACKBONE)
    stores = {name: FolderStore(folder / name) for name in federation.names}

    def member(name):
        stores[name][HOLDOUT_KEY] = toy.KEY
        identity, photos = federation.identities[name], federation.photos[name]
        return Party(
            lambda: Member(identity, charter, Policy(), lambda: photos, stores[name], Long)
        )

    def fate(mortal):
        return chance.random() if mortal and chance.random() < KILL_CHANCE else None

    members = {name: member(name) for name in federation.names}
    coordinator = Party(lambda: Coordinator(charter, plan, FolderStore(folder), recipes=Long))
    survivor = members[federation.names[0]]
    while requests := coordinator.call("requests"):
        status = coordinator.call("status")
        log.memory[status.step] = coordinator.memory, survivor.memory
        for name, request in requests.items():
            party = members[name]
            reply = party.call("handle", request, kill_at=fate(party is not survivor))
            log.see(name, request, reply)
            log.spent[name].append(Ledger(stores[name]).spent(toy.photos(name, 10)))
            if reply:
                coordinator.call("receive", name, reply, kill_at=fate(status.step < STEPS // 2))
        stuck = requests.items() & coordinator.call("requests").items()
        if stuck and status.stage != "hello" and chance.random() < 0.5:  # or else it waits for them
            coordinator.call("deadline")
    log.sums = json.loads(coordinator.call("model"))
    log.tallies = {name: np.array(federation.expected([name])) for name in members}
    log.kills = coordinator.kills, sum(party.kills for party in members.values())
    return log
