import csv

import pytest
from PIL import Image

from secure_fl.errors import SecureFLError
from services.comparison import wording
from services.comparison.export import save
from services.comparison.results import Comparison
from tests.services.comparison.made_up import HOSTILE, made_up


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    save(made_up(max_wh=2), folder)
    return folder


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_sheet_has_every_setup_and_keeps_text_as_text(saved):
    lines = read(saved / "comparison.csv")
    kinds = ["federated"] * 3 + ["pooled"] + ["alone"] * 3 + ["federated"]
    assert [line["training"] for line in lines] == kinds
    assert [line["number"] for line in lines] == ["1", "2", "3"] + [""] * 5
    assert float(lines[1]["f1"]) == pytest.approx(0.95)
    assert float(lines[1]["f1_sd"]) == pytest.approx(0.003 * 2**0.5)
    assert float(lines[1]["watt_hours_estimated"]) == 3
    assert {line["notes"] for line in lines} == {f"'{HOSTILE}"}
    assert [line["round"] for line in read(saved / "rounds.csv")[:3]] == ["0", "1", "0"]


@pytest.mark.parametrize("name", ["trade-off.png", "accuracy.png", "rounds.png"])
def test_plots_are_drawn(saved, name):
    with Image.open(saved / name) as image:
        assert len(image.getcolors(1_000_000)) > 100


def test_it_loads_as_it_was_saved(saved):
    assert Comparison.load(saved).model_dump() == made_up(max_wh=2).model_dump()


def test_a_missing_or_damaged_comparison_is_named(tmp_path):
    with pytest.raises(SecureFLError, match="no comparison yet"):
        Comparison.load(tmp_path)
    (tmp_path / "comparison.json").write_text('{"format": 2}')
    with pytest.raises(SecureFLError, match="not valid"):
        Comparison.load(tmp_path)


def test_the_table_puts_each_setups_own_baselines_beside_it():
    head, *lines = wording.table(made_up())
    second = dict(zip(head, lines[1], strict=True))
    assert (second["Members"], second["Accuracy"]) == ("4", "95.0 ± 0.4")
    assert (second["Pooled"], second["Alone"]) == ("99.5 ± 0.4", "75.0 ± 0.4")
    assert second["Wh, estimated"] == "3.00"


def test_a_baseline_is_never_recommended_and_an_estimate_is_always_labelled():
    answers = list(wording.recommendations(made_up()).values())
    assert [answer.split()[0] for answer in answers] == ["#2", "#3", "#1"]
    assert all("Wh estimated" in answer for answer in answers)


def test_it_passes_on_the_runs_notes():
    comparison = made_up()
    first, *others = comparison.rows
    rows = (first.replace(notes=("Left out: corn.", HOSTILE)), *others)
    *_, of_all, of_one = wording.footnotes(comparison.replace(rows=rows))
    assert (of_all, of_one) == (HOSTILE, "#1: Left out: corn.")


def test_it_says_when_nothing_fits():
    answer = wording.recommendations(made_up(max_wh=2, max_seconds=20))[
        "Best F1 within 2 Wh and 20 s"
    ]
    assert answer == (
        "Nothing fits these limits. The quickest, #2, takes 10.0 s; "
        "the leanest, #1, takes 1.00 Wh estimated."
    )
