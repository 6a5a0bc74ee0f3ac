"""A member's own account of what it has sent, and of what came of it."""

from typing import Self

from pydantic import Field

from secure_fl.record import Record

KINDS = {
    "hello": "signed hello, with the crops held",
    "key": "sealed key for the run",
    "upload": "masked vector",
    "release": "shares that open a sum",
    "outcome": "result of a decrypted sum",
    "refusal": "refusal code",
}


def named(kind: str, encrypted: bool) -> str:
    return KINDS[kind] + ", encrypted" * (encrypted and kind == "upload")


class Tally(Record):
    messages: int = 0
    bytes: int = 0


class Entry(Record):
    plan: str  # its hash
    date: str
    description: str
    sent: dict[str, Tally] = Field(default_factory=dict)  # by kind; resent messages count again
    bytes_received: int = 0

    @property
    def encrypted(self) -> bool:
        return "encrypted" in self.description.split(", ")


class Comparison(Record):
    """On this member's own holdout. It never leaves the member."""

    model: int
    file: str
    photos: int = 0
    accuracy: float | None = None
    accuracy_alone: float | None = None  # of a closed form on this member's photos only

    def __str__(self) -> str:
        kept = f"Model {self.model} is verified and kept in {self.file}."
        if self.accuracy is None or self.accuracy_alone is None:
            return kept
        return (
            f"{kept} On your {self.photos} holdout photos it is right {self.accuracy:.1%} of the "
            f"time; a model trained on your photos alone, {self.accuracy_alone:.1%}."
        )


class Journal(Record):
    runs: tuple[Entry, ...] = ()  # oldest first
    upload_rate: float | None = None  # bytes a second, when last measured

    def add(self, run: Entry, kind: str, sent: int, received: int) -> Self:
        runs = {entry.plan: entry for entry in self.runs}
        run = runs.get(run.plan, run)
        tally = run.sent.get(kind, Tally())
        runs[run.plan] = run.replace(
            sent=run.sent | {kind: Tally(messages=tally.messages + 1, bytes=tally.bytes + sent)},
            bytes_received=run.bytes_received + received,
        )
        return self.replace(runs=tuple(runs.values()))
