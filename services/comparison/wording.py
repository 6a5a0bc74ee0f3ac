"""A comparison in words and cells, the same in a terminal and on the dashboard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from services.comparison.grid import BASELINES, Setup, text_of
from services.comparison.results import Comparison, Row, Spread
from services.comparison.selectors import Preference, choose, losses
from services.wording import size

NONE = "–"
MOST_REMARKS = 8


def energy_title(comparison: Comparison) -> str:
    return f"Wh, {comparison.energy}"


def table(comparison: Comparison) -> list[list[str]]:
    """A heading, then a line for each candidate with its baselines' accuracy beside it."""
    axes, rows = comparison.axes, comparison.federated
    loss = losses([row.point for row in rows], comparison.preference.weights)
    lines = []
    for number, row in enumerate(rows, 1):
        figures = row.figures
        line = {"#": str(number)} | option_cells(row.setup, axes)
        line["Accuracy"] = percent(figures["accuracy"])
        if comparison.method.baselines:
            for training in BASELINES:
                other = comparison.baseline(row, training)
                line[training.title()] = percent(other.figures["accuracy"]) if other else NONE
        line["F1"] = percent(figures["f1"])
        line["Seconds"] = amount(row.point.seconds)
        line[energy_title(comparison)] = amount(row.point.watt_hours)
        line["Upload"] = size(figures["upload_bytes"].mean)
        line["Weighted loss"] = f"{loss[number - 1]:.2f}"
        line["η"] = amount(row.point.efficiency)
        line |= {_title(x): f"{100 * figures[x].mean:.1f}" for x in ("precision", "recall")}
        line |= {_title(name): percent(figures[name]) for name in figures if _is_extra(name)}
        lines.append(line)
    head = list(dict.fromkeys(title for line in lines for title in line))
    return [head, *([line.get(title, NONE) for title in head] for line in lines)]


def option_cells(setup: Setup, axes: Sequence[str]) -> dict[str, str]:
    options = setup.options
    return {_title(name): text_of(options[name]) if name in options else NONE for name in axes}


def recommendations(comparison: Comparison) -> dict[str, str]:
    """What each selector was asked, and its answer."""
    rows, preference = comparison.federated, comparison.preference
    chosen = choose([row.point for row in rows], preference)

    def answer(place: int) -> str:
        point = rows[place].point
        return (
            f"{name(comparison, place)}: F1 {point.f1:.1%}, {amount(point.seconds)} s, "
            f"{amount(point.watt_hours)} Wh {comparison.energy}."
        )

    weights = "energy {:g}, time {:g}, F1 {:g}".format(*preference.weights)
    within = _nothing_fits(comparison) if chosen.constrained is None else answer(chosen.constrained)
    return {
        f"Weighted ({weights})": answer(chosen.weighted),
        f"Best F1 {_limits(preference)}": within,
        "Most F1 for a watt-hour (η)": answer(chosen.efficient),
    }


def name(comparison: Comparison, place: int) -> str:
    label = comparison.federated[place].setup.label(comparison.axes)
    return f"#{place + 1} ({label})" if label else f"#{place + 1}"


def footnotes(comparison: Comparison) -> Iterator[str]:
    repeats, tests = comparison.method.repeats, f"{comparison.test_photos:,} test photos"
    over = f"mean ± standard deviation over {repeats} splits" if repeats > 1 else "from one split"
    if comparison.shared:
        yield f"In every set-up: {comparison.shared}."
    yield (
        f"Scores are percentages, {over}, of {comparison.photos:,} photos to train on and "
        + (f"the same {tests}." if comparison.test_is_fixed else f"{tests}.")
    )
    if comparison.method.baselines:
        yield "Pooled and Alone (the mean member) are accuracies with no federation or DP."
    yield (
        "Time and energy are of all members together, each set-up paying for its own features, "
        f"on {comparison.machine}. Upload is of one member."
    )
    if comparison.energy == "measured":
        yield "Energy is measured by hardware counters, which count other programs too."
    else:
        yield "Energy, and so η, is an estimate from processor time: no counter could be read."
    if {"epsilon", "aggregation"} & {*comparison.axes}:
        yield "The selectors give privacy no weight: settle ε and the aggregation first."
    yield from _remarks(comparison.federated)


def _remarks(rows: Sequence[Row]) -> Iterator[str]:
    """What the runs said, such as that a crop was left out. The commonest come first."""
    said = defaultdict(list)
    for number, row in enumerate(rows, 1):
        for note in row.notes:
            said[note].append(f"#{number}")
    for note in sorted(said, key=lambda note: -len(said[note]))[:MOST_REMARKS]:
        yield note if len(said[note]) == len(rows) else f"{', '.join(said[note])}: {note}"
    if len(said) > MOST_REMARKS:
        yield "comparison.csv has more notes on the runs."


def failures(comparison: Comparison) -> list[str]:
    """One line for each problem, however many set-ups it stopped."""
    stopped: dict[str, list[str]] = {}
    for failure in comparison.failures:
        label = failure.setup.label(comparison.axes)
        stopped.setdefault(failure.problem, []).append(
            f"{failure.setup.training}, {label}".strip(", ")
        )
    return [
        f"Not run ({first}{f', and {len(more)} more' if more else ''}): {problem}"
        for problem, (first, *more) in stopped.items()
    ]


def percent(figure: Spread) -> str:
    error = f" ± {100 * figure.sd:.1f}" if figure.sd is not None else ""
    return f"{100 * figure.mean:.1f}{error}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def is_wide(costs: Sequence[float]) -> bool:
    """Whether a chart needs a logarithmic axis to show them all."""
    return max(costs) > 20 * min(costs) > 0


def _is_extra(figure: str) -> bool:
    return figure.startswith("accuracy_") or figure in ("symptom_recall", "false_alarms")


def _title(name: str) -> str:
    name = name.removeprefix("accuracy_").replace("_", " ")
    return "ε" if name == "epsilon" else name.capitalize()


def _limits(preference: Preference) -> str:
    given = {"Wh": preference.max_wh, "s": preference.max_seconds}
    limits = " and ".join(f"{x:g} {unit}" for unit, x in given.items() if x is not None)
    return f"within {limits}" if limits else "with no limits"


def _nothing_fits(comparison: Comparison) -> str:
    rows = comparison.federated
    quickest, leanest = (
        min(range(len(rows)), key=lambda place: rows[place].figures[figure].mean)
        for figure in ("seconds", "watt_hours")
    )
    return (
        f"Nothing fits these limits. The quickest, #{quickest + 1}, takes "
        f"{amount(rows[quickest].point.seconds)} s; the leanest, #{leanest + 1}, takes "
        f"{amount(rows[leanest].point.watt_hours)} Wh {comparison.energy}."
    )
