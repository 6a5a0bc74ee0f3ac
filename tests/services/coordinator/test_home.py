import os
import sqlite3
import zipfile

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.storage import StorageError
from services.coordinator.backup import back_up, restore
from services.coordinator.catalogue import Catalogue
from services.coordinator.home import CoordinatorHome
from services.coordinator.membership import Membership
from services.coordinator.runs import Runs
from services.coordinator.tables import Table, record
from services.coordinator.views import RunOrder
from services.homes import in_use, sole_user
from tests.services.stack import add_model, make_home, scored, seat


def test_the_migrations_make_the_tables(tmp_path):
    with make_home(tmp_path).database.session() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Table.metadata) == []


def test_a_newer_or_damaged_database_is_refused(tmp_path):
    home = make_home(tmp_path)
    with sqlite3.connect(home.database.path) as connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(FormatError, match="newer secure-fl"):
        CoordinatorHome(tmp_path)
    home.database.path.write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="restore a backup"):
        CoordinatorHome(tmp_path)


def test_a_full_database_says_so_and_keeps_what_it_had(tmp_path):
    home = make_home(tmp_path)
    before = home.audit()
    with pytest.raises(StorageError, match="disk is full"), home.database.session() as session:
        session.execute(text("PRAGMA max_page_count = 1"))
        record(session, "large", "x" * 100_000)
    assert home.audit() == before


def test_a_home_is_never_overwritten_or_served_twice(tmp_path):
    key = make_home(tmp_path).identity.secret
    with pytest.raises(SecureFLError, match="not empty"):
        make_home(tmp_path)
    assert CoordinatorHome(tmp_path).identity.secret == key
    with sole_user(tmp_path, "coordinator serve"):
        assert in_use(tmp_path)
        with pytest.raises(SecureFLError, match="is running"), sole_user(tmp_path, "serve"):
            pass
    assert not in_use(tmp_path)


def test_a_backup_restores_all_but_the_run_under_way(tmp_path):
    home, file = make_home(tmp_path / "old"), tmp_path / "backup.zip"
    charter, data = seat(home), add_model(home, scored(8))
    Runs(home).start(RunOrder())
    back_up(home, file)
    with pytest.raises(SecureFLError, match="exists"):
        back_up(home, file)
    with pytest.raises(SecureFLError, match="not empty"):
        restore(file, home.folder)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("../outside", "x")

    new = restore(file, tmp_path / "new")
    assert (new.anchor, new.password) == (home.anchor, home.password)
    assert Membership(new).charter() == charter
    assert new.model_file(Catalogue(new).published()).read_bytes() == data
    assert [run.state for run in Runs(new).views()] == ["failed", "finished"]
    assert not list(tmp_path.rglob("outside"))
    if os.name == "posix":
        secrets = [file, *home.keys.iterdir(), *new.keys.iterdir(), new.database.path]
        assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}

    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(FormatError, match="damaged"):
        restore(file, tmp_path / "other")
