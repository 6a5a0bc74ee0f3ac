"""A run's numbers as people read them."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from dashboard.markup import Tone, badge, div, small, tag
from services.coordinator.client import Operator
from services.coordinator.views import RunState, RunView
from services.wording import size

TONES: dict[RunState, Tone] = {
    "running": "warn",
    "finished": "good",
    "failed": "bad",
    "cancelled": "quiet",
}
NONE = "–"


def state(run: RunView) -> Markup:
    return badge(run.state.capitalize(), TONES[run.state])


def describe(run: RunView) -> str:
    return f"{run.settings.recipe} · {run.settings.backbone.name} · {run.order.aggregation}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def time_left(run: RunView, runs: list[RunView]) -> str:
    """From this run's pace, or else from the newest run of its kind, or else the time so far."""
    if run.seconds_left:
        return f"About {duration(run.seconds_left)} left"
    last = next((old for old in runs if old.state == "finished" and _kind(old) == _kind(run)), None)
    if last and last.seconds > run.seconds:
        left = duration(last.seconds - run.seconds)
        return f"About {left} left, if it takes as long as run {last.id}"
    return f"{duration(run.seconds)} so far"


def _kind(run: RunView) -> object:
    return describe(run), run.settings.tuning, run.settings.epsilon


def energy(joules: float) -> str:
    return f"{joules:,.0f} J" if joules < 3600 else f"{joules / 3600:,.1f} Wh"


def privacy(epsilon: float | None) -> str:
    return "Off" if epsilon is None else f"ε = {epsilon:g}"


def figures(run: RunView) -> dict[str, str]:
    """All are of the members together: the coordinator has no others."""
    holdout = run.report.latest
    return {
        "Holdout accuracy": f"{holdout.accuracy:.1%}" if holdout else NONE,
        "Macro F1": f"{holdout.macro_f1:.1%}" if holdout else NONE,
        "Photos in training": NONE if run.report.photos is None else f"{run.report.photos:,.0f}",
        "Uploaded in all": size(run.bytes_received),
        "Downloaded in all": size(run.bytes_sent),
        "Time": duration(run.seconds),
        "Energy, estimated": energy(run.joules) if run.joules else NONE,
        "Differential privacy": privacy(run.settings.epsilon),
    }


def tiles(run: RunView) -> Markup:
    cards = (div("card", small(name), tag("b", value)) for name, value in figures(run).items())
    return div("figures", *cards)


def run_numbers(operator: Operator) -> range:
    """Newest first. Runs are never deleted, and fetching them all is slow."""
    return range(max((run.id for run in operator.runs(1)), default=0), 0, -1)


def pick_run(numbers: Sequence[int]) -> int:
    """The first, unless the operator picks another."""
    if len(numbers) == 1:
        return numbers[0]
    return st.selectbox("Run", numbers, format_func="Run {}".format, width=240)
