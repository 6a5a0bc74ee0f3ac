"""The options of the recipes that take gradient steps."""

from typing import Literal

from pydantic import Field

from secure_fl.record import Record

Strategy = Literal["fedavg", "fedprox", "fedavgm"]


class Tuning(Record):
    strategy: Strategy = "fedavg"
    rounds: int | None = Field(default=None, ge=1, le=10_000)  # None: the recipe's own default
    fraction: float = Field(default=1.0, gt=0, le=1)  # of the members, in each round
