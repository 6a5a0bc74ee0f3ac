"""The whole of MobileNetV3, tuned with Adam while BatchNorm keeps its statistics."""

from pathlib import Path
from typing import Any

import timm
import torch
from flwr.common import NDArrays
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

from secure_fl.models.backbones import describe
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.models.weights import find_weights

SOURCE = describe(DEFAULT_BACKBONE).source
# The best of three settings tried on the training photos.
BATCH = 8
LEARNING_RATE, HEAD_RATE = 1e-4, 1e-3


def pretrained(classes: int) -> nn.Module:
    overlay = {"file": str(find_weights(DEFAULT_BACKBONE, SOURCE))}
    return timm.create_model(
        SOURCE, True, num_classes=classes, pretrained_cfg_overlay=overlay
    ).eval()


def photos_in(folder: Path, *, flip: bool = False) -> ImageFolder:
    steps = [
        transforms.Resize((224, 224)),
        transforms.RandomHorizontalFlip(0.5 * flip),
        transforms.ToTensor(),
        transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
    ]
    return ImageFolder(folder, transforms.Compose(steps))


def first_weights(folder: Path) -> NDArrays:
    """The head starts at zero, because timm's random one costs the first round dearly."""
    *body, weight, bias = _weights(pretrained(len(photos_in(folder).classes)))
    return [*body, 0 * weight, 0 * bias]


def train(weights: NDArrays, folder: Path, seed: int) -> tuple[NDArrays, int]:
    """One epoch. Gives the new weights and the number of photos."""
    photos = photos_in(folder, flip=True)
    network = _network(weights, len(photos.classes))
    *body, weight, bias = network.parameters()
    groups: list[dict[str, Any]] = [{"params": body}, {"params": [weight, bias], "lr": HEAD_RATE}]
    optimizer = torch.optim.Adam(groups, LEARNING_RATE, fused=True)
    torch.manual_seed(seed)
    for images, labels in DataLoader(photos, BATCH, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(_channels_last(images)), labels).backward()
        optimizer.step()
    return _weights(network), len(photos)


@torch.inference_mode()
def accuracy(weights: NDArrays, folder: Path) -> float:
    photos = photos_in(folder)
    network, right = _network(weights, len(photos.classes)), 0
    for images, labels in DataLoader(photos, BATCH):
        right += int((network(_channels_last(images)).argmax(1) == labels).sum())
    return right / len(photos)


def _network(weights: NDArrays, classes: int) -> nn.Module:
    network = pretrained(classes)
    for parameter, values in zip(network.parameters(), weights, strict=True):
        parameter.data = _channels_last(torch.tensor(values, dtype=torch.float32))
    return network


def _weights(network: nn.Module) -> NDArrays:
    return [parameter.detach().contiguous().numpy() for parameter in network.parameters()]


def _channels_last(values: Tensor) -> Tensor:
    """The layout that is fastest on a processor."""
    return values.to(memory_format=torch.channels_last) if values.ndim == 4 else values
