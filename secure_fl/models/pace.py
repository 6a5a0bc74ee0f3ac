"""How fast a network runs on this machine."""

import time
from itertools import islice

from secure_fl.models.network import BATCH, Network
from secure_fl.models.reference import reference_images


def photos_per_second(network: Network, seconds: float = 1.0) -> float:
    """Without decoding. It times one batch at least."""
    folded, images = network.folded(), list(islice(reference_images(network.backbone.size), BATCH))
    folded.infer(images)  # the first batch also chooses the kernels
    start, photos = time.perf_counter(), 0
    while not photos or time.perf_counter() - start < seconds:
        photos += len(folded.infer(images))
    return photos / (time.perf_counter() - start)
