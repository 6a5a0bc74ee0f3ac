"""Where pretrained weights come from, and the hash that pins them."""

import hashlib
import os
from pathlib import Path

from secure_fl.errors import SecureFLError

HUB_FILE = "model.safetensors"
SUFFIXES = (".safetensors", ".pth")


class WeightsError(SecureFLError):
    """Pretrained weights are missing, or are not the ones that were agreed."""


def find_weights(name: str, source: str) -> Path:
    """The file for backbone `name`, which timm calls `source`."""
    if not (local := os.environ.get("SECURE_FL_WEIGHTS")):
        # Most sources are named after their repository, which spares importing timm.
        return _downloaded(f"timm/{source}") or _download(name, source)
    place = Path(local)
    files = [place / (stem + suffix) for stem in (name, source) for suffix in SUFFIXES]
    for file in (place, *files, place / HUB_FILE):
        if file.is_file():
            return file
    raise WeightsError(
        f"SECURE_FL_WEIGHTS has no weights for {name}: put them in {files[0]}, "
        "or unset it to download them."
    )


def hash_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _downloaded(repository: str) -> Path | None:
    """The copy at hand comes first: a member's link is often down, and the hash is pinned."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, HUB_FILE)
    return Path(found) if isinstance(found, str) else None


def _download(name: str, source: str) -> Path:
    from huggingface_hub import hf_hub_download
    from timm.models import get_pretrained_cfg
    from timm.models._hub import download_cached_file

    published = get_pretrained_cfg(source)
    remedy = f"Save timm's {source} as a file and name it, or its folder, in SECURE_FL_WEIGHTS."
    if not published or not (published.hf_hub_id or published.url):
        raise WeightsError(f"No weights are published for {name}. {remedy}")
    try:
        if not published.hf_hub_id:
            return Path(download_cached_file(str(published.url)))
        if found := _downloaded(published.hf_hub_id):
            return found
        return Path(hf_hub_download(published.hf_hub_id, HUB_FILE))
    except Exception as error:  # each HTTP client has its own tree of errors
        raise WeightsError(f"Can't download the weights of {name}. {remedy}") from error
