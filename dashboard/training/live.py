"""The latest run, as it happens."""

import streamlit as st
from markupsafe import Markup

from dashboard.markup import badge, bar, div, explaining, heading, note, show, small, tag
from dashboard.training import figures, results
from dashboard.training.order import order_form
from services.coordinator.client import Operator
from services.coordinator.views import MemberView, RunView

RECENT = 10  # runs, among which the time left looks for one of the same kind
CHIPS = 12  # names in one row


def live_page(operator: Operator) -> None:
    heading("Training", "Members train one model together. Only sums reach the coordinator.")
    recent = operator.runs(RECENT)
    latest = next(iter(recent), None)
    _live(operator, recent, _stage(latest))
    if latest:
        results.curves([latest])
        results.by_class(latest)
    if latest is None or latest.state != "running":
        order_form(operator)


def _stage(run: RunView | None) -> object:
    """What the rest of the page depends on."""
    return run and (run.id, run.state, run.report)


@st.fragment(run_every=1)
def _live(operator: Operator, recent: list[RunView], drawn_for: object) -> None:
    with explaining():
        members = operator.members()
        if run := next(iter(operator.runs(1)), None):
            progress = _progress(run, members, figures.time_left(run, recent))
            show(progress, figures.tiles(run), *map(note, run.report.notes))
        else:
            show(div("card", tag("h2", "No run yet"), _who(members)))
        if run and run.state == "running":
            _controls(operator, run, any(m.name in run.waiting and not m.online for m in members))
        if _stage(run) != drawn_for:  # last, because a rerun forgets a press of a button
            st.rerun()


def _controls(operator: Operator, run: RunView, absent: bool) -> None:
    with st.container(horizontal=True):
        if st.popover("Cancel the run").button("Yes, cancel it", type="primary"):
            operator.cancel(run.id)
            st.rerun()
        if absent and st.button("Go on without those offline"):
            operator.proceed(run.id)


def _progress(run: RunView, members: list[MemberView], left: str) -> Markup:
    title = div("row", tag("h2", f"Run {run.id}"), figures.state(run), small(figures.describe(run)))
    done = 1 if run.state == "finished" else max(run.step / max(run.steps, 1), 0.03)
    if run.state != "running":
        why = tag("p", run.activity) if run.state == "failed" else ""
        return div("card", title, bar(done, figures.TONES[run.state]), why, _who(members))
    step = tag("b", f"Step {min(run.step + 1, run.steps)} of {run.steps}") if run.steps else ""
    waits = (_waiting_for(run, why) for why in sorted(set(run.waiting.values())))
    doing = div("row spread", div("row", step, run.activity), left)
    return div("card", title, bar(done, "busy"), doing, _who(members), *waits)


def _waiting_for(run: RunView, why: str) -> Markup:
    chips = [badge(name, "warn") for name in run.waiting if run.waiting[name] == why]
    return div("row", small("Waiting for"), *_some(chips), small(why.removeprefix("it is ")))


def _who(members: list[MemberView]) -> Markup:
    present = [member for member in members if member.state in ("joined", "chartered")]
    offline = [badge(f"○ {member.name}, offline") for member in present if not member.online]
    online = [badge(f"● {member.name}", "good") for member in present if member.online]
    count = small(f"{len(online)} of {len(present)} members online")
    return div("row", count, *_some(offline + online))


def _some(chips: list[Markup]) -> list[Markup]:
    more = len(chips) - CHIPS
    return [*chips[:CHIPS], small(f"and {more} more")] if more > 0 else chips
