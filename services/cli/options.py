"""The training options, made from `Order`'s fields so that every command has the same ones."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from secure_fl.training.tuning import Tuning
from services.cli.output import notes

_PANELS: dict[type[BaseModel], str] = {Order: "Training", Tuning: "Recipes head and fine-tune"}


def _option(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    kind: Any = field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if hasattr(kind, "__metadata__"):  # pydantic checks the limits; Typer needs the bare type
        kind = kind.__origin__
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[
            kind, typer.Option(help=field.description, rich_help_panel=panel, case_sensitive=False)
        ],
    )


def _order(values: dict[str, Any]) -> Order:
    tuning = {name: values.pop(name) for name in Tuning.model_fields}
    try:
        order = Order(**values, tuning=Tuning(**tuning))
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise SecureFLError(f"Invalid value for '--{option}': {problem['msg']}.") from error
    if order.tuning != Tuning() and order.epsilon is None and order.recipe in (None, "closed-form"):
        notes.print("The closed form has no rounds to tune: add --recipe head or fine-tune.")
    return order


def takes_order(command: Callable[..., None]) -> Callable[..., None]:
    """Stand an option for each field of `Order` in place of the command's `order`."""
    options = {
        name: _option(name, field, panel)
        for model, panel in _PANELS.items()
        for name, field in model.model_fields.items()
        if name != "tuning"
    }

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        command(order=_order({name: values.pop(name) for name in options}), **values)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "order"]
    signature = inspect.Signature([*own, *options.values()])
    wrapper.__signature__ = signature  # type: ignore[attr-defined]
    wrapper.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return wrapper
