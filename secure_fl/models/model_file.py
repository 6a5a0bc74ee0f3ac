"""A model as one safetensors file. Nothing in it is believed until it is checked."""

from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
from pydantic import Field
from safetensors import SafetensorError

from secure_fl.errors import FormatError
from secure_fl.models.backbones import FEATURES_VERSION, describe
from secure_fl.models.model import Array, Guard, Layer, Model, RecipeName, classes_of
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop
from secure_fl.record import Many, Record
from secure_fl.storage import write_durably

MAX_BYTES = 2**31
MAX_CLASSES = 2000
MAX_LAYERS = 8
MAX_VALUE = 1e12  # keeps the head's arithmetic finite


class Card(Record):
    """The fields of a model that are not arrays."""

    features: int
    backbone: PinnedBackbone
    crops: Many[Crop] = Field(min_length=1)
    known: Many[bool] = Field(max_length=MAX_CLASSES)
    layers: int = Field(ge=1, le=MAX_LAYERS)
    temperature: float = Field(ge=1e-6, le=1e6)
    symptom_cut: float
    recipe: RecipeName
    epsilon: float | None = Field(gt=0)
    delta: float | None = Field(gt=0, lt=1)
    lineage: Many[Annotated[str, Field(max_length=300)]] = Field(max_length=100)


_SHARED = Card.model_fields.keys() - {"features", "known", "layers"}


def encode(model: Model) -> bytes:
    card = Card(
        features=FEATURES_VERSION,
        known=tuple(model.known.tolist()),
        layers=len(model.head),
        **{name: getattr(model, name) for name in _SHARED},
    )
    groups = {"guard": model.guard._asdict(), "tuned": model.tuned, "frozen": model.frozen}
    groups |= {f"head{depth}": layer._asdict() for depth, layer in enumerate(model.head)}
    tensors: dict[str, Array] = {
        f"{group}.{name}": np.array(values, np.float32, order="C")
        for group, named in groups.items()
        for name, values in named.items()
    }
    return safetensors.numpy.save(tensors | {"card": np.frombuffer(card.to_bytes(), np.uint8)})


def decode(data: bytes) -> Model:
    _check_size(len(data))
    try:
        tensors = safetensors.numpy.load(data)
        card = Card.from_bytes(tensors.pop("card").tobytes())
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FormatError(
            "This is not a secure-fl model, or it is cut short: get the file that a run wrote."
        ) from error
    if card.features != FEATURES_VERSION:
        raise FormatError("Another version of secure-fl made this model: train it again.")
    for values in tensors.values():
        _require(values.dtype == np.float32 and (abs(values) <= MAX_VALUE).all(), "its numbers")

    def take(name: str, *shape: int | None) -> Array:
        _require(name in tensors and tensors[name].ndim == len(shape), name)
        values = tensors.pop(name)
        _require(all(n in (None, m) for n, m in zip(shape, values.shape, strict=True)), name)
        return values

    def take_group(prefix: str) -> dict[str, Array]:
        names = [name for name in tensors if name.startswith(prefix)]
        return {name.removeprefix(prefix): tensors.pop(name) for name in names}

    classes, crops = classes_of(card.crops), len(card.crops)
    _require(len(card.known) == len(classes) == len(set(classes)), "its classes")
    _require(any(card.known) and len({crop.name for crop in card.crops}) == crops, "its crops")
    inputs = width = describe(card.backbone.name).width
    head = []
    for depth in range(card.layers):
        weight = take(f"head{depth}.weight", None, inputs)
        inputs = len(weight)
        head.append(Layer(weight, take(f"head{depth}.bias", inputs)))
    _require(inputs == crops + len(classes), "its head")
    model = Model(
        head=tuple(head),
        known=np.array(card.known),
        guard=Guard(
            take("guard.centre", crops, width),
            take("guard.basis", crops, None, width),
            take("guard.scale", crops),
            take("guard.cut", crops),
        ),
        tuned=take_group("tuned."),
        frozen=take_group("frozen."),
        **{name: getattr(card, name) for name in _SHARED},
    )
    _require(not tensors, "its list of tensors")
    return model


def save(model: Model, path: Path) -> None:
    from secure_fl.models.network import network_of

    tensors = network_of(model).tensors()
    frozen = {name: values for name, values in tensors.items() if name not in model.tuned}
    write_durably(path, encode(model.replace(frozen=frozen)))


def load(path: Path) -> Model:
    if not path.is_file():
        raise FormatError(f"{path} is not a file: name the model file that a run wrote.")
    try:
        _check_size(path.stat().st_size)
        return decode(path.read_bytes())
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise FormatError(f"A model is at most {MAX_BYTES >> 30} GB: this is some other file.")


def _require(holds: object, part: str) -> None:
    if not holds:
        raise FormatError(f"The model is damaged ({part}): get it again from its source.")
