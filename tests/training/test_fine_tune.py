from dataclasses import replace

import numpy as np
import pytest
import torch

from secure_fl.models.backbones import BACKBONES
from secure_fl.models.features import Features
from secure_fl.models.model import Guard, Layer, Model
from secure_fl.models.model_file import encode
from secure_fl.models.network import Network, network_of
from secure_fl.models.pinned import DEFAULT_BACKBONE, PinnedBackbone
from secure_fl.photos.classes import crops_of
from secure_fl.photos.scan import scan
from secure_fl.progress import silent
from secure_fl.training import fine_tune, head, local
from secure_fl.training.fine_tune import TunedBackbone, frozen_depth
from secure_fl.training.local import Sample
from secure_fl.training.settings import Settings
from secure_fl.training.tuning import Tuning

EVERY = [
    name if name == DEFAULT_BACKBONE else pytest.param(name, marks=pytest.mark.slow)
    for name in [*BACKBONES, "resnet18"]
]


@pytest.fixture(scope="module")
def photos(drawn):
    return scan(drawn / "train").photos[::15]


def random_network(name=DEFAULT_BACKBONE):
    """Convolutions take any size, and a small one is quick."""
    torch.manual_seed(0)
    network = Network(name)
    if not network.backbone.source.startswith("vit"):
        network.backbone = replace(network.backbone, size=80)
        network.pixel_mean = network.pixel_mean[..., :80, :80]
        network.pixel_spread = network.pixel_spread[..., :80, :80]
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):  # timm starts some at 0, which stops gradients
            torch.nn.init.ones_(norm.weight)
    return network


def train(body, photos, **options):
    """One round, through which the head is returned and the body changed."""
    crops, width = crops_of(photos), body.network.backbone.width
    pinned = PinnedBackbone(name=body.network.name, weights="0" * 64)
    settings = Settings(
        recipe="fine-tune",
        backbone=pinned,
        crops=crops,
        members=3,
        max_photos=100,
        tuning=Tuning(**{"local_epochs": 1} | options),
    )
    counts = torch.ones(len(crops[0].classes))
    linear = Layer(np.random.default_rng(0).normal(size=(1 + len(counts), width)), 0)
    first = head.first_head("linear", linear, seed=0)
    tensors = body.tensors | {k: torch.tensor(v, requires_grad=True) for k, v in first.items()}
    rates = dict.fromkeys(tensors, 1e-3)
    hierarchy = head.Hierarchy(crops, counts, "none")
    local.train(settings, body, tensors, rates, hierarchy, photos, 0, silent)
    layers = head.layers_of({name: tensor.detach().numpy() for name, tensor in tensors.items()})
    guard = Guard(np.zeros((1, width)), np.zeros((1, 0, width)), np.ones(1), np.ones(1))
    return Model(pinned, crops, (Layer(*layers[0]),), counts.numpy() > 0, guard)


@pytest.mark.parametrize("name", EVERY)
def test_each_backbone_trains_its_upper_blocks_alone_and_survives_the_model_file(name, photos):
    network = random_network(name)
    body = TunedBackbone(network, frozen_depth(network, 2), views=None, epochs=1)
    before = {key: values.clone() for key, values in network.state_dict().items()}
    model = train(body, [photos[0], photos[-1]])
    changed = {k for k, values in network.state_dict().items() if not values.equal(before[k])}
    upper = {id(tensor) for tensor in network.blocks[-2:].parameters()}
    assert changed == {key for key, tensor in network.named_parameters() if id(tensor) in upper}

    frozen = network.tensors()
    tuned = {key: frozen.pop(key) for key in changed}
    again = network_of(Model.from_bytes(encode(model.replace(tuned=tuned, frozen=frozen))))
    assert all(np.array_equal(again.tensors()[key], values) for key, values in tuned.items())


def test_unless_told_as_many_blocks_train_as_a_laptop_holds():
    with torch.device("meta"):
        small, large = Network(DEFAULT_BACKBONE), Network("vit-b16")
    assert [frozen_depth(small, blocks) for blocks in (None, 1000)] == [0, 0]
    assert [frozen_depth(large, blocks) for blocks in (None, 1, 12)] == [9, 11, 0]


def test_the_first_views_are_those_of_the_closed_form(photos):
    network = random_network()
    body = TunedBackbone(network, 3, views=None, epochs=1)
    pieces = [[Sample(photos[0], view) for view in range(3)]]
    found = next(body.features(pieces)).detach().numpy()
    expected = Features(network, cache=False).of(photos[:1], ["clean", "degraded"])[0]
    distances = np.linalg.norm(found[:, None] - expected, axis=2)
    assert distances.argmin(axis=0).tolist() == [0, 1]
    assert distances.diagonal().max() < 0.05


def passes_of_the_stem(photos, room, monkeypatch):
    monkeypatch.setattr(fine_tune, "CACHE_BYTES", room)
    network, seen = random_network(), []
    body = TunedBackbone(network, 3, views=2, epochs=6)
    assert body.at_once > 1
    network.blocks[0].register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    model = train(body, photos, local_epochs=6)
    return sum(seen), model.head[0].weight


def test_frozen_blocks_run_once_a_view_as_far_as_the_cache_reaches(photos, monkeypatch):
    (cached, head_cached), (partly, _), (never, head_never) = (
        passes_of_the_stem(photos, room, monkeypatch) for room in (2**30, 60_000, 0)
    )
    assert 2 * len(photos) == cached < partly < never == 6 * len(photos)
    assert head_cached == pytest.approx(head_never, abs=1e-4)


def test_a_batch_too_large_for_memory_gives_the_same_step_in_pieces(photos, monkeypatch):
    def gradients(room):
        monkeypatch.setattr(fine_tune, "PASS_BYTES", room)
        body, found = TunedBackbone(random_network(), 0, views=None, epochs=1), []
        stem = next(iter(body.tensors.values()))
        stem.register_post_accumulate_grad_hook(lambda tensor: found.append(tensor.grad.clone()))
        train(body, photos)
        return found

    whole, pieces = gradients(2**30), gradients(1)
    assert (len(whole), len(pieces)) == (1, len(photos))
    assert (whole[-1] - pieces[-1]).norm() < 1e-3 * whole[-1].norm()
