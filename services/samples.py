"""Photos for the demo: iBean's if they can be had, else leaves drawn by code."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

from secure_fl.photos.archive import open_file
from secure_fl.photos.drawn import draw_leaves
from secure_fl.photos.find import find_photos
from secure_fl.progress import Notify
from secure_fl.storage import cache_folder

DATASET = "AI-Lab-Makerere/beans"
REVISION = "27aa014ce09b193e1a6f58112d4a66e0eddb69c5"
PARTS = {"data/train.zip": "train", "data/validation.zip": "train", "data/test.zip": "test"}
CREDIT = "iBean: bean leaves from Uganda, by Makerere AI Lab and NaCRRI (MIT licence)"
DRAWN = {"train": 120, "test": 20}  # leaves of each class
PATIENCE = 3  # seconds for the hub's first answer


@dataclass(frozen=True)
class Samples:
    train: Path
    test: Path
    drawn: bool


def sample_photos(notify: Notify) -> Samples:
    """Kept in the cache. Drawn leaves serve only until a later call can download iBean."""
    try:
        folder = _kept("ibean", lambda draft: _download(draft, notify))
    except Exception as error:  # the hub's client raises many kinds, and none should stop a demo
        notify(
            f"The iBean photos can't be downloaded ({type(error).__name__}), so this demo uses "
            "leaves drawn by code. Its figures say nothing about real plants. To use your own "
            "photos, run `secure-fl demo PHOTOS`."
        )
        folder = _kept("drawn", _draw)
        return Samples(folder / "train", folder / "test", drawn=True)
    notify(f"Using {CREDIT}.")
    return Samples(folder / "train", folder / "test", drawn=False)


def _kept(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder that is whole if it exists."""
    folder = cache_folder() / "samples" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                draft = Path(scratch) / name
                fill(draft)
                draft.rename(folder)
    return folder


def _download(folder: Path, notify: Notify) -> None:
    # Ask once first: a download would keep retrying on a machine that is offline.
    url = hf_hub_url(DATASET, next(iter(PARTS)), repo_type="dataset", revision=REVISION)
    get_hf_file_metadata(url, token=False, timeout=PATIENCE)
    notify("Downloading the iBean photos, once.")
    for name, side in PARTS.items():
        archive = hf_hub_download(
            DATASET,
            name,
            repo_type="dataset",
            revision=REVISION,
            local_dir=folder.with_name("archives"),
            token=False,
        )
        for path in find_photos(Path(archive)).photos:
            copy = folder / side / path.parent.name / path.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            with open_file(path) as file:
                copy.write_bytes(file.read())


def _draw(folder: Path) -> None:
    for seed, (side, per_class) in enumerate(DRAWN.items()):
        draw_leaves(folder / side, per_class, seed)
