"""The experts' queue."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import selectinload

from services.clinic import pictures
from services.clinic.cases import Cases
from services.clinic.schema import PAGE, Answer, Cutout, Queued, Reading, Segment, Status
from services.clinic.tables import CaseRow, PhotoRow, now

UNSURE = 0.5  # the farmer has had no answer at all
EACH_DAY = 0.25  # so that no case waits for ever


def queue(cases: Cases, status: Status, page: int) -> list[Queued]:
    """Waiting cases with the most urgent first; others with the latest first."""
    found = cases.session.scalars(
        select(CaseRow)
        .where(CaseRow.status == status, CaseRow.updated >= cases.cutoff())
        .order_by(CaseRow.since.desc())
        .options(selectinload(CaseRow.photos))
    ).all()
    if status == "waiting":
        moment = now()
        found = sorted(found, key=lambda case: -urgency(case, moment))
    return [_entry(case, status) for case in found[page * PAGE :][:PAGE]]


def urgency(case: CaseRow, moment: datetime) -> float:
    worst = max((segment.symptom for _, segment in _segments(case)), default=0)
    days = (moment - case.since) / timedelta(days=1)
    return worst + UNSURE * bool(case.answer["abstained"]) + EACH_DAY * days


def _segments(case: CaseRow) -> list[tuple[PhotoRow, Segment]]:
    return [(photo, part) for photo in case.photos for part in Reading(**photo.reading).segments]


def _entry(case: CaseRow, status: Status) -> Queued:
    worst = sorted(_segments(case), key=lambda pair: -pair[1].symptom)[:2]
    return Queued(
        id=case.id,
        since=case.since,
        status=status,
        answer=Answer(**case.answer),
        label=case.label,
        question=next((said.text for said in reversed(case.messages) if not said.expert), ""),
        worst=[
            Cutout(jpeg=pictures.cut(photo.preview, segment.box), symptom=segment.symptom)
            for photo, segment in worst
        ],
    )
