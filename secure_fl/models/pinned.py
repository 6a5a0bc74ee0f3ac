"""A backbone as charters, plans and models name it."""

from pydantic import Field

from secure_fl.record import Record

DEFAULT_BACKBONE = "mobilenetv3-large"


class PinnedBackbone(Record):
    name: str = Field(pattern=r"^[\w.-]{1,100}$")
    weights: str = Field(pattern=r"^[0-9a-f]{64}$")  # SHA-256 of the pretrained weights
