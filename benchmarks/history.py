"""Years of use in a moment: a federation's one real run, copied until its homes are large."""

import shutil
from collections.abc import Iterable

from secure_fl.federation.identity import Identity
from services.coordinator.catalogue import Catalogue
from services.coordinator.home import CoordinatorHome
from services.coordinator.membership import Membership
from services.coordinator.runs import Runs
from services.coordinator.tables import MemberRow, ModelRow, RunRow, now, record
from services.coordinator.views import Amendment
from services.following import SignedRelease
from services.member.home import MemberHome
from services.member.journal import Journal

MEMBERS, RUNS, MODELS, EVENTS = 100, 500, 200, 20_000
ROUNDS = 25  # that each copied run reports, as `head` does


def grow(home: CoordinatorHome, members: Iterable[MemberHome] = ()) -> None:
    """Each new member brings an edition of the charter. They never call, so name the others."""
    membership, catalogue = Membership(home), Catalogue(home)
    for number in range(len(membership.seats()), MEMBERS):
        key = Identity.generate().public.hex()
        with home.database.session() as session:
            session.add(MemberRow(name=f"cooperative {number}", key=key, expires=now()))
        charter = membership.issue(Amendment())

    model = catalogue.models(limit=1)[0]
    run, release = Runs(home).view(model.id), catalogue.release(model.id).unverified
    report = run.report.replace(rounds=(run.report.holdout,) * ROUNDS)
    first = Runs(home).views(limit=1)[0].id + 1
    with home.database.session() as session:
        real = session.get_one(RunRow, run.id)
        for number in range(first, RUNS + 1):
            kept = number if number > RUNS - MODELS else None
            view = run.replace(id=number, members=tuple(charter.keys), report=report, model=kept)
            row = RunRow(id=number, running=False, edition=charter.edition, plan=real.plan)
            row.view, row.sample = view.model_dump_json(), real.sample
            session.add(row)
        session.flush()
        for number in range(RUNS - MODELS + 1, RUNS + 1):
            listed = model.replace(id=number, run=number).model_dump_json()
            signed = SignedRelease.sign(release.replace(model=number), home.identity)
            session.add(ModelRow(id=number, view=listed, release=signed.model_dump_json()))
            shutil.copy(home.model_file(model.id), home.model_file(number))
        for number in range(EVENTS):
            record(session, "invited", f"cooperative {number % MEMBERS}")

    for member in members:
        with member.connect() as http:
            member.keep(member.offered_charter(http))
        entry = (member.recall(Journal) or Journal()).runs[0]
        member.keep(Journal(runs=tuple(entry.replace(plan=f"{n:064x}") for n in range(RUNS))))
