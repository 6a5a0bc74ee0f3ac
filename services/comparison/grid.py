"""The axes of a grid, and the set-ups that their values make."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from secure_fl.record import Record, explain
from secure_fl.training.tuning import Tuning
from services.experiment import DEFAULT_MEMBERS, FOLDERS

MAX_SETUPS = 2000

Value = int | float | str | None
Options = dict[str, Value]
Sweep = Mapping[str, Sequence[Value]]  # every combination of these values is a set-up
Training = Literal["federated", "pooled", "alone"]
BASELINES: tuple[Training, ...] = ("pooled", "alone")


class Sharing(Record):
    members: int = Field(DEFAULT_MEMBERS, ge=3, le=1000, description="How many share the photos.")
    split: str = Field(
        "iid", description="iid, dirichlet:A, or folders: each top folder is a member."
    )


AXES = {
    name: field
    for model in (Order, Sharing, Tuning)
    for name, field in model.model_fields.items()
    if name not in ("tuning", "seed")
}
_MAJOR = {"backbone", "recipe", "aggregation", "members", "split"}
_FEDERATED = {"aggregation", "epsilon", "delta", "max_photos"}
_FEDERATED |= {"strategy", "fraction", "proximal", "momentum"}


class Setup(Record):
    training: Training
    options: Options  # only those that make a difference to it

    def order(self, seed: int) -> Order:
        def of(model: type[Record]) -> dict[str, Any]:
            return {k: v for k, v in self.options.items() if k in model.model_fields}

        return Order(**of(Order), tuning=Tuning(**of(Tuning)), seed=seed)

    @property
    def sharing(self) -> Sharing:
        shared = self.options.keys() & Sharing.model_fields.keys()
        return Sharing.model_validate({name: self.options[name] for name in shared})

    def baseline(self, training: Training) -> "Setup":
        """The same training by one holder, who sends nothing and so needs no DP."""
        dropped = _FEDERATED | (set(Sharing.model_fields) if training == "pooled" else set())
        kept = {name: value for name, value in self.options.items() if name not in dropped}
        return Setup(training=training, options=_effective(kept, AXES.keys() - dropped))

    def label(self, axes: Iterable[str]) -> str:
        given = (name for name in axes if self.options.get(name) is not None)
        return ", ".join(_phrase(name, self.options[name]) for name in given)


def read_sweep(given: Mapping[str, object]) -> Sweep:
    """Each axis has a value, a list of them, or text with commas between them."""
    sweep = {}
    for name, values in given.items():
        if name not in AXES:
            raise SecureFLError(no_such_option(name, AXES))
        items = values if isinstance(values, list) else [values]
        parts = [part for x in items for part in (x.split(",") if isinstance(x, str) else [x])]
        if not 0 < len(parts) <= MAX_SETUPS:
            raise SecureFLError(f"Give {spelled(name)} from 1 to {MAX_SETUPS} values.")
        sweep[name] = list(dict.fromkeys(_value(name, part) for part in parts))
    return sweep


def expand(sweeps: Sequence[Sweep]) -> list[Setup]:
    """Combinations that differ only in options without effect are one set-up."""
    count = sum(math.prod(map(len, sweep.values())) for sweep in sweeps)
    if count > MAX_SETUPS:
        raise SecureFLError(
            f"The grid has {count:,} combinations, over the limit of {MAX_SETUPS:,}: "
            "vary fewer options at once, or use several [[sweep]] tables."
        )
    setups = (
        Setup(training="federated", options=_effective(dict(zip(sweep, row, strict=True)), AXES))
        for sweep in sweeps
        for row in product(*sweep.values())
    )
    return distinct(setups)


def distinct(setups: Iterable[Setup]) -> list[Setup]:
    return list({setup.digest(): setup for setup in setups}.values())


def varying(setups: Sequence[Setup]) -> list[str]:
    """The axes that tell these set-ups apart. One that has no effect stands at its default."""
    return [
        name
        for name, field in AXES.items()
        if len({setup.options.get(name, field.default) for setup in setups}) > 1
    ]


def shared_by(setups: Sequence[Setup]) -> str:
    """What they have in common, but for minor options at their defaults."""
    first, differing = setups[0], varying(setups)
    told = (k for k, value in first.options.items() if k in _MAJOR or value != AXES[k].default)
    return first.label(name for name in told if name not in differing)


def spelled(name: str) -> str:
    return name.replace("_", "-")


def no_such_option(name: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {spelled(nearest[0])}?" if nearest else "see `secure-fl compare --help`."
    return f"There is no option {spelled(name)[:50]!r}: {hint}"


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


def _effective(given: Options, axes: Collection[str]) -> Options:
    options: Options = {name: given.get(name, field.default) for name, field in AXES.items()}
    private = options["epsilon"] is not None
    recipe = options["recipe"] = options["recipe"] or ("head" if private else "closed-form")
    matters = dict.fromkeys(Tuning.model_fields, recipe != "closed-form" and not private)
    matters["rounds"] = recipe != "closed-form"
    matters["blocks"] = recipe == "fine-tune"
    matters["views"] &= recipe == "fine-tune"
    matters["proximal"] &= options["strategy"] == "fedprox"
    matters["momentum"] &= options["strategy"] == "fedavgm"
    matters |= {"delta": private, "members": options["split"] != FOLDERS}
    return {k: value for k, value in options.items() if k in axes and matters.get(k, True)}


def _phrase(name: str, value: Value) -> str:
    if name in ("backbone", "recipe", "aggregation", "split", "strategy"):
        return str(value)
    if name == "members":
        return f"{value} members"
    return f"{'ε' if name == 'epsilon' else spelled(name)} {text_of(value)}"


def text_of(value: Value) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
