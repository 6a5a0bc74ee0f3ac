"""Merge a convolution, its BatchNorm and its activation into one pass over memory."""

from itertools import pairwise
from typing import cast

import torch
from timm.layers.attention import Attention
from timm.layers.conv2d_same import Conv2dSame
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

# As oneDNN names them.
ACTIVATIONS = {nn.ReLU: "relu", nn.Hardswish: "hardswish", nn.SiLU: "swish"}


class Fused(nn.Module):
    """The kernel that `torch.compile` would choose, without its need for a C++ compiler."""

    def __init__(self, conv: nn.Conv2d, activation: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.conv, self.activation = conv.to(dtype), activation

    def forward(self, inputs: Tensor) -> Tensor:
        conv = self.conv
        geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        outputs: Tensor = torch.ops.mkldnn._convolution_pointwise(
            inputs.to(conv.weight.dtype), conv.weight, conv.bias, *geometry, self.activation, [], ""
        )
        return outputs


def fuse(layers: nn.Module, dtype: torch.dtype) -> None:
    """In place, for layers that are declared in the order that they run."""
    for module in list(layers.modules()):
        if isinstance(module, Attention) and dtype == torch.bfloat16:
            # torch's own attention kernel leaves the bfloat16 instructions unused.
            module.fused_attn = False  # type: ignore[misc]
        for (first, conv), (second, norm) in pairwise(list(module.named_children())):
            if type(conv) in (nn.Conv2d, Conv2dSame) and isinstance(norm, nn.BatchNorm2d):
                conv = fuse_conv_bn_eval(cast(nn.Conv2d, conv), norm)
                after = getattr(norm, "act", nn.Identity())  # timm keeps it inside the norm
                if type(conv) is nn.Conv2d and type(after) in ACTIVATIONS and _on_onednn(conv):
                    conv, after = Fused(conv, ACTIVATIONS[type(after)], dtype), nn.Identity()
                setattr(module, first, conv)
                setattr(module, second, after)


def _on_onednn(conv: nn.Conv2d) -> bool:
    return conv.weight.is_cpu and torch.backends.mkldnn.is_available()
