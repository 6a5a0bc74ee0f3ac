"""The model that answers farmers, which a newer one can replace at any time."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from secure_fl.models.model import Model
from secure_fl.photos.photo import Crop
from services.calls import Refused
from services.clinic.languages import N_
from services.clinic.schema import Answer, Reading

if TYPE_CHECKING:
    from secure_fl.models.diagnosis import Diagnoser

Fetch = Callable[[Path], Path | None]
"""Puts the published model in a folder and gives its path, which differs for each model."""


def _use_one_core() -> None:
    """Cores that share one photo wait for each other, so each takes its own."""
    import torch

    torch.set_num_threads(1)


class Doctor:
    def __init__(self, *, drawn: bool = False) -> None:
        self.drawn = drawn
        self._diagnoser: Diagnoser | None = None
        self._fetched: Path | None = None
        self._threads = ThreadPoolExecutor(min(4, os.cpu_count() or 1), initializer=_use_one_core)

    @property
    def crops(self) -> tuple[Crop, ...]:
        return self._diagnoser.crops if self._diagnoser else ()

    def healthy(self, crop: str, label: str) -> bool:
        return any(known.name == crop and label in known.healthy for known in self.crops)

    def load(self, file: Path) -> None:
        from secure_fl.models.diagnosis import Diagnoser  # torch, which pages need not wait for

        self._diagnoser = Diagnoser(Model.load(file))

    def follow(self, fetch: Fetch, kept: Path) -> bool:
        """Take up a newly published model. `kept` gets a copy that needs no network."""
        fetched = fetch(kept.with_name("published"))
        if fetched is None or fetched == self._fetched:
            return False
        Model.load(fetched).save(kept)
        self.load(kept)
        self._fetched = fetched
        return True

    def examine(self, photos: list[bytes], crop: str | None) -> Answer:
        if self._diagnoser is None:
            raise Refused(503, N_("The model is not ready yet"))
        plant = self._threads.submit(self._diagnoser.diagnose_plant, photos, crop).result()
        return Answer(
            crop=plant.crop,
            label=plant.label,
            likeliest=plant.likeliest,
            healthy=plant.healthy,
            confidence=plant.confidence,
            abstained=plant.abstained,
            reason=plant.reason,
            photos=[Reading.model_validate(photo) for photo in plant.photos],
            drawn=self.drawn,
        )
