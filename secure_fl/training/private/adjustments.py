"""The few backbone parameters that are tuned under noise, and each photo's gradient for them.

They are a scale and a shift for each channel of a BatchNorm, and a shift for each channel of a
layer with a bias. Opacus can't watch a BatchNorm that is frozen, so they live in small layers of
their own, and are folded into the backbone's tensors afterwards.
"""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from opacus.grad_sample import GradSampleModule, register_grad_sampler
from PIL import Image
from torch import Tensor, nn

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.errors import SecureFLError
from secure_fl.models.model import Array
from secure_fl.models.network import BATCH, Network

Tunable = nn.BatchNorm2d | nn.Conv2d | nn.Linear

PROBES = 2  # blank photos that show how layers run; 1 is also the rows of a table of positions


class Adjustment(nn.Module):
    """Shifts a layer's output, or scales and shifts a BatchNorm's input in units of its spread."""

    def __init__(self, layer: Tunable) -> None:
        super().__init__()
        assert layer.bias is not None
        self.shape = (-1,) if isinstance(layer, nn.Linear) else (-1, 1, 1)  # of the channels
        self.shift = nn.Parameter(torch.zeros_like(layer.bias))
        self.scale: nn.Parameter | None = None
        self.mean, self.unit = torch.zeros_like(layer.bias), torch.ones_like(layer.bias)
        if isinstance(layer, nn.BatchNorm2d):
            assert layer.running_mean is not None and layer.running_var is not None
            self.scale = nn.Parameter(torch.zeros_like(layer.bias))
            self.mean, self.unit = (
                layer.running_mean.clone(),
                (layer.running_var + layer.eps).sqrt(),
            )

    def forward(self, inputs: Tensor) -> Tensor:
        offset = self.shift * self.unit
        if self.scale is None:
            return inputs + offset.view(self.shape)
        offset = offset - self.scale * self.mean
        return torch.addcmul(offset.view(self.shape), inputs, 1 + self.scale.view(self.shape))

    def fold(self, layer: Tunable) -> dict[str, Tensor]:
        assert layer.bias is not None
        if self.scale is None:
            return {"bias": layer.bias + self.shift}
        return {
            "weight": layer.weight * (1 + self.scale),
            "bias": layer.bias + layer.weight * self.shift,
        }


@register_grad_sampler(Adjustment)  # type: ignore[untyped-decorator]
def _gradients(layer: Adjustment, inputs: list[Tensor], backprops: Tensor) -> dict[Tensor, Tensor]:
    def by_channel(values: Tensor) -> Tensor:
        return values.sum([axis for axis in range(1, values.ndim) if axis != channels])

    channels = backprops.ndim - len(layer.shape)
    sums = by_channel(backprops)
    if layer.scale is None:
        return {layer.shift: sums}
    scales = by_channel(backprops * inputs[0]) - sums * layer.mean
    return {layer.shift: sums * layer.unit, layer.scale: scales}


class Adjustable:
    """Takes over a network, which stays in eval mode: BatchNorm's statistics never learn."""

    def __init__(self, network: Network, blocks: int) -> None:
        self.network = network.requires_grad_(False)
        self._layers = _tunable(network, blocks)
        if not self._layers:
            raise SecureFLError(
                f"With --epsilon, fine-tune trains BatchNorm scales and biases, and {network.name} "
                "has none in those blocks: choose another backbone, or --recipe head."
            )
        self._adjustments = [Adjustment(layer) for layer in self._layers.values()]
        self._watched = GradSampleModule(nn.ModuleList(self._adjustments), loss_reduction="sum")
        self._parameters = list(self._watched.parameters())
        self.size = sum(parameter.numel() for parameter in self._parameters)
        for layer, adjust in zip(self._layers.values(), self._adjustments, strict=True):
            if isinstance(layer, nn.BatchNorm2d):
                layer.register_forward_pre_hook(lambda _, inputs, adjust=adjust: adjust(*inputs))
            else:
                layer.register_forward_hook(lambda _, __, output, adjust=adjust: adjust(output))
        for module in network.modules():
            if getattr(module, "inplace", False):  # Opacus's hooks need what that overwrites
                module.inplace = False  # type: ignore[assignment]

    def assign(self, values: Array) -> None:
        vector = torch.tensor(values, dtype=torch.float32, device=self.network.centre.device)
        nn.utils.vector_to_parameters(vector, self._parameters)

    def folded(self) -> Tensors:
        """The tensors that make a plain network compute what this one does."""
        return {
            f"{name}.{kind}": tensor.detach().cpu().numpy()
            for (name, layer), adjust in zip(self._layers.items(), self._adjustments, strict=True)
            for kind, tensor in adjust.fold(layer).items()
        }

    def features(self, images: Sequence[Image.Image]) -> Tensor:
        """Of up to `BATCH` images, filled up to it: kernels round differently at other sizes."""
        batch = torch.from_numpy(np.array((list(images) * BATCH)[:BATCH]))
        features: Tensor = self.network(batch.to(self.network.centre.device).permute(0, 3, 1, 2))
        return features

    def gradients(self, features: Tensor, pulls: Array) -> Array:
        """For each image, the gradient of pull · features. It must follow each `features`."""
        with warnings.catch_warnings():  # torch remarks that the lowest layer's input needs none
            warnings.filterwarnings("ignore", "Full backward hook")
            features.backward(torch.tensor(pulls).to(features))
        samples = [parameter.grad_sample for parameter in self._parameters]
        self._watched.zero_grad(set_to_none=True)
        return torch.cat(samples, dim=1).cpu().numpy().astype(np.float64)


def _tunable(network: Network, blocks: int) -> dict[str, Tunable]:
    """The layers with a bias that run once, with a row for each photo.

    Opacus takes every row for a photo, but some transformers have one for each window.
    """
    layers = {
        name: layer
        for depth in range(len(network.blocks))[-blocks:]
        for name, layer in network.blocks[depth].named_modules(prefix=f"blocks.{depth}")
        if isinstance(layer, Tunable) and layer.bias is not None
    }
    rows, size = defaultdict[nn.Module, list[int]](list), network.backbone.size
    with ExitStack() as hooks:
        for layer in layers.values():
            hook = layer.register_forward_pre_hook(lambda at, given: rows[at].append(len(given[0])))
            hooks.enter_context(hook)
        network(torch.zeros(PROBES, 3, size, size, device=network.centre.device))
    return {name: layer for name, layer in layers.items() if rows[layer] == [PROBES]}
