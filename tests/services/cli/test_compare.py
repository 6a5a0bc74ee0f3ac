import json
import shutil
import subprocess
import sys

import pytest

from secure_fl.photos.drawn import draw_leaves
from services.cli.main import main
from services.comparison.export import save
from services.comparison.study import PRESETS
from tests.services.comparison.made_up import made_up


@pytest.fixture
def compare(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["secure-fl", "compare", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


def test_saved_results_are_shown_again_under_other_weights(compare, tmp_path):
    (tmp_path / "comparison.json").write_text(made_up(max_wh=0.5).model_dump_json())
    status, out, err = compare("--out", ".", "--weights", "0,0,1")
    assert status == 1 and "Not run (federated, 6 members)" in err
    assert "Weighted (energy 0, time 0, F1 1): #3 (5 members)" in out
    assert "Best F1 within 0.5 Wh: Nothing fits" in out
    shown = json.loads(compare("--out", ".", "--max-wh", "3", "--json")[1])
    assert shown["recommended"] == {"weighted": 1, "constrained": 1, "efficient": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no comparison yet"),
        ("--members 3,4", "Name the PHOTOS"),
        ("photos --preset cotton", "choose from cotton-transfer"),
        ("photos --preset crop-clinic --grid a.toml", "not both"),
        ("photos --grid a.toml", "a.toml"),
        ("photos --recipe head,heads", "'heads' for recipe"),
        ("photos --repeats 0", "repeats"),
        ("photos", "photos"),
        (".", "would be read as photos"),
    ],
)
def test_a_mistake_gets_one_line(compare, arguments, message):
    status, out, err = compare(*arguments.split())
    assert (status, out, len(err.strip().splitlines())) == (2, "", 1)
    assert message in err


def test_a_dry_run_lists_the_grid_without_loading_torch():
    script = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))\n"
    script += "from services.cli.main import main; main()"
    arguments = ["compare", "--preset", "hierarchy-energy", "--no-baselines", "--dry-run"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert done.stdout.splitlines()[-2:] == [b"Trials to run: 9.", b"False"]


@pytest.mark.slow
def test_members_own_folders_beside_an_even_split(compare, tmp_path):
    for seed, classes in enumerate(["healthy", "rust", "leaf_spot"]):
        draw_leaves(tmp_path / "farms" / f"farm {seed}", 12, seed)
        shutil.rmtree(tmp_path / "farms" / f"farm {seed}" / classes)
    save(made_up(), tmp_path / "comparison")
    status, out, _ = compare(
        "farms", "--split", "folders,iid", "--members", 3, "--repeats", 1, "--json"
    )
    by_folder, even, pooled, lacking, alone = (row["figures"] for row in json.loads(out)["rows"])
    assert status == 0
    assert min(each["accuracy"]["mean"] for each in (by_folder, even, pooled, alone)) > 0.8
    assert lacking["accuracy"]["mean"] < 0.7  # no farm can name the class that it never saw
    assert not (tmp_path / "comparison" / "rounds.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_runs_once_it_is_scaled_down(compare, drawn, preset):
    small = "--backbone mobilenetv3-large --members 3 --rounds 1 --local-epochs 1 --blocks 1"
    small += " --repeats 1 --no-baselines --strategy fedprox --split iid --json"
    status, out, _ = compare(drawn / "train", "--preset", preset, *small.split())
    assert status == 0
    for row in json.loads(out)["rows"]:
        figures = row["figures"]
        assert figures["accuracy"]["mean"] > 0.8
        assert len(row["rounds"]) == 2
        assert sum(name.startswith("accuracy_") for name in figures) == 5 * ("energy" in preset)
        assert ("symptom_recall" in figures) == ("clinic" in preset)
