"""One clinic: its folder, its database and its model."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from services.clinic.cases import Cases
from services.clinic.doctor import Doctor
from services.clinic.tables import CaseRow, open_database
from services.clinic.training_folder import TrainingFolder


class Clinic:
    def __init__(
        self, folder: Path, doctor: Doctor, keep_days: int, photos: Path | None = None
    ) -> None:
        self.database = open_database(folder)
        self.doctor = doctor
        self.photos = photos or folder / "photos"
        self.keep_days = keep_days
        self.model_copy = folder / "model.safetensors"

    @property
    def training(self) -> TrainingFolder:
        return TrainingFolder(self.photos, self.doctor.crops)

    @contextmanager
    def cases(self) -> Iterator[Cases]:
        with self.database.session() as session:
            yield (cases := Cases(session, self.training, timedelta(days=self.keep_days)))
        for number in cases.to_file:
            with self.database.session() as session:
                if case := session.get(CaseRow, number):  # as it is now: it may have been deleted
                    self.training.add(case)
