"""From a file or a bundled name, and overrides, to a checked config."""

import contextlib
import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ValidationError

from ..agents.specs import check_spec
from ..configs import bundled
from ..engine.errors import KozyriError, brief, suggest
from ..engine.files import PathLike, read_text
from ..engine.rules import Rules, game_name
from .config import PAST, SELF, Config, PoolConfig
from .memory import check_memory
from .yaml_text import MAX_BYTES, dump_yaml, parse_yaml, whole_floats

CONFIG_FILE = "config.yaml"  # in a run folder
Source: TypeAlias = PathLike | Mapping[str, Any] | Config


def load_config(source: Source, overrides: Mapping[str, Any] | None = None) -> Config:
    """The config with every default filled in. Keys of `overrides` may be dotted."""
    name, data = _read(source)
    for key, value in (overrides or {}).items():
        _override(data, key.split("."), value)
    if isinstance(data.get("start_from"), os.PathLike):
        data["start_from"] = os.fspath(data["start_from"])
    if overrides:
        name += " with its overrides"

    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        faults = dict.fromkeys(_explain(fault) for fault in error.errors()[:5])
        raise KozyriError("\n".join(f"{name}: {fault}" for fault in faults)) from None
    for key in overrides or {}:
        if key.partition(".")[0] in {"ppo", "sb3"} - {config.algorithm}:
            raise KozyriError(f"{name}: {key} has no effect, since algorithm is {config.algorithm}")
    try:
        house = {key: _as_count(v) for key, v in config.rules.items() if v is not None}
        rules = Rules.of(config.game, config.players, **house)
    except KozyriError as error:
        where = "" if str(error).startswith("players") else "rules: "
        raise KozyriError(f"{name}: {where}{error}") from None
    return config.model_copy(update={"players": rules.players, "rules": rules.house})


def load_for_training(source: Source, overrides: Mapping[str, Any] | None = None) -> Config:
    """`load_config`, with the checks that concern this machine."""
    config = load_config(source, overrides)
    key: str = config.algorithm
    try:
        check_memory(config)
        key = "pool.opponents"
        for spec in config.pool.opponents.keys() - {SELF, PAST}:
            check_spec(spec)
    except KozyriError as error:
        raise KozyriError(f"{_read(source)[0]}: {key}: {error}") from None
    return config


def dump_config(config: Config) -> str:
    unused = {"ppo", "sb3"} - {config.algorithm}
    return dump_yaml(config.model_dump(mode="json", exclude=unused))


def _as_count(value: Any) -> Any:
    """A quoted number means in the rules what it does under any other key."""
    return (
        int(value)
        if isinstance(value, str) and value.isdecimal() and len(value) < 20
        else whole_floats(value)
    )


def _read(source: Source) -> tuple[str, dict[str, Any]]:
    if isinstance(source, Config):
        return "config", source.model_dump()
    if isinstance(source, Mapping):
        return "config", copy.deepcopy(dict(source))
    path = _locate(os.fspath(source))
    data = parse_yaml(read_text(path, MAX_BYTES), str(path))
    if data is not None and not isinstance(data, dict):
        raise KozyriError(f"{path}: a config has lines of `key: value`, not {brief(data)}")
    return str(path), data or {}


def _locate(name: str) -> Path:
    path, known = Path(name), bundled()
    if (path / CONFIG_FILE).is_file():
        return path / CONFIG_FILE
    if path.exists() and not path.is_dir():
        return path
    with contextlib.suppress(KozyriError):
        name = game_name(name)
    if name.lower() not in known:
        raise KozyriError(
            f"there is no config file or bundled config {name!r}; {suggest(name, known)}"
        )
    return known[name.lower()]


def _override(data: dict[str, Any], keys: list[str], value: Any) -> None:
    key, *rest = keys
    if key == "opponents" and rest:
        rest = [".".join(rest)]  # an agent's path may have dots in it
        data[key] = data.get(key) or PoolConfig().opponents
    merges = isinstance(value, Mapping) and key != "opponents"
    if not rest and not merges:
        data[key] = value
        return
    data[key] = dict(data[key]) if isinstance(data.get(key), Mapping) else {}
    if rest:
        _override(data[key], rest, value)
    else:
        for inner, item in value.items():
            _override(data[key], [inner], item)


def _explain(fault: Any) -> str:
    place = [str(part) for part in fault["loc"] if isinstance(part, str)]
    key = ".".join(place)
    if fault["type"] == "extra_forbidden":
        return f"unknown key {key!r}; {_nearest_key(place)}"
    if fault["type"] == "missing":
        return (
            f"{key} needs a start and an end" if len(place) > 1 else f"the key {key!r} is missing"
        )
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    if fault["type"] == "model_type":
        return f"{key} is a section of `key: value` lines, not {brief(fault['input'])}"
    message = fault["msg"].replace("Input should", "should").replace("valid tuple", "list")
    return f"{key}: {message}, not {brief(fault['input'])}"


def _nearest_key(place: list[str]) -> str:
    """Suggest a key of the same section, or the section in which this key belongs."""
    sections = {
        name: list(type(field.default).model_fields)
        for name, field in Config.model_fields.items()
        if isinstance(field.default, BaseModel)
    }
    sections["rules"] = list({**Rules.of("kryt").house, **Rules.of("svoi").house})
    for section, keys in sections.items():
        if place[-1] in keys and len(place) == 1:
            return f"did you mean '{section}.{place[-1]}'?"
    return suggest(place[-1], sections[place[0]] if len(place) > 1 else Config.model_fields)
