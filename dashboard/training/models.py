"""Publishing a model, and going back."""

import streamlit as st

from dashboard.markup import ago, badge, div, explaining, heading, note, show, small, tag
from dashboard.paging import page_number, turn_page
from dashboard.training import figures
from services.clinic.schema import PAGE
from services.coordinator.client import Operator
from services.coordinator.views import ModelView
from services.wording import size


def models_page(operator: Operator) -> None:
    heading("Models", "Clinics follow the published one, and check its signature.")
    models = operator.models()
    if not models:
        show(note("No run has finished yet."))
    shown = models[page_number("models") * PAGE :][:PAGE]
    published = [model for model in models if model.published and model not in shown]
    for model in published + shown:
        with st.container(border=True, key=f"card-{model.id}"), explaining():
            _model(operator, model)
    turn_page("models", len(shown), "Newer", "Older")


def _model(operator: Operator, model: ModelView) -> None:
    facts = [
        f"{model.accuracy:.1%} on the holdout" if model.accuracy is not None else "Not scored",
        f"{model.recipe} on {model.backbone}",
        f"differential privacy: {figures.privacy(model.epsilon).lower()}",
        size(model.size),
    ]
    show(
        div(
            "row",
            tag("h3", f"Model {model.id}"),
            badge("Published", "good") if model.published else "",
            small(f"from run {model.run}, {ago(model.created)}"),
        ),
        tag("p", " · ".join(facts)),
        small(f"When its run ended — {model.verdict}"),
    )
    with st.container(horizontal=True):
        if not model.published and st.button("Publish", key=f"up-{model.id}", type="primary"):
            operator.publish(model.id)
            st.rerun()
        if model.published and st.button("Roll back"):
            operator.roll_back()
            st.rerun()
        name = f"model-{model.id}.md"
        st.download_button("Model card", model.card, name, "text/markdown", key=name)
