"""The kinds of value in a config, as people write them."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ...agents.catalogue import BUILT_IN_NETWORKS
from ...support.counts import read_count, read_number
from ...support.errors import brief, suggest
from ...support.imports import CODE_SPEC, spec_of

MOST = 10**15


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


def _plain_data(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"must be plain data, since checkpoints store it: {error}") from None


# A bound in one of these aliases would override a field's own, so counts get theirs from `count`.
Count = Annotated[int, BeforeValidator(lambda value: read_count(_no_flag(value)))]
_Number = BeforeValidator(lambda value: read_number(_no_flag(value)))
Width = Annotated[Count, Field(ge=1, le=MOST)]
Weight = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False), _Number]
Fraction = Annotated[float, Field(ge=0, le=1), _Number]
Schedule = Annotated[tuple[Fraction, Fraction], BeforeValidator(_schedule)]
NetworkSpec = Annotated[str, BeforeValidator(_network)]
Arguments = Annotated[dict[str, Any], BeforeValidator(_plain_data)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def count(default: int, low: int = 1, high: int = MOST) -> Any:
    return Field(default=default, ge=low, le=high)


def scheduled(schedule: tuple[float, float], progress: float) -> float:
    """The value when this share of the run is done."""
    start, end = schedule
    return start + (end - start) * progress


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}
