"""A member's own settings. Nothing that the coordinator sends can change them."""

from collections.abc import Sequence

from pydantic import Field

from secure_fl.federation.messages import Code, RefusedError
from secure_fl.federation.plan import Plan
from secure_fl.privacy.accounting import DEFAULT_BUDGET, DEFAULT_DELTA, cost_of
from secure_fl.record import Digest, Record
from secure_fl.training.recipe import Step


class Policy(Record):
    budget: float = Field(default=DEFAULT_BUDGET, gt=0, le=1000)  # ε, for each photo over its life
    require_dp: bool = False
    trust_nobody: bool = False  # add all of the noise, not a share of it
    allow_gradients: bool = False  # a standing yes to gradient steps without DP
    approved: tuple[Digest, ...] = ()  # plans that were given a yes

    @property
    def cost_limit(self) -> float:
        """The budget in μ², at the member's own δ and not a plan's."""
        return cost_of(self.budget, DEFAULT_DELTA)

    def check(self, plan: Plan, steps: Sequence[Step]) -> None:
        if plan.private:
            return
        if self.require_dp:
            raise RefusedError(Code.PRIVACY, "This run has no differential privacy.")
        steered = [step for step in steps if not step.exact]
        harmless = len(steered) <= 1 and not any(step.trains for step in steered)
        if not (harmless or self.allow_gradients):
            self.ask(
                plan,
                "This run trains the coordinator's model on your photos without differential "
                "privacy, so a coordinator that cheats could learn about them.",
            )

    def ask(self, plan: Plan, question: str) -> None:
        if plan.digest() not in self.approved:
            raise RefusedError(Code.APPROVAL, question)
