"""Charts of what the members' holdouts add up to."""

from collections.abc import Callable

import streamlit as st
from markupsafe import Markup

from dashboard.markup import bar, div, section, show, table, tag
from dashboard.training.export import download
from secure_fl.training.report import Metrics
from services.coordinator.views import RunView

MEASURES: dict[str, Callable[[Metrics], float | None]] = {
    "Loss": lambda metrics: metrics.loss,
    "Accuracy": lambda metrics: metrics.accuracy,
    "Macro F1": lambda metrics: metrics.macro_f1,
}
COLOURS = ["#25683a", "#d9730d", "#2b6cb0", "#8b5cb8", "#b23408", "#59655b"]


def curves(runs: list[RunView]) -> None:
    """The closed form has no rounds, and so no curve."""
    runs = [run for run in runs if len(run.report.rounds) > 1]
    if not runs:
        return
    section("By round", "On the members' holdouts. Round 0 is the starting model.")
    if len(runs) > 1:
        keys = zip(runs, COLOURS, strict=False)
        show(div("row", *(tag("b", f"● Run {run.id}", style=f"color:{ink}") for run, ink in keys)))
    charts = {name: points for name in MEASURES if (points := _points(runs, name))}
    for column, (name, points) in zip(st.columns(len(charts)), charts.items(), strict=True):
        encoding = {
            "x": {"field": "Round", "type": "quantitative", "axis": {"tickMinStep": 1}},
            "y": {
                "field": name,
                "type": "quantitative",
                "scale": {"zero": False},
                "axis": {"format": ".3~g" if name == "Loss" else ".1~%"},
            },
            "color": {
                "field": "Run",
                "scale": {"domain": [run.id for run in runs], "range": COLOURS},
                "legend": None,  # a narrow chart would cut it off
            },
        }
        mark = {"type": "line", "point": True, "tooltip": True}
        column.vega_lite_chart(points, {"mark": mark, "encoding": encoding}, height=240)


def _points(runs: list[RunView], name: str) -> list[dict[str, float]]:
    return [
        {"Run": run.id, "Round": number, name: value}
        for run in runs
        for number, value in enumerate(map(MEASURES[name], run.report.rounds))
        if value is not None
    ]


def by_class(run: RunView) -> None:
    holdout = run.report.holdout
    if holdout is None:
        return
    noised = " The counts carry the privacy noise." if run.settings.epsilon else ""
    rows = list(zip(holdout.classes, holdout.recall, holdout.precision, holdout.f1, strict=True))
    counts = [sum(row) for row in holdout.confusion]
    left, right = st.columns(2) if len(rows) <= 6 else (st.container(), st.container())
    with left:
        section("Confusion matrix", f"Rows are true classes; columns, the model's answer.{noised}")
        show(matrix(holdout))
    with right:
        section(
            "Recall", f"The share of each class that is found, of {holdout.photos:,.0f} photos."
        )
        lines = (
            (name, bar(recall), f"{recall:.1%}" if count else "no photos")
            for (name, recall, *_), count in zip(rows, counts, strict=True)
        )
        show(table(["Class", "", "Recall"], lines))
    download(f"run-{run.id}-classes.csv", [("class", "recall", "precision", "f1"), *rows])


def matrix(metrics: Metrics) -> Markup:
    def cell(count: float, total: float, right: bool) -> Markup:
        share = (max(count, 0) / total) ** 0.5 if total > 0 else 0  # so that rare mistakes show
        colour = f"background:rgb({'37 104 58' if right else '178 52 8'}/{share:.2f});"
        ink = "#fff" if share > 0.65 else "inherit" if round(count) else "#8a938b"
        return tag("td", f"{count:,.0f}", style=f"{colour}color:{ink}")

    numbers = range(1, len(metrics.classes) + 1)
    rows = (
        tag(
            "tr",
            tag("th", f"{number}. {name}"),
            *(cell(count, sum(row), place == number) for place, count in enumerate(row, 1)),
        )
        for number, name, row in zip(numbers, metrics.classes, metrics.confusion, strict=True)
    )
    top = tag("tr", tag("th"), *(tag("th", number) for number in numbers))
    return div("scroll", tag("table", top, *rows, css="matrix"))
