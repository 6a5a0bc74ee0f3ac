import numpy as np

from secure_fl.training.standings import Standings


def standings_of(*pairs, sceptical=False):
    """From each round's loss, and the closed form's on the same photos."""
    standings = Standings.empty(2)
    for loss, first in pairs:
        losses = {"losses": np.full((2, 3), loss), "first_losses": np.full((2, 3), first)}
        standings = standings.after(losses | {"answers": 5 * np.eye(2)}, sceptical=sceptical)
    return standings


def test_a_round_does_not_win_by_meeting_easier_photos():
    assert standings_of((20, 20), (4, 3), (30, 50)).best == 2


def test_the_closed_form_stays_unless_it_is_beaten():
    assert standings_of((9, 10), (11, 10), (10, 10)).best == 0
    assert standings_of((0, 0), (0, 0)).best == 0


def test_a_sceptic_keeps_the_closed_form_until_a_round_wins_by_more_than_chance():
    slight = (20, 20), (17, 20)
    assert (standings_of(*slight).best, standings_of(*slight, sceptical=True).best) == (1, 0)
    assert standings_of(*slight, (14, 20), sceptical=True).best == 2
    assert standings_of((2000, 2000), (1900, 2000), sceptical=True).best == 1


def test_patience_counts_from_the_best_trained_round():
    rounds = [(loss, 10) for loss in (10, 30, 20, 15, 16, 17)]
    stalled = [standings_of(*rounds[:count]).is_stalled(2) for count in range(1, 7)]
    assert stalled == [False] * 5 + [True]
    assert not standings_of(*rounds).is_stalled(0)
