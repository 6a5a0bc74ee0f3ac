import json

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import holdout_key, simulate
from secure_fl.photos.split import in_holdout
from tests.federation import toy


def training(owner, count, label="rust"):
    sides = (toy.photos(owner, count, label=label, holdout=side) for side in (False, True))
    return next(side for side in sides if not in_holdout(side[0], holdout_key(0)))


def run(hands, **options):
    plan = Order().plan(toy.CROPS[:1], len(hands), toy.BACKBONE)
    return simulate(plan, hands, recipe=toy.Toy(plan.settings), **options)


def test_photos_that_wait_for_a_lot_are_counted():
    hands = {name: training(name, 6) for name in "abc"}
    assert run(hands).report.notes == ()
    hands["a"] += training("a", 4, "healthy")
    assert run(hands).report.notes[0].startswith("Photos that did not train: 4.")


def test_too_few_photos_are_an_error_that_says_how_many_are_needed():
    with pytest.raises(SecureFLError, match="5 or more of one class"):
        run({name: training(name, 4) for name in "abc"})


def test_members_come_back_when_the_run_cannot_go_on_without_them():
    hands = {name: training(name, 6) for name in "abc"}
    expected = toy.tally([photo for hand in hands.values() for photo in hand])
    assert json.loads(run(hands, dropout=1).model)["tally 0"] == expected.tolist()
