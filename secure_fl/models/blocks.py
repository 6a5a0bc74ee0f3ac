"""Cut a timm model into blocks that run one after another, and drop what lies past the last."""

from collections.abc import Iterator, Sequence

import torch
from timm.models._features import FeatureGetterNet
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from secure_fl.models.backbones import Backbone, Pooling
from secure_fl.photos.frames import Grid

WHOLE: Grid = (1, 1)


class Chain(nn.Module):
    """Layers in sequence, pooled at their end."""

    def __init__(self, layers: Sequence[nn.Module], pooling: Pooling) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.pooling = pooling

    def forward(self, inputs: Tensor, grids: Sequence[Grid]) -> tuple[Tensor, list[Tensor]]:
        outputs = self.layers(inputs)
        return outputs, _pool(outputs, self.pooling, grids)


class Whole(nn.Module):
    """A model whose layers need not form a chain, pooled wherever timm can look inside it."""

    def __init__(self, model: nn.Module, backbone: Backbone) -> None:
        super().__init__()
        self.layers = FeatureGetterNet(model, tuple(map(int, backbone.blocks)))
        self.poolings = list(backbone.blocks.values())

    def forward(self, inputs: Tensor, grids: Sequence[Grid]) -> tuple[Tensor, list[Tensor]]:
        maps = self.layers(inputs)
        pairs = zip(maps, self.poolings, strict=True)
        return maps[-1], [part for found, pooling in pairs for part in _pool(found, pooling, grids)]


class _Patches(nn.Module):
    """A transformer's first step: its class token, then a token for each patch."""

    def __init__(self, model: VisionTransformer) -> None:
        super().__init__()
        self.patch_embed, self.pos_embed = model.patch_embed, model.pos_embed
        self.cls_token = model.cls_token

    def forward(self, images: Tensor) -> Tensor:
        token = self.get_parameter("cls_token").expand(len(images), -1, -1)
        return torch.cat([token, self.patch_embed(images)], 1) + self.get_parameter("pos_embed")


def chains(model: nn.Module, backbone: Backbone) -> list[Chain]:
    if isinstance(model, VisionTransformer):
        model.patch_embed = _Patches(model)
    blocks, layers = [], []
    for name, layer in _layers(model, list(backbone.blocks)):
        layers.append(layer)
        if name in backbone.blocks:
            blocks.append(Chain(layers, backbone.blocks[name]))
            layers = []
    return blocks


def _layers(
    module: nn.Module, ends: Sequence[str], prefix: str = ""
) -> Iterator[tuple[str, nn.Module]]:
    """The children in order, with those that hold the end of a block opened up."""
    for name, child in module.named_children():
        if any(end.startswith(f"{prefix}{name}.") for end in ends):
            yield from _layers(child, ends, f"{prefix}{name}.")
        else:
            yield prefix + name, child


def _pool(outputs: Tensor, pooling: Pooling, grids: Sequence[Grid]) -> list[Tensor]:
    """Each statistic as images × the cells of all grids × channels."""
    if not pooling:
        return []
    maps = outputs.float()
    if maps.ndim == 3:  # tokens, of which a few are huge until they are normalised
        tokens = functional.layer_norm(maps, maps.shape[-1:])
        side = round((tokens.shape[1] - 1) ** 0.5)
        maps = tokens[:, 1:].mT.unflatten(2, (side, side))

    def average(values: Tensor) -> Tensor:
        cells = [functional.adaptive_avg_pool2d(values, grid).flatten(2) for grid in grids]
        return torch.cat(cells, 2).mT

    mean = average(maps)
    statistics = {
        "mean": lambda: mean,
        "spread": lambda: ((average(maps * maps) - mean * mean).clamp_min(0) + 1e-6).sqrt(),
        "token": lambda: tokens[:, :1].expand_as(mean),
    }
    return [statistics[name]() for name in pooling]
