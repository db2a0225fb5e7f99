"""The kinds of value in a config, as people write them."""

from typing import Annotated, Any, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ...agents.catalogue import BUILT_IN_NETWORKS
from ...support.counts import read_count, read_number
from ...support.errors import brief, suggest
from ...support.imports import CODE_SPEC, spec_of
from ...support.plain import as_json_data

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
