"""What the coordinator's and a member's folders have in common."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import platformdirs
from filelock import FileLock, Timeout
from pydantic import ValidationError

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation.identity import Identity
from secure_fl.record import FORMAT, Record, explain
from secure_fl.storage import write_durably

R = TypeVar("R", bound=Record)


def default_home(role: str) -> Path:
    return platformdirs.user_data_path("secure-fl", appauthor=False) / role


def write_settings(path: Path, record: Record) -> None:
    """As JSON, which people can read and mend."""
    fields = {"format": FORMAT, **record.model_dump(mode="json")}
    write_durably(path, json.dumps(fields, indent=2).encode())


def read_settings(path: Path, shape: type[R]) -> R:
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("format") != FORMAT:
            raise FormatError(f"{path} is not in format {FORMAT}: upgrade secure-fl.")
        return shape(**fields)
    except ValidationError as error:
        raise FormatError(f"{path} is not valid ({explain(error)}). Correct it.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(f"{path} is damaged. Restore it from a backup.") from error


def amended(record: R, **options: object) -> R:
    """The record with those options that were given, checked against its limits."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return type(record)(**{**dict(record), **given})
    except ValidationError as error:
        raise SecureFLError(f"Invalid value for --{explain(error)}.") from error


def read_identity(path: Path) -> Identity:
    try:
        return Identity(path.read_bytes())
    except ValueError as error:
        raise FormatError(f"The key {path} is damaged. Restore it from a backup.") from error


@contextmanager
def sole_user(folder: Path, command: str) -> Iterator[None]:
    """Two processes on one state could each make the release that only one may make."""
    try:
        held = _lock(folder).acquire(timeout=1)
    except Timeout as error:
        raise SecureFLError(
            f"`secure-fl {command}` is running in {folder}. Stop it first."
        ) from error
    with held:
        for draft in folder.rglob(".draft-*"):  # left by a crash in mid-write
            if draft.parent != folder:
                draft.unlink()
        yield


def in_use(folder: Path) -> bool:
    try:
        with _lock(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "lock", mode=0o600)
