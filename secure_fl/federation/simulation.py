"""A whole federation in one process, on the code and the messages that a deployment uses."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter, Seat
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.identity import Identity
from secure_fl.federation.lots import SMALLEST_LOT
from secure_fl.federation.member import Member
from secure_fl.federation.plan import Plan
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress, silent
from secure_fl.record import digest
from secure_fl.training.recipe import Recipe
from secure_fl.training.recipes import build
from secure_fl.training.report import Report


@dataclass(frozen=True)
class Simulated:
    model: bytes
    report: Report
    upload_bytes: int  # of the member that sent most
    download_bytes: int


def holdout_key(seed: int) -> bytes:
    return digest("simulated holdout", seed)


def simulate(
    plan: Plan,
    photos: Mapping[str, Sequence[Photo]],
    *,
    dropout: float = 0.0,
    progress: Progress = silent,
    recipe: Recipe | None = None,
) -> Simulated:
    """Train on each named member's photos. At each step, each drops out with that probability."""
    settings = plan.settings
    identities = {name: Identity.generate() for name in photos}
    charter = Charter(
        name="simulation",
        coordinator_key=Identity.generate().public,
        members=tuple(Seat(name=name, key=key.public) for name, key in identities.items()),
        crops=settings.crops,
        backbones=(settings.backbone,),
    )
    shared = recipe or build(settings, progress)  # one backbone in memory serves everyone
    policy = Policy(budget=1000, allow_gradients=True)  # whoever simulates holds every photo

    def member(name: str) -> Member:
        store = {HOLDOUT_KEY: holdout_key(settings.seed)}
        return Member(
            identities[name], charter, policy, lambda: photos[name], store, lambda _: shared
        )

    members = {name: member(name) for name in photos}
    coordinator = Coordinator(charter, plan, dict[str, bytes](), recipes=lambda _: shared)
    return _run(coordinator, members, _dropouts(dropout, settings.seed), progress)


def _dropouts(probability: float, seed: int) -> Callable[[str, int, str], bool]:
    def is_away(name: str, step: int, stage: str) -> bool:
        chance = random.Random(f"{seed} {name} {step}")
        stages = ("upload", "open", "finish")
        return chance.random() < probability and stage in stages[chance.randrange(3) :]

    return is_away


def _run(
    coordinator: Coordinator,
    members: Mapping[str, Member],
    is_away: Callable[[str, int, str], bool],
    progress: Progress,
) -> Simulated:
    sent, fetched = Counter[str](), Counter[str]()
    waited: Counter[tuple[int, str]] = Counter()
    while not coordinator.finished:
        status, requests = coordinator.status, coordinator.requests()
        progress("Secure sums", status.step, status.steps)
        waited[status.step, status.stage] += 1
        stuck = waited[status.step, status.stage] > 2  # so those who left come back
        for number, (name, request) in enumerate(requests.items(), 1):
            if coordinator.requests().get(name) is not request:
                continue
            if is_away(name, status.step, status.stage) and not stuck:
                continue
            reply = members[name].handle(request)
            if problem := members[name].latest.problem:
                raise problem
            sent[name] += len(reply)
            fetched[name] += len(request)
            coordinator.receive(name, reply)
            if status.stage == "upload":
                progress("Members' uploads", number, len(requests))
        if any(coordinator.requests().get(name) is request for name, request in requests.items()):
            coordinator.deadline()
    status = coordinator.status
    if coordinator.model is None:
        raise SecureFLError(status.problem)
    progress("Secure sums", status.steps, status.steps)
    report = coordinator.report
    if not coordinator.plan.private:
        report = report.replace(notes=(*report.notes, *_unused(members.values())))
    return Simulated(coordinator.model, report, max(sent.values()), max(fetched.values()))


def _unused(members: Iterable[Member]) -> Iterator[str]:
    """What each member would see on its own screen."""
    if waiting := sum(len(member.selector.waiting_for_a_lot()) for member in members):
        yield (
            f"Photos that did not train: {waiting}. Their member has fewer than {SMALLEST_LOT} of "
            "the class, so they wait for a lot."
        )
