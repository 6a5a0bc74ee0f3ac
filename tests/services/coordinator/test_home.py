import os
import zipfile
from io import BytesIO

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import SecureFLError
from services.calls import Refused
from services.codes import Code
from services.coordinator.backup import back_up, restore
from services.coordinator.catalogue import Catalogue
from services.coordinator.home import CoordinatorHome
from services.coordinator.membership import Membership
from services.coordinator.runs import Runs
from services.coordinator.tables import Table
from services.coordinator.views import Enrolment, InvitationRequest, RunOrder
from services.homes import in_use, sole_user
from tests.services.stack import add_model, make_home, scored, seat


def test_the_migrations_make_the_tables(tmp_path):
    with make_home(tmp_path).database.session() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Table.metadata) == []


def test_a_lost_database_is_not_replaced_by_an_empty_one(tmp_path):
    make_home(tmp_path).database.path.unlink()
    with pytest.raises(SecureFLError, match="is missing"):
        CoordinatorHome(tmp_path)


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
    code = Membership(home).invite(InvitationRequest(name="d")).code
    back_up(home, file)
    with pytest.raises(SecureFLError, match="exists"):
        back_up(home, file)
    with pytest.raises(SecureFLError, match=r"not empty.*move it aside"):
        restore(file, home.folder)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("../outside", "x")

    new = restore(file, tmp_path / "new")
    assert new.anchor == home.anchor and new.password != home.password
    with pytest.raises(Refused, match="expired"):
        Membership(new).enrol(Enrolment(secret=Code.parse(code).secret.hex(), key="0" * 64))
    assert Membership(new).charter() == charter
    assert new.model_file(Catalogue(new).published()).read_bytes() == data
    assert [run.state for run in Runs(new).views()] == ["failed", "finished"]
    assert not list(tmp_path.rglob("outside"))
    if os.name == "posix":
        secrets = [file, *home.keys.iterdir(), *new.keys.iterdir(), new.database.path]
        assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    back_up(make_home(folder / "home"), folder / "backup.zip")
    return (folder / "backup.zip").read_bytes()


def restored(data, folder):
    """The home, or None after a one-line error that left nothing."""
    (file := folder / "backup.zip").write_bytes(data)
    try:
        return restore(file, folder / "home")
    except SecureFLError as error:
        assert "\n" not in str(error) and not list(folder.glob("home/*"))
        return None


@given(place=st.integers(1, 450), byte=st.integers(0, 255))  # the ZIP's directory is at its end
def test_a_damaged_backup_gives_a_working_home_or_none(backup, tmp_path_factory, place, byte):
    data = bytearray(backup)
    data[-place] = byte
    if home := restored(data, tmp_path_factory.mktemp("damaged")):
        assert home.code() and len(list(home.folder.rglob("*.pem"))) == 3
    assert restored(backup[:-place], tmp_path_factory.mktemp("cut")) is None


@pytest.mark.parametrize(
    "name", ["coordinator.db", "coordinator.json", "keys/signing.key", "keys/authority.pem"]
)
def test_a_backup_of_a_damaged_file_restores_nothing(backup, tmp_path, name):
    with zipfile.ZipFile(BytesIO(backup)) as old, zipfile.ZipFile(data := BytesIO(), "w") as new:
        for each in old.namelist():
            new.writestr(each, b"[" * 100_000 if each == name else old.read(each))
    assert restored(data.getvalue(), tmp_path) is None


def test_a_run_that_lost_its_state_invites_nobody_new(tmp_path):
    seat(home := make_home(tmp_path), "abcd")
    (runs := Runs(home)).start(RunOrder(members=("a", "b", "d")))
    runs.forget(runs.current())
    assert runs.resume(runs.current()).requests().keys() == {"a", "b", "d"}
