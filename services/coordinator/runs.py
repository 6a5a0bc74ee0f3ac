"""The record of runs: turning an order into a plan, and keeping what became of it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.plan import Plan
from secure_fl.models.model import Model
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.names import key
from secure_fl.storage import FolderStore
from services.calls import Refused
from services.coordinator.catalogue import Catalogue, published
from services.coordinator.home import CoordinatorHome
from services.coordinator.membership import check_idle, latest_charter, seats
from services.coordinator.tables import CharterRow, RunRow, now, record, under_way
from services.coordinator.views import RunOrder, RunView, Sample
from services.wording import describe


@dataclass(frozen=True)
class Run:
    view: RunView
    charter: Charter
    plan: Plan


class Runs:
    def __init__(self, home: CoordinatorHome) -> None:
        self._home = home
        self._session = home.database.session

    def start(self, order: RunOrder) -> RunView:
        with self._session() as session:
            charter = _ready(session)
            invited = _invited(session, charter, order)
            rival_id = row.id if (row := published(session)) else None
        rival = Catalogue(self._home).load(rival_id) if rival_id else None
        if rival and not _comparable(rival, charter, order):
            rival = rival_id = None
        backbone = _backbone(charter, order)
        plan = order.plan(charter.crops, len(invited), backbone, rival.backbone if rival else None)
        store = FolderStore(self._folder(plan))
        Coordinator(
            charter, plan, store, invited=invited, rival=rival.to_bytes() if rival else None
        )
        with self._session() as session:
            if _ready(session) != charter:
                raise Refused(409, "The charter has just changed. Start the run again.")
            run = RunRow(
                running=True, edition=charter.edition, plan=plan.to_bytes(), rival=rival_id, view=""
            )
            session.add(run)
            session.flush()
            view = RunView(
                id=run.id,
                state="running",
                order=order,
                settings=plan.settings,
                started=now(),
                activity="Inviting the members",
                members=invited,
            )
            run.view = view.model_dump_json()
            record(session, "run started", f"Run {run.id}: {describe(plan)}; {', '.join(invited)}")
        return view

    def current(self) -> Run | None:
        with self._session() as session:
            if not (row := under_way(session)):
                return None
            charter = Charter.from_bytes(session.get_one(CharterRow, row.edition).charter)
            return Run(_view(row), charter, Plan.from_bytes(row.plan))

    def resume(self, run: Run) -> Coordinator:
        store = FolderStore(self._folder(run.plan))
        return Coordinator(run.charter, run.plan, store, invited=run.view.members)

    def save(self, view: RunView, sample: Sample | None) -> None:
        with self._session() as session:
            if (row := _row(session, view.id)).running:
                row.view = view.model_dump_json()
                row.sample = sample.model_dump_json() if sample else row.sample

    def end(self, view: RunView, model: bytes | None = None) -> None:
        """The run ends, and its model is kept and perhaps published, all at once or not at all."""
        with self._session() as session:
            if not (row := _row(session, view.id)).running:
                return
            view = timed(view).replace(ended=now(), waiting={}, seconds_left=None)
            record(session, f"run {view.state}", f"Run {view.id}: {view.activity}")
            if model:
                view = view.replace(model=view.id)
                Catalogue(self._home).add(session, view, model, row.rival)
            row.running, row.view = False, view.model_dump_json()

    def forget(self, run: Run) -> None:
        """Delete an ended run's working state."""
        shutil.rmtree(self._folder(run.plan), ignore_errors=True)

    def tidy(self) -> None:
        """Delete the working state that a crash left behind. Call it before serving."""
        run = self.current()
        for folder in self._home.folder.glob("runs/*"):
            if not run or folder != self._folder(run.plan):
                shutil.rmtree(folder, ignore_errors=True)

    def views(self, limit: int | None = None) -> list[RunView]:
        with self._session() as session:
            texts = session.scalars(
                select(RunRow.view).order_by(RunRow.id.desc()).limit(limit)
            ).all()
        return list(map(RunView.model_validate_json, texts))

    def view(self, run: int) -> RunView:
        with self._session() as session:
            return _view(_row(session, run))

    def sample(self, run: int) -> Sample | None:
        with self._session() as session:
            text = _row(session, run).sample
        return Sample.model_validate_json(text) if text else None

    def _folder(self, plan: Plan) -> Path:
        return self._home.folder / "runs" / plan.digest().hex()[:16]


def timed(view: RunView) -> RunView:
    return view.replace(seconds=(now() - view.started).total_seconds())


def _ready(session: Session) -> Charter:
    check_idle(session)
    if not (charter := latest_charter(session)):
        raise SecureFLError("There is no charter yet. Run `secure-fl coordinator charter`.")
    return charter


def _invited(session: Session, charter: Charter, order: RunOrder) -> tuple[str, ...]:
    good = set(seats(session))
    able = {key(seat.name): seat.name for seat in charter.members if seat in good}
    for name in order.members:
        if key(name) not in able:
            raise SecureFLError(f"{name!r} has no seat in the charter. Choose another member.")
    invited = tuple(sorted({able[key(name)] for name in order.members or able}))
    if len(invited) < charter.quorum:
        raise SecureFLError(
            f"A run needs {charter.quorum} members, and this has {len(invited)}. Add members."
        )
    return invited


def _comparable(rival: Model, charter: Charter, order: RunOrder) -> bool:
    return (
        rival.crops == charter.crops
        and rival.backbone in charter.backbones
        and (rival.epsilon is None) == (order.epsilon is None)
    )


def _backbone(charter: Charter, order: RunOrder) -> PinnedBackbone:
    allowed = {backbone.name: backbone for backbone in charter.backbones}
    if order.backbone not in allowed:
        options = " ".join(f"--backbone {name}" for name in (*allowed, order.backbone))
        raise SecureFLError(
            f"The charter allows {', '.join(allowed)}, not {order.backbone!r}. Name one with "
            f"--backbone, or add it with `secure-fl coordinator charter {options}`."
        )
    return allowed[order.backbone]


def _row(session: Session, run: int) -> RunRow:
    if not 0 < run < 2**63 or not (row := session.get(RunRow, run)):
        raise Refused(404, f"There is no run {run}. See `secure-fl coordinator status`.")
    return row


def _view(row: RunRow) -> RunView:
    return RunView.model_validate_json(row.view)
