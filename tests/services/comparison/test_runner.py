from dataclasses import replace

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.federation.simulation import simulate
from secure_fl.models.network import Network
from secure_fl.progress import silent
from services.comparison import cost, trial
from services.comparison.runner import Runner
from services.comparison.study import plan_study
from services.experiment import read


@pytest.fixture(scope="module")
def photos(drawn):
    return read(drawn / "train", None, drawn / "test", False, print, silent)


@pytest.fixture
def run(photos, tmp_path, monkeypatch):
    """Returns the comparison, and a line for each trial that was really run."""
    monkeypatch.setattr(cost, "SAMPLE", 8)

    def run(photos=photos, notify=None, **options):
        study = plan_study(None, {"members": 3, "repeats": 1, "baselines": False} | options)
        lines = []
        return Runner(study, photos, tmp_path, notify or lines.append, silent).run(), lines

    return run


def test_an_interrupted_run_resumes_and_a_wider_one_reuses_it(run, tmp_path):
    def interrupt(line):
        if "Seed 1" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(notify=interrupt, repeats=2)
    resumed, lines = run(repeats=2)
    assert [line[:6] for line in lines] == ["Seed 1"]
    assert resumed.rows[0].figures["seconds"].sd > 0
    wider, lines = run(repeats=2, baselines=True, weights="0,0,1")
    assert len(lines) == 4
    assert wider.rows[0] == resumed.rows[0].replace(baselines={"pooled": 1, "alone": 2})
    assert [row.setup.training for row in wider.rows] == ["federated", "pooled", "alone"]
    assert wider.rows[0].figures["upload_bytes"].mean > 100_000
    assert len({row.figures["training_photos"].mean for row in wider.rows}) == 1
    assert wider.rows[2].test.photos == 2 * 3 * wider.test_photos


def test_a_trial_runs_again_if_its_file_is_damaged_or_a_label_changed(run, photos, tmp_path):
    run()
    for file in (tmp_path / "trials").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert len(run()[1]) == 1
    first, *rest = photos.test
    relabelled = replace(photos, test=[replace(first, label=rest[-1].label), *rest])
    comparison, lines = run(relabelled)
    assert len(lines) == 1
    assert comparison.rows[0].figures["accuracy"].mean < 1


@pytest.mark.slow
def test_no_timed_trial_computes_a_feature_and_all_are_charged_alike(run, monkeypatch, tmp_path):
    monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path / "cold"))
    passes, inside, infer = [], [], Network.infer
    monkeypatch.setattr(Network, "infer", lambda *given: passes.append(1) or infer(*given))

    def counting(work):
        before = len(passes)
        result = work()
        inside.append(len(passes) - before)
        return result, cost.Cost(seconds=1, watt_hours=1)

    monkeypatch.setattr(trial, "measure", counting)
    monkeypatch.setattr(trial.Job, "rehearse", lambda _: None)
    comparison, _ = run(recipe="closed-form,head", epsilon="none,8", rounds=1, baselines=True)
    assert passes and inside and not any(inside)
    charges = [row.figures["feature_seconds"].mean for row in comparison.rows]
    plain, private = charges[:2]  # DP reads fewer views
    assert charges == [plain, private, plain, private, plain, plain, plain, plain]
    assert min(charges) > 0
    assert [row.point.seconds for row in comparison.federated] == [1 + x for x in charges[:4]]


@pytest.mark.slow
def test_each_kind_of_run_is_rehearsed_to_its_end(run, monkeypatch):
    finished = []

    def noting(plan, members, **options):
        result = simulate(plan, members, **options)
        finished.append(set(members) == set("abc"))
        return result

    monkeypatch.setattr(trial, "simulate", noting)
    run(recipe="head", rounds="1,2", epsilon="none,8")
    assert sorted(finished) == [False] * 4 + [True] * 2
    assert finished[0]


def test_a_setup_that_cannot_run_is_reported_and_the_rest_go_on(run):
    comparison, _ = run(members="40,3")
    assert [row.setup.options["members"] for row in comparison.rows] == [3]
    (failure,) = comparison.failures
    assert "enough photos" in failure.problem
    with pytest.raises(SecureFLError, match="enough photos"):
        run(members=40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "iid,dirichlet"}, "Unknown split"),
        ({"members": "3,1000"}, "Can't share"),
        ({"backbone": "mobilenetv3-large,vgg61"}, "no backbone"),
    ],
)
def test_a_slip_anywhere_in_the_grid_stops_it_before_any_training(run, tmp_path, options, message):
    with pytest.raises(SecureFLError, match=message):
        run(**options)
    assert not (tmp_path / "trials").exists()
