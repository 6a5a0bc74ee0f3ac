"""A recipe is a sequence of secure sums. No number leaves a member any other way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from secure_fl.aggregation.fixed_point import Layout, Tensors
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress, silent
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings


@dataclass(frozen=True)
class Step:
    title: str  # in plain words, for progress and for the member's record of what it sent
    layout: Layout
    trains: bool = True  # whether it is handed the training photos
    tests: bool = False  # whether it is handed the holdout
    exact: bool = False  # one step at most: it has no broadcast, and the freshness rule applies
    fraction: float = 1.0  # of the cohort that is asked
    training_cost: float = 0.0  # μ² charged to each training photo, under DP
    holdout_cost: float = 0.0


@dataclass(frozen=True)
class Holdings:
    """The photos that one member may use in one step."""

    training: Sequence[Photo]
    holdout: Sequence[Photo]


class Recipe(ABC):
    """Built from the settings alone, so each member derives the steps with its own code.

    It keeps no state of a run: any process may be asked for any step, after a crash too.
    """

    def __init__(self, settings: Settings, progress: Progress = silent) -> None:
        self.settings = settings
        self.progress = progress

    @property
    @abstractmethod
    def steps(self) -> Sequence[Step]:
        """Every sum that the run may ask for, in order."""

    @abstractmethod
    def start(self, rival: bytes | None) -> Tensors:
        """The first state. `rival` is the published model, if the settings name one."""

    @abstractmethod
    def broadcast(self, step: int, state: Tensors) -> Tensors:
        """The part of the state that members need for this step."""

    @abstractmethod
    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        """One member's term of the sum, before noise. `broadcast` is untrusted."""

    @abstractmethod
    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        """The next state. Pure, since it runs wherever the sum is opened."""

    def following(self, step: int, state: Tensors) -> int | None:
        """The next step, or None at the end. A recipe that stops early skips ahead."""
        return step + 1 if step + 1 < len(self.steps) else None

    @abstractmethod
    def report(self, state: Tensors) -> Report:
        """What is known so far."""

    def model(self, state: Tensors) -> bytes:
        """The model file, without the pretrained weights, once the last step is finished."""
        return state["model"].tobytes()
