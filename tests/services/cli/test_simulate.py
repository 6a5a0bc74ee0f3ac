import json
from pathlib import Path

import pytest

from secure_fl.photos.drawn import draw_leaves
from tests.services.stack import cli


def test_simulate_keeps_its_contract(drawn, tmp_path):
    options = ("--test", drawn / "test", "--out", tmp_path, "--json")
    result = json.loads(cli("simulate", drawn / "train", "--members", 3, *options).out)
    assert Path(result["model"]) == tmp_path / "model.safetensors"
    assert (result["epsilon"], result["members"]) == (None, 3)
    assert min(result["accuracy"], result["macro_f1"]) > 0.8
    assert result["seconds"] > 0 and 1e6 < result["upload_bytes_per_member"] <= 1.5e6
    scores = json.loads(cli("evaluate", result["model"], drawn / "test", "--json").out)
    assert scores["accuracy"] == result["accuracy"]


def test_each_top_folder_can_be_a_member(tmp_path):
    for seed in range(4):
        draw_leaves(tmp_path / "photos" / f"cooperative {seed}", 7, seed=seed)
    options = ("--split", "folders", "--out", tmp_path / "run", "--json")
    assert json.loads(cli("simulate", tmp_path / "photos", *options).out)["members"] == 4
    assert "has 4" in cli("simulate", tmp_path / "photos", "--members", 5, *options, status=2).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--members", 2), "--members"),
        (("--split", "even"), "dirichlet:A"),
        (("--epsilon", 0), "--epsilon"),
        (("--rounds", 0), "--rounds"),
        (("--recipe", "magic"), "closed-form"),
        (("--max-photos", 61), "multiple of 10000"),
        (("--test", "nowhere"), "nowhere"),
        (("--out", __file__), "name another with --out"),
    ],
)
def test_a_mistake_gets_one_line(drawn, tmp_path, options, cause):
    result = cli("simulate", drawn / "train", "--out", tmp_path, "--json", *options, status=2)
    assert result.out == ""
    assert result.err.splitlines()[-1].startswith("Error: ")
    assert cause in result.err.splitlines()[-1]


def test_an_option_without_effect_is_named(tmp_path):
    options = ("--recipe", "head", "--rounds", 2, "--proximal", 1, "--delta", 1e-6)
    *notes, _ = cli("simulate", tmp_path, "--out", tmp_path, *options, status=2).err.splitlines()
    assert [note.split()[0] for note in notes] == ["--delta", "--proximal"]


def test_also_under_dp(tmp_path):
    options = ("--epsilon", 1, "--blocks", 2)
    note, _ = cli("simulate", tmp_path, "--out", tmp_path, *options, status=2).err.splitlines()
    assert note.startswith("--blocks makes no difference")
