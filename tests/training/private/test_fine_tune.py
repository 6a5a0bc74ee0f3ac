import copy

import numpy as np
import pytest
import torch
from PIL import Image

from secure_fl.errors import SecureFLError
from secure_fl.federation.plan import Plan
from secure_fl.federation.simulation import simulate
from secure_fl.models.model import Model
from secure_fl.models.network import BATCH
from secure_fl.photos.scan import scan
from secure_fl.training.evaluate import evaluate
from secure_fl.training.private.adjustments import Adjustable
from tests.training.private.runs import recipe_for
from tests.training.test_fine_tune import random_network

WINDOWED = "mobilevit_xxs"  # some of its layers have a row for each window of each photo
LARGE = [pytest.param(n, marks=pytest.mark.slow) for n in ("vgg16", "inception-v3", "xception")]


@pytest.mark.parametrize("name", ["mobilenetv3-large", WINDOWED, *LARGE])
def test_opacus_gives_each_photos_own_gradient_and_folding_keeps_the_function(name):
    torch.manual_seed(0)
    rng, plain = np.random.default_rng(0), random_network(name)
    for module in plain.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # as if trained
            for tensor in (module.running_mean, module.running_var, module.weight, module.bias):
                tensor.data += 0.2 * torch.rand_like(tensor)
    before = copy.deepcopy(plain.tensors())
    tuned = Adjustable(copy.deepcopy(plain), blocks=2)
    assert 0 < tuned.size < 50_000
    values = rng.normal(0, 0.05, tuned.size)
    shape = (plain.backbone.size, plain.backbone.size, 3)
    images = [Image.fromarray(rng.integers(0, 256, shape, np.uint8)) for _ in range(2)]
    pulls = rng.normal(size=(BATCH, plain.backbone.width))
    tuned.assign(values)
    features = tuned.features(images)
    gradients = tuned.gradients(features, pulls)

    folded = tuned.folded()
    plain.assign(folded)
    expected = plain(torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2))
    assert features[:2].detach().numpy() == pytest.approx(expected.detach().numpy(), abs=1e-4)
    for photo, gradient in enumerate(gradients[:2]):
        # Folding is linear, so autograd on the plain network gives the slope in any direction.
        tuned.assign(values + gradient / np.linalg.norm(gradient))
        moves = [moved - folded[key] for key, moved in tuned.folded().items()]
        tensors, pull = list(map(plain.get_parameter, folded)), torch.tensor(pulls[photo]).float()
        slopes = torch.autograd.grad(expected[photo] @ pull, tensors, retain_graph=True)
        slope = sum(part.numpy() @ move for part, move in zip(slopes, moves, strict=True))
        assert slope == pytest.approx(np.linalg.norm(gradient), rel=0.02)
    assert all((tuned.network.tensors()[key] == before[key]).all() for key in before)


def test_a_backbone_with_nothing_to_tune_is_refused():
    network = random_network()
    for layer in network.blocks[-1].modules():
        layer.bias = None
    with pytest.raises(SecureFLError, match="--recipe head"):
        Adjustable(network, blocks=1)


@pytest.mark.slow
def test_a_federation_tunes_scales_and_biases_alone(drawn):
    photos = scan(drawn / "train").photos
    settings = recipe_for(photos, "fine-tune", 1000, rounds=2).settings
    run = simulate(Plan(settings=settings), {f"m{n}": photos[n::3] for n in range(3)})
    model = Model.from_bytes(run.model)
    assert (model.recipe, model.epsilon) == ("fine-tune", 1000)
    assert model.tuned and all(values.ndim == 1 for values in model.tuned.values())
    assert not any("running" in name for name in model.tuned)
    assert evaluate(model, scan(drawn / "test").photos).metrics.accuracy > 0.7
