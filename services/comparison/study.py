"""What to compare and how, from a TOML file, a preset or options."""

import difflib
import math
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from secure_fl.errors import SecureFLError
from secure_fl.record import Record, explain
from services.comparison.grid import AXES, BASELINES, Setup, Value, distinct
from services.comparison.selectors import Preference
from services.orders import spelled

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
MAX_FILE_BYTES = 1_000_000
MAX_SETUPS = 2000

Sweep = dict[str, list[Value]]  # every combination of these values is a set-up
R = TypeVar("R", bound=Record)


class Method(Record):
    """Each description is also the option's help."""

    repeats: int = Field(3, ge=1, le=1000, description="Random splits that each set-up runs on.")
    seed: int = Field(0, ge=0, lt=2**31, description="Of the first split; the others count up.")
    test_share: float = Field(
        0.2, gt=0, le=0.9, description="Of each class, kept for scoring unless there is a --test."
    )
    baselines: bool = Field(True, description="Also train pooled, and each member alone.")
    degradations: bool = Field(False, description="Also score under the five field conditions.")
    symptoms: bool = Field(False, description="Also score the flagging of segments.")


_SETTINGS = [*Method.model_fields, *Preference.model_fields]


@dataclass(frozen=True)
class Study:
    federated: list[Setup]
    method: Method
    preference: Preference
    idle: list[str]  # axes that were given and make no difference to any set-up

    @cached_property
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
    _check_names(given, [*AXES, *_SETTINGS, "sweep"])
    sweeps = [_sweep(top | _axes_of(table) | dict(options)) for table in tables]
    setups = _expand(sweeps)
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


def _check_names(given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = (
                f"did you mean {spelled(near[0])}?" if near else "see `secure-fl compare --help`."
            )
            raise SecureFLError(f"There is no option {spelled(name)[:50]!r}: {hint}")


def _axes_of(table: Mapping[str, Any]) -> dict[str, Any]:
    keyed = _keys(table)
    if shared := sorted(keyed.keys() & _SETTINGS):
        raise SecureFLError(
            f"{spelled(shared[0])!r} holds for all sweeps: move it above the first [[sweep]]."
        )
    _check_names(keyed, AXES)
    return keyed


def _sweep(given: Mapping[str, object]) -> Sweep:
    """Each axis has a value, a list of them, or text with commas between them."""
    sweep = {}
    for name, values in given.items():
        if name in AXES:
            items = values if isinstance(values, list) else [values]
            parts = [part for x in items for part in (x.split(",") if isinstance(x, str) else [x])]
            if not 0 < len(parts) <= MAX_SETUPS:
                raise SecureFLError(f"Give {spelled(name)} from 1 to {MAX_SETUPS} values.")
            sweep[name] = list(dict.fromkeys(_value(name, part) for part in parts))
    return sweep


def _value(name: str, given: object) -> Value:
    field = AXES[name]
    if isinstance(given, str):
        given = given.strip() if name == "backbone" else given.strip().casefold()
    if field.default is None and given in ("none", "off", "default"):
        return None
    shape: Any = Annotated[field.annotation, field]
    try:
        # Python would take true for 1.
        value: Value = TypeAdapter(shape).validate_python(given, strict=isinstance(given, bool))
    except ValidationError as error:
        raise SecureFLError(
            f"Invalid value {str(given)[:50]!r} for {spelled(name)}: {explain(error)}."
        ) from error
    return value


def _expand(sweeps: Sequence[Sweep]) -> list[Setup]:
    """Combinations that differ only in options without effect are one set-up."""
    count = sum(math.prod(map(len, sweep.values())) for sweep in sweeps)
    if count > MAX_SETUPS:
        raise SecureFLError(
            f"The grid has {count:,} combinations, over the limit of {MAX_SETUPS:,}: "
            "vary fewer options at once, or use several [[sweep]] tables."
        )
    return distinct(
        Setup.of("federated", dict(zip(sweep, row, strict=True)))
        for sweep in sweeps
        for row in product(*sweep.values())
    )
