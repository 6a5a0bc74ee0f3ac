"""Between requests: what the coordinator's bulletin means for this member."""

from collections.abc import Callable, Sequence

import httpx

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.federation.selection import Selector
from secure_fl.models.model import Model
from secure_fl.photos.photo import Photo
from services.calls import Refused, Unreachable, call
from services.connection import read
from services.coordinator.views import STANDINGS, Bulletin
from services.following import SignedRelease, download
from services.member.home import MemberHome, Question
from services.member.journal import Comparison
from services.member.narrator import APPROVE, Narrator, explain
from services.wording import novelty


class News:
    def __init__(
        self,
        home: MemberHome,
        http: httpx.Client,
        narrator: Narrator,
        photos: Callable[[], Sequence[Photo]],
    ) -> None:
        self._home, self._http, self._narrator, self._photos = home, http, narrator, photos
        self._say = narrator.say
        self._told: tuple[Bulletin, Charter | None] | None = None
        self._model: int | None = None  # the last that was dealt with
        self._refused = False

    def answered(self, *, refused: bool) -> None:
        """After a request, the member is told again what it waits for."""
        self._told, self._refused = None, refused

    def follow(self, bulletin: Bulletin) -> None:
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
        if (bulletin, charter) != self._told:
            self._tell(bulletin, charter)
            self._told = bulletin, charter

    def _tell(self, bulletin: Bulletin, charter: Charter | None) -> None:
        running = bulletin.state == "running"
        if not running:
            self._home.drop(Question)
        if bulletin.state in ("failed", "cancelled"):
            self._say(
                f"Run {bulletin.run} {STANDINGS[bulletin.state]}, so it made no model. "
                "The operator can tell you why."
            )
        if bulletin.charter is None:
            self._say("Waiting for the operator to issue the charter.")
        elif not charter or charter.fingerprint != bulletin.charter:
            self._say(self._of_charter(charter))
        elif not running:
            self._narrator.turn("Waiting for the operator to start a run.")
        elif not self._refused:
            self._say(f"Waiting for the other members of run {bulletin.run}.")

    def _of_charter(self, approved: Charter | None) -> str:
        try:
            offered = self._home.offered_charter(self._http)
        except Unreachable:
            raise
        except SecureFLError as error:
            return str(error)
        return f"{novelty(offered, approved)} {APPROVE}"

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
