"""Three ways to choose a set-up by its F1, time and energy."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field, field_validator

from secure_fl.record import Record

Weight = Annotated[float, Field(ge=0, le=1e6)]


class Preference(Record):
    """Each description is also the option's help."""

    weights: tuple[Weight, Weight, Weight] = Field(
        (1, 1, 1), description="Of energy, time and F1, as in 1,1,4. Only their ratio counts."
    )
    max_wh: float | None = Field(None, ge=0, description="The most energy to spend, in watt-hours.")
    max_seconds: float | None = Field(None, ge=0, description="The most time to spend.")

    @field_validator("weights", mode="before")
    @classmethod
    def _three(cls, weights: object) -> object:
        weights = weights.split(",") if isinstance(weights, str) else weights
        if not isinstance(weights, list | tuple) or len(weights) != 3:
            raise ValueError("give three numbers, for energy, time and F1, as in 1,1,4")
        return weights

    @field_validator("weights")
    @classmethod
    def _some(cls, weights: tuple[float, float, float]) -> tuple[float, float, float]:
        if not any(weights):
            raise ValueError("at least one must be above 0")
        return weights


class Point(NamedTuple):
    watt_hours: float
    seconds: float
    f1: float

    @property
    def efficiency(self) -> float:
        """η. A run too short for the clock to see is given a microwatt-hour."""
        return self.f1 / max(self.watt_hours, 1e-6)


class Choices(NamedTuple):
    """Positions among the points."""

    weighted: int
    constrained: int | None  # None if nothing fits the limits
    efficient: int


def losses(points: Sequence[Point], weights: Sequence[float]) -> list[float]:
    """From 0, best at everything, to 1. A measure on which all are equal counts for nothing."""
    columns = [_scaled(values) for values in zip(*map(_costs, points), strict=True)]
    return [
        sum(weight * cost for weight, cost in zip(weights, row, strict=True)) / sum(weights)
        for row in zip(*columns, strict=True)
    ]


def choose(points: Sequence[Point], preference: Preference) -> Choices:
    """Ties go to the higher F1, then to less energy, then to less time."""
    ranked = sorted(range(len(points)), key=lambda i: (-points[i].f1, points[i]))
    loss = losses(points, preference.weights)
    return Choices(
        weighted=min(ranked, key=loss.__getitem__),
        constrained=next((i for i in ranked if fits(points[i], preference)), None),
        efficient=max(ranked, key=lambda i: points[i].efficiency),
    )


def fits(point: Point, preference: Preference) -> bool:
    limits = ((point.watt_hours, preference.max_wh), (point.seconds, preference.max_seconds))
    return all(limit is None or value <= limit for value, limit in limits)


def _costs(point: Point) -> tuple[float, float, float]:
    return point.watt_hours, point.seconds, -point.f1


def _scaled(values: Sequence[float]) -> list[float]:
    low, span = min(values), max(values) - min(values)
    return [(value - low) / span if span > 1e-12 else 0.0 for value in values]
