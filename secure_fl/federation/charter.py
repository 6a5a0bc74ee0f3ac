"""What a federation's members agree to, once and outside any run."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop
from secure_fl.record import Digest, Many, Record

MAX_MEMBERS = 10_000

Name = Annotated[str, Field(min_length=1, max_length=100)]


class Seat(Record):
    name: Name
    key: Digest  # Ed25519


class Charter(Record):
    name: Name
    edition: int = Field(default=1, ge=1, lt=2**31)
    coordinator_key: Digest  # Ed25519; it signs published models
    members: Many[Seat] = Field(max_length=MAX_MEMBERS)
    crops: Many[Crop]
    backbones: Many[PinnedBackbone]
    colluders: int = Field(default=1, ge=1, le=MAX_MEMBERS)  # who may side with the coordinator

    @model_validator(mode="after")
    def _one_seat_each(self) -> Self:
        if not len(self.members) == len(self.keys) == len(set(self.keys.values())):
            raise ValueError("two members share a name or a key")
        return self

    @property
    def keys(self) -> dict[str, bytes]:
        return {seat.name: seat.key for seat in self.members}

    def keys_of(self, names: Iterable[str]) -> tuple[bytes, ...]:
        return tuple(sorted(map(self.keys.__getitem__, names)))

    @property
    def quorum(self) -> int:
        """The fewest members in any sum: two that are honest, so neither stands alone."""
        return self.colluders + 2

    def threshold(self, cohort: int) -> int:
        """How many members open a sum. Any two such groups share an honest member."""
        return max(self.quorum, (cohort + self.colluders) // 2 + 1)

    @property
    def fingerprint(self) -> str:
        """160 bits for members to compare among themselves, away from the coordinator."""
        return self.digest()[:20].hex(" ", 2)
