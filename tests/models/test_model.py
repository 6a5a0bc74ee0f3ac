import pickle

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.models.backbones import describe
from secure_fl.models.model import Guard, Layer, Model
from secure_fl.models.model_file import Card, encode
from secure_fl.models.network import network_of
from secure_fl.models.pinned import DEFAULT_BACKBONE, PinnedBackbone
from secure_fl.photos.photo import Crop

WIDTH = describe(DEFAULT_BACKBONE).width
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


MODEL = Model(
    PinnedBackbone(name=DEFAULT_BACKBONE, weights="a" * 64),
    (
        Crop(name="bean", classes=("healthy", "rust", "spot"), healthy=("healthy",)),
        Crop(name="corn", classes=("blight", "rust")),
        Crop(name="rice", classes=("blast",)),
    ),
    (Layer(normal(4, WIDTH), normal(4)), Layer(normal(9, 4), normal(9))),
    np.array([True, True, False, True, True, False]),
    Guard(normal(3, WIDTH), normal(3, 2, WIDTH), np.ones(3), np.ones(3)),
    temperature=2.0,
    symptom_cut=1.5,
    tuned={"blocks.0.layers.1.bias": normal(16)},
    recipe="fine-tune",
    epsilon=1.0,
    delta=1e-5,
    lineage=("first", "second"),
)
FEATURES = normal(5, WIDTH) / 30


def test_a_model_survives_its_file():
    again = Model.from_bytes(MODEL.to_bytes())
    assert again.to_bytes() == MODEL.to_bytes()
    assert (again.log_chances(FEATURES) == MODEL.log_chances(FEATURES)).all()
    assert (again.epsilon, again.lineage, again.symptom_cut) == (1.0, ("first", "second"), 1.5)
    assert again.tuned.keys() == MODEL.tuned.keys()


def test_chances_are_the_crops_times_the_classes():
    (first, second) = MODEL.head
    logits = ((FEATURES @ first.weight.T + first.bias).clip(0) @ second.weight.T + second.bias) / 2

    def softmax(*columns):
        return np.exp(logits[:, columns]) / np.exp(logits[:, columns]).sum(1, keepdims=True)

    expected = np.zeros((5, 6))
    expected[:, :2] = softmax(0, 1)[:, :1] * softmax(3, 4)
    expected[:, 3:5] = softmax(0, 1)[:, 1:] * softmax(6, 7)
    assert np.exp(MODEL.log_chances(FEATURES)) == pytest.approx(expected, abs=1e-5)
    assert np.exp(MODEL.log_chances(FEATURES, 1))[:, 3:5] == pytest.approx(softmax(6, 7), abs=1e-5)


def test_it_offers_only_what_it_learnt():
    assert [(crop.name, crop.classes) for crop in MODEL.known_crops] == [
        ("bean", ("healthy", "rust")),
        ("corn", ("blight", "rust")),
    ]
    assert len(MODEL.symptom_odds(FEATURES, 0)) == 5
    assert len(MODEL.symptom_odds(FEATURES, 1)) == 0  # it has never seen healthy corn


def rewritten(card=None, **changes):
    tensors = safetensors.numpy.load(MODEL.to_bytes())
    changed = Card.from_bytes(tensors["card"].tobytes()).replace(**card or {})
    tensors |= {"card": np.frombuffer(changed.to_bytes(), np.uint8)} | changes
    return safetensors.numpy.save({k: v for k, v in tensors.items() if v is not None})


FAULTS = {
    "empty": b"",
    "pickle": pickle.dumps({"weight": 1}),
    "cut short": MODEL.to_bytes()[:-1],
    "no card": safetensors.numpy.save({"weight": normal(2)}),
    "old features": rewritten({"features": 0}),
    "no class known": rewritten({"known": (False,) * 6}),
    "too few classes": rewritten({"known": (True,)}),
    "a crop twice": rewritten({"crops": (*MODEL.crops[:2], MODEL.crops[2].replace(name="corn"))}),
    "too few layers": rewritten({"layers": 1}),
    "no temperature": rewritten({"temperature": 0.0}),
    "no guard": rewritten(**{"guard.cut": None}),
    "a wrong shape": rewritten(**{"head0.weight": normal(4, WIDTH - 1)}),
    "a wrong type": rewritten(**{"head0.bias": np.zeros(4, np.int32)}),
    "not a number": rewritten(**{"head0.bias": np.full(4, np.nan, np.float32)}),
    "a stowaway": rewritten(gram=normal(3)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_refused(fault):
    assert Model.from_bytes(rewritten())
    with pytest.raises(FormatError):
        Model.from_bytes(FAULTS[fault])


@given(st.lists(st.tuples(st.integers(-600, 900), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_file_is_refused_or_still_gives_chances(damage):
    data = bytearray(MODEL.to_bytes())
    for place, value in damage:
        data[place] = value
    try:
        model = Model.from_bytes(bytes(data))
    except SecureFLError:
        return
    assert np.exp(model.log_chances(FEATURES)).sum(axis=1) == pytest.approx(1)


def test_a_standalone_model_with_missing_weights_is_refused():
    model = Model.from_bytes(encode(MODEL.replace(frozen={"centre": normal(WIDTH)})))
    with pytest.raises(FormatError, match="lacks some of its weights"):
        network_of(model)
