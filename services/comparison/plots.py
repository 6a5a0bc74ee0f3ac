"""A comparison as pictures."""

import io
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from services.comparison import wording
from services.comparison.results import Comparison, Row
from services.comparison.selectors import choose

GREEN, ORANGE, BLUE, GREY = "#25683a", "#d9730d", "#2b6cb0", "#59655b"
MOST_ROWS, MOST_CURVES = 60, 10  # that can be told apart; the best by F1 are drawn


def trade_off(comparison: Comparison) -> bytes:
    rows, preference = comparison.federated, comparison.preference
    picked = choose([row.point for row in rows], preference).weighted
    figure = Figure((11, 4.5), layout="constrained")
    panels = (
        ("watt_hours", f"Energy in {wording.energy_title(comparison)}", preference.max_wh),
        ("seconds", "Time in seconds", preference.max_seconds),
    )
    for axes, (name, title, limit) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for place, row in enumerate(rows):
            cost, f1 = row.figures[name], row.figures["f1"]
            colour, size = (ORANGE, 11) if place == picked else (GREEN, 5)
            axes.errorbar(
                cost.mean, f1.mean, f1.sd, cost.sd, "o", color=colour, ms=size, elinewidth=0.5
            )
            axes.annotate(str(place + 1), (cost.mean, f1.mean), (4, 4), textcoords="offset points")
        if limit:
            axes.axvline(limit, color=GREY, linestyle="--", label="Limit")
            axes.legend()
        if wording.is_wide([row.figures[name].mean for row in rows]):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _finish(axes, title, "Macro F1")
    figure.suptitle(f"Weighted choice, in orange: {wording.name(comparison, picked)}", wrap=True)
    return _png(figure)


def accuracy(comparison: Comparison) -> bytes:
    shown = _best(comparison, comparison.federated, MOST_ROWS)
    figure = Figure((11, 1.5 + 0.4 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for title, colour, marker, shift, rows in (
        ("Pooled", BLUE, "s", -0.2, [comparison.baseline(r, "pooled") for r in shown.values()]),
        ("Federated", GREEN, "o", 0, list(shown.values())),
        ("Alone", ORANGE, "^", 0.2, [comparison.baseline(r, "alone") for r in shown.values()]),
    ):
        found = {line + shift: row.figures["accuracy"] for line, row in enumerate(rows) if row}
        if found:
            means, errors = zip(*((x.mean, x.sd or 0) for x in found.values()), strict=True)
            axes.errorbar(means, list(found), None, errors, marker, color=colour, label=title)
    axes.set_yticks(range(len(shown)), [textwrap.fill(name, 70) for name in shown])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=3)
    _finish(axes, "Accuracy on the test photos, mean ± standard deviation", "")
    return _png(figure)


def rounds(comparison: Comparison) -> bytes:
    curves = [row for row in comparison.federated if len(row.rounds) > 1]
    figure = Figure((11, 5.5), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, name in zip(panels, ("accuracy", "loss"), strict=True):
        for label, row in _best(comparison, curves, MOST_CURVES).items():
            values = [figures.get(name, float("nan")) for figures in row.rounds]
            axes.plot(values, marker=".", label=label if name == "accuracy" else None)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _finish(axes, "Round", f"{name.capitalize()} on the holdout")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", fontsize="small")
    return _png(figure)


def _best(comparison: Comparison, rows: list[Row], most: int) -> dict[str, Row]:
    best = sorted(rows, key=lambda row: -row.point.f1)[:most]
    numbered = enumerate(comparison.federated)
    return {wording.name(comparison, place): row for place, row in numbered if row in best}


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120)
    return file.getvalue()
