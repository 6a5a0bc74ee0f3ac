"""Every command of the coordinator and of a member, in an order that a season might bring."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import endpoints, flower, folders, history
from benchmarks.deployment import Deployment, deployed
from benchmarks.processes import LOOPBACK, free_port, wait_for
from benchmarks.rows import Row
from benchmarks.terminal import HEAVY, LIGHT, Terminal
from secure_fl.photos.scan import scan
from secure_fl.photos.split import deal
from services.coordinator.home import CoordinatorHome
from services.coordinator.views import RunOrder
from services.member.home import MemberHome
from services.member.journal import Comparison


def measure(photos: Path, model: Path, scratch: Path) -> Iterator[Row]:
    """On a new federation's homes, and again once they are large. It exports `model`."""
    new = Terminal("--home", scratch / "new")
    yield new.run(LIGHT, "coordinator init", "--address", LOOPBACK, "--crop", "healthy,rust")
    shares = deal(scan(photos).photos, flower.MEMBERS, "iid", seed=0)
    dealt = [folders.copied(share, scratch / f"photos {n}") for n, share in enumerate(shares)]
    with deployed(scratch, dealt) as federation:
        federation.start(*federation.members)
        federation.train(RunOrder())
        _settle(federation)
        yield from _season(federation, scratch, "small")
        home = Terminal("--home", federation.home.folder)
        yield home.run(HEAVY, "coordinator models export", model)
        history.grow(federation.home, federation.members)
        yield from _season(federation, scratch, "large")


def _season(federation: Deployment, scratch: Path, size: str) -> Iterator[Row]:
    note, folder = f"({size})", scratch / size
    operator = Terminal("--home", federation.home.folder, note=note)
    member = Terminal("--home", federation.members[0].folder, note=note)
    newcomer = Terminal("--home", folder / "newcomer", note=note)

    yield operator.run(LIGHT, "coordinator invite", size)
    photos = federation.members[0].profile.photos
    yield newcomer.run(LIGHT, "member join", operator.output, "--photos", photos)
    yield operator.run(LIGHT, "coordinator charter", "--json")
    fingerprint = json.loads(operator.output)["fingerprint"]
    yield member.run(LIGHT, "member approve", "--fingerprint", fingerprint)
    yield from newcomer.start("member run", {"is new": LIGHT})
    yield operator.run(LIGHT, "coordinator revoke", size)

    cohort = [f"--member={each.profile.name}" for each in federation.members]
    yield operator.run(LIGHT, "coordinator train --no-wait", *cohort)  # two have not approved
    yield operator.run(LIGHT, "coordinator proceed")
    yield operator.run(LIGHT, "coordinator cancel")
    federation.approve()
    yield operator.run(HEAVY, "coordinator train", *cohort)
    _settle(federation)

    for words in ("status", "members", "audit", "models", "models publish 1", "models rollback"):
        yield operator.run(LIGHT, f"coordinator {words}")
    for words in ("status", "set --budget 8"):
        yield member.run(LIGHT, f"member {words}")
    yield operator.run(LIGHT, "coordinator backup", backup := folder / "backup.zip")

    restored = Terminal("--home", folder / "restored", note=note)
    yield restored.run(LIGHT, "coordinator restore", backup)
    yield restored.run(LIGHT, "coordinator password --new")
    yield restored.run(LIGHT, "coordinator models share")
    yield from restored.start("coordinator serve", {"Serving at": 2 * LIGHT}, "--port", free_port())
    home = CoordinatorHome(folder / "restored")
    with closing(home.database):
        yield from endpoints.of_coordinator(home, note)


def _settle(federation: Deployment) -> None:
    """Members score each new model, which would slow whatever is timed beside them."""
    [model] = federation.operator.models(limit=1)

    def scored(member: MemberHome) -> bool:
        comparison = member.recall(Comparison)
        return comparison is not None and comparison.model == model.id

    wait_for(lambda: all(map(scored, federation.members)), limit=300)
