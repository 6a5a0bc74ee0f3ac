import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from secure_fl.errors import SecureFLError
from secure_fl.models.backbones import BACKBONES, describe, pin
from secure_fl.models.diagnosis import Diagnoser
from secure_fl.models.model import Guard, Layer, Model
from secure_fl.models.model_file import encode
from secure_fl.models.network import Network, load_network, network_of
from secure_fl.models.pinned import DEFAULT_BACKBONE, PinnedBackbone
from secure_fl.models.weights import WeightsError, find_weights, hash_of
from secure_fl.photos.photo import Crop

OUTSIDE = ["resnet18", "convnext_atto", "swin_tiny_patch4_window7_224", "vit_tiny_patch16_224"]
EVERY = [
    name if name == DEFAULT_BACKBONE else pytest.param(name, marks=pytest.mark.slow)
    for name in [*BACKBONES, *OUTSIDE]
]


def blank_model(pinned, **fields):
    width = describe(pinned.name).width
    return Model(
        pinned,
        (Crop(name="", classes=("a", "b")),),
        (Layer(np.eye(3, width), np.zeros(3)),),
        np.ones(2, bool),
        Guard(np.zeros((1, width)), np.zeros((1, 0, width)), np.ones(1), np.ones(1)),
        **fields,
    )


@pytest.mark.parametrize("name", EVERY)
def test_each_backbone_is_timm_cut_short_and_survives_the_model_file(name, monkeypatch):
    backbone = describe(name)
    torch.manual_seed(0)
    whole = timm.create_model(backbone.source, **backbone.options).eval()
    for module in whole.modules():  # fresh statistics would let a wrong fold pass
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.05)
            module.running_var.uniform_(1, 1.5)
    images = torch.randint(256, (1, 3, backbone.size, backbone.size))
    config = whole.pretrained_cfg
    mean, spread = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = []
    if name in BACKBONES:
        last = whole.get_submodule(list(backbone.blocks)[-1])
        hook = last.register_forward_hook(lambda *call: expected.append(call[2].clone()))
        with hook, torch.no_grad():
            whole.forward_features((images / 255 - mean) / spread)
    with monkeypatch.context() as patch:
        patch.setattr(timm, "create_model", lambda *_, **__: whole)
        network = Network(name)
    assert backbone.licence == (config.get("license") or "not stated")
    assert backbone.millions == round(sum(map(torch.numel, network.parameters())) / 1e6, 1)

    with torch.no_grad():
        activation, pooled = network.lower(images, len(network.blocks))
        features = network.upper(activation, pooled, len(network.blocks))
        for found in expected:
            assert (activation - found).norm() <= 1e-3 * found.norm()
        assert features.shape == (1, backbone.width)
        model = blank_model(PinnedBackbone(name=name, weights="0" * 64), frozen=network.tensors())
        monkeypatch.setattr("secure_fl.models.network.BFLOAT16", False)
        again = network_of(Model.from_bytes(encode(model))).cpu().folded().cpu()
        assert (again(images) - features).norm() <= 1e-3 * features.norm()


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(SecureFLError, match="did you mean inception-v3"):
        describe("InceptionV3")


@pytest.mark.parametrize("name", ["hf-hub:timm/resnet18.a1_in1k", "resnet18.nothing", "res*", ""])
def test_only_timm_names_are_backbones(name):
    with pytest.raises(SecureFLError, match="no backbone"):
        describe(name)


def test_local_weights_are_found_by_file_or_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(tmp_path))
    with pytest.raises(WeightsError, match=r"no weights for xception.*xception\.safetensors"):
        pin("xception")
    file = tmp_path / "legacy_xception.tf_in1k.pth"
    file.write_bytes(b"abc")
    assert pin("xception").weights.startswith("ba7816bf")
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(file))
    assert pin("xception").weights.startswith("ba7816bf")


def test_other_weights_than_the_pinned_are_refused():
    with pytest.raises(WeightsError, match="not the agreed"):
        load_network(PinnedBackbone(name=DEFAULT_BACKBONE, weights="0" * 64))


def test_weights_that_lack_a_layer_never_start_at_random(tmp_path, monkeypatch):
    file = find_weights(DEFAULT_BACKBONE, describe(DEFAULT_BACKBONE).source)
    state = timm.models.load_state_dict(str(file))
    del state["blocks.2.0.conv_pw.weight"]
    save_file(state, tmp_path / "model.safetensors")
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(tmp_path))
    with pytest.raises(WeightsError, match="does not hold the weights"):
        load_network(pin(DEFAULT_BACKBONE))


def test_a_backbone_without_published_weights_says_so():
    with pytest.raises(WeightsError, match="No weights are published"):
        pin("resnetv2_152")


@pytest.mark.slow
def test_xception_goes_from_local_weights_to_a_diagnosis(tmp_path, monkeypatch):
    monkeypatch.setattr("secure_fl.models.reference.COUNT", 8)
    whole = timm.create_model(describe("xception").source)
    torch.save(whole.state_dict(), tmp_path / "xception.pth")
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(tmp_path))
    pinned = pin("xception")
    assert pinned.weights == hash_of(tmp_path / "xception.pth")
    blank_model(pinned).save(tmp_path / "model")
    (tmp_path / "xception.pth").unlink()
    model = Model.load(tmp_path / "model")
    assert (model.frozen["blocks.0.layers.0.weight"] == whole.conv1.weight.detach().numpy()).all()
    Image.effect_noise((300, 300), 60).save(tmp_path / "photo.png")
    assert Diagnoser(model).diagnose(tmp_path / "photo.png").likeliest in ("a", "b")
