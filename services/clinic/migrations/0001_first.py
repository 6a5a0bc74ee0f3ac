"""The first tables."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, DateTime, ForeignKey, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "experts",
        Column("name", String, primary_key=True),
        Column("password", LargeBinary, nullable=False),
    )
    op.create_table(
        "visits",
        Column("token", LargeBinary, primary_key=True),
        Column("expert", String, ForeignKey("experts.name"), nullable=False),
        Column("created", DateTime, nullable=False),
    )
    op.create_table(
        "cases",
        Column("id", Integer, primary_key=True),
        Column("key", LargeBinary, nullable=False, unique=True),
        Column("created", DateTime, nullable=False),
        Column("updated", DateTime, nullable=False),
        Column("since", DateTime, nullable=False),
        Column("language", String, nullable=False),
        Column("status", String, nullable=False),
        Column("answer", JSON, nullable=False),
        Column("crop", String, nullable=False),
        Column("crop_given", Boolean, nullable=False),
        Column("label", String),
        Column("healthy", Boolean, nullable=False),
        Column("expert", String),
        Column("for_training", Boolean, nullable=False),
        Column("for_board", Boolean, nullable=False),
        Column("topic", String),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "photos",
        *_of_a_case(),
        Column("reading", JSON, nullable=False),
        Column("confirmed", Boolean, nullable=False),
        Column("filed", String),
        Column("preview", LargeBinary, nullable=False),
        Column("jpeg", LargeBinary, nullable=False),
    )
    op.create_table(
        "messages",
        *_of_a_case(),
        Column("created", DateTime, nullable=False),
        Column("expert", String),
        Column("text", String, nullable=False),
    )
    op.create_table(
        "posts",
        *_of_a_case(),
        Column("created", DateTime, nullable=False),
        Column("name", String, nullable=False),
        Column("text", String, nullable=False),
        Column("approved", Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "advice",
        *(Column(name, String, primary_key=True) for name in ("crop", "label", "language")),
        *(
            Column(name, String, nullable=False)
            for name in ("title", "symptoms", "prevention", "expert")
        ),
    )


def _of_a_case() -> list[Column[int]]:
    return [
        Column("id", Integer, primary_key=True),
        Column("case_id", Integer, ForeignKey("cases.id"), nullable=False, index=True),
    ]
