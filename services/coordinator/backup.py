"""All that a coordinator can't make again, as one ZIP file."""

import re
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.storage import StorageError, write_durably
from services.coordinator.home import DATABASE, SETTINGS, CoordinatorHome, new_folder
from services.coordinator.runs import Runs
from services.coordinator.tables import record
from services.homes import default_home

KEPT = re.compile(
    r"coordinator\.(json|db)|root\.pem|models/\d+\.safetensors"
    r"|keys/(signing\.key|authority\.pem|server\.pem|password)"
)


def back_up(home: CoordinatorHome, file: Path) -> None:
    """Safe while the server runs. A run under way is left out: members would not go back."""
    if file.exists():
        raise SecureFLError(f"{file} exists. Name a new file.")
    try:
        with TemporaryDirectory(dir=file.parent) as scratch:
            snapshot, draft = Path(scratch, DATABASE), Path(scratch, "backup.zip")
            with closing(sqlite3.connect(home.database.path, timeout=30)) as source:
                source.execute("VACUUM INTO ?", [str(snapshot)])
            draft.touch(mode=0o600)
            with zipfile.ZipFile(draft, "w") as archive:
                for path in sorted(home.folder.rglob("*")):
                    if KEPT.fullmatch(name := path.relative_to(home.folder).as_posix()):
                        archive.write(snapshot if name == DATABASE else path, name)
            shutil.move(draft, file)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise StorageError(
            f"Can't write {file}: {cause}. Check the folder and the disk's free space."
        ) from error
    with home.database.session() as session:
        record(session, "backed up", file.name)


def restore(file: Path, folder: Path | None) -> CoordinatorHome:
    folder = folder or default_home("coordinator")
    try:
        with zipfile.ZipFile(file) as archive, new_folder(folder) as draft:
            for name in {SETTINGS, DATABASE, "keys/signing.key", *archive.namelist()}:
                if KEPT.fullmatch(name):
                    write_durably(draft / name, archive.read(name))
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise FormatError(f"{file} is damaged, or is not a coordinator's backup.") from error
    home = CoordinatorHome(folder)
    with home.database.session() as session:
        record(session, "restored", file.name)
    runs = Runs(home)
    if run := runs.current():
        runs.end(run.view.replace(state="failed", activity="A backup was restored."))
    return home
