import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import SecureFLError
from secure_fl.models.backbones import BACKBONES
from services.comparison.grid import AXES, varying
from services.comparison.study import PRESETS, plan_study


def column(setups, name):
    return [setup.options.get(name, "n/a") for setup in setups]


@pytest.fixture
def from_file(tmp_path):
    def plan(text, encoding="utf-8", **options):
        (file := tmp_path / "grid.toml").write_bytes(text.encode(encoding))
        return plan_study(file, options)

    return plan


def test_options_and_a_file_make_the_same_grid(from_file):
    typed = {"members": ["3, 5"], "epsilon": ["none", "1"], "local_epochs": ["2"], "repeats": "4"}
    text = 'Members = [3, 5]\r\nepsilon = ["None", 1]\r\nlocal-epochs = 2\r\nrepeats = 4'
    study = plan_study(None, typed)
    assert from_file(text, "utf-8-sig") == study
    assert column(study.federated, "recipe") == ["closed-form", "head"] * 2
    assert varying(study.federated) == ["recipe", "epsilon", "members"]


def test_options_without_effect_make_no_further_setups():
    options = {"recipe": "closed-form,head", "strategy": "fedavg,fedprox", "proximal": [0.1, 1]}
    study = plan_study(None, options | {"epsilon": "none,2", "blocks": 2})
    assert column(study.federated, "proximal") == ["n/a", "n/a", "n/a", "n/a", 0.1, 1]
    assert study.idle == ["blocks"]
    assert [setup.order(7).epsilon for setup in study.federated].count(2) == 2


def test_an_option_that_only_some_setups_obey_is_shown():
    study = plan_study(None, {"recipe": "head", "head": "dense", "epsilon": "none,1"})
    assert varying(study.federated) == ["epsilon", "head"]


def test_baselines_are_shared_by_the_setups_that_they_fit():
    options = {"recipe": "head", "members": "3,4", "strategy": "fedavg,fedavgm"}
    study = plan_study(None, options | {"epsilon": "none,1", "aggregation": "masked,encrypted"})
    assert len(study.federated) == 12
    baselines = study.setups[12:]
    assert [setup.training for setup in baselines] == ["pooled", "alone", "alone"]
    assert column(baselines, "members") == ["n/a", 3, 4]
    assert {setup.order(0).epsilon for setup in baselines} == {None}


def test_an_option_overrides_a_sweep_which_overrides_the_top(from_file):
    text = 'members = 4\nsplit = "iid"\n[[sweep]]\nmembers = [3, 4]\n[[sweep]]\nepsilon = 1'
    assert column(from_file(text).federated, "members") == [3, 4, 4]
    assert column(from_file(text, members=["9"]).federated, "members") == [9, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sets no option"),
        ("members = [3", "not valid TOML"),
        ("backbones = 'vgg16'", "did you mean backbone"),
        ("[[sweep]]\nround = 3", "did you mean rounds"),
        ("[sweep]\nmembers = 3", r"\[\[sweep\]\]"),
        ("[[sweep]]\nrepeats = 3", "move it above"),
        ("local-epochs = 1\nlocal_epochs = 2", "two spellings"),
        ("members = []", "from 1 to"),
        ("members = 2", "'2' for members"),
        ("rounds = true", "for rounds"),
        ("epsilon = nan", "for epsilon"),
        ("epsilon = '0,5'", "'0' for epsilon"),
        ("weights = [1, 2]", "three numbers"),
        ("weights = [0, 0, 0]", "above 0"),
        ("test-share = 20", "test-share"),
        (f"members = {[*range(3, 103)]}\nrounds = {[*range(1, 101)]}", "10,000 combinations"),
        ("#" * 1_000_001, "over 1 MB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named(from_file, text, message):
    with pytest.raises(SecureFLError, match=message):
        from_file(text)


def test_another_encoding_is_named(from_file):
    with pytest.raises(SecureFLError, match="save it as UTF-8"):
        from_file("members = 3", "utf-16")


VALUES = st.recursive(st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@given(st.dictionaries(st.sampled_from([*AXES, "weights", "repeats"]), VALUES, max_size=2))
def test_any_values_give_orders_or_one_line(options):
    try:
        study = plan_study(None, options)
    except SecureFLError as error:
        assert "\n" not in str(error)
    else:
        assert all(setup.order(1).seed == 1 for setup in study.setups)


@pytest.mark.parametrize(
    ("name", "setups", "backbones"),
    [
        ("cotton-transfer", 4, 4),
        ("plantvillage-federated", 49, 7),
        ("rice-lightweight", 16, 13),
        ("hierarchy-energy", 9, 3),
        ("crop-clinic", 2, 1),
    ],
)
def test_a_preset_names_its_papers_grid(name, setups, backbones):
    study = plan_study(PRESETS[name], {})
    named = set(column(study.federated, "backbone"))
    assert (len(study.federated), len(named), study.idle) == (setups, backbones, [])
    assert named <= BACKBONES.keys()
