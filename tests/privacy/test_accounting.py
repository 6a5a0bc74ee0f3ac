import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opacus.accountants.analysis.gdp import eps_from_mu

from secure_fl.privacy.accounting import cost_of, epsilon_of


def test_known_values():
    cost = cost_of(1, 1e-5)
    assert math.sqrt(cost) == pytest.approx(0.26805, abs=1e-5)
    assert math.sqrt(20 / cost) == pytest.approx(16.684, abs=1e-3)


@pytest.mark.parametrize("epsilon", [0.1, 1, 4, 8, 50])
def test_agrees_with_opacus(epsilon):
    mu = math.sqrt(cost_of(epsilon, 1e-5))
    assert eps_from_mu(mu=mu, delta=1e-5) == pytest.approx(epsilon)


@given(st.floats(0.01, 1000), st.floats(1e-12, 1e-3))
def test_the_conversions_are_inverses_over_all_that_settings_allow(epsilon, delta):
    assert epsilon_of(cost_of(epsilon, delta), delta) == pytest.approx(epsilon, rel=1e-6)


@pytest.mark.parametrize("cost", [0, 1e-30, 1e-12])
def test_next_to_nothing_is_zero(cost):
    assert epsilon_of(cost, 1e-5) == 0


def test_a_member_keeps_its_books_without_torch():
    code = (
        "import sys, secure_fl.privacy.ledger, secure_fl.privacy.noise;"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
