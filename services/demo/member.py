"""One of the demo's members, as a process: a real member that is dealt a share of one folder."""

import os
import sys
import threading
from functools import partial
from pathlib import Path

from secure_fl.photos.photo import Photo
from secure_fl.photos.split import deal
from services.member.home import MemberHome
from services.member.runner import Runner


def main(folder: str, seat: str, members: str) -> None:
    home = MemberHome(Path(folder))

    def share() -> list[Photo]:
        return deal(home.photos(lambda _: None), int(members), "iid", seed=0)[int(seat)]

    threading.Thread(target=_end_with_parent, daemon=True).start()
    Runner(home, partial(print, flush=True), share).run()


def _end_with_parent() -> None:
    """Standard input closes however the demo ends, even if it is killed."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
