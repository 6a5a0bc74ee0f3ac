"""The long-lived member process. It only ever calls out, and it never gives up on a link."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NoReturn, TypeVar

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.federation.selection import Selector
from secure_fl.models.model import Model
from secure_fl.photos.photo import Photo
from services.calls import Refused, Unreachable, call
from services.connection import read
from services.coordinator.views import Bulletin
from services.following import SignedRelease, download
from services.homes import sole_user
from services.member.desk import APPROVE, Desk, explain
from services.member.home import MemberHome, Question
from services.member.journal import Comparison
from services.member.link import Link, Request
from services.member.narrator import Narrator
from services.parcel import CHUNK, HEARTBEAT_SECONDS
from services.wording import heading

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
        self._http = home.connect()
        self._link = Link(self._http, self._narrator.progress)
        self._working = threading.Event()
        self._followed: tuple[Bulletin, Charter | None] | None = None
        self._model: int | None = None
        self._refused = False  # the latest request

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
                self._follow(read(Bulletin, self._link.bulletin))
            except Exception as error:  # news can wait for the next pull; a run can't
                self._say(explain(error))

    def _answer(self, request: Request) -> None:
        reply, refused = self._desk.answer(request.data)
        self._followed, self._refused = None, refused
        if refused:
            self._link.expect_again(request)
        start = time.monotonic()
        self._persist(partial(self._link.reply, request, reply))
        if len(reply) > CHUNK:
            rate = len(reply) / max(time.monotonic() - start, 1e-3)
            self._desk.journal = self._desk.journal.replace(upload_rate=rate)

    def _follow(self, bulletin: Bulletin) -> None:
        """It tries each thing once, so that the member always gets back to its requests."""
        charter = self._home.recall(Charter)
        if charter and bulletin.model and bulletin.model != self._model:
            try:
                self._keep_model(bulletin.model, charter)
                self._model = bulletin.model
            except Exception as error:
                self._say(f"Model {bulletin.model} is not kept. {explain(error)}")
                if not isinstance(error, Unreachable | Refused):  # don't download it for ever
                    self._model = bulletin.model
        if (bulletin, charter) == self._followed:
            return
        if not bulletin.run:
            self._home.drop(Question)
        if bulletin.charter is None:
            self._say("Waiting for the operator to issue the charter.")
        elif not charter or charter.fingerprint != bulletin.charter:
            self._say(self._news_of_charter())
        elif not bulletin.run:
            self._narrator.turn("Waiting for the operator to start a run.")
        elif not self._refused:
            self._say(f"Waiting for the other members of run {bulletin.run}.")
        self._followed = bulletin, charter

    def _news_of_charter(self) -> str:
        try:
            offered = self._home.offered_charter(self._http)
        except Unreachable:
            raise
        except SecureFLError as error:
            return str(error)
        return f"{heading(offered)}, fingerprint {offered.fingerprint}, is new. {APPROVE}"

    def _keep_model(self, number: int, charter: Charter) -> None:
        answer = call(self._http, "GET", f"/v1/models/{number}/release")
        release = read(SignedRelease, answer.content).verified(self._home.profile.anchor)
        file = download(self._http, release, self._home.models)
        comparison, kept = Comparison(model=number, file=str(file)), self._home.recall(Comparison)
        if kept and (kept.model, kept.file) == (comparison.model, comparison.file):
            return
        from services.member.appraisal import compare  # it needs torch; an idle member doesn't

        try:
            model, photos = Model.load(file), Selector(self._photos, self._home.store).holdings()
            if photos.training and photos.holdout and model.backbone in charter.backbones:
                ours, alone = compare(model, photos)
                comparison = comparison.replace(
                    photos=len(photos.holdout), accuracy=ours, accuracy_alone=alone
                )
        except SecureFLError as error:
            self._say(f"The model can't be scored here. {explain(error)}")
        self._home.keep(comparison)
        self._say(str(comparison))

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
