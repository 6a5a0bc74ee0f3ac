"""Runs side by side."""

import streamlit as st

from dashboard.markup import ago, heading, note, section, show, table, tag
from dashboard.training import figures, results
from dashboard.training.export import download
from services.coordinator.client import Operator
from services.coordinator.views import RunView


def runs_page(operator: Operator) -> None:
    heading("Runs", "Each is scored on the holdouts of the members that took part in it.")
    numbers = figures.run_numbers(operator)
    if not numbers:
        return show(note("No run yet."))
    picked = st.multiselect(
        "Runs to compare",
        numbers,
        list(numbers[:4]),
        format_func="Run {}".format,
        max_selections=len(results.COLOURS),
    )
    chosen = [operator.run(number) for number in sorted(picked)]
    if not chosen:
        return None
    columns = [_facts(run) for run in chosen]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    head = ["", *(f"Run {run.id}" for run in chosen)]
    show(table(head, ([tag("b", name), *cells] for name, *cells in rows)))
    download("runs.csv", [head, *rows])
    results.curves(chosen)
    section("One run, by class")
    return results.by_class(operator.run(figures.pick_run(sorted(picked, reverse=True))))


def _facts(run: RunView) -> dict[str, str]:
    return {
        "State": run.state,
        "Started": ago(run.started),
        "Recipe": run.settings.recipe,
        "Backbone": run.settings.backbone.name,
        "Aggregation": run.order.aggregation,
        "Members": str(len(run.members)),
    } | figures.figures(run)
