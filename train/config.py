"""The schema of a training config."""

import contextlib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ..engine.rules import Rules, game_name

SELF, PAST = "self", "past"  # the opponents that are not agent specs


def _number(value: Any) -> Any:
    """Accept a count written as `2e5`, and refuse `true` for a number."""
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return float(value)
    return value


def _schedule(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_number)]
Weight = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Schedule = Annotated[tuple[Fraction, Fraction], BeforeValidator(_schedule)]
AnyCase = BeforeValidator(_lower)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}


class LearnerConfig(Section):
    """What the two algorithms have in common."""

    hidden: tuple[Count, ...] = Field(default=(128, 128), min_length=1, max_length=16)
    games: Count = 512
    steps: Count = 32
    epochs: Count = Field(default=1, le=100)
    minibatch: Count = Field(default=2048, ge=2)
    learning_rate: Schedule = (6e-3, 0.0)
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

    def schedules(self, progress: float) -> tuple[float, float]:
        """The learning rate and the entropy weight, when this share of the run is done."""
        rate, entropy = (a + (b - a) * progress for a, b in (self.learning_rate, self.entropy))
        return rate, entropy


class PpoConfig(LearnerConfig):
    encoding: Annotated[Literal["cards", "rotated", "raw"], AnyCase] = "cards"
    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    weight_decay: Fraction = 0.05
    critic_sees_cards: bool = True
    skip_forced: bool = True
    move_cost: Fraction = 0.002


class Sb3Config(LearnerConfig):
    games: Count = 256
    minibatch: Count = Field(default=1024, ge=2)
    epochs: Count = Field(default=2, le=100)
    learning_rate: Schedule = (1.5e-3, 0.0)
    entropy: Schedule = (0.02, 0.005)


class PoolConfig(Section):
    opponents: dict[str, Weight] = {SELF: 1.0}
    snapshot_every: Count = 2_000_000
    snapshots: Count = Field(default=8, le=1000)

    @field_validator("opponents")
    @classmethod
    def _some_weight(cls, opponents: dict[str, float]) -> dict[str, float]:
        if not sum(opponents.values()):
            raise ValueError("needs an opponent with a weight above 0")
        return opponents


class EvaluationConfig(Section):
    points: Count = Field(default=20, le=10_000)
    deals: Count = Field(default=250, le=10**6)


class Config(Section):
    """Everything that decides a run. `docs/training.md` explains each key."""

    version: Literal[1] = 1
    game: Annotated[str, BeforeValidator(game_name)]
    players: Count | None = None
    rules: dict[str, Any] = {}
    algorithm: Annotated[Literal["ppo", "sb3"], AnyCase] = "ppo"
    seed: Whole = 0
    total_moves: Count = 10_000_000
    checkpoint_every: Count = 5_000_000
    keep_checkpoints: Count = Field(default=10, ge=2)
    start_from: str | None = None
    threads: Count = Field(default=1, le=1024)
    device: Annotated[str, AnyCase] = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    ppo: PpoConfig = PpoConfig()
    sb3: Sb3Config = Sb3Config()
    pool: PoolConfig = PoolConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @property
    def learner(self) -> LearnerConfig:
        return self.ppo if self.algorithm == "ppo" else self.sb3

    @property
    def table(self) -> Rules:
        return Rules.of(self.game, self.players, **self.rules)
