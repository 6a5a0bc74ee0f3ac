"""A comparison as pictures."""

import io
import textwrap
from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from services.comparison import wording
from services.comparison.results import Comparison, Row
from services.comparison.selectors import choose

GREEN, ORANGE, BLUE, GREY = "#25683a", "#d9730d", "#2b6cb0", "#59655b"
MOST_ROWS, MOST_CURVES = 60, 10  # that can be told apart; the best by F1 are named


def trade_off(comparison: Comparison) -> bytes:
    rows, preference = comparison.federated, comparison.preference
    picked = choose([row.point for row in rows], preference).weighted
    figure = Figure((11, 4.5), layout="constrained")
    panels = (
        ("watt_hours", f"Energy in {wording.energy_title(comparison)}", preference.max_wh),
        ("seconds", "Time in seconds", preference.max_seconds),
    )
    for axes, (name, title, limit) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for some, colour, size in ((rows, GREEN, 5), ([rows[picked]], ORANGE, 11)):
            (cost, cost_sd), (f1, f1_sd) = _spreads(some, name), _spreads(some, "f1")
            axes.errorbar(cost, f1, f1_sd, cost_sd, "o", color=colour, ms=size, elinewidth=0.5)
        for place in {picked, *_best(enumerate(rows), MOST_ROWS)}:
            point = rows[place].figures[name].mean, rows[place].point.f1
            axes.annotate(str(place + 1), point, (4, 4), textcoords="offset points")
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
    shown = _best(enumerate(comparison.federated), MOST_ROWS)
    figure = Figure((11, 1.5 + 0.4 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for title, colour, marker, shift, rows in (
        ("Pooled", BLUE, "s", -0.2, [comparison.baseline(r, "pooled") for r in shown.values()]),
        ("Federated", GREEN, "o", 0, list(shown.values())),
        ("Alone", ORANGE, "^", 0.2, [comparison.baseline(r, "alone") for r in shown.values()]),
    ):
        found = {line + shift: row for line, row in enumerate(rows) if row}
        if found:
            means, errors = _spreads(found.values(), "accuracy")
            axes.errorbar(means, list(found), None, errors, marker, color=colour, label=title)
    names = [textwrap.fill(wording.name(comparison, place), 70) for place in shown]
    axes.set_yticks(range(len(shown)), names)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=3)
    _finish(axes, "Accuracy on the test photos, mean ± standard deviation", "")
    return _png(figure)


def rounds(comparison: Comparison) -> bytes:
    curves = [(n, row) for n, row in enumerate(comparison.federated) if len(row.rounds) > 1]
    figure = Figure((11, 5.5), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, name in zip(panels, ("accuracy", "loss"), strict=True):
        for place, row in _best(curves, MOST_CURVES).items():
            values = [figures.get(name, float("nan")) for figures in row.rounds]
            label = wording.name(comparison, place) if name == "accuracy" else None
            axes.plot(values, marker=".", label=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _finish(axes, "Round", f"{name.capitalize()} on the holdout")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", fontsize="small")
    return _png(figure)


def _best(rows: Iterable[tuple[int, Row]], most: int) -> dict[int, Row]:
    """Of rows with their positions, in the order of those."""
    return dict(sorted(sorted(rows, key=lambda each: -each[1].point.f1)[:most]))


def _spreads(rows: Iterable[Row], name: str) -> tuple[list[float], list[float]]:
    figures = [row.figures[name] for row in rows]
    return [figure.mean for figure in figures], [figure.sd or 0 for figure in figures]


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120)
    return file.getvalue()
