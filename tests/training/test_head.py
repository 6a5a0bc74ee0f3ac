import numpy as np
import pytest
import torch

from secure_fl.models.model import Layer, Model
from secure_fl.photos.photo import Crop
from secure_fl.training import head

CROPS = (
    Crop(name="bean", classes=("healthy", "mosaic", "rust"), healthy=("healthy",)),
    Crop(name="rice", classes=("blast",)),
    Crop(name="corn", classes=("blight", "healthy"), healthy=("healthy",)),
)
COUNTS = np.array([60.0, 0, 20, 0, 10, 30], np.float32)
HIERARCHY = head.Hierarchy(CROPS, torch.tensor(COUNTS), "none")
RNG = np.random.default_rng(0)
LINEAR = Layer(RNG.normal(0, 3, (9, 16)), RNG.normal(size=9))
FEATURES = RNG.normal(0, 0.25, (7, 16)).astype(np.float32)


def model_of(*layers):
    return Model(None, CROPS, tuple(Layer(*layer) for layer in layers), COUNTS > 0, None)


@pytest.mark.parametrize(("kind", "depth"), [("linear", 1), ("dense", 3)])
def test_training_starts_from_the_answers_of_the_linear_model(kind, depth):
    layers = head.layers_of(head.first_head(kind, LINEAR, seed=0))
    tensors = [tuple(map(torch.tensor, layer)) for layer in layers]
    trained = HIERARCHY.log_chances(head.logits_of(tensors, torch.tensor(FEATURES))).numpy()
    known, expected = COUNTS > 0, model_of(LINEAR).log_chances(FEATURES)
    assert len(layers) == depth
    assert model_of(*layers).log_chances(FEATURES) == pytest.approx(expected, abs=1e-4)
    assert trained[:, known] == pytest.approx(expected[:, known], abs=1e-4)
    assert np.exp(trained[:, ~known]).max() == 0


def test_a_photo_teaches_the_crops_and_its_own_crop_s_classes_alone():
    logits = torch.zeros(1, 9, requires_grad=True)
    loss = HIERARCHY.losses(logits, torch.tensor([2]), torch.zeros(9))
    loss.backward()
    assert loss.item() == pytest.approx(2 * np.log(2))
    assert logits.grad[0].sign().tolist() == [-1, 0, 1, 1, 0, -1, 0, 0, 0]


def test_members_with_any_mix_of_classes_want_the_same_logits():
    wanted = torch.tensor([[0.95, 1, 0.05, 0.05, 1, 0.95, 1, 1, 1]]).log()
    for mix in ([2] * 50, [0] * 40 + [2] + [5] * 9):
        logits, tilt = wanted.clone().requires_grad_(), HIERARCHY.tilt(torch.tensor(mix))
        HIERARCHY.losses(logits, torch.tensor([2]), tilt).backward()
        assert logits.grad.abs().max() < 1e-5


def test_a_member_with_one_class_hardly_pushes_it():
    def push(tilt):
        logits = torch.zeros(1, 9, requires_grad=True)
        HIERARCHY.losses(logits, torch.tensor([2]), tilt).backward()
        return -logits.grad[0, 5]

    assert 0 < push(HIERARCHY.tilt(torch.tensor([2] * 20))) < push(torch.zeros(9)) / 10


def test_class_weights_keep_the_mean_photo_at_one():
    none, balanced, symptoms = (
        head.class_weights(kind, CROPS, COUNTS) for kind in ("none", "balanced", "symptoms")
    )
    assert none == pytest.approx(1)
    assert (balanced * COUNTS)[COUNTS > 0] == pytest.approx(30)
    assert symptoms == pytest.approx(0.8 * np.array([1, 2, 2, 2, 2, 1]))


def test_each_classifier_is_softened_to_the_margin_by_itself():
    means = np.eye(6)
    weight = np.vstack([90 * np.repeat(np.eye(3), [3, 1, 2], axis=1), np.diag([8, 8, 8, 8, 1, 1])])
    sums = np.split(means * COUNTS[:, None], [3, 4])
    total = {"counts": COUNTS} | {f"sums{crop}": part for crop, part in enumerate(sums)}
    soft = head.softened(model_of((weight, np.zeros(9))), total, margin=2)
    assert soft.weight[[0, 2, 3, 5, 7, 8]].max(axis=1).tolist() == [2, 2, 2, 2, 1, 1]
