"""What the coordinator received in a run, and what it could open."""

import io

import numpy as np
import streamlit as st
from markupsafe import Markup
from numpy.typing import NDArray
from PIL import Image

from dashboard.markup import div, explaining, heading, image, note, section, show, small, tag
from dashboard.training import figures
from services.coordinator.client import Operator
from services.coordinator.views import RunView, Sample
from services.wording import size


def privacy_page(operator: Operator) -> None:
    heading("What the coordinator sees", "From the real messages of a run's latest sum.")
    numbers = figures.run_numbers(operator)
    if not numbers:
        return show(note("No run yet."))
    run = operator.run(figures.pick_run(numbers))
    if len(numbers) > 1:
        show(small(figures.describe(run)))
    return _view(operator, run)


@st.fragment(run_every=3)
def _view(operator: Operator, run: RunView) -> None:
    with explaining():
        sample = operator.sample(run.id)
        if sample is None:
            running = run.state == "running"
            show(
                note("This run has not opened a sum yet." if running else "This run opened no sum.")
            )
        else:
            _received(sample, run)
            _opened(sample, run)


def _received(sample: Sample, run: RunView) -> None:
    hidden = (
        "32 bits of ciphertext or of its header"
        if run.order.aggregation == "encrypted"
        else "a masked number"
    )
    section(
        "What each member sent",
        f"Step: {sample.title}. Each stripe is {hidden}, from the start of the message. "
        "They look like this whatever the photos were.",
    )
    strips = (
        _strip(
            name,
            size(arrival.size),
            np.array(arrival.lanes) / 2**32,
            " ".join(f"{lane:08x}" for lane in arrival.lanes[:16]),
        )
        for name, arrival in sample.received.items()
    )
    show(div("card long", *strips))


def _opened(sample: Sample, run: RunView) -> None:
    if not sample.opened:
        section("What it could open")
        return show(
            note(
                "No sum: only members have the key. It gets the final model and its scores.",
                "good",
            )
        )
    noise = " It includes the privacy noise." if run.settings.epsilon else ""
    section("What it could open", f"The masks cancel only in the sum over all of them.{noise}")
    values = np.abs(sample.opened)
    shades = np.sqrt(values / (values.max() or 1))
    text = "  ".join(f"{value:.4g}" for value in sample.opened[:40])
    return show(div("card", _strip("The sum", f"{len(sample.received)} members", shades, text)))


def _strip(name: str, detail: str, shades: NDArray[np.float64], text: str) -> Markup:
    light, dark = np.array([236, 244, 232]), np.array([20, 72, 40])
    pixels = light + shades[None, :, None] * (dark - light)
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG")
    picture = image(file.getvalue(), f"The first {len(shades)} values", "png")
    return div("strip", div("", tag("b", name), small(detail)), div("", picture, tag("code", text)))
