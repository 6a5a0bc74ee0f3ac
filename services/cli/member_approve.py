"""`secure-fl member approve`: a member's yes to a charter or a plan."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from services.cli.member_options import Home, check_photos, open_home
from services.cli.output import results

if TYPE_CHECKING:
    from secure_fl.federation.charter import Charter


def approve(
    fingerprint: Annotated[
        str | None,
        typer.Option(help="Approve only this charter. Get it from members, not the operator."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Say yes without being asked.")] = False,
    home: Home = None,
) -> None:
    """Read and approve a new edition of the charter, or a plan that needs your yes."""
    from secure_fl.federation.charter import Charter
    from services.wording import heading

    member = open_home(home)
    with member.connect() as http:
        charter, approved = member.offered_charter(http), member.recall(Charter)
    if fingerprint is not None and _letters(fingerprint) != _letters(charter.fingerprint):
        raise SecureFLError(
            f"The charter's fingerprint is {charter.fingerprint}, not that one. Don't approve it: "
            "compare with the other members directly, not through the operator."
        )
    if charter != approved:
        _show(charter, approved)
        if not (yes or fingerprint):
            _confirm("Do the other members, asked directly, have this fingerprint?")
        member.keep(charter)
        results.print("The charter is approved.")
        check_photos(member)
    elif not (question := member.question):
        results.print(f"{heading(charter)} is approved, and nothing else waits for your yes.")
    elif fingerprint:
        results.print(
            f"{heading(charter)} is approved. A plan waits for your yes: "
            "run `secure-fl member approve` without --fingerprint."
        )
    else:
        results.print("\n".join(question.lines))
        if not yes:
            _confirm("Take part in this run?")
        policy = member.policy
        member.keep(policy.replace(approved=(*policy.approved, question.plan)))
        results.print("The plan is approved.")


def _show(charter: "Charter", approved: "Charter | None") -> None:
    from services.wording import changes, heading, novelty, terms

    results.print("\n  ".join([heading(charter), *terms(charter)]))
    if approved:
        results.print(
            "\n  ".join(["Changed since you last approved:", *changes(approved, charter)])
        )
    results.print(novelty(charter, approved))


def _confirm(question: str) -> None:
    try:
        agreed = typer.confirm(question)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        agreed = False
    if not agreed:
        raise SecureFLError("Nothing was approved. To approve it, answer y or add --yes.")


def _letters(fingerprint: str) -> str:
    return "".join(filter(str.isalnum, fingerprint.lower()))
