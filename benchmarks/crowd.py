"""Many members in one process, each with its own connection: torch is too large for one each."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import Queue
from typing import Any
from unittest.mock import patch

from services.member.desk import Desk
from services.member.home import MemberHome
from services.member.runner import Runner


def in_turn(work: Callable[..., Any]) -> Callable[..., Any]:
    """Members work one at a time, to spare memory. Then all reply at once: the worst case."""
    turn, queue = threading.Lock(), Queue[None]()

    def waiting(*arguments: Any) -> Any:
        queue.put(None)
        try:
            with turn:
                return work(*arguments)
        finally:
            queue.task_done()
            queue.join()

    return waiting


def main(folders: list[str]) -> None:
    with patch.object(Desk, "answer", in_turn(Desk.answer)):
        for folder in map(Path, folders):
            runner = Runner(MemberHome(folder), partial(print, folder.name, flush=True))
            threading.Thread(target=runner.run, daemon=True).start()
        threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1:])
