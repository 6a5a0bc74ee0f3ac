"""The coordinator's database.

A change to a table, or to a record that a column holds, needs a new file in `migrations/`.
"""

from datetime import UTC, datetime

from sqlalchemy import DateTime, Dialect, ForeignKey, TypeDecorator, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """SQLite keeps no time zone. Ours is always UTC."""

    impl = DateTime
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Table(DeclarativeBase):
    pass


class MemberRow(Table):
    __tablename__ = "members"
    name: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str | None] = mapped_column(unique=True)
    revoked: Mapped[bool] = mapped_column(default=False)
    invitation: Mapped[str | None] = mapped_column(unique=True)  # the hash of its secret
    expires: Mapped[datetime] = mapped_column(Moment)


class CharterRow(Table):
    __tablename__ = "charters"
    edition: Mapped[int] = mapped_column(primary_key=True)
    charter: Mapped[bytes]


class RunRow(Table):
    __tablename__ = "runs"
    id: Mapped[int] = mapped_column(primary_key=True)
    running: Mapped[bool]
    edition: Mapped[int] = mapped_column(ForeignKey("charters.edition"))
    plan: Mapped[bytes]
    rival: Mapped[int | None]  # the model that was published when the run began
    view: Mapped[str]  # JSON
    sample: Mapped[str | None]  # JSON


class ModelRow(Table):
    __tablename__ = "models"
    id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)  # its run's
    view: Mapped[str]  # JSON
    release: Mapped[str]  # JSON, signed
    published: Mapped[bool] = mapped_column(default=False)
    replaced: Mapped[int | None]  # the model to roll back to


class EventRow(Table):
    __tablename__ = "events"
    id: Mapped[int] = mapped_column(primary_key=True)
    time: Mapped[datetime] = mapped_column(Moment, default=now)
    action: Mapped[str]
    detail: Mapped[str]


def record(session: Session, action: str, detail: str) -> None:
    """Add to the audit log, in the transaction of the change itself."""
    session.add(EventRow(action=action, detail=detail))


def under_way(session: Session) -> RunRow | None:
    """Only the newest run can be."""
    row = session.scalar(select(RunRow).order_by(RunRow.id.desc()).limit(1))
    return row if row and row.running else None
