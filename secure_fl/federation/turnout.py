"""Whom the coordinator asks for a sum. Members check the choice against the rules themselves."""

import math
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from secure_fl.federation.cohort import Cohort
from secure_fl.federation.freshness import Verdict
from secure_fl.training.recipe import Step


@dataclass(frozen=True)
class Turnout:
    cohort: Cohort
    step: Step
    crops: Sequence[str]  # that are still in the run

    def verdict(self, members: Sequence[str]) -> Verdict:
        return self.cohort.judge(self.step, members, self.crops)

    def obstacle(self, members: Sequence[str]) -> str | None:
        """Why these members can't make the sum, if they can't."""
        if len(members) < self.cohort.threshold:
            return f"A sum needs {self.cohort.threshold} members, and {len(members)} have answered."
        verdict = self.verdict(members)
        return None if verdict.holders else verdict.left_out[0]

    def first(self, seed: str, absent: Collection[str]) -> list[str]:
        """The step's share of the members, and more, absent or not, if a crop needs them."""
        names = list(self.cohort.names)
        random.Random(seed).shuffle(names)
        names.sort(key=lambda name: name in absent)
        present = sum(name not in absent for name in names)
        wanted = min(math.ceil(self.step.fraction * len(names)), present)
        held = self.verdict(names).holders.keys()
        for count in range(max(wanted, self.cohort.threshold), len(names)):
            if self.verdict(names[:count]).holders.keys() == held:
                return names[:count]
        return names

    def again(self, answered: Iterable[str], spare: Iterable[str]) -> list[str] | None:
        """Those who answered, with as few stand-ins as the sum needs, if there are enough."""
        members, stand_ins = list(answered), sorted(spare)
        while self.obstacle(members):
            if not stand_ins:
                return None
            members.append(stand_ins.pop())
        return members
