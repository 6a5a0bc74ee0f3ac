"""Plans, charters and sizes in plain words, the same at the coordinator and at a member."""

from secure_fl.federation.charter import Charter
from secure_fl.federation.plan import Plan
from secure_fl.photos.names import printable

COMPARE_FINGERPRINTS = (
    "Before they approve it, members compare its fingerprint with each other directly, "
    "not through the operator."
)


def describe(plan: Plan) -> str:
    settings = plan.settings
    privacy = f"ε = {settings.epsilon:g}" if settings.epsilon else "no differential privacy"
    return f"{settings.recipe} on {settings.backbone.name}, {plan.aggregation}, {privacy}"


def terms(charter: Charter) -> list[str]:
    """A line for each thing that is agreed, so that two editions can be compared line by line."""
    lines = [f"Member: {seat.name} (key {seat.key.hex()[:16]})" for seat in charter.members]
    for crop in charter.crops:
        of = f" of {crop.name}" if crop.name else ""
        lines.append(f"Classes{of}: {', '.join(crop.classes)}")
        lines.append(f"Healthy among those{of}: {', '.join(crop.healthy) or 'none'}")
    lines += [f"Backbone: {each.name} (weights {each.weights[:16]})" for each in charter.backbones]
    lines.append(f"Members that may side with the coordinator without harm: {charter.colluders}")
    return list(map(printable, lines))


def changes(earlier: Charter, charter: Charter) -> list[str]:
    old, new = terms(earlier), terms(charter)
    same = set(old) & set(new)
    signed = (("-", old), ("+", new))
    return [f"{sign} {line}" for sign, lines in signed for line in lines if line not in same]


def heading(charter: Charter) -> str:
    return f"Charter of {printable(charter.name)}, edition {charter.edition}"


def novelty(offered: Charter, approved: Charter | None) -> str:
    """How a charter stands to the different one that a member has approved."""
    named = f"{heading(offered)}, fingerprint {offered.fingerprint},"
    if not approved or offered.edition > approved.edition:
        return f"{named} is new."
    return (
        f"{named} does not follow edition {approved.edition}, which you approved. The coordinator "
        "may have been restored from a backup, so check that it seats no revoked key."
    )


def size(count: float) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 100_000 else f"{count / 1e3:.1f} kB"
