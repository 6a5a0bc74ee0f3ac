"""The plant that a farmer is checking, from one drawing of the page to the next."""

from dataclasses import dataclass, field
from typing import Self

from dashboard import uploads
from services.clinic import pictures
from services.clinic.schema import Answer


@dataclass(frozen=True)
class Shot:
    file: bytes  # as it was sent, so that the page and the API give the same answer
    preview: bytes

    @classmethod
    def of(cls, file: bytes) -> Self:
        return cls(file, pictures.shrink(file, pictures.PREVIEW_SIDE))


@dataclass
class Plant:
    """It has only the names of its photos: `uploads` holds them, and may clear them."""

    names: dict[str, str] = field(default_factory=dict)  # of each file, and of its preview
    answer: Answer | None = None
    crop: str | None = None  # the one that the farmer had picked when it was answered

    def add(self, shot: Shot) -> None:
        self.names[uploads.hold(shot.file)] = uploads.hold(shot.preview)
        self.answer = None

    def shots(self) -> list[Shot]:
        """Those that are still held."""
        found = (uploads.held([file, preview]) for file, preview in self.names.items())
        return [Shot(*pair) for pair in found if len(pair) == 2]

    def clear(self) -> None:
        uploads.release([*self.names, *self.names.values()])
        self.names, self.answer = {}, None
