"""All that a coordinator can't make again, as one ZIP file."""

import os
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.photos.names import printable
from secure_fl.storage import StorageError, write_durably
from services.connection import MAX_MESSAGE
from services.coordinator.home import DATABASE, SETTINGS, CoordinatorHome, new_folder
from services.coordinator.membership import Membership
from services.coordinator.runs import Runs
from services.coordinator.tables import record
from services.database import LOCK_SECONDS
from services.homes import default_home

KEPT = re.compile(
    r"coordinator\.(json|db)|root\.pem|models/\d+\.safetensors"
    r"|keys/(signing\.key|authority\.pem|server\.pem)"
)


def back_up(home: CoordinatorHome, file: Path) -> None:
    """Safe while the server runs. A run under way is left out: members would not go back."""
    if file.exists():
        raise SecureFLError(f"{file} exists. Name a new file.")
    try:
        with TemporaryDirectory(dir=file.parent) as scratch:
            snapshot, draft = Path(scratch, DATABASE), Path(scratch, "backup.zip")
            with closing(sqlite3.connect(home.database.path, timeout=LOCK_SECONDS)) as source:
                source.execute("VACUUM INTO ?", [str(snapshot)])
            draft.touch(mode=0o600)
            with draft.open("wb") as stream:
                _pack(home.folder, snapshot, stream)
                stream.flush()
                os.fsync(stream.fileno())
            draft.rename(file)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise StorageError(
            f"Can't write {file}: {cause}. Check the folder and the disk's free space."
        ) from error
    with home.database.session() as session:
        record(session, "backed up", printable(file.name))


def restore(file: Path, folder: Path | None) -> CoordinatorHome:
    """The folder stays empty unless all of the backup can be used."""
    folder = folder or default_home("coordinator")
    with file.open("rb") as stream, new_folder(folder) as draft:
        try:
            _unpack(stream, draft)
        except StorageError:
            raise
        except Exception as error:  # zipfile and its decompressors raise many kinds
            raise FormatError(
                f"{file} is damaged, or is no backup. Name a file that `coordinator backup` wrote."
            ) from error
        home = CoordinatorHome(draft)
        with closing(home.database):
            _reopen(home, file.name)
            home.check_keys()
    return CoordinatorHome(folder)


def _pack(folder: Path, database: Path, stream: BinaryIO) -> None:
    with zipfile.ZipFile(stream, "w", strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("*")):
            if KEPT.fullmatch(name := path.relative_to(folder).as_posix()):
                archive.write(database if name == DATABASE else path, name)


def _unpack(stream: BinaryIO, folder: Path) -> None:
    with zipfile.ZipFile(stream) as archive:
        if any(entry.file_size > MAX_MESSAGE for entry in archive.infolist()) or archive.testzip():
            raise zipfile.BadZipFile
        for name in {SETTINGS, DATABASE, "keys/signing.key", *archive.namelist()}:
            if KEPT.fullmatch(name):
                write_durably(folder / name, archive.read(name))


def _reopen(home: CoordinatorHome, backup: str) -> None:
    """An invitation may have been used or withdrawn since, so none stays open."""
    home.new_password()
    Membership(home).expire_invitations()
    runs = Runs(home)
    if run := runs.current():
        runs.end(run.view.replace(state="failed", activity="A backup was restored."))
    with home.database.session() as session:
        record(session, "restored", printable(backup))
