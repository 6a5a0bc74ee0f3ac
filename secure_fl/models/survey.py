"""What a backbone costs, found without its weights."""

import time
from itertools import islice
from typing import NamedTuple

import timm
import torch

from secure_fl.models.network import BATCH, Network
from secure_fl.models.reference import reference_images

SECONDS = 1.0  # to time for


class Survey(NamedTuple):
    name: str
    source: str
    parameters: int  # of the blocks that are used
    input: int
    features: int
    blocks: int
    licence: str
    photos_per_second: float | None  # without decoding


def survey(name: str, *, speed: bool) -> Survey:
    with torch.device("cpu" if speed else "meta"):
        network = Network(name)
    backbone = network.backbone
    return Survey(
        name,
        backbone.source,
        sum(parameter.numel() for parameter in network.parameters()),
        backbone.size,
        backbone.width,
        len(network.blocks),
        timm.models.get_pretrained_cfg_value(backbone.source, "license") or "not stated",
        _speed(network.folded()) if speed else None,
    )


def _speed(network: Network) -> float:
    images = list(islice(reference_images(network.backbone.size), BATCH))
    network.infer(images)  # the first batch also chooses the kernels
    start, photos = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < SECONDS:
        photos += len(network.infer(images))
    return photos / seconds
