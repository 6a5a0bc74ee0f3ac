import json
import shutil
import sys

import pytest

from secure_fl.models.backbones import BACKBONES
from services.cli.main import main
from tests.models.trained import drawn_model


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["secure-fl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        assert (stop.value.code or 0) == status
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def model(drawn, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    drawn_model(drawn).save(path)
    return path


def test_evaluate_keeps_its_contract(run, model, drawn):
    scores = json.loads(run("evaluate", model, drawn / "test", "--json").out)
    assert scores["photos"] == 18
    assert min(scores["accuracy"], scores["macro_f1"], scores["answered"]) > 0.7
    text = run("evaluate", model, drawn / "test", "--degradations").out
    assert f"accuracy {scores['accuracy']:.1%}" in text
    assert "overcast noise" in text


def test_diagnose_gives_a_line_a_photo_and_names_what_it_skips(run, model, drawn, tmp_path):
    folder = shutil.copytree(drawn / "test/rust", tmp_path / "photos")
    (folder / "0 broken.jpg").write_bytes(b"not a photo")
    output = run("diagnose", model, folder, "--json")
    lines = [json.loads(line) for line in output.out.splitlines()]
    assert len(lines) == 6
    assert {"photo", "crop", "label", "confidence", "abstained"} <= lines[0].keys()
    assert sum(line["label"] == "rust" for line in lines) >= 4
    assert "0 broken.jpg" in output.err
    assert "rust (" in run("diagnose", model, folder).out
    assert "0 broken.jpg" in run("diagnose", model, folder / "0 broken.jpg", status=2).err


def test_mistakes_get_one_line(run, model, drawn, tmp_path):
    photo = min((drawn / "test/rust").iterdir())
    shutil.copytree(drawn / "test/rust", tmp_path / "other/rost")
    (tmp_path / "empty").mkdir()
    for arguments, cause in [
        (("diagnose", photo, photo), "not a secure-fl model"),
        (("diagnose", tmp_path, photo), "is not a file"),
        (("diagnose", model, tmp_path / "empty"), "no photos"),
        (("diagnose", model, photo, "--crop", "rice"), "no crop 'rice'"),
        (("evaluate", model, tmp_path / "other"), "nearest is 'rust'"),
        (("backbones", "vgg61"), "did you mean vgg"),
    ]:
        output = run(*arguments, status=2)
        assert not output.out
        assert cause in output.err.splitlines()[-1]


def test_backbones_are_timed_on_request(run):
    assert "Photos/s" not in run("backbones", "mobilenetv2").out
    (row,) = json.loads(run("backbones", "mobilenetv3-large", "--speed", "--json").out)
    assert (row["input"], row["licence"]) == (224, "apache-2.0")
    assert row["photos_per_second"] > 0


def test_backbones_lists_the_table(run):
    assert [row["name"] for row in json.loads(run("backbones", "--json").out)] == list(BACKBONES)
