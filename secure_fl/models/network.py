"""The differentiable function from images to features."""

import hashlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from secure_fl.errors import FormatError
from secure_fl.models.backbones import BACKBONES, CLIP, FEATURES_VERSION, describe
from secure_fl.models.blocks import WHOLE, Chain, Whole, chains
from secure_fl.models.cache import Cache
from secure_fl.models.fusion import fuse
from secure_fl.models.model import Array, Model
from secure_fl.models.parallel import side_by_side
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.models.reference import reference_images
from secure_fl.models.weights import WeightsError, find_weights, hash_of
from secure_fl.photos.frames import Grid

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Emulated bfloat16 is slower than float32, so it takes the processor's own instructions.
BFLOAT16 = DEVICE.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
BATCH = 8  # more would spill out of a processor's cache

# glibc gives large blocks back to the system until it has once freed a larger one (mallopt(3)).
# Without this, every batch faults its activations in afresh.
np.empty(31 << 20, np.uint8)


class Network(nn.Module):
    """Takes images of 0 to 255, as N × 3 × size × size. Without `weights` it is random."""

    pixel_mean: Tensor
    pixel_spread: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, name: str, weights: Path | None = None) -> None:
        super().__init__()
        self.name, self.backbone = name, describe(name)
        model: Any = timm.create_model(
            self.backbone.source,
            pretrained=weights is not None,
            pretrained_cfg_overlay={"file": str(weights), "custom_load": False},
            **dict[str, Any](self.backbone.options),
        )
        listed = name in BACKBONES
        self.blocks = nn.ModuleList(
            chains(model, self.backbone) if listed else [Whole(model, self.backbone)]
        )
        for buffer, key in (("pixel_mean", "mean"), ("pixel_spread", "std")):
            values = 255 * torch.tensor(model.pretrained_cfg[key]).view(-1, 1, 1)
            # As large as an image: broadcasting along three channels is ten times as slow.
            whole = values.expand(1, -1, self.backbone.size, self.backbone.size).contiguous()
            self.register_buffer(buffer, whole, persistent=False)
        self.register_buffer("centre", torch.zeros(self.backbone.width))
        self.register_buffer("spread", torch.ones(self.backbone.width))
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        return self.upper(*self.lower(images, 0), 0)

    def lower(self, images: Tensor, depth: int) -> tuple[Tensor, Tensor]:
        """Run the blocks below `depth`: their output, and what they pooled."""
        activation, pooled = self._run(self._normalise(images), 0, depth, [WHOLE])
        return activation, pooled[:, 0]

    def upper(self, activation: Tensor, pooled: Tensor, depth: int) -> Tensor:
        """Go on from `lower` to the features."""
        _, more = self._run(activation, depth, len(self.blocks), [WHOLE])
        return self._standardise(torch.cat([pooled.float(), more[:, 0]], 1))

    def infer(self, images: Sequence[Image.Image], grids: Sequence[Grid] = (WHOLE,)) -> Array:
        """The fast path, without gradients: images × the cells of all grids × width."""
        features = self._standardise(self._pool_quickly(images, grids))
        # Crafted weights can give NaN, and an error would tell their maker about the photo.
        return features.nan_to_num(0).cpu().numpy()

    def folded(self) -> "Network":
        """A copy that infers faster and can't be trained."""
        copy = deepcopy(self).eval()
        for block in copy.blocks:
            if isinstance(block, Chain):
                fuse(block, torch.bfloat16 if BFLOAT16 else torch.float32)
        return placed(copy)

    def tensors(self) -> dict[str, Array]:
        """The weights and constants, keyed as in `state_dict`."""
        state = self.state_dict().items()
        return {name: value.cpu().numpy() for name, value in state if value.is_floating_point()}

    def assign(self, tensors: Mapping[str, Array]) -> None:
        """Replace some of `tensors()`."""
        own = self.tensors()
        for name, values in tensors.items():
            if name not in own or own[name].shape != values.shape:
                raise FormatError(f"The model's tensors don't fit {self.name}: train it again.")
        state = {name: torch.tensor(values) for name, values in tensors.items()}
        self.load_state_dict(state, strict=False)

    def fingerprint(self) -> str:
        """Changes with anything that changes the features."""
        found = hashlib.sha256(repr((FEATURES_VERSION, self.backbone)).encode())
        for values in self.tensors().values():
            found.update(values.tobytes())
        return found.hexdigest()

    def standardise_on_references(self) -> None:
        cache = Cache(self.fingerprint())
        constants = cache.get("references", self.backbone.width)
        if constants is None:
            images = list(reference_images(self.backbone.size))
            batches = (images[start : start + BATCH] for start in range(0, len(images), BATCH))
            pool = partial(self.folded()._pool_quickly, grids=[WHOLE])
            pooled = torch.cat(list(side_by_side(pool, batches, self.backbone.size)))[:, 0]
            # A channel that drawings never excite must not swamp the rest when a leaf does.
            spread = pooled.std(0).clamp_min(0.05 * pooled.std(0).median() + 1e-12)
            constants = torch.stack([pooled.mean(0), spread]).cpu().numpy()
            cache.put("references", constants)
        self.assign({"centre": constants[0], "spread": constants[1]})

    def _pool_quickly(self, images: Sequence[Image.Image], grids: Sequence[Grid]) -> Tensor:
        # Permuting, not copying, leaves the channels last.
        batch = torch.from_numpy(np.array(images)).to(self.centre.device).permute(0, 3, 1, 2)
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            return self._run(self._normalise(batch), 0, len(self.blocks), grids)[1]

    def _normalise(self, images: Tensor) -> Tensor:
        return (images - self.pixel_mean) / self.pixel_spread

    def _run(
        self, activation: Tensor, start: int, stop: int, grids: Sequence[Grid]
    ) -> tuple[Tensor, Tensor]:
        cells = sum(rows * columns for rows, columns in grids)
        pooled = [self.centre.new_zeros(len(activation), cells, 0)]
        for depth in range(start, stop):
            activation, parts = self.blocks[depth](activation, grids)
            pooled += parts
        return activation, torch.cat(pooled, 2)

    def _standardise(self, pooled: Tensor) -> Tensor:
        # Leaves drive a few channels far beyond any drawing; asinh keeps those from ruling.
        scores = torch.asinh((pooled - self.centre) / (2 * self.spread))
        return nn.functional.normalize(scores, dim=-1).clamp(-CLIP, CLIP)


