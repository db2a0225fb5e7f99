"""The schema of a training config."""

import contextlib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ..engine.errors import KozyriError
from ..engine.rules import Rules, game_name

FORMAT_VERSION = 1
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
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}


class NetworkConfig(Section):
    encoding: Annotated[Literal["cards", "rotated", "raw"], AnyCase] = "cards"
    hidden: tuple[Count, ...] = Field((256, 256), min_length=1, max_length=16)


class PpoConfig(Section):
    games: Count = 512
    steps: Count = 32
    epochs: Count = Field(1, le=100)
    minibatch: Count = 1024
    learning_rate: Schedule = (1.5e-3, 0.0)
    entropy: Schedule = (0.05, 0.01)
    gae_lambda: Fraction = 0.9
    clip: Fraction = Field(0.2, gt=0)
    value_weight: Weight = 0.5
    max_grad_norm: Weight = Field(0.5, gt=0)
    skip_forced: bool = True
    stall_penalty: Weight = 0.0
    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "adam"
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"


class PoolConfig(Section):
    opponents: dict[str, Weight] = {SELF: 1.0}
    snapshot_every: Count = 2_000_000
    snapshots: Count = Field(8, le=1000)

    @field_validator("opponents")
    @classmethod
    def _some_weight(cls, opponents: dict[str, float]) -> dict[str, float]:
        if not sum(opponents.values()):
            raise ValueError("needs an opponent with a weight above 0")
        return opponents


class EvaluationConfig(Section):
    every: Count = 2_000_000
    deals: Whole = Field(500, le=10**6)


class Config(Section):
    """Everything that decides a run. `docs/training.md` explains each key."""

    version: Literal[1] = 1
    game: Annotated[str, BeforeValidator(game_name)]
    players: Count
    rules: dict[str, Any] = {}
    algorithm: Annotated[Literal["ppo", "sb3"], AnyCase] = "ppo"
    seed: Whole = 0
    total_moves: Count = 10_000_000
    checkpoint_every: Count = 5_000_000
    keep_checkpoints: Count = Field(10, ge=2)
    start_from: str | None = None
    threads: Count = Field(1, le=1024)
    device: Annotated[str, AnyCase] = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    network: NetworkConfig = NetworkConfig()
    ppo: PpoConfig = PpoConfig()
    pool: PoolConfig = PoolConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @property
    def table(self) -> Rules:
        return Rules.of(self.game, self.players, **self.rules)
