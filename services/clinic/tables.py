"""What the clinic keeps. Photos are rows too, so deleting a case is one transaction."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from services.database import Database

FILE = "clinic.db"
MIGRATIONS = Path(__file__).with_name("migrations")


def open_database(folder: Path) -> Database:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Database(folder / FILE, MIGRATIONS)


def now() -> datetime:
    """UTC without a zone, as SQLite gives it back."""
    return datetime.now(UTC).replace(tzinfo=None)


class Table(DeclarativeBase):
    pass


class ExpertRow(Table):
    __tablename__ = "experts"

    name: Mapped[str] = mapped_column(primary_key=True)
    password: Mapped[bytes]  # hashed
    visits: Mapped[list["VisitRow"]] = relationship(cascade="all, delete-orphan")


class VisitRow(Table):
    __tablename__ = "visits"

    token: Mapped[bytes] = mapped_column(primary_key=True)  # hashed
    expert: Mapped[str] = mapped_column(ForeignKey("experts.name"))
    created: Mapped[datetime] = mapped_column(default=now)


class CaseRow(Table):
    __tablename__ = "cases"
    __table_args__ = ({"sqlite_autoincrement": True},)  # a deleted case's number stays unused

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[bytes] = mapped_column(unique=True)  # hashed
    created: Mapped[datetime] = mapped_column(default=now)
    updated: Mapped[datetime] = mapped_column(default=now)
    since: Mapped[datetime] = mapped_column(default=now)  # when it got its status
    language: Mapped[str]
    status: Mapped[str] = mapped_column(default="waiting")
    answer: Mapped[dict[str, Any]] = mapped_column(JSON)
    crop: Mapped[str]
    crop_given: Mapped[bool] = mapped_column(default=False)  # by the farmer or an expert
    label: Mapped[str | None]
    healthy: Mapped[bool] = mapped_column(default=False)
    expert: Mapped[str | None]
    for_training: Mapped[bool]
    for_board: Mapped[bool]
    topic: Mapped[str | None]
    photos: Mapped[list["PhotoRow"]] = relationship(
        cascade="all, delete-orphan", order_by="PhotoRow.id"
    )
    messages: Mapped[list["MessageRow"]] = relationship(
        cascade="all, delete-orphan", order_by="MessageRow.id"
    )
    posts: Mapped[list["PostRow"]] = relationship(
        cascade="all, delete-orphan", order_by="PostRow.id"
    )

    def leave_board(self) -> None:
        self.topic, self.posts = None, []


class PhotoRow(Table):
    __tablename__ = "photos"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    reading: Mapped[dict[str, Any]] = mapped_column(JSON)
    confirmed: Mapped[bool] = mapped_column(default=False)
    filed: Mapped[str | None]  # its path in the training folder
    preview: Mapped[bytes] = mapped_column(deferred=True)
    jpeg: Mapped[bytes] = mapped_column(deferred=True)


class MessageRow(Table):
    __tablename__ = "messages"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    created: Mapped[datetime] = mapped_column(default=now)
    expert: Mapped[str | None]
    text: Mapped[str]


class PostRow(Table):
    __tablename__ = "posts"
    __table_args__ = ({"sqlite_autoincrement": True},)  # approval can't land on a later post

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    created: Mapped[datetime] = mapped_column(default=now)
    name: Mapped[str]
    text: Mapped[str]
    approved: Mapped[bool] = mapped_column(default=False)


class AdviceRow(Table):
    __tablename__ = "advice"

    crop: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    language: Mapped[str] = mapped_column(primary_key=True)
    title: Mapped[str]
    symptoms: Mapped[str]
    prevention: Mapped[str]
    expert: Mapped[str]
