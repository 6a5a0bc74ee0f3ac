"""The axes of a grid, and the set-ups that their values make."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from pydantic import Field

from secure_fl.federation.order import Order
from secure_fl.record import Record
from secure_fl.training.tuning import Tuning
from services.experiment import DEFAULT_MEMBERS, FOLDERS
from services.orders import SPLIT_HELP, order_of, recipe_of, spelled, without_effect

Value = int | float | str | None
Options = dict[str, Value]
Training = Literal["federated", "pooled", "alone"]
BASELINES: tuple[Training, ...] = ("pooled", "alone")


class Sharing(Record):
    members: int = Field(DEFAULT_MEMBERS, ge=3, le=1000, description="How many share the photos.")
    split: str = Field("iid", description=SPLIT_HELP)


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

    @classmethod
    def of(cls, training: Training, given: Options, dropped: Collection[str] = ()) -> "Setup":
        """Axes that are not given stand at their defaults."""
        options = {
            name: field.default if name in dropped else given.get(name, field.default)
            for name, field in AXES.items()
        }
        options["recipe"] = recipe_of(options)
        idle = {*dropped, *without_effect(options)}
        if options["split"] == FOLDERS:
            idle.add("members")
        return cls(training=training, options={k: v for k, v in options.items() if k not in idle})

    def order(self, seed: int) -> Order:
        return order_of(self.options | {"seed": seed})

    @property
    def sharing(self) -> Sharing:
        shared = self.options.keys() & Sharing.model_fields.keys()
        return Sharing.model_validate({name: self.options[name] for name in shared})

    def baseline(self, training: Training) -> "Setup":
        """The same training by one holder, who sends nothing and so needs no DP."""
        dropped = _FEDERATED | (set(Sharing.model_fields) if training == "pooled" else set())
        return Setup.of(training, self.options, dropped)

    def label(self, axes: Iterable[str]) -> str:
        given = (name for name in axes if self.options.get(name) is not None)
        return ", ".join(_phrase(name, self.options[name]) for name in given)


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


def text_of(value: Value) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _phrase(name: str, value: Value) -> str:
    if name in ("backbone", "recipe", "aggregation", "split", "strategy"):
        return str(value)
    if name == "members":
        return f"{value} members"
    return f"{'ε' if name == 'epsilon' else spelled(name)} {text_of(value)}"
