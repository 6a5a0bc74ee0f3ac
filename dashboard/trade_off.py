"""The trade-off between F1, time and energy, under weights and limits that the reader sets."""

import streamlit as st

from dashboard.markup import div, heading, note, section, show, small, table, tag
from dashboard.training.export import download
from dashboard.training.results import matrix
from services.comparison import wording
from services.comparison.export import sheet
from services.comparison.results import Comparison
from services.comparison.selectors import Preference, choose, fits

COLOURS = {"Weighted choice": "#d9730d", "Others": "#25683a", "Over the limits": "#a9b0a8"}


def trade_off_page(comparison: Comparison) -> None:
    heading("Trade-off", "Say what matters to you, and see which set-up serves it best.")
    for line in wording.failures(comparison):
        show(note(line, "warn"))
    preference = _ask(comparison)
    if preference is None:
        show(note("Give at least one of the three some weight.", "warn"))
        return
    comparison = comparison.replace(preference=preference)
    answers = wording.recommendations(comparison).items()
    show(div("photos", *(div("card", small(ask), tag("h3", answer)) for ask, answer in answers)))
    picked = choose([row.point for row in comparison.federated], preference).weighted
    _charts(comparison, picked)
    head, *lines = wording.table(comparison)
    cells = ([tag("span", cell, style="white-space:nowrap") for cell in line] for line in lines)
    show(table(head, cells), *map(small, wording.footnotes(comparison)))
    download("comparison.csv", sheet(comparison))
    section(
        f"Confusion matrix of {wording.name(comparison, picked)}",
        "Over all splits. Rows are true classes; columns, the model's answer.",
    )
    show(matrix(comparison.federated[picked].test))


def _ask(comparison: Comparison) -> Preference | None:
    first = comparison.preference
    top = max(10.0, *first.weights)
    with st.container(border=True, key="card-weights"):
        columns = st.columns(5, gap="medium")
        energy, time, f1 = (
            column.slider(f"Weight of {name}", 0.0, top, float(weight), 0.5, format="%g")
            for column, name, weight in zip(
                columns, ("energy", "time", "F1"), first.weights, strict=False
            )
        )
        limits = {
            f"Most {wording.energy_title(comparison)}": first.max_wh,
            "Most seconds": first.max_seconds,
        }
        max_wh, max_seconds = (
            column.number_input(name, 0.0, value=limit, format="%g", placeholder="No limit")
            for column, (name, limit) in zip(columns[3:], limits.items(), strict=True)
        )
    if not (energy or time or f1):
        return None
    return Preference(weights=(energy, time, f1), max_wh=max_wh, max_seconds=max_seconds)


def _charts(comparison: Comparison, picked: int) -> None:
    chosen, others, over = COLOURS
    points = [
        {
            **row.point._asdict(),
            "number": place + 1,
            "name": wording.name(comparison, place),
            "low": row.point.f1 - (row.figures["f1"].sd or 0),
            "high": min(row.point.f1 + (row.figures["f1"].sd or 0), 1),
            "picked": place == picked,
            "standing": chosen
            if place == picked
            else (others if fits(row.point, comparison.preference) else over),
        }
        for place, row in enumerate(comparison.federated)
    ]
    titles = {
        "watt_hours": f"Energy in {wording.energy_title(comparison)}",
        "seconds": "Time in seconds",
    }
    for column, (field, title) in zip(st.columns(2), titles.items(), strict=True):
        costs = [row.figures[field].mean for row in comparison.federated]
        scale = {"type": "log"} if wording.is_wide(costs) else {"zero": False}
        column.vega_lite_chart(points, _scatter(field, title, scale), height=420)


def _scatter(field: str, title: str, scale: object) -> dict[str, object]:
    up = {
        "field": "f1",
        "type": "quantitative",
        "title": "Macro F1",
        "scale": {"zero": False},
        "axis": {"format": ".1~%"},
    }
    encoding = {
        "x": {"field": field, "type": "quantitative", "title": title, "scale": scale},
        "y": up,
        "color": {
            "field": "standing",
            "scale": {"domain": list(COLOURS), "range": list(COLOURS.values())},
            "legend": {"orient": "bottom", "title": None, "columns": 2},
        },
        "tooltip": [
            {"field": "name", "title": "Set-up"},
            {"field": "f1", "title": "Macro F1", "format": ".1%"},
            {"field": field, "title": title, "format": ".3r"},
        ],
    }
    size = {"condition": {"test": "datum.picked", "value": 320}, "value": 70}
    layers = [
        {"mark": "rule", "encoding": {"y": up | {"field": "low"}, "y2": {"field": "high"}}},
        {"mark": {"type": "circle", "opacity": 1}, "encoding": {"size": size}},
        {"mark": {"type": "text", "dx": 11, "dy": -7}, "encoding": {"text": {"field": "number"}}},
    ]
    return {"encoding": encoding, "layer": layers}
