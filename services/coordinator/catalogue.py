"""Trained models: signing them, and which one is published."""

import hashlib

from sqlalchemy import select
from sqlalchemy.orm import Session

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.models.model import Model
from secure_fl.storage import write_durably
from secure_fl.training.report import Report
from services.calls import Refused
from services.coordinator.card import write_card
from services.coordinator.home import CoordinatorHome
from services.coordinator.tables import ModelRow, now, record
from services.coordinator.views import ModelView, RunView
from services.following import Release, SignedRelease


class Catalogue:
    def __init__(self, home: CoordinatorHome) -> None:
        self._home = home
        self._session = home.database.session

    def add(self, session: Session, run: RunView, data: bytes, rival: int | None) -> None:
        """Keep a run's model under the run's number, and publish it if that is plainly right."""
        model, current = Model.from_bytes(data), published(session)
        if current is None:
            better, verdict = True, "Published: it is the first model."
        else:
            report = run.report if current.id == rival else Report()
            better, verdict = judge(model, self.load(current.id), report)
        card = write_card(self._home.setup.name, run, model)
        release = Release(
            model=run.id, sha256=hashlib.sha256(data).hexdigest(), size=len(data), card=card
        )
        holdout = run.report.holdout
        view = ModelView(
            id=run.id,
            run=run.id,
            created=now(),
            published=False,
            verdict=verdict,
            accuracy=holdout.accuracy if holdout and holdout.photos else None,
            backbone=model.backbone.name,
            recipe=model.recipe,
            epsilon=model.epsilon,
            size=len(data),
            card=card,
        )
        write_durably(self._home.model_file(run.id), data)
        signed = SignedRelease.sign(release, self._home.identity)
        row = ModelRow(id=run.id, view=view.model_dump_json(), release=signed.model_dump_json())
        session.add(row)
        if better:
            _publish(session, row, "automatically")

    def load(self, model: int) -> Model | None:
        """None if the file is lost or from another version, which must not stop new runs."""
        try:
            return Model.load(self._home.model_file(model))
        except FormatError:
            return None

    def models(self, limit: int | None = None) -> list[ModelView]:
        with self._session() as session:
            rows = session.scalars(select(ModelRow).order_by(ModelRow.id.desc()).limit(limit))
            return list(map(_view, rows))

    def release(self, model: int) -> SignedRelease:
        with self._session() as session:
            return SignedRelease.model_validate_json(_row(session, model).release)

    def published(self) -> int | None:
        with self._session() as session:
            return row.id if (row := published(session)) else None

    def publish(self, model: int) -> ModelView:
        with self._session() as session:
            if not (row := _row(session, model)).published:
                _publish(session, row, "by the operator")
            return _view(row)

    def roll_back(self) -> ModelView:
        with self._session() as session:
            current = published(session)
            if not current or current.replaced is None:
                raise SecureFLError("No earlier model was published. Publish one by its number.")
            row = _row(session, current.replaced)
            current.published, row.published = False, True
            record(session, "rolled back", f"From model {current.id} to model {row.id}")
            return _view(row)


def judge(model: Model, current: Model | None, report: Report) -> tuple[bool, str]:
    """Whether a model replaces the published one without the operator, and why."""
    held = "Left for the operator to publish"
    if current is None:
        return False, f"{held}: the published model can't be read by this version."
    if model.known_crops != current.known_crops:
        return False, f"{held}: its classes differ from the published model's."
    if (model.epsilon is None) != (current.epsilon is None):
        return False, f"{held}: its privacy mode differs from the published model's."
    if (model.epsilon or 0) > (current.epsilon or 0):
        return False, f"{held}: its ε is larger than the published model's."
    if not report.holdout or not report.holdout.photos or report.rival_accuracy is None:
        return False, f"{held}: it was not measured beside the published model."
    ours, theirs = report.holdout.accuracy, report.rival_accuracy
    scores = f"{ours:.1%} on the holdout, against the published model's {theirs:.1%}."
    better = ours >= theirs - 1e-9
    return better, f"{'Published' if better else held}: {scores}"


def published(session: Session) -> ModelRow | None:
    return session.scalar(select(ModelRow).filter_by(published=True))


def _publish(session: Session, row: ModelRow, how: str) -> None:
    if current := published(session):
        current.published, row.replaced = False, current.id
    row.published = True
    record(session, "published", f"Model {row.id}, {how}")


def _row(session: Session, model: int) -> ModelRow:
    if not 0 < model < 2**63 or not (row := session.get(ModelRow, model)):
        raise Refused(404, f"There is no model {model}. See `secure-fl coordinator models`.")
    return row


def _view(row: ModelRow) -> ModelView:
    return ModelView.model_validate_json(row.view).replace(published=row.published)
