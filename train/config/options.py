"""The kinds of value in a config, as people write them.

The `Options` of the built-in algorithms. They are here so that reading a run needs no torch.

The class that `algorithm` names, and its options. Only a config that is to train needs these.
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
from ...support.imports import CODE_SPEC, blaming, import_object, spec_of
from ...support.plain import as_json_data

MOST = 10**15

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


# A bound in one of these aliases would override a field's own, so counts get theirs from `count`.
Count = Annotated[int, BeforeValidator(lambda value: read_count(_no_flag(value)))]
_Number = BeforeValidator(lambda value: read_number(_no_flag(value)))
Width = Annotated[Count, Field(ge=1, le=MOST)]
Weight = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False), _Number]
Fraction = Annotated[float, Field(ge=0, le=1), _Number]
Schedule = Annotated[tuple[Fraction, Fraction], BeforeValidator(_schedule)]
NetworkSpec = Annotated[str, BeforeValidator(_network)]
Arguments = Annotated[dict[str, Any], BeforeValidator(lambda args: as_json_data("they", args))]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def count(default: int, low: int = 1, high: int = MOST) -> Any:
    return Field(default=default, ge=low, le=high)


class Section(BaseModel):
    """Any `int` or `float` in it, ours or a user's, may be written as people write them."""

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
        return {key: value for key, value in data.items() if value is not None or key not in strict}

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
    network_args: Arguments = {}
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


def algorithm_spec(value: object) -> str:
    """A built-in name, or else the spec of a user's class. This runs no code."""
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
    """This runs the user's code."""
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
    """Raises pydantic's error. A config's keys are in lower case, and a user's names may not be."""
    names, ours = {name.lower(): name for name in kind.model_fields}, SECTIONS[section_of(kind)]
    with blaming(f"the Options of algorithm {spec} failed", passing=ValidationError):
        options = kind.model_validate({names.get(key, key): value for key, value in data.items()})
    # A new default for one of our keys replaces its bounds too, and compiled code relies on them.
    kept = ours.model_validate({name: getattr(options, name) for name in ours.model_fields})
    return options.model_copy(update=dict(kept))
