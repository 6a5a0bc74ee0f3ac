"""All that a member knows of itself, read without the network."""

from collections import Counter

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.federation.selection import Selector
from secure_fl.photos.names import title
from secure_fl.privacy.accounting import DEFAULT_DELTA
from secure_fl.privacy.ledger import Ledger, Spending
from secure_fl.record import Record
from services.homes import in_use
from services.member.home import MemberHome
from services.member.journal import Comparison, Entry, Journal, named
from services.member.narrator import APPROVE, explain
from services.wording import heading, size


class Stock(Record):
    training: int
    holdout: int
    waiting_for_a_lot: dict[str, int]  # by class


class Status(Record):
    name: str
    key: str
    coordinator: str
    running: bool
    charter: str | None
    fingerprint: str | None
    folder: str
    labels: str | None
    aliases: dict[str, str]
    photos: Stock | None
    remarks: tuple[str, ...]
    policy: dict[str, bool]
    privacy: Spending
    question: str | None
    runs: tuple[Entry, ...]
    model: Comparison | None


def status_of(home: MemberHome) -> Status:
    profile, charter, policy = home.profile, home.recall(Charter), home.policy
    remarks: list[str] = []
    selector = Selector(lambda: home.photos(remarks.append), home.store)
    try:
        held, waiting = selector.holdings(), selector.waiting_for_a_lot()
        stock = Stock(
            training=len(held.training),
            holdout=len(held.holdout),
            waiting_for_a_lot=Counter(title(photo.crop, photo.label) for photo in waiting),
        )
    except SecureFLError as error:
        stock = None
        remarks.append(explain(error))
    question = home.question
    return Status(
        name=profile.name,
        key=home.identity.public.hex(),
        coordinator=profile.address,
        running=in_use(home.folder),
        charter=heading(charter) if charter else None,
        fingerprint=charter.fingerprint if charter else None,
        folder=str(profile.photos),
        labels=str(profile.labels) if profile.labels else None,
        aliases=profile.aliases,
        photos=stock,
        remarks=tuple(remarks),
        policy=policy.model_dump(exclude={"budget", "approved"}),
        privacy=Ledger(home.store).summary(epsilon=policy.budget, delta=DEFAULT_DELTA),
        question=" ".join(question.lines) if question else None,
        runs=(home.recall(Journal) or Journal()).runs,
        model=home.recall(Comparison),
    )


def lines_of(status: Status) -> list[str]:
    state = "running" if status.running else "not running: start it with `secure-fl member run`"
    lines = [f"{status.name} (key {status.key[:16]}), at {status.coordinator}, is {state}."]
    if status.charter:
        lines.append(f"{status.charter}, fingerprint {status.fingerprint}.")
    else:
        lines.append(f"No charter is approved yet. {APPROVE}")
    sheet = f", with the labels in {status.labels}" if status.labels else ""
    lines.append(f"It reads {status.folder}{sheet}.")
    lines += (f"Alias: {ours}={theirs}" for ours, theirs in status.aliases.items())
    if stock := status.photos:
        lines.append(f"Photos: {stock.training:,} for training, {stock.holdout:,} in the holdout.")
        if waiting := ", ".join(f"{n} of {name}" for name, n in stock.waiting_for_a_lot.items()):
            lines.append(f"Waiting for enough new photos to fill a lot: {waiting}.")
    lines += status.remarks
    chosen = (f"--{name.replace('_', '-')}" for name, on in status.policy.items() if on)
    spent = status.privacy
    lines.append(f"Policy: {' '.join((f'--budget {spent.budget:g}', *chosen))}")
    if spent.photos:
        lines.append(
            f"Privacy ledger: {spent.photos:,} photos have spent up to ε = {spent.most:.2f} "
            f"(median {spent.median:.2f}); {spent.exhausted:,} have nothing left. All can afford "
            f"another run at ε = {spent.affordable:.2f}."
        )
    else:
        lines.append("Privacy ledger: no run with differential privacy has been charged.")
    for run in status.runs:
        lines.append(f"{run.date}, {run.description}. Received {size(run.bytes_received)}. Sent:")
        for kind, tally in run.sent.items():
            what = named(kind, run.encrypted)
            lines.append(f"  {size(tally.bytes):>10}  {tally.messages} × {what}")
    if not status.runs:
        lines.append("Nothing has been sent but this member's public key.")
    if status.model:
        lines.append(str(status.model))
    if status.question:
        lines.append(f"{status.question} {APPROVE}")
    return lines
