"""`secure-fl member`: a cooperative's commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from services.cli.member_approve import approve
from services.cli.member_options import Home, check_photos, open_home
from services.cli.output import AsJson, notes, print_json, progress_bars, results

if TYPE_CHECKING:
    from secure_fl.federation.charter import Charter

app = typer.Typer(help="Take part in a federation with your own photos.", no_args_is_help=True)

PHOTOS = typer.Option(exists=True, help="A folder or ZIP of <class>/ or <crop>/<class>/.")
LABELS = typer.Option(exists=True, dir_okay=False, help="A CSV or XLSX sheet of labels.")


@app.command()
def join(
    code: Annotated[str, typer.Argument(help="The invitation that the operator sent you.")],
    photos: Annotated[Path, PHOTOS],
    labels: Annotated[Path | None, LABELS] = None,
    home: Home = None,
) -> None:
    """Register this member's key with the coordinator."""
    from secure_fl.photos.scan import scan
    from services.codes import Code
    from services.member.home import MemberHome

    invitation = Code.parse(code)
    with progress_bars() as progress:
        found = scan(photos, labels=labels, progress=progress)
    for remark in found.remarks():
        notes.print(remark)
    member = MemberHome.join(home, invitation, photos, labels)
    results.print(
        f"Joined as {member.profile.name}, with key {member.identity.public.hex()[:16]} and "
        f"{len(found.photos):,} photos, which stay here.\nOnce the operator has issued the "
        "charter, run `secure-fl member approve`, and leave `secure-fl member run` running."
    )


app.command()(approve)


@app.command()
def run(home: Home = None) -> None:
    """Stay in touch with the coordinator, and take part in its runs."""
    from services.member.runner import Runner

    Runner(open_home(home), results.print).run()


@app.command()
def status(home: Home = None, as_json: AsJson = False) -> None:
    """Show what was sent, the privacy ledger, waiting photos and the latest model."""
    from services.member.status import lines_of, status_of

    found = status_of(open_home(home))
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        results.print("\n".join(lines_of(found)))


@app.command("set")
def change(
    photos: Annotated[Path | None, PHOTOS] = None,
    labels: Annotated[Path | None, LABELS] = None,
    alias: Annotated[
        list[str] | None,
        typer.Option(help="OURS=CHARTER'S renames a class or crop; OURS= forgets that."),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="The ε that each photo may spend in its life; 8 at first.")
    ] = None,
    require_dp: Annotated[
        bool | None, typer.Option(help="Join only runs with differential privacy.")
    ] = None,
    trust_nobody: Annotated[
        bool | None, typer.Option(help="Add all of a private run's noise here, not a share.")
    ] = None,
    allow_gradients: Annotated[
        bool | None, typer.Option(help="A standing yes to head and fine-tune without privacy.")
    ] = None,
    home: Home = None,
) -> None:
    """Change this member's photos or policy. Other --photos drop the old sheet of labels."""
    from secure_fl.federation.charter import Charter
    from services.homes import amended

    member = open_home(home)
    profile = member.profile
    policy = amended(
        member.policy,
        budget=budget,
        require_dp=require_dp,
        trust_nobody=trust_nobody,
        allow_gradients=allow_gradients,
    )
    aliases = dict(profile.aliases)
    for ours, equals, theirs in (text.partition("=") for text in alias or ()):
        if not (equals and ours.strip()):
            raise SecureFLError('Write an alias as --alias "our name=the charter\'s name".')
        if theirs.strip() and (charter := member.recall(Charter)):
            _check_alias(theirs.strip(), charter)
        aliases[ours.strip()] = theirs.strip()
    folder = photos.resolve() if photos else profile.photos
    kept = profile.labels if folder == profile.photos else None
    member.keep(policy)
    member.profile = profile.replace(
        photos=folder,
        labels=labels.resolve() if labels else kept,
        aliases={ours: theirs for ours, theirs in aliases.items() if theirs},
    )
    results.print("Saved. It holds from the next request on.")
    if profile.labels and not (labels or kept):
        results.print(
            f"The sheet {profile.labels} is dropped, so folders give the labels now. "
            "To use a sheet, give --labels."
        )
    if photos or labels or alias:
        check_photos(member)


def _check_alias(target: str, charter: "Charter") -> None:
    from secure_fl.photos.classes import suggestion
    from secure_fl.photos.names import key, printable

    names = {key(name): name for crop in charter.crops for name in (crop.name, *crop.classes)}
    if key(target) not in names:
        hint = printable(suggestion(target, list(filter(None, names.values()))))
        raise SecureFLError(f"The approved charter has no class or crop {target!r}. {hint}")