def load_network(pinned: PinnedBackbone) -> Network:
    """A fresh copy with the pinned weights, on the best device."""
    file = find_weights(pinned.name, describe(pinned.name).source)
    if hash_of(file) != pinned.weights:
        raise WeightsError(
            f"{file} is not the agreed {pinned.name}: get the file whose SHA-256 is "
            f"{pinned.weights} and name it in SECURE_FL_WEIGHTS."
        )
    try:
        network = placed(Network(pinned.name, file))
    except Exception as error:  # torch, pickle and safetensors each raise their own
        raise WeightsError(
            f"{file} does not hold the weights of {pinned.name}: "
            f"save the whole state_dict of timm's {describe(pinned.name).source} there."
        ) from error
    network.standardise_on_references()
    return network


@lru_cache(maxsize=2)
def shared_network(pinned: PinnedBackbone) -> Network:
    """One copy for all who only read it."""
    return load_network(pinned)


def network_of(model: Model) -> Network:
    """The network that a model's head expects. A standalone model needs no other weights."""
    if not model.frozen and not model.tuned:
        return shared_network(model.backbone)
    if not model.frozen:
        network = load_network(model.backbone)
    else:
        network = placed(Network(model.backbone.name))
        if network.tensors().keys() - model.frozen.keys() - model.tuned.keys():
            raise FormatError("The model lacks some of its weights: get it again from its source.")
    network.assign(model.frozen | model.tuned)
    return network


def placed(network: Network) -> Network:
    return network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]
