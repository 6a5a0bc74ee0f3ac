"""An order as the flat options that a command or a grid file gives."""

from collections.abc import Mapping
from typing import Any

from secure_fl.federation.order import Order, default_recipe
from secure_fl.training.tuning import Tuning

OPTIONS = {
    name: field
    for model in (Order, Tuning)
    for name, field in model.model_fields.items()
    if name != "tuning"
}
SPLIT_HELP = (
    "iid deals the classes evenly; dirichlet:A unevenly, the more so the smaller A; "
    "folders makes each top folder a member."
)


def order_of(options: Mapping[str, Any]) -> Order:
    """Options that are not an order's are passed over."""
    own, tuning = (
        {name: value for name, value in options.items() if name in model.model_fields}
        for model in (Order, Tuning)
    )
    return Order(**own, tuning=Tuning(**tuning))


def recipe_of(options: Mapping[str, Any]) -> str:
    return options["recipe"] or default_recipe(options["epsilon"])


def without_effect(options: Mapping[str, Any]) -> set[str]:
    """The options that make no difference, given the values of all."""
    recipe, private = recipe_of(options), options["epsilon"] is not None
    matters = dict.fromkeys(Tuning.model_fields, recipe != "closed-form" and not private)
    matters["rounds"] = recipe != "closed-form"
    matters["blocks"] = recipe == "fine-tune"
    matters["views"] &= recipe == "fine-tune"
    matters["proximal"] &= options["strategy"] == "fedprox"
    matters["momentum"] &= options["strategy"] == "fedavgm"
    matters["delta"] = private
    return {name for name in matters if not matters[name]}


def spelled(name: str) -> str:
    return name.replace("_", "-")
