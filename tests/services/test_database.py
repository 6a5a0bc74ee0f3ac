import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from secure_fl.errors import FormatError
from secure_fl.storage import StorageError
from services.database import Database

FIRST = """
from alembic import op
revision, down_revision = "1", None
def upgrade():
    op.execute("CREATE TABLE parents (id INTEGER PRIMARY KEY, note TEXT)")
    op.execute("CREATE TABLE children (parent INTEGER REFERENCES parents (id))")
    op.execute("INSERT INTO parents VALUES (1, '')")
    op.execute("INSERT INTO children VALUES (1)")
"""
SECOND = """
from alembic import op
revision, down_revision = "2", "1"
def upgrade():
    with op.batch_alter_table("parents") as parents:
        parents.drop_column("note")
"""


@pytest.fixture
def database(tmp_path):
    (tmp_path / "first.py").write_text(FIRST)
    return Database(tmp_path / "test.db", tmp_path)


def query(database, statement):
    with database.session() as session:
        return session.scalars(text(statement)).all()


def test_a_table_that_others_refer_to_can_be_migrated(database, tmp_path):
    (tmp_path / "second.py").write_text(SECOND)
    database = Database(database.path, tmp_path)
    assert query(database, "SELECT parent FROM children") == [1]
    with pytest.raises(IntegrityError):
        query(database, "DELETE FROM parents")


def test_a_migration_that_fails_changes_nothing(database, tmp_path):
    (tmp_path / "second.py").write_text(SECOND + "    1 / 0")
    with pytest.raises(ZeroDivisionError):
        Database(database.path, tmp_path)
    assert query(database, "SELECT note FROM parents") == [""]


def test_a_commit_is_flushed_with_its_folder(database):
    assert query(database, "PRAGMA synchronous") == [3]


def test_a_newer_or_damaged_database_is_refused(database, tmp_path):
    with database.session() as session:
        session.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(FormatError, match="newer secure-fl"):
        Database(database.path, tmp_path)
    database.path.write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="restore a backup"):
        Database(database.path, tmp_path)


def test_a_locked_database_is_not_called_damaged(database, tmp_path, monkeypatch):
    monkeypatch.setattr("services.database.LOCK_SECONDS", 0)
    with closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="Close the other program"):
            Database(database.path, tmp_path)


def test_a_full_database_says_so_and_keeps_what_it_had(database):
    with pytest.raises(StorageError, match="disk is full"), database.session() as session:
        session.execute(text("PRAGMA max_page_count = 1"))
        session.execute(text("UPDATE parents SET note = zeroblob(100000)"))
    assert query(database, "SELECT note FROM parents") == [""]
