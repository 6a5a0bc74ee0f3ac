from datetime import datetime

from dashboard.training.figures import figures, time_left
from services.coordinator.views import RunOrder, RunView
from tests.services.stack import BACKBONE, CROPS, scored


def run(number, state, seconds, backbone=BACKBONE, **options):
    order = RunOrder(**options)
    settings = order.plan(CROPS, 3, backbone).settings
    started = datetime(2020, 1, 1)
    return RunView(
        id=number, state=state, order=order, settings=settings, started=started, seconds=seconds
    )


def test_the_time_left_comes_from_the_pace_or_else_from_the_last_run_of_its_kind():
    now = run(9, "running", 10)
    unlike = [
        run(8, "failed", 70),
        run(7, "finished", 70, recipe="head"),
        run(6, "finished", 70, epsilon=1),
        run(5, "finished", 70, BACKBONE.replace(name="resnet50")),
    ]
    runs = [now, *unlike, run(2, "finished", 40), run(1, "finished", 90)]
    assert time_left(now, [now, *unlike]) == "10 s so far"
    assert time_left(now, runs) == "About 30 s left, if it takes as long as run 2"
    assert time_left(now.replace(seconds=50), runs) == "50 s so far"
    assert time_left(now.replace(seconds_left=5), runs) == "About 5 s left"


def test_the_score_is_the_holdouts_or_else_the_last_rounds():
    def accuracy(report):
        return figures(run(1, "running", 1).replace(report=report))["Holdout accuracy"]

    report = scored(9).replace(rounds=(scored(2).holdout, scored(7).holdout))
    assert accuracy(report) == "90.0%"
    assert accuracy(report.replace(holdout=None)) == "70.0%"
    assert accuracy(report.replace(holdout=None, rounds=())) == "–"
