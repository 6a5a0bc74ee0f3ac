"""The coordinator's commands for members and the charter. They work while it is stopped, too."""

from typing import Annotated

import typer

from services.cli.coordinator_options import (
    Backbones,
    Colluders,
    CropsFrom,
    CropTexts,
    Healthy,
    Home,
    open_home,
    read_crops,
)
from services.cli.output import AsJson, notes, print_json, results

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The member's name.")]


@app.command()
def invite(
    name: Name,
    days: Annotated[float, typer.Option(help="Until the code expires.")] = 7,
    rekey: Annotated[
        bool, typer.Option("--rekey", help="Cancel the member's key, and let it register another.")
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Print a single-use code with which a member joins."""
    from services.coordinator.membership import Membership
    from services.coordinator.views import InvitationRequest
    from services.homes import amended

    request = amended(InvitationRequest(name=name), days=days, rekey=rekey)
    invitation = Membership(open_home(home)).invite(request)
    if as_json:
        print_json(invitation.model_dump(mode="json"))
        return
    notes.print(
        f"Send this code to {invitation.name} alone. It works once, until "
        f"{invitation.expires:%d %B %Y}, with `secure-fl member join CODE --photos FOLDER`."
    )
    results.print(invitation.code)


@app.command()
def members(home: Home = None, as_json: AsJson = False) -> None:
    """List the members, and which of them are online."""
    from services.coordinator.membership import Membership
    from services.homes import in_use

    coordinator = open_home(home)
    source = coordinator.operator() if in_use(coordinator.folder) else Membership(coordinator)
    found = source.members()
    if as_json:
        print_json([member.model_dump() for member in found])
        return
    for member in found:
        online = "online" if member.online else "offline"
        results.print(
            f"{member.state:<9}  {online:<7}  {(member.key or '')[:16]:<16}  {member.name}"
        )
    if not found:
        results.print("No members yet. Run `secure-fl coordinator invite NAME`.")
    elif any(member.state == "joined" for member in found):
        notes.print("Run `secure-fl coordinator charter` to seat those who have joined.")


@app.command()
def revoke(name: Name, home: Home = None) -> None:
    """Shut a member out at once, or withdraw its invitation."""
    from services.coordinator.membership import Membership

    member = Membership(open_home(home)).revoke(name)
    results.print(f"{member.name} is shut out. The charter's next edition will leave it out.")


@app.command()
def charter(
    crop: CropTexts = None,
    crops_from: CropsFrom = None,
    healthy: Healthy = None,
    backbone: Backbones = None,
    colluders: Colluders = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Issue the charter to all who have joined, if it would change, and show it.

    Crops and backbones that you name replace the earlier lists.
    """
    from services.coordinator.membership import Membership, view_of
    from services.coordinator.views import Amendment
    from services.wording import COMPARE_FINGERPRINTS, heading, terms

    coordinator = open_home(home)
    membership = Membership(coordinator)
    earlier = membership.charter() or coordinator.setup.terms
    amendment = Amendment(
        crops=read_crops(crop, crops_from, healthy, earlier.crops),
        backbones=tuple(backbone) if backbone else None,
        colluders=colluders,
    )
    issued = membership.issue(amendment)
    if as_json:
        print_json(view_of(issued).model_dump())
        return
    results.print("\n  ".join([heading(issued), *terms(issued)]))
    results.print(f"Fingerprint: {issued.fingerprint}")
    if issued != earlier:
        notes.print(f"Each member now runs `secure-fl member approve`. {COMPARE_FINGERPRINTS}")
