"""The `Options` of the built-in algorithms. They are here so that reading a run needs no torch."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ...agents.catalogue import COLDEST
from ...agents.encodings import Encoding
from .values import (
    AnyCase,
    Arguments,
    Fraction,
    NetworkSpec,
    Schedule,
    Section,
    Weight,
    Width,
    count,
)

Precision = Annotated[Literal["auto", "float32", "bfloat16"], AnyCase]


class BatchOptions(Section):
    """What every algorithm has."""

    hidden: tuple[Width, ...] = Field(default=(128, 128), min_length=1, max_length=16)
    games: int = count(512)
    steps: int = count(32)
    epochs: int = count(1, high=100)
    minibatch: int = count(2048, low=2)
    learning_rate: Schedule = (6e-3, 0.0)


class LearnerOptions(BatchOptions):
    network: NetworkSpec = "mlp"
    network_args: Arguments = {}  # noqa: RUF012
    encoding: Annotated[Encoding, AnyCase] = "cards"
    precision: Precision = "auto"
    skip_forced: bool = True


class _Clipped(BatchOptions):
    """What the two kinds of PPO have in common."""

    entropy: Schedule = (0.05, 0.01)
    gae_lambda: Fraction = 0.9
    clip: Fraction = Field(default=0.2, gt=0)
    value_weight: Weight = 0.5
    max_grad_norm: Weight = Field(default=0.5, gt=0)

    @model_validator(mode="after")
    def _no_lone_sample(self) -> Self:
        batch = self.games * self.steps
        if batch % self.minibatch == 1:
            raise ValueError(
                f"games x steps is {batch}, which minibatch {self.minibatch} splits with one "
                "sample left over, and one advantage cannot be normalised"
            )
        return self


class PpoOptions(LearnerOptions, _Clipped):
    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    weight_decay: Fraction = 0.05
    critic_sees_cards: bool = True
    move_cost: Fraction = 0.002
    learn_from: Fraction = Field(default=1.0, gt=0)
    temperature: Fraction = Field(default=1.0, ge=COLDEST)
    ranks_meet: Annotated[Literal["minibatch", "batch"], AnyCase] = "minibatch"
    # Released, so they keep working. The first two only tie with their alternatives.
    choose_by: Annotated[Literal["advantage", "gradient"], AnyCase] = "advantage"
    critic_optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "adam"
    overlap: int = count(0, low=0, high=100)


class Sb3Options(_Clipped):
    encoding: ClassVar[Encoding] = "raw"
    skip_forced: ClassVar[bool] = False

    games: int = count(256)
    minibatch: int = count(1024, low=2)
    epochs: int = count(2, high=100)
    learning_rate: Schedule = (1.5e-3, 0.0)
    entropy: Schedule = (0.02, 0.005)


class DmcOptions(LearnerOptions):
    games: int = count(256)
    steps: int = count(128)
    minibatch: int = count(4096, low=2)
    learning_rate: Schedule = (4e-3, 0.0)
    precision: Precision = "float32"  # the gaps between moves are too fine for bfloat16
    epsilon: Schedule = (0.01, 0.01)
    temperature: Fraction = Field(default=0.02, ge=1e-4)
    weight_decay: Fraction = 0.05
    move_cost: Fraction = 0.002


class StoredOptions(Section):
    """Those of a user's algorithm, as plain data. Only its class can check them."""

    model_config = ConfigDict(extra="allow")


# The section of a config that holds each kind, the most specific first.
SECTIONS: dict[str, type[BatchOptions]] = {
    "ppo": PpoOptions,
    "sb3": Sb3Options,
    "dmc": DmcOptions,
    "learner": LearnerOptions,
}
