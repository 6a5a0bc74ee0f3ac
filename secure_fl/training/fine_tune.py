"""The backbone as fine-tuning sees it: frozen blocks below, trainable ones above."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from secure_fl.models.features import view_of
from secure_fl.models.network import DEVICE, Network
from secure_fl.models.parallel import ahead
from secure_fl.photos.augment import augment
from secure_fl.photos.frames import prepare
from secure_fl.photos.photo import Photo
from secure_fl.training.local import CLEAN, DEGRADED, Sample, turn
from secure_fl.training.tuning import MAX_VIEWS

MOST_WEIGHTS = 25_000_000  # that train unless the options say otherwise
LOWEST_PACE = 0.25  # of the stem, beside 1 for the top block: shallow features also feed the guard
CACHED_VIEWS = 8  # of each photo, unless the options say otherwise
CACHE_BYTES = 2**29  # for what the frozen blocks gave
PASS_BYTES = 2**31 if DEVICE.type == "cuda" else 2**28  # that a pass keeps for its gradients

Frozen = tuple[Tensor, Tensor]  # the frozen blocks' output, and what they pooled


def frozen_depth(network: Network, blocks: int | None) -> int:
    """How many blocks stay as they are, below the `blocks` that train."""
    if blocks is None:
        weights = [sum(map(Tensor.numel, block.parameters())) for block in network.blocks]
        blocks = max(int((np.cumsum(weights[::-1]) <= MOST_WEIGHTS).sum()), 1)
    return max(len(network.blocks) - blocks, 0)


def paces(network: Network, depth: int) -> dict[str, float]:
    """For each tensor that trains, its share of the learning rate."""
    shares = np.geomspace(1, LOWEST_PACE, len(network.blocks))[::-1]
    return {
        name: float(shares[index])
        for index in range(depth, len(network.blocks))
        for name, _ in network.blocks[index].named_parameters(f"blocks.{index}")
    }


class TunedBackbone:
    """The network stays in eval mode, so BatchNorm's statistics never learn or leave anything."""

    def __init__(self, network: Network, depth: int, views: int | None, epochs: int) -> None:
        self.network, self._depth = network.requires_grad_(False), depth
        self.tensors: dict[str, Tensor] = {
            name: network.get_parameter(name).requires_grad_() for name in paces(network, depth)
        }
        # Views that come round again spare the frozen blocks; with none, there is nothing to spare.
        self._views = views or (CACHED_VIEWS if depth else MAX_VIEWS)
        self._repeats = self._views < epochs
        self._cache: dict[tuple[bytes, int], Frozen] = {}
        self._room = CACHE_BYTES if depth else 0

    @cached_property
    def at_once(self) -> int:
        """How many photos fit in one pass. A batch of more adds up its gradients in pieces."""
        kept: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        # The image asks for a gradient so that the frozen blocks, which need room too, count.
        size, device = self.network.backbone.size, self.network.centre.device
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda same: same):
            self.network(torch.zeros(1, 3, size, size, device=device, requires_grad=True))
        weights = {tensor.untyped_storage().data_ptr() for tensor in self.network.parameters()}
        return max(PASS_BYTES // sum(kept[place] for place in kept.keys() - weights), 1)

    def view(self, photo: Photo, epoch: int) -> int:
        return turn(photo, epoch, self._views)

    def features(self, pieces: Sequence[Sequence[Sample]]) -> Iterator[Tensor]:
        rendered = ahead(self._render, chain.from_iterable(pieces))
        for piece in pieces:
            images = [next(rendered) for _ in piece]
            fresh = iter(self._lower([image for image in images if image is not None]))
            yield self._upper(
                [
                    self._cache[photo.digest, view]
                    if image is None
                    else self._keep(Sample(photo, view), next(fresh))
                    for (photo, view), image in zip(piece, images, strict=True)
                ]
            )

    def _render(self, sample: Sample) -> Image.Image | None:
        photo, view = sample
        if (photo.digest, view) in self._cache:
            return None
        image = prepare(photo, self.network.backbone.size)
        if view in (CLEAN, DEGRADED):
            return view_of(photo, image, "clean" if view == CLEAN else "degraded")
        return augment(image, np.random.default_rng([view, int.from_bytes(photo.digest)]))

    def _keep(self, sample: Sample, frozen: Frozen) -> Frozen:
        """Nothing is evicted: photos come round in cycles, so the oldest is the next needed."""
        size = sum(part.nbytes for part in frozen)
        if size <= self._room and (self._repeats or not torch.is_grad_enabled()):
            self._cache[sample.photo.digest, sample.view] = frozen[0].clone(), frozen[1].clone()
            self._room -= size
        return frozen

    def _lower(self, images: Sequence[Image.Image]) -> list[Frozen]:
        if not images:
            return []
        batch = torch.from_numpy(np.array(images)).to(self.network.centre.device, non_blocking=True)
        activations, pooled = self.network.lower(batch.permute(0, 3, 1, 2), self._depth)
        return list(zip(activations, pooled, strict=True))

    def _upper(self, frozen: Sequence[Frozen]) -> Tensor:
        activations, pooled = map(torch.stack, zip(*frozen, strict=True))
        if activations.ndim == 4:
            activations = activations.contiguous(memory_format=torch.channels_last)
        return self.network.upper(activations, pooled, self._depth)
