"""The options of the recipes that take gradient steps."""

from typing import Literal

from pydantic import Field

from secure_fl.record import Record

Strategy = Literal["fedavg", "fedprox", "fedavgm"]
HeadKind = Literal["linear", "dense"]
ClassWeights = Literal["none", "balanced", "symptoms"]

MAX_VIEWS = 1_000_000
ROUNDS = 12  # unless the options name a number; DP has its own


class Tuning(Record):
    """Each description is also the option's help."""

    strategy: Strategy = Field("fedavg", description="How the members' updates are combined.")
    rounds: int | None = Field(None, ge=1, le=10_000, description="Rounds of training, at most.")
    fraction: float = Field(1.0, gt=0, le=1, description="Share of the members in each round.")
    local_epochs: int = Field(2, ge=1, le=100, description="Passes over the photos in a round.")
    blocks: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Upper blocks that fine-tune trains; as many as a laptop holds unless set.",
    )
    head: HeadKind = Field("linear", description="One layer, or three dense layers.")
    learning_rate: float = Field(
        0.006, gt=0, le=1, description="Adam's step, as a share of the size of a layer's weights."
    )
    batch_size: int = Field(16, ge=1, le=4096, description="Photos in one gradient step.")
    views: int | None = Field(
        None,
        ge=1,
        le=MAX_VIEWS,
        description="Different views of each photo in fine-tune; 1 is no augmentation.",
    )
    class_weights: ClassWeights = Field(
        "none", description="balanced weighs all classes equally; symptoms, diseased photos twice."
    )
    proximal: float = Field(0.01, ge=0, le=1000, description="FedProx's μ.")
    momentum: float = Field(0.5, ge=0, lt=1, description="FedAvgM's server momentum.")
    patience: int = Field(
        6, ge=0, le=10_000, description="Stop after this many rounds without gain; 0 never stops."
    )
