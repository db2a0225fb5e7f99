"""The schema of a training config."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ...agents.catalogue import COLDEST
from ...agents.encodings import Encoding
from ...engine.rules import Rules, game_name
from ...support.errors import one_of
from .values import (
    AnyCase,
    Arguments,
    Count,
    Fraction,
    NetworkSpec,
    Schedule,
    Section,
    Weight,
    Width,
    count,
)

VERSION = 2
SELF, PAST = "self", "past"  # the opponents that are not agent specs

# Each algorithm's class in `learners`. Its section of `Config` has the same name.
LEARNERS = {"ppo": "ppo:PpoLearner", "sb3": "sb3:MaskableLearner", "dmc": "dmc:DmcLearner"}


class LearnerConfig(Section):
    """What every algorithm's section has."""

    networks: ClassVar[int] = 1  # of the size of `hidden`, for the estimate of memory

    hidden: tuple[Width, ...] = Field(default=(128, 128), min_length=1, max_length=16)
    games: Count = count(512)
    steps: Count = count(32)
    epochs: Count = count(1, high=100)
    minibatch: Count = count(2048, low=2)
    learning_rate: Schedule = (6e-3, 0.0)

    @property
    def reads(self) -> Encoding:
        return "raw"


class ClippedConfig(LearnerConfig):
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


class PpoConfig(ClippedConfig):
    network: NetworkSpec = "mlp"
    network_args: Arguments = {}  # noqa: RUF012
    encoding: Annotated[Encoding, AnyCase] = "cards"
    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    critic_optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "adam"
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    weight_decay: Fraction = 0.05
    critic_sees_cards: bool = True
    skip_forced: bool = True
    move_cost: Fraction = 0.002
    learn_from: Fraction = Field(default=1.0, gt=0)
    choose_by: Annotated[Literal["advantage", "gradient"], AnyCase] = "advantage"
    temperature: Fraction = Field(default=1.0, ge=COLDEST)
    overlap: Count = count(0, low=0, high=100)
    ranks_meet: Annotated[Literal["minibatch", "batch"], AnyCase] = "minibatch"

    @property
    def reads(self) -> Encoding:
        return self.encoding


class Sb3Config(ClippedConfig):
    networks: ClassVar[int] = 2  # it has a separate critic, and copies more

    games: Count = count(256)
    minibatch: Count = count(1024, low=2)
    epochs: Count = count(2, high=100)
    learning_rate: Schedule = (1.5e-3, 0.0)
    entropy: Schedule = (0.02, 0.005)


class DmcConfig(LearnerConfig):
    games: Count = count(256)
    steps: Count = count(128)
    minibatch: Count = count(4096, low=2)
    learning_rate: Schedule = (4e-3, 0.0)
    epsilon: Schedule = (0.01, 0.01)
    temperature: Fraction = Field(default=0.02, ge=1e-4)
    weight_decay: Fraction = 0.05
    move_cost: Fraction = 0.002

    @property
    def reads(self) -> Encoding:
        return "cards"


class PoolConfig(Section):
    opponents: dict[str, Weight] = {SELF: 1.0}  # noqa: RUF012
    snapshot_every: Count = count(2_000_000)
    snapshots: Count = count(8, high=1000)

    @field_validator("opponents")
    @classmethod
    def _some_weight(cls, opponents: dict[str, float]) -> dict[str, float]:
        opponents = {n.lower() if n.lower() in (SELF, PAST) else n: w for n, w in opponents.items()}
        if not sum(opponents.values()):
            raise ValueError("needs an opponent with a weight above 0")
        return opponents


class EvaluationConfig(Section):
    points: Count = count(20, high=10_000)
    deals: Count = count(250, high=10**6)


class Config(Section):
    """Everything that decides a run. `docs/training.md` explains each key."""

    version: Count = count(VERSION, high=VERSION)
    game: Annotated[str, BeforeValidator(game_name)]
    players: Count | None = None
    rules: dict[str, Any] = {}  # noqa: RUF012
    algorithm: Annotated[str, BeforeValidator(lambda a: one_of("algorithm", a, LEARNERS))] = "ppo"
    seed: Count = count(0, low=0, high=2**63 - 1)
    total_moves: Count = count(10_000_000)
    checkpoint_every: Count = count(5_000_000)
    keep_checkpoints: Count = count(10, low=2)
    start_from: str | None = None
    start_players: Count | None = None
    threads: Count = count(1, high=1024)
    device: Annotated[str, AnyCase] = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    ppo: PpoConfig = PpoConfig()
    sb3: Sb3Config = Sb3Config()
    dmc: DmcConfig = DmcConfig()
    pool: PoolConfig = PoolConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @property
    def learner(self) -> LearnerConfig:
        section: LearnerConfig = getattr(self, self.algorithm)
        return section

    @property
    def table(self) -> Rules:
        return Rules.of(self.game, self.players, **self.rules)

    def as_data(self) -> dict[str, Any]:
        """Plain data, without the sections of the other algorithms."""
        return self.model_dump(mode="json", exclude=LEARNERS.keys() - {self.algorithm})

    def flat(self) -> dict[str, Any]:
        """`as_data` under dotted keys, without the version."""
        return _flatten({key: v for key, v in self.as_data().items() if key != "version"})


def _flatten(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        name = prefix + key
        flat |= _flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
