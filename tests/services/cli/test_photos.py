import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from tests.photos.samples import write
from tests.services.stack import cli


def check(*arguments):
    return cli("photos", "check", *arguments).out


@pytest.fixture
def messy(drawn, tmp_path):
    root = shutil.copytree(drawn / "test", tmp_path / "photos")
    write(root, {"rust/[red]\tempty.jpg": b""})
    (root / "rare").mkdir()
    with Image.open(min((root / "healthy").iterdir())) as image:
        image.save(root / "rare/forwarded.jpg", quality=60)
    return root


def test_the_report_as_json(messy):
    report = json.loads(check(messy, "--json", "--quick"))
    assert report == {
        "photos": 19,
        "classes": {"healthy": 6, "leaf_spot": 6, "rare": 1, "rust": 6},
        "healthy": ["healthy"],
        "waiting": {"rare": 1},
        "skipped": [{"path": str(messy / "rust/[red]\tempty.jpg"), "reason": "the file is empty"}],
        "near_duplicates": [
            {
                "path": str(messy / "rare/forwarded.jpg"),
                "of": str(min((messy / "healthy").iterdir())),
                "conflict": True,
            }
        ],
        "suspects": None,
        "notes": [],
    }


def test_the_report_as_text(messy):
    text = check(messy)
    assert "6  healthy (counts as healthy)" in text
    assert "1  rare (1 waiting for a lot of 5)" in text
    assert r"[red]\tempty.jpg: the file is empty" in text
    assert "under another label" in text
    assert "No model looked" in text


def test_labels_from_a_sheet(tmp_path):
    write(tmp_path, ["1.jpg", "2.jpg"])
    (tmp_path / "labels.csv").write_text("photo;crop;class\n1.jpg;bean;rust\n2.jpg;corn;rust\n")
    report = json.loads(check(tmp_path, "--labels", tmp_path / "labels.csv", "--json"))
    assert report["classes"] == {"bean/rust": 1, "corn/rust": 1}


def test_a_wrong_label_is_named(drawn, tmp_path):
    root = shutil.copytree(drawn / "train", tmp_path / "photos")
    moved = min((root / "rust").iterdir()).rename(root / "healthy/moved.jpg")
    report = json.loads(check(root, "--json"))
    assert report["suspects"] == [{"path": str(moved), "label": "healthy", "looks_like": "rust"}]
    assert "moved.jpg (healthy) looks like rust" in check(root)


def test_without_weights_the_rest_is_still_reported(drawn, tmp_path, monkeypatch):
    monkeypatch.setenv("SECURE_FL_WEIGHTS", str(tmp_path))
    report = json.loads(check(drawn / "train", "--json"))
    assert (report["photos"], report["suspects"]) == (90, None)
    assert "SECURE_FL_WEIGHTS" in report["notes"][0]


def test_torch_is_not_imported_before_it_is_needed(messy):
    script = "import sys; sys.modules['torch'] = None; from services.cli.main import main; main()"
    command = [sys.executable, "-c", script, "photos", "check", messy, "--json"]
    assert json.loads(subprocess.check_output(command))["photos"] == 19
