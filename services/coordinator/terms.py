"""The terms of a charter, and the checks on what the operator types for them."""

from collections.abc import Sequence

from pydantic import Field

from secure_fl.errors import SecureFLError
from secure_fl.models.backbones import pin
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos import names
from secure_fl.photos.photo import Crop
from secure_fl.record import Record

MAX_NAME = 100


class Terms(Record):
    """A charter without its members."""

    crops: tuple[Crop, ...] = Field(min_length=1)
    backbones: tuple[PinnedBackbone, ...] = Field(min_length=1)
    colluders: int = Field(default=1, ge=1)


def pinned(backbones: Sequence[str]) -> tuple[PinnedBackbone, ...]:
    return tuple(map(pin, dict.fromkeys(backbones)))


def checked_name(name: str) -> str:
    name = names.tidy(name)
    if not 0 < len(name) <= MAX_NAME:
        raise SecureFLError(f"{name[:MAX_NAME]!r} can't be a name. Use 1 to {MAX_NAME} characters.")
    return name


def checked_crops(crops: Sequence[Crop]) -> tuple[Crop, ...]:
    titles = [crop.name for crop in crops]
    if len(crops) > 1 and not all(titles):
        raise SecureFLError("With several crops, each needs a name, as in beans=healthy,rust.")
    for group in (list(filter(None, titles)), *(crop.classes for crop in crops)):
        if len({names.key(checked_name(name)) for name in group}) < len(group):
            raise SecureFLError(f"Two of {', '.join(group)} are the same name. Keep one.")
    if sum(len(crop.classes) for crop in crops) < 2 or not all(crop.classes for crop in crops):
        raise SecureFLError("A model needs two classes or more, as in beans=healthy,rust.")
    if not all(set(crop.healthy) <= set(crop.classes) for crop in crops):
        raise SecureFLError("A class that is marked healthy is not one of its crop's classes.")
    return tuple(crops)
