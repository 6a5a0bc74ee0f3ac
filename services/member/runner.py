"""The long-lived member process. It only ever calls out, and it never gives up on a link."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NoReturn, TypeVar

from secure_fl.errors import SecureFLError
from secure_fl.photos.photo import Photo
from services.calls import Refused, Unreachable
from services.connection import CHUNK, read
from services.coordinator.views import Bulletin
from services.homes import sole_user
from services.member.desk import Desk
from services.member.home import MemberHome
from services.member.link import Link, Request
from services.member.narrator import Narrator, explain
from services.member.news import News

HEARTBEAT_SECONDS = 5
LONGEST_PAUSE = 10  # seconds between tries

T = TypeVar("T")


class Runner:
    def __init__(
        self,
        home: MemberHome,
        write: Callable[[str], None],
        photos: Callable[[], Sequence[Photo]] | None = None,
    ) -> None:
        self._home, self._narrator = home, Narrator(write)
        self._say = self._narrator.say
        self._photos = photos or self._scan
        self._remarks: list[str] = []  # of the latest scan
        self._desk = Desk(home, self._narrator, self._photos)
        http = home.connect()
        self._link = Link(http, self._narrator.progress)
        self._news = News(home, http, self._narrator, self._photos)
        self._working = threading.Event()

    def run(self) -> NoReturn:
        """It ends only if the coordinator no longer knows this member."""
        with sole_user(self._home.folder, "member run"):
            profile = self._home.profile
            self._say(f"Running as {profile.name}, with {profile.address}. Ctrl-C stops it.")
            threading.Thread(target=self._beat, daemon=True).start()
            while True:
                try:
                    self._turn()
                except (SecureFLError, OSError) as error:
                    if isinstance(error, Refused) and error.status == 403:
                        raise
                    if not isinstance(error, Refused) or error.status != 409:  # it was withdrawn
                        self._say(explain(error))
                        time.sleep(LONGEST_PAUSE)

    def _scan(self) -> list[Photo]:
        remarks: list[str] = []
        photos = self._home.photos(remarks.append, self._narrator.progress)
        for remark in remarks:
            if remark not in self._remarks:
                self._say(remark)
        self._remarks = remarks
        return photos

    def _turn(self) -> None:
        request = self._persist(self._link.receive)
        with self._at_work():
            if request:
                self._answer(request)
                return
            try:
                self._news.follow(read(Bulletin, self._link.bulletin))
            except Exception as error:  # news can wait for the next pull; a run can't
                self._say(explain(error))

    def _answer(self, request: Request) -> None:
        reply, refused = self._desk.answer(request.data)
        self._news.answered(refused=refused)
        if refused:
            self._link.expect_again(request)
        start = time.monotonic()
        self._persist(partial(self._link.reply, request, reply))
        if len(reply) > CHUNK:
            rate = len(reply) / max(time.monotonic() - start, 1e-3)
            self._desk.journal = self._desk.journal.replace(upload_rate=rate)

    def _persist(self, action: Callable[[], T]) -> T:
        """Try until the link holds and the coordinator has time."""
        pause = 0.0
        while True:
            start = time.monotonic()
            try:
                result = action()
            except (Unreachable, Refused) as error:
                if isinstance(error, Refused) and error.status not in (401, *range(500, 600)):
                    raise
                self._say(f"{error} Trying again until it answers.")
                # A link that held for a while is worth trying again at once.
                lasted = time.monotonic() - start
                pause = 0.2 if lasted > 2 else min(1.5 * pause + 0.2, LONGEST_PAUSE)
                time.sleep(pause)
                continue
            if pause:
                self._narrator.turn("In touch with the coordinator again.")
            return result

    @contextlib.contextmanager
    def _at_work(self) -> Iterator[None]:
        self._working.set()
        try:
            yield
        finally:
            self._working.clear()

    def _beat(self) -> NoReturn:
        """No connection is held open during local work, so only this shows that it goes on."""
        while True:
            self._working.wait()
            time.sleep(HEARTBEAT_SECONDS)
            if self._working.is_set():
                with contextlib.suppress(SecureFLError):
                    self._link.heartbeat()
