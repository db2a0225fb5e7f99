"""The algorithms that a config can name, and the options of the built-in ones.

The options are defined apart from the algorithms, so that reading a run imports no torch.
"""

import importlib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ...nn.architecture import BUILT_IN_NETWORKS, COLDEST
from ...nn.encodings import Encoding
from ...support.arguments import read_count, read_number
from ...support.errors import KozyriError, brief, suggest
from ...support.imports import CODE_SPEC, import_object, naming_errors, spec_of
from ...support.plain import as_json_data

MAX_COUNT = 10**15
BUILT_IN = {
    "ppo": "kozyri.train.ppo:Ppo",
    "sb3": "kozyri.train.maskable_ppo:Maskable",
    "dmc": "kozyri.train.dmc:Dmc",
}


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _schedule(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _network(value: Any) -> str:
    if isinstance(value, type):
        return spec_of(value)
    if isinstance(value, str) and value.lower() in BUILT_IN_NETWORKS:
        return value.lower()
    if isinstance(value, str) and CODE_SPEC.fullmatch(value):
        return value
    raise ValueError(
        f"{brief(value)} is no network. Give a class, file.py:Name or package.module:Name, or a "
        f"built-in one; {suggest(value, BUILT_IN_NETWORKS)}"
    )


# A bound in one of these types would override a field's own, so `Count` has none.
Count = Annotated[int, BeforeValidator(lambda value: read_count(_no_flag(value)))]
_Number = BeforeValidator(lambda value: read_number(_no_flag(value)))
Weight = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False), _Number]
Seconds = Annotated[float, Field(gt=0, le=1e9, allow_inf_nan=False), _Number]
Fraction = Annotated[float, Field(ge=0, le=1), _Number]
Schedule = Annotated[tuple[Fraction, Fraction], BeforeValidator(_schedule)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_Width = Annotated[Count, Field(ge=1, le=MAX_COUNT)]
_Arguments = Annotated[dict[str, Any], BeforeValidator(lambda args: as_json_data("they", args))]


def key(default: Any, description: str, **bounds: Any) -> Any:
    """A key of a config. The manual's reference is made from its default and its description."""
    return Field(default=default, description=description, **bounds)


def count(default: int, description: str, low: int = 1, high: int = MAX_COUNT) -> Any:
    return key(default, description, ge=low, le=high)


class Section(BaseModel):
    """A part of a config. Its numbers, a user's too, may be written as `2e6`, `10M` or `"5"`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        strict = {
            k
            for k, field in cls.model_fields.items()
            if type(None) not in get_args(field.annotation)
        }
        return {k: value for k, value in data.items() if value is not None or k not in strict}

    @field_validator("*", mode="before")
    @classmethod
    def _numbers_as_written(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if kind == tuple[float, float]:
            return _schedule(value)
        if kind is int or kind is float:
            return (read_count if kind is int else read_number)(_no_flag(value))
        return value


Precision = Annotated[Literal["auto", "float32", "bfloat16"], AnyCase]


# These keys are in several sections, each of which gives them a default of its own.
_Games = Annotated[int, Field(ge=1, le=MAX_COUNT, description="The games that are played at once.")]
_Steps = Annotated[
    int, Field(ge=1, le=MAX_COUNT, description="A batch has `games` times `steps` decisions.")
]
_Epochs = Annotated[int, Field(ge=1, le=100, description="The passes over a batch, up to 100.")]
_Minibatch = Annotated[
    int, Field(ge=2, le=MAX_COUNT, description="The decisions in one step of the optimiser.")
]
_LearningRate = Annotated[
    Schedule,
    Field(
        description="A schedule: `[start, end]` moves in a straight line until the run's end, "
        "and one number stays constant."
    ),
]
_Entropy = Annotated[Schedule, Field(description="The weight of the entropy bonus, as a schedule.")]
_Precision = Annotated[
    Literal["auto", "float32", "bfloat16"],
    AnyCase,
    Field(
        description="`float32` or `bfloat16`. `auto` takes `bfloat16` for a built-in network if "
        "the hardware has it."
    ),
]
_WeightDecay = Annotated[
    Fraction, Field(description="Muon's weight decay, which bounds the weights in long runs.")
]
_MoveCost = Annotated[
    Fraction,
    Field(
        description="A charge for each decision, in training alone, so that a losing seat does not "
        "gain by stalling until the move limit. Too high a cost makes a winning agent hasty."
    ),
]


class BatchOptions(Section):
    """The options that every algorithm has."""

    hidden: tuple[_Width, ...] = key(
        (128, 128), "The layer widths of a built-in network.", min_length=1, max_length=16
    )
    games: _Games = 512
    steps: _Steps = 32
    epochs: _Epochs = 1
    minibatch: _Minibatch = 2048
    learning_rate: _LearningRate = (6e-3, 0.0)


class LearnerOptions(BatchOptions):
    """The section `learner`, which a subclass of `Learner` reads."""

    network: Annotated[str, BeforeValidator(_network)] = key(
        "mlp", "`mlp`, `gru`, or your own module. `dmc` takes no recurrent network."
    )
    network_args: _Arguments = key({}, "The arguments for the network's constructor.")
    encoding: Annotated[Encoding, AnyCase] = key(
        "cards", f"What the network reads: one of `{'`, `'.join(get_args(Encoding))}`."
    )
    precision: _Precision = "auto"
    skip_forced: bool = key(True, "Whether an only move is played without the network.")


class _Clipped(BatchOptions):
    """The options that both kinds of PPO have."""

    entropy: _Entropy = (0.05, 0.01)
    gae_lambda: Fraction = key(0.9, "The λ of generalised advantage estimation.")
    clip: Fraction = key(0.2, "PPO's clipping range.", gt=0)
    value_weight: Weight = key(0.5, "The weight of the value loss.")
    max_grad_norm: Weight = key(0.5, "The norm at which the gradient is clipped.", gt=0)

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
    """The section `ppo`, which `Ppo` and its subclasses read."""

    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = key(
        "muon",
        "`muon` or `adam`, for the hidden layers of the network and of the critic. Adam trains the "
        "rest. Under `adam`, a high learning rate silences most of the critic's units.",
    )
    weight_decay: _WeightDecay = 0.05
    critic_sees_cards: bool = key(
        True, "Whether the critic sees the hidden cards. The policy never does."
    )
    move_cost: _MoveCost = 0.002
    learn_from: Fraction = key(
        1.0,
        "The share of a batch that is learned from. It is drawn by importance sampling, which "
        "passes over most moves that were sure to be made. A recurrent network learns from all.",
        gt=0,
    )
    temperature: Fraction = key(
        1.0,
        f"From {COLDEST} to 1. The saved agent and its `past` copies divide their logits by it, "
        "while the learner always explores at 1. A colder agent slips less, but repeats positions "
        "more.",
        ge=COLDEST,
    )
    ranks_meet: Annotated[Literal["minibatch", "batch"], AnyCase] = key(
        "minibatch",
        "Under `torchrun`, `minibatch` averages the gradients at every step. `batch` averages the "
        "weights and the optimisers' moments once a batch, so the ranks wait far less.",
    )


class Sb3Options(_Clipped):
    """The section `sb3`, for sb3-contrib's MaskablePPO."""

    encoding: ClassVar[Encoding] = "raw"
    skip_forced: ClassVar[bool] = False

    games: _Games = 256
    minibatch: _Minibatch = 1024
    epochs: _Epochs = 2
    learning_rate: _LearningRate = (1.5e-3, 0.0)
    entropy: _Entropy = (0.02, 0.005)


class DmcOptions(LearnerOptions):
    """The section `dmc`, for Deep Monte Carlo."""

    games: _Games = 256
    steps: _Steps = 128
    minibatch: _Minibatch = 4096
    learning_rate: _LearningRate = (4e-3, 0.0)
    precision: _Precision = "float32"  # The gaps between moves are too fine for bfloat16.
    epsilon: Schedule = key((0.01, 0.01), "The chance of a random move, as a schedule.")
    temperature: Fraction = key(
        0.02,
        "A move that is worth this much less than another is e times less likely, in training and "
        "in play.",
        ge=1e-4,
    )
    weight_decay: _WeightDecay = 0.05
    move_cost: _MoveCost = 0.002


class StoredOptions(Section):
    """The options of a user's algorithm, as plain data. Only its class can check them."""

    model_config = ConfigDict(extra="allow")


# The section of a config that holds each kind of options. A subclass comes before its base.
SECTIONS: dict[str, type[BatchOptions]] = {
    "ppo": PpoOptions,
    "sb3": Sb3Options,
    "dmc": DmcOptions,
    "learner": LearnerOptions,
}


def algorithm_spec(value: object) -> str:
    """The name of a built-in algorithm, or the spec of a user's class. This runs no code."""
    spec = spec_of(value) if isinstance(value, type) else value
    for name, ours in BUILT_IN.items():
        if isinstance(spec, str) and (spec.lower() == name or spec == ours):
            return name
    if isinstance(spec, str) and CODE_SPEC.fullmatch(spec):
        return spec
    raise KozyriError(
        f"unknown algorithm {brief(value)}. Give a class, file.py:Name or package.module:Name, or "
        f"a built-in one; {suggest(value, BUILT_IN)}"
    )


def algorithm_class(spec: str) -> Any:
    """The class that a name or a spec stands for. This runs the user's code."""
    if spec in BUILT_IN:
        module, _, name = BUILT_IN[spec].partition(":")
        return getattr(importlib.import_module(module), name)
    kind = import_object(spec, "algorithm")
    options = getattr(kind, "Options", None) if isinstance(kind, type) else None
    if not (isinstance(options, type) and issubclass(options, BatchOptions)):
        raise KozyriError(f"algorithm {spec} is no subclass of kozyri.Ppo or kozyri.Learner")
    return kind


def section_of(options: type[BatchOptions]) -> str:
    return next(name for name, ours in SECTIONS.items() if issubclass(options, ours))


def checked_options(spec: str, kind: type[BatchOptions], data: Mapping[str, Any]) -> Any:
    """An instance of `kind` with these values, or else pydantic's `ValidationError`."""
    # A config's keys are in lower case, and the names of a user's fields may not be.
    names, ours = {name.lower(): name for name in kind.model_fields}, SECTIONS[section_of(kind)]
    if ours is PpoOptions and (gone := names.keys() & {"overlap", "choose_by", "critic_optimizer"}):
        raise KozyriError(
            f"the Options of algorithm {spec} has the field {min(gone)}, which PPO no longer "
            "reads; remove it, or rename it if your own code reads it"
        )
    with naming_errors(f"the Options of algorithm {spec} failed", passing=ValidationError):
        options = kind.model_validate({names.get(k, k): value for k, value in data.items()})
    # A new default for one of our keys replaces its bounds too, and compiled code relies on them.
    kept = ours.model_validate({name: getattr(options, name) for name in ours.model_fields})
    return options.model_copy(update=dict(kept))
