"""Starting a run."""

from typing import get_args

import streamlit as st

from dashboard.markup import explaining, note, section, show, small
from secure_fl.federation.plan import Aggregation
from secure_fl.models.model import RecipeName
from secure_fl.training.tuning import Strategy, Tuning
from services.coordinator.client import Operator
from services.coordinator.views import RunOrder


def order_form(operator: Operator) -> None:
    section("Start a run")
    charters = operator.charters(1)
    if not charters:
        return show(note("First invite the members and issue the charter, on the Members page."))
    with st.container(border=True, key="card-order"):
        first, second, third, fourth = st.columns(4)
        backbone = first.selectbox("Backbone", charters[0].backbones)
        aggregation = second.selectbox("Aggregation", get_args(Aggregation))
        epsilon = third.number_input(
            "Differential privacy, ε", 0.01, 1000.0, None, placeholder="Off"
        )
        recipe = fourth.selectbox("Recipe", get_args(RecipeName), 1 if epsilon else 0)
        tuning = Tuning()
        if recipe != "closed-form":
            rounds = first.number_input("Rounds", 1, 10_000, None, placeholder="The recipe's own")
            tuning = tuning.replace(rounds=rounds)
            if not epsilon:
                tuning = tuning.replace(strategy=second.selectbox("Strategy", get_args(Strategy)))
                show(small("Without differential privacy, each member has to say yes to this."))
        if st.button("Start the run", type="primary"):
            with explaining():
                operator.train(
                    RunOrder(
                        backbone=backbone,
                        recipe=recipe,
                        aggregation=aggregation,
                        epsilon=epsilon,
                        tuning=tuning,
                    )
                )
                st.rerun()
    return None
