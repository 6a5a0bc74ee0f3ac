"""What several of the member's commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from services.cli.output import notes, progress_bars, results

if TYPE_CHECKING:
    from services.member.home import MemberHome

Home = Annotated[
    Path | None,
    typer.Option(
        envvar="SECURE_FL_MEMBER",
        help="The member's folder; secure-fl/member in your data folder unless set.",
    ),
]


def open_home(folder: Path | None) -> "MemberHome":
    from services.member.home import MemberHome

    return MemberHome(folder)


def check_photos(member: "MemberHome") -> None:
    from services.member.narrator import explain

    try:
        with progress_bars() as progress:
            count = len(member.photos(notes.print, progress))
        results.print(f"{count:,} photos are ready.")
    except SecureFLError as error:
        notes.print(f"The photos are not ready. {explain(error)}")
