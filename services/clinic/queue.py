"""The experts' queue."""

from sqlalchemy import ColumnElement, func, select, true

from services.clinic import pictures
from services.clinic.cases import Cases
from services.clinic.schema import PAGE, Answer, Cutout, Queued, Reading, Status
from services.clinic.tables import CaseRow, PhotoRow

UNSURE = 0.5  # the farmer has had no answer at all
EACH_DAY = 0.25  # so that no case waits for ever


def queue(cases: Cases, status: Status, page: int) -> list[Queued]:
    """Waiting cases with the most urgent first; others with the latest first."""
    found = cases.session.scalars(
        select(CaseRow)
        .where(CaseRow.status == status, CaseRow.updated >= cases.cutoff())
        .order_by((_urgency() if status == "waiting" else CaseRow.since).desc())
        .offset(page * PAGE)
        .limit(PAGE)
    )
    return [_entry(case, status) for case in found]


def _urgency() -> ColumnElement[float]:
    """In SQL, so that only one page of cases is ever loaded."""
    segments = func.json_each(PhotoRow.reading, "$.segments").table_valued("value")
    worst = (
        select(func.max(func.json_extract(segments.c.value, "$.symptom")))
        .join_from(PhotoRow, segments, true())
        .where(PhotoRow.case_id == CaseRow.id)
        .scalar_subquery()
    )
    days = func.julianday("now") - func.julianday(CaseRow.since)
    unsure = CaseRow.answer["abstained"].as_float()
    urgency: ColumnElement[float] = func.coalesce(worst, 0) + UNSURE * unsure + EACH_DAY * days
    return urgency


def _entry(case: CaseRow, status: Status) -> Queued:
    parts = [(photo, part) for photo in case.photos for part in Reading(**photo.reading).segments]
    worst = sorted(parts, key=lambda pair: -pair[1].symptom)[:2]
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
