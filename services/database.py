"""A SQLite file, brought up to date by Alembic when it is opened."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError
from sqlalchemy.orm import Session

from secure_fl.errors import FormatError
from secure_fl.storage import StorageError

LOCK_SECONDS: float = 30  # to wait for another process


class Database:
    """Safe to share between threads and processes. `migrations` holds Alembic revisions."""

    def __init__(self, path: Path, migrations: Path) -> None:
        self.path = path
        self._turn = threading.RLock()  # SQLite would make our threads poll for their turn
        path.touch(mode=0o600)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_SECONDS, "isolation_level": None},
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        self._upgrade(migrations)
        # Only now: SQLite alters a table by dropping it, which foreign keys would forbid.
        self._engine.dispose()
        event.listen(self._engine, "connect", _enforce_foreign_keys)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """One transaction, committed at the end. Transactions run in turn: never nest them."""
        try:
            with (
                self._turn,
                Session(self._engine, expire_on_commit=False) as session,
                session.begin(),
            ):
                yield session
        except IntegrityError:
            raise
        except DatabaseError as error:
            remedy = "Check the disk's free space and permissions, or restore a backup."
            if getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                remedy = "Close the other program that has it open."
            raise StorageError(f"Can't use {self.path}: {error.orig}. {remedy}") from error

    def close(self) -> None:
        self._engine.dispose()

    def _upgrade(self, migrations: Path) -> None:
        config = Config()
        config.set_main_option("path_separator", "newline")
        for option, folder in [
            ("script_location", Path(__file__).parent / "migrations"),
            ("version_locations", migrations),
        ]:
            config.set_main_option(option, str(folder).replace("%", "%%"))
        with self.session() as session:
            config.attributes["connection"] = session.connection()
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise FormatError(f"{self.path} is from a newer secure-fl: upgrade.") from error


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("PRAGMA synchronous = EXTRA")  # with less, a power cut can undo a commit


def _enforce_foreign_keys(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")


def _begin(connection: Connection) -> None:
    # Taking the write lock first means that what a transaction read is still true when it writes.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
