"""What to compare and how, from a TOML file, a preset or options."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from secure_fl.errors import SecureFLError
from secure_fl.record import Record, explain
from services.comparison.grid import (
    AXES,
    BASELINES,
    Setup,
    distinct,
    expand,
    no_such_option,
    read_sweep,
)
from services.comparison.selectors import Preference

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
MAX_FILE_BYTES = 1_000_000

R = TypeVar("R", bound=Record)


class Method(Record):
    """Each description is also the option's help."""

    repeats: int = Field(3, ge=1, le=1000, description="Random splits that each set-up runs on.")
    seed: int = Field(0, ge=0, lt=2**31, description="Of the first split; the others count up.")
    test_share: float = Field(
        0.2, gt=0, le=0.9, description="Of each class, kept for scoring unless there is a --test."
    )
    baselines: bool = Field(True, description="Also train pooled, and each member alone.")
    degraded: bool = Field(False, description="Also score under the five field conditions.")
    symptoms: bool = Field(False, description="Also score the flagging of segments.")


@dataclass(frozen=True)
class Study:
    federated: list[Setup]
    method: Method
    preference: Preference
    idle: list[str]  # axes that were given and make no difference to any set-up

    @property
    def setups(self) -> list[Setup]:
        kinds = BASELINES if self.method.baselines else ()
        return self.federated + distinct(s.baseline(kind) for kind in kinds for s in self.federated)


def plan_study(file: Path | None, options: Mapping[str, object]) -> Study:
    """An option overrides a [[sweep]] table, which overrides the top of the file."""
    top = _keys(_load(file)) if file else {}
    if file and not top:
        raise SecureFLError(f"{file} sets no option: write lines such as members = [3, 5].")
    tables = top.pop("sweep", None) or [{}]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise SecureFLError(f"In {file}, start each sweep with a line that reads [[sweep]].")
    given = top | dict(options)
    known = [*AXES, *Method.model_fields, *Preference.model_fields]
    for name in given.keys() - known:
        raise SecureFLError(no_such_option(name, [*known, "sweep"]))
    shared, forced = ({k: v for k, v in part.items() if k in AXES} for part in (top, options))
    sweeps = [read_sweep(shared | _axes_of(table) | forced) for table in tables]
    setups = expand(sweeps)
    used = {name for setup in setups for name in setup.options}
    idle = [name for name in AXES if name not in used and any(name in each for each in sweeps)]
    return Study(setups, read_fields(Method, given), read_fields(Preference, given), idle)


def read_fields(kind: type[R], given: Mapping[str, object]) -> R:
    try:
        return kind.model_validate({k: v for k, v in given.items() if k in kind.model_fields})
    except ValidationError as error:
        raise SecureFLError(f"Invalid value for {explain(error).replace('_', '-')}.") from error


def _load(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise SecureFLError(f"{file} is over 1 MB, too large for a grid: name a TOML file.")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))  # Windows editors add a mark
    except UnicodeDecodeError as error:
        raise SecureFLError(f"{file} is not UTF-8, as TOML must be: save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise SecureFLError(f"{file} is not valid TOML: {error}.") from error


def _keys(table: Mapping[str, Any]) -> dict[str, Any]:
    keyed = {name.casefold().replace("-", "_"): value for name, value in table.items()}
    if len(keyed) < len(table):
        raise SecureFLError("The grid names one option in two spellings: keep one.")
    return keyed


def _axes_of(table: Mapping[str, Any]) -> dict[str, Any]:
    keyed = _keys(table)
    for name in keyed.keys() & {*Method.model_fields, *Preference.model_fields}:
        raise SecureFLError(f"'{name}' holds for all sweeps: move it above the first [[sweep]].")
    return keyed
