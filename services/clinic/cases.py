"""A case: a farmer's photos, the talk about them, and what the farmer agreed to."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from services.calls import Refused
from services.clinic import pictures
from services.clinic.languages import N_, Language
from services.clinic.schema import Answer, Case, Consent, Message, Picture, Review, Status
from services.clinic.tables import CaseRow, MessageRow, PhotoRow, now
from services.clinic.tokens import hashed, new_token
from services.clinic.training_folder import TrainingFolder

MAX_CASES = 5000
MAX_CASE_PHOTOS = 15
MAX_MESSAGES = 200
_NO_CASE = N_("This case does not exist. It was deleted or has expired, or the link is wrong.")
_FULL = N_("This case is full. Please start a new one.")


@dataclass(frozen=True)
class Arrival:
    """Photos with the model's answer. The files as sent, and their metadata, go no further."""

    answer: Answer
    jpegs: list[bytes]
    previews: list[bytes]
    crop_given: bool  # by a person, not found by the model

    @classmethod
    def of(cls, photos: list[bytes], answer: Answer, *, crop_given: bool = False) -> Self:
        jpegs = [pictures.shrink(photo, pictures.KEPT_SIDE) for photo in photos]
        previews = [pictures.shrink(jpeg, pictures.PREVIEW_SIDE) for jpeg in jpegs]
        return cls(answer, jpegs, previews, crop_given)

    def rows(self) -> list[PhotoRow]:
        return [
            PhotoRow(jpeg=jpeg, preview=preview, reading=reading.model_dump())
            for jpeg, preview, reading in zip(
                self.jpegs, self.previews, self.answer.photos, strict=True
            )
        ]


@dataclass(frozen=True)
class Cases:
    """The cases, within one transaction."""

    session: Session
    training: TrainingFolder
    keep: timedelta
    to_file: set[int] = field(default_factory=set)  # once this transaction is committed

    def open(self, arrival: Arrival, question: str, consent: Consent, language: Language) -> str:
        if (self.session.scalar(select(func.count(CaseRow.id))) or 0) >= MAX_CASES:
            raise Refused(503, N_("The clinic has too many cases. Please try again another day."))
        key = new_token()
        self.session.add(
            CaseRow(
                key=hashed(key),
                language=language,
                answer=arrival.answer.model_dump(),
                crop=arrival.answer.crop,
                crop_given=arrival.crop_given,
                for_training=consent.training,
                for_board=consent.board,
                photos=arrival.rows(),
                messages=[MessageRow(text=question)] if question else [],
            )
        )
        return key

    def by_key(self, key: str) -> CaseRow:
        return self._alive(self.session.scalar(select(CaseRow).where(CaseRow.key == hashed(key))))

    def by_number(self, number: int) -> CaseRow:
        return self._alive(self.session.get(CaseRow, number))

    def view(self, case: CaseRow, *, large: bool = False) -> Case:
        made = {
            "expires": case.updated + self.keep,
            "consent": Consent(training=case.for_training, board=case.for_board),
            "in_training": sum(photo.filed is not None for photo in case.photos),
            "messages": [Message.model_validate(message) for message in case.messages],
            "photos": [
                Picture(
                    id=photo.id,
                    confirmed=photo.confirmed,
                    jpeg=photo.jpeg if large else photo.preview,
                    **photo.reading,
                )
                for photo in case.photos
            ],
        }
        kept = {name: getattr(case, name) for name in Case.model_fields.keys() - made.keys()}
        return Case.model_validate(kept | made)

    def say(self, case: CaseRow, text: str, expert: str | None = None) -> None:
        if len(case.messages) >= MAX_MESSAGES:
            raise Refused(409, _FULL)
        case.messages.append(MessageRow(text=text, expert=expert))
        replied: Status = "retake" if case.status == "retake" else "answered"
        _move(case, replied if expert else "waiting")

    def ask_for_retake(self, case: CaseRow) -> None:
        _move(case, "retake")

    def add_photos(self, case: CaseRow, arrival: Arrival) -> None:
        if len(case.photos) + len(arrival.jpegs) > MAX_CASE_PHOTOS:
            raise Refused(409, _FULL)
        case.photos.extend(arrival.rows())
        case.answer = arrival.answer.model_dump()
        _move(case, "waiting")

    def review(self, case: CaseRow, review: Review, healthy: bool, expert: str) -> None:
        case.crop, case.label, case.healthy = review.crop, review.label, healthy
        case.expert, case.crop_given = expert, True
        for photo in case.photos:
            photo.confirmed = photo.id in review.photos
        _move(case, "answered")
        self._refile(case)

    def set_consent(self, case: CaseRow, consent: Consent) -> None:
        case.for_training, case.for_board = consent.training, consent.board
        if not consent.board:
            case.leave_board()
        self._refile(case)

    def delete(self, case: CaseRow) -> None:
        self.set_consent(case, Consent())
        self.session.delete(case)

    def expire(self) -> None:
        """Photos that were given for training stay in the training folder."""
        for case in self.session.scalars(select(CaseRow).where(CaseRow.updated < self.cutoff())):
            self.session.delete(case)

    def cutoff(self) -> datetime:
        """A case that has been quiet since then has expired."""
        return now() - self.keep

    def _refile(self, case: CaseRow) -> None:
        """Photos leave before the commit and join after it, so a crash leaves none unagreed."""
        self.training.prune(case)
        if case.for_training:
            self.to_file.add(case.id)

    def _alive(self, case: CaseRow | None) -> CaseRow:
        if case is None or case.updated < self.cutoff():
            raise Refused(404, _NO_CASE)
        return case


def _move(case: CaseRow, status: Status) -> None:
    case.updated = now()
    if case.status != status:  # a second message doesn't cost a farmer their place in the queue
        case.status, case.since = status, case.updated
