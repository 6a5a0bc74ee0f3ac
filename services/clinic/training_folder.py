"""The member's photo folder, which confirmed photos join if their farmer agreed."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from secure_fl.photos.idle import is_split
from secure_fl.photos.names import JOINT, is_diseased, is_healthy, key
from secure_fl.photos.photo import Crop
from secure_fl.storage import write_durably
from services.clinic.tables import CaseRow, PhotoRow

# Names come with the model, from another machine: none may lead out of the folder.
_FOLDER_NAME = re.compile(r'(?!\.)[^<>:"/\\|?*\x00-\x1f]*')


@dataclass(frozen=True)
class TrainingFolder:
    root: Path
    crops: tuple[Crop, ...] = ()  # the model's

    def add(self, case: CaseRow) -> None:
        """Write the photos that belong here. The label and the consent must be committed."""
        for photo, path in self._places(case):
            if path:
                write_durably(path, photo.jpeg)
                photo.filed = str(path)

    def prune(self, case: CaseRow) -> None:
        """Remove each copy that doesn't belong, wherever a crash or a person has left it."""
        copies = self._find(f"clinic-{case.id}-*")
        copies |= {Path(photo.filed) for photo in case.photos if photo.filed}  # under an old root
        drafts = {draft: draft.read_bytes() for draft in self._find(".draft-*")}  # cut in mid-write
        for photo, path in self._places(case):
            strays = {copy for copy in copies if copy.name == _name(case, photo) and copy != path}
            strays |= {draft for draft, part in drafts.items() if photo.jpeg.startswith(part)}
            for stray in strays:
                stray.unlink(missing_ok=True)
            if photo.filed != str(path):
                photo.filed = None

    def _find(self, names: str) -> set[Path]:
        root = self.root.resolve()
        return {*root.glob(names), *root.glob(f"**/*/{names}")}  # `**` alone skips linked folders

    def _places(self, case: CaseRow) -> Iterator[tuple[PhotoRow, Path | None]]:
        folder = self._class_folder(case.crop, case.label) if case.for_training else None
        for photo in case.photos:
            yield photo, folder / _name(case, photo) if folder and photo.confirmed else None

    def _class_folder(self, crop: str, label: str | None) -> Path | None:
        """The folder that the member already has for this class, or a new one that fits in."""
        if not label or not all(_FOLDER_NAME.fullmatch(name) for name in (crop, label)):
            return None
        root = self.root.resolve()
        folders = sorted(
            (
                folder
                for folder in root.glob("**/*/")
                if not any(part.startswith(".") for part in folder.relative_to(root).parts)
            ),
            key=lambda folder: (len(folder.parts), folder),
        )
        for folder in folders:
            above = map(key, folder.parts[len(root.parts) - 2 : -1])  # the root may name the crop
            if key(folder.name) == key(label) and (not crop or key(crop) in above):
                return folder
        if not (crop and folders):
            classes = (f for f in folders if is_healthy(f.name) or is_diseased(f.name))
            return next((folder.parent for folder in classes), root / crop) / label
        if bare := self._bare_classes(crop, folders):
            return next((f for f in bare if key(f.name) == key(label)), bare[0].parent / label)
        homes = [folder for folder in folders if key(folder.name) == key(crop)]
        # One name for both is read rightly however deep the other classes lie.
        return homes[0] / label if homes else root / f"{crop}{JOINT}{label}"

    def _bare_classes(self, crop: str, folders: list[Path]) -> list[Path]:
        """The class folders that name no crop, if they can only be this crop's.

        A folder beside them that named it would read as a second crop.
        """
        root = self.root.resolve()
        tops = {root, *(folder for folder in folders if is_split(folder.name))}
        bare = [f for f in folders if f.parent in tops and f not in tops and JOINT not in f.name]
        names = {key(folder.name) for folder in bare}
        holders = [known.name for known in self.crops if names <= set(map(key, known.classes))]
        return bare if holders == [crop] else []


def _name(case: CaseRow, photo: PhotoRow) -> str:
    return f"clinic-{case.id}-{hashlib.sha256(photo.jpeg).hexdigest()[:12]}.jpg"
