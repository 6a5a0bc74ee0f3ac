"""Run every trial of a study that an earlier run has not finished."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import TypeVar

from secure_fl import energy
from secure_fl.errors import FormatError, SecureFLError
from secure_fl.models.backbones import FEATURES_VERSION, describe, pin
from secure_fl.photos.photo import Photo
from secure_fl.progress import Notify, Progress
from secure_fl.record import Record, digest
from secure_fl.storage import FolderStore, StorageError
from services.comparison.cost import Cost, cost_of_a_photo, machine
from services.comparison.grid import Setup, shared_by, varying
from services.comparison.results import Comparison, Failure, Row, Trial, with_baselines
from services.comparison.study import Study
from services.comparison.trial import Job
from services.experiment import Gathered

R = TypeVar("R", bound=Record)


class Runner:
    """A trial is stored under everything that could change it, so a stale one is never reused."""

    def __init__(
        self,
        study: Study,
        photos: Gathered,
        folder: Path,
        notify: Notify,
        progress: Progress,
    ) -> None:
        self._study, self._photos, self._notify, self._progress = study, photos, notify, progress
        self._store = FolderStore(folder / "trials")
        self._conditions = digest(
            version("secure-fl"),
            FEATURES_VERSION,
            machine(),
            energy.meter().is_measured,
            [_identify(hand) for hand in (*photos.members.values(), photos.test)],
        )
        self._pin = cache(pin)
        self._axes = varying(study.federated)
        self._rehearsed: set[object] = set()

    def run(self) -> Comparison:
        method, setups = self._study.method, self._study.setups
        trials, problems = self._trials()
        if problems.keys() >= set(range(len(self._study.federated))):
            raise SecureFLError(problems[0])
        first = self._photos.with_test(method.test_share, method.seed)
        return Comparison(
            axes=tuple(self._axes),
            shared=shared_by(self._study.federated),
            method=method,
            preference=self._study.preference,
            machine=machine(),
            energy="measured" if energy.meter().is_measured else "estimated",
            photos=len(first.pooled),
            test_photos=len(first.test),
            test_is_fixed=bool(self._photos.test),
            rows=with_baselines(
                [Row.of(setups[n], trials[n]) for n in sorted(trials.keys() - problems)]
            ),
            failures=tuple(Failure(setup=setups[n], problem=problems[n]) for n in sorted(problems)),
        )

    def _trials(self) -> tuple[dict[int, list[Trial]], dict[int, str]]:
        """Each set-up's trials, or what stopped it, by its position."""
        method, setups = self._study.method, self._study.setups
        backbones: dict[str, list[int]] = defaultdict(list)
        for number, setup in enumerate(setups):
            backbones[str(setup.options["backbone"])].append(number)
        # A slip in the last set-up should not wait for all the others.
        for name in backbones:
            describe(name)
        for setup in {setup.sharing: setup for setup in self._study.federated}.values():
            self._shared(setup, method.seed)
        # One backbone stays loaded, and a slow spell of the machine is spread over its set-ups.
        seeds = range(method.seed, method.seed + method.repeats)
        queue = [trial for numbers in backbones.values() for trial in product(seeds, numbers)]
        trials: dict[int, list[Trial]] = defaultdict(list)
        problems: dict[int, str] = {}
        for done, (seed, number) in enumerate(queue):
            self._progress("Trials", done, len(queue))
            try:
                if number not in problems:
                    trials[number].append(self._trial(setups[number], seed))
            except StorageError:
                raise
            except SecureFLError as error:
                problems[number] = str(error)
        self._progress("Trials", len(queue), len(queue))
        return trials, problems

    def _shared(self, setup: Setup, seed: int) -> Gathered:
        photos = self._photos.with_test(self._study.method.test_share, seed)
        if setup.training == "pooled":
            return photos
        return photos.shared(setup.sharing.members, setup.sharing.split, seed)

    def _trial(self, setup: Setup, seed: int) -> Trial:
        method, order = self._study.method, setup.order(seed)
        backbone, private = self._pin(order.backbone), order.epsilon is not None

        def run() -> Trial:
            job = Job(setup, seed, self._shared(setup, seed), backbone, self._within_trial)
            # Once a split, so that the spread of a set-up's cost includes this part.
            sample = partial(cost_of_a_photo, backbone, self._photos.pooled, private)
            per_photo = self._recall(Cost, sample, backbone.digest(), private, seed)
            kind = (backbone, order.recipe, private, order.aggregation)
            if kind not in self._rehearsed:
                self._rehearsed.add(kind)
                job.rehearse()
            trial = job.run(method, per_photo)
            name = ", ".join(filter(None, (setup.training, setup.label(self._axes))))
            self._notify(f"Seed {seed}, {name}: {trial.figures['accuracy']:.1%}")
            return trial

        scoring = (method.test_share, method.degradations, method.symptoms)
        return self._recall(Trial, run, backbone.digest(), setup.digest(), seed, scoring)

    def _within_trial(self, _task: str, done: int, total: int) -> None:
        self._progress("This step", done, total)

    def _recall(self, kind: type[R], make: Callable[[], R], *parts: object) -> R:
        name = digest(self._conditions, *parts).hex()
        with suppress(FormatError):  # missing or damaged
            return kind.from_bytes(self._store.get(name) or b"")
        record = make()
        self._store[name] = record.to_bytes()
        return record


def _identify(photos: list[Photo]) -> bytes:
    return digest(*sorted((photo.digest, photo.crop, photo.label) for photo in photos))
