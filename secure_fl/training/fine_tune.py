"""The backbone as fine-tuning sees it: frozen blocks below, trainable ones above."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from secure_fl.models.features import ahead, prepare, view_of
from secure_fl.models.network import Network
from secure_fl.photos.augment import augment
from secure_fl.photos.photo import Photo
from secure_fl.training.local import CLEAN, DEGRADED, Sample, turn

CACHE_BYTES = 2**29  # for what the frozen blocks gave
PASS_BYTES = 2**29  # for what one forward pass keeps for the backward pass

Frozen = tuple[Tensor, Tensor]  # the frozen blocks' output, and what they pooled


class TunedBackbone:
    """The network stays in eval mode, so BatchNorm's statistics never learn or leave anything."""

    def __init__(
        self, network: Network, blocks: int | None, views: int | None, epochs: int
    ) -> None:
        self.network, self._views = network, views
        self._repeats = views is not None and views < epochs
        self._depth = max(len(network.blocks) - blocks, 0) if blocks else 0
        network.requires_grad_(False)
        network.blocks[self._depth :].requires_grad_(True)
        self.tensors: dict[str, nn.Parameter] = {
            name: tensor for name, tensor in network.named_parameters() if tensor.requires_grad
        }
        self._cache: dict[tuple[bytes, int], Frozen] = {}
        self._room = CACHE_BYTES if self._depth else 0

    @cached_property
    def at_once(self) -> int:
        """How many photos fit in one pass. A batch of more adds up its gradients in pieces."""
        kept: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        size = self.network.backbone.size
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda same: same):
            self._upper(self._lower([Image.new("RGB", (size, size))]))
        weights = {tensor.untyped_storage().data_ptr() for tensor in self.network.parameters()}
        return max(PASS_BYTES // sum(kept[place] for place in kept.keys() - weights), 1)

    def view(self, photo: Photo, epoch: int) -> int:
        return turn(photo, epoch, self._views) if self._views else DEGRADED + 1 + epoch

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
        batch = torch.from_numpy(np.stack(images)).to(self.network.centre.device)
        activations, pooled = self.network.lower(batch.permute(0, 3, 1, 2), self._depth)
        return list(zip(activations, pooled, strict=True))

    def _upper(self, frozen: Sequence[Frozen]) -> Tensor:
        activations, pooled = map(torch.stack, zip(*frozen, strict=True))
        if activations.ndim == 4:
            activations = activations.contiguous(memory_format=torch.channels_last)
        return self.network.upper(activations, pooled, self._depth)
