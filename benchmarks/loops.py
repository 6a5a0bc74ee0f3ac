"""The peers of `features` and `diagnosis`. They import none of our settings for torch or glibc."""

import io
import os
from functools import partial
from pathlib import Path

import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms

from benchmarks.flower.learning import photos_in, pretrained
from benchmarks.rows import quickest

# The usual loop, and the best settings found for it: batches that fit the cache, and workers.
LOOPS = {"plain": (32, 0), "tuned": (8, os.cpu_count() or 1)}


@torch.inference_mode()
def features(folder: Path) -> list[float]:
    """The seconds of each of `LOOPS`."""
    model = pretrained(classes=0)

    def loop(batch: int, workers: int) -> None:
        start = "fork" if workers else None  # as in any script; a spawned process would spawn
        for images, _ in DataLoader(
            photos_in(folder), batch, num_workers=workers, multiprocessing_context=start
        ):
            model(images)

    return quickest(*(partial(loop, *settings) for settings in LOOPS.values()))


@torch.inference_mode()
def diagnosis(photo: bytes) -> float:
    model = pretrained(classes=4)
    prepare = transforms.Compose(
        [
            transforms.Resize(256),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
        ]
    )

    def diagnose() -> None:
        model(prepare(Image.open(io.BytesIO(photo)).convert("RGB"))[None]).softmax(1)

    return quickest(diagnose, repeats=30)[0]
