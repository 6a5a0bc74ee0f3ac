import json

import pytest

from benchmarks import folders
from benchmarks.deployment import deployed
from benchmarks.processes import wait_for
from benchmarks.proxy import Line
from benchmarks.slow_link import RURAL, attempt
from secure_fl.federation.lots import current_lots
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import holdout_key, simulate
from secure_fl.photos.scan import scan
from secure_fl.photos.split import in_holdout
from services.coordinator.views import RunOrder
from tests.federation import toy

pytestmark = pytest.mark.slow


def training(photos):
    return [photo for photo in photos if not in_holdout(photo, holdout_key(0))]


@pytest.mark.parametrize("aggregation", ["masked", "encrypted"])
def test_a_hundred_simulated_members_finish_with_a_fifth_dropping_out(aggregation):
    photos = training([*toy.photos("all", 10), *toy.photos("all", 10, holdout=True)])
    plan = Order(aggregation=aggregation).plan(toy.CROPS[:1], 100, toy.BACKBONE)
    hands = {f"member {number}": photos for number in range(100)}
    model = simulate(plan, hands, dropout=0.2, recipe=toy.Toy(plan.settings)).model
    (uploaders,) = set(json.loads(model)["tally 0"] / toy.tally(photos))
    assert uploaders in range(80, 100)


def test_twenty_connected_members_finish_when_four_are_killed(tmp_path):
    leaves = folders.drawn(tmp_path / "photos")
    with deployed(tmp_path, [leaves] * 20) as ours:
        doomed = ours.start(*ours.members[:4])
        dead = {member.profile.name for member in ours.members[:4]}
        run = ours.operator.train(RunOrder()).id
        # The four join the run, and die before it can ask them for anything more.
        wait_for(lambda: len(ours.operator.run(run).waiting) == 16)
        doomed.kill()
        ours.start(*ours.members[4:])
        wait_for(lambda: ours.operator.run(run).waiting.keys() == dead)
        ours.operator.proceed(run)  # or it would wait a quarter of an hour for them
        wait_for(lambda: ours.operator.run(run).state != "running", pause=0.5)
        view = ours.operator.run(run)
    each = sum(map(len, current_lots(training(scan(leaves).photos), ())))
    assert (view.state, len(view.members), view.report.photos) == ("finished", 20, 16 * each)


def test_a_run_finishes_through_a_slow_link_that_keeps_dropping(tmp_path):
    """The benchmark's link, with its clock running four times as fast."""
    line = Line(4 * RURAL.bits_per_second, RURAL.round_trip / 4, RURAL.cut_every / 4)
    trial = attempt(line, tmp_path)
    assert trial.sent > 2 * line.cut_every * line.bits_per_second / 8  # so it was cut, twice
    assert len(trial.run.members) == 3
    assert trial.sent < trial.carried < 2 * trial.sent
