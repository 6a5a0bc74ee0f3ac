"""A comparison of invented figures, for tests of how it is shown."""

from secure_fl.training.report import Metrics
from services.comparison.results import Comparison, Failure, Row, Trial, with_baselines
from services.comparison.study import plan_study

HOSTILE = "=1+1 <b>bold</b> $x^$"
POINTS = {3: (1, 30, 0.90), 4: (3, 10, 0.95), 5: (5, 50, 0.99)}  # by members: Wh, seconds, F1


def made_up(**options):
    """Set-up 1 is the leanest, 2 the quickest, 3 the best, and a fourth failed."""
    study = plan_study(None, {"members": "3,4,5,6", "recipe": "head", "repeats": 2} | options)

    def row(setup):
        watt_hours, seconds, f1 = POINTS[setup.sharing.members]
        f1 += {"federated": 0, "pooled": 0.005, "alone": -0.2}[setup.training]
        trials = [
            Trial(
                figures=dict.fromkeys(("accuracy", "precision", "recall", "f1"), f1 + error)
                | {"seconds": seconds, "watt_hours": watt_hours, "upload_bytes": 2e6},
                test=Metrics(classes=("healthy", HOSTILE), confusion=((9, 1), (0, 10))),
                rounds=({"accuracy": 0.8, "loss": 0.5}, {"accuracy": f1, "loss": 0.1}),
                notes=(HOSTILE,),
            )
            for error in (-0.003, 0.003)
        ]
        return Row.of(setup, trials)

    return Comparison(
        axes=("members",),
        shared="head",
        method=study.method,
        preference=study.preference,
        machine="a test's machine",
        energy="estimated",
        photos=80,
        test_photos=20,
        test_is_fixed=False,
        rows=with_baselines([row(s) for s in study.setups if s.sharing.members in POINTS]),
        failures=[Failure(setup=study.federated[-1], problem=HOSTILE)],
    )
