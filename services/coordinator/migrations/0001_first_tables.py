"""The first tables."""

from alembic import op
from sqlalchemy import Boolean, Column, DateTime, ForeignKey, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "members",
        Column("name", String, primary_key=True),
        Column("key", String, unique=True),
        Column("revoked", Boolean, nullable=False),
        Column("invitation", String, unique=True),
        Column("expires", DateTime, nullable=False),
    )
    op.create_table(
        "charters",
        Column("edition", Integer, primary_key=True),
        Column("charter", LargeBinary, nullable=False),
    )
    op.create_table(
        "runs",
        Column("id", Integer, primary_key=True),
        Column("running", Boolean, nullable=False),
        Column("edition", Integer, ForeignKey("charters.edition"), nullable=False),
        Column("plan", LargeBinary, nullable=False),
        Column("rival", Integer),
        Column("view", String, nullable=False),
        Column("sample", String),
    )
    op.create_table(
        "models",
        Column("id", Integer, ForeignKey("runs.id"), primary_key=True),
        Column("view", String, nullable=False),
        Column("release", String, nullable=False),
        Column("published", Boolean, nullable=False),
        Column("replaced", Integer),
    )
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        Column("time", DateTime, nullable=False),
        Column("action", String, nullable=False),
        Column("detail", String, nullable=False),
    )
