"""The table of backbones. Preprocessing is in timm's record of each source."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from secure_fl.errors import SecureFLError
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.models.weights import find_weights, hash_of

FEATURES_VERSION = 2  # raise it with any change to what a photo's features are
CLIP = 0.18  # no feature is larger, which bounds the sums
MAX_PARAMETERS = 500_000_000

Statistic = Literal["mean", "spread", "token"]
Pooling = tuple[Statistic, ...]

NONE: Pooling = ()
MEAN: Pooling = ("mean",)
SPREAD: Pooling = ("spread",)
TEXTURE: Pooling = ("mean", "spread")
TOKENS: Pooling = ("token", "mean")


@dataclass(frozen=True)
class Backbone:
    source: str  # timm's name for the architecture and its weights
    size: int  # of the square input
    width: int  # how many features the pooling gives
    millions: float  # of parameters, in the blocks that are used
    blocks: Mapping[str, Pooling]  # the module that ends each block, and what is pooled there
    options: Mapping[str, int] = field(default_factory=dict)  # for timm.create_model
    licence: str = "apache-2.0"


def _vgg(*ends: int) -> dict[str, Pooling]:
    return {f"features.{end}": MEAN if depth else NONE for depth, end in enumerate(ends)}


def _means(*modules: str) -> dict[str, Pooling]:
    return dict.fromkeys(modules, MEAN)


_XCEPTION = _means("block1", "block2", "block3") | {"block6": NONE, "block9": NONE, "block11": MEAN}
_RESNET = _means("layer1", "layer2", "layer3")
_RESNET_V2 = _means("stages.0", "stages.1", "stages.2")
_DENSENET = _means(*(f"features.transition{depth}" for depth in (1, 2, 3)))
_INCEPTION = {
    "Conv2d_4a_3x3": MEAN,
    "Mixed_5d": MEAN,
    "Mixed_6a": NONE,
    "Mixed_6c": NONE,
    "Mixed_6e": MEAN,
}
_INVERTED = {"blocks.0": MEAN} | {f"blocks.{stage}": TEXTURE for stage in range(1, 5)}
_INVERTED |= _means("blocks.5")
# The last block ends inside a bottleneck, where its channels are widest.
_MOBILE = {"blocks.0": NONE, "blocks.1": NONE, "blocks.2": SPREAD, "blocks.3.0": MEAN}
_MOBILE |= {"blocks.3.3": NONE, "blocks.4": NONE, "blocks.5.0.bn2": MEAN}
_SMALL = {"blocks.0": NONE, "blocks.1": SPREAD, "blocks.2": TEXTURE, "blocks.3": TEXTURE}
_SMALL |= {"blocks.4.0.bn2": TEXTURE}
_VIT = {f"blocks.{depth}": MEAN if depth in (5, 8, 11) else NONE for depth in range(12)}
_DINO = {name: TOKENS if pooling else NONE for name, pooling in _VIT.items()}
_BSD = "bsd-3-clause"

BACKBONES = {
    "mobilenetv3-large": Backbone("mobilenetv3_large_100.ra_in1k", 224, 792, 0.9, _MOBILE),
    "mobilenetv3-small": Backbone("mobilenetv3_small_100.lamb_in1k", 224, 776, 0.2, _SMALL),
    "dinov2-small": Backbone(
        "vit_small_patch14_dinov2.lvd142m", 224, 2304, 21.6, _DINO, {"img_size": 224}
    ),
    "xception": Backbone("legacy_xception.tf_in1k", 299, 1840, 14.0, _XCEPTION),
    "vgg16": Backbone("vgg16.tv_in1k", 224, 1408, 14.7, _vgg(3, 8, 15, 22, 29), licence=_BSD),
    "vgg19": Backbone("vgg19.tv_in1k", 224, 1408, 20.0, _vgg(3, 8, 17, 26, 35), licence=_BSD),
    "inception-v3": Backbone("inception_v3.tv_in1k", 299, 1248, 9.0, _INCEPTION),
    "inception-resnet-v2": Backbone(
        "inception_resnet_v2.tf_in1k", 299, 1600, 26.9, _means("conv2d_4a", "repeat", "repeat_1")
    ),
    "resnet50": Backbone("resnet50.a1_in1k", 224, 1792, 8.5, _RESNET),
    "resnet101": Backbone("resnet101.a1_in1k", 224, 1792, 27.5, _RESNET),
    "resnet152": Backbone("resnet152.a1_in1k", 224, 1792, 43.2, _RESNET),
    "resnet50-v2": Backbone("resnetv2_50.a1h_in1k", 224, 1792, 8.5, _RESNET_V2),
    "resnet101-v2": Backbone("resnetv2_101.a1h_in1k", 224, 1792, 27.5, _RESNET_V2),
    # timm publishes no weights at the plain width; this one is twice as wide.
    "resnet152-v2": Backbone(
        "resnetv2_152x2_bit.goog_teacher_in21k_ft_in1k", 224, 3584, 172.4, _RESNET_V2
    ),
    "densenet121": Backbone("densenet121.ra_in1k", 224, 896, 4.8, _DENSENET),
    "densenet201": Backbone("densenet201.tv_in1k", 224, 1280, 11.1, _DENSENET),
    "mobilenetv2": Backbone("mobilenetv2_100.ra_in1k", 224, 608, 1.3, _INVERTED),
    "efficientnet-b0": Backbone("efficientnet_b0.ra_in1k", 224, 720, 2.9, _INVERTED),
    "efficientnet-b3": Backbone("tf_efficientnet_b3.ns_jft_in1k", 300, 880, 6.8, _INVERTED),
    "efficientnet-b4": Backbone("tf_efficientnet_b4.ns_jft_in1k", 380, 1016, 12.3, _INVERTED),
    "efficientnet-b5": Backbone("tf_efficientnet_b5.ns_jft_in1k", 456, 1144, 17.5, _INVERTED),
    "efficientnet-b6": Backbone("tf_efficientnet_b6.ns_jft_in1k", 528, 1288, 27.1, _INVERTED),
    "vit-b16": Backbone("vit_base_patch16_224.augreg2_in21k_ft_in1k", 224, 2304, 85.8, _VIT),
    "vit-b32": Backbone("vit_base_patch32_224.augreg_in21k_ft_in1k", 224, 2304, 87.5, _VIT),
}


def describe(name: str) -> Backbone:
    return BACKBONES.get(name) or _from_timm(name)


def pin(name: str) -> PinnedBackbone:
    """Name a backbone by the weights that this machine has or can fetch for it."""
    return PinnedBackbone(name=name, weights=hash_of(find_weights(name, describe(name).source)))


@cache
def _from_timm(name: str) -> Backbone:
    """A backbone outside the table is one block, pooled at three of the depths that timm lists."""
    import timm
    import torch
    from timm.models._features import FeatureGetterNet

    if name not in timm.list_models() + timm.list_pretrained():
        nearest = difflib.get_close_matches(name.lower(), BACKBONES, n=1)
        hint = f"did you mean {nearest[0]}? " if nearest else ""
        raise SecureFLError(
            f"There is no backbone '{name}': {hint}`secure-fl backbones` lists them."
        )
    with torch.device("meta"):
        model: Any = timm.create_model(name)
    if not hasattr(model, "forward_intermediates"):
        raise SecureFLError(f"timm gives no inner features of '{name}': choose another backbone.")
    if sum(map(torch.numel, model.parameters())) > MAX_PARAMETERS:
        raise SecureFLError(f"'{name}' is too large for a model file: choose a smaller backbone.")
    widths = getattr(model.feature_info, "info", model.feature_info)
    last = len(widths) - 1
    # A pyramid's last level knows ImageNet's classes and little of leaves.
    levels = {last // 2, last * 3 // 4, last} if last > 5 else range(last)[-3:] or [last]
    used = FeatureGetterNet(model, tuple(sorted(levels)))
    return Backbone(
        source=name,
        size=model.pretrained_cfg["input_size"][-1],
        width=sum(widths[level]["num_chs"] for level in levels),
        millions=round(sum(map(torch.numel, used.parameters())) / 1e6, 1),
        blocks=_means(*map(str, sorted(levels))),
        licence=model.pretrained_cfg.get("license") or "not stated",
    )
