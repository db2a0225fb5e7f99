"""From a file or a bundled name, and overrides, to a checked config."""

import contextlib
import copy
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from ...agents.catalogue import BUILT_IN_NETWORKS
from ...agents.specs import check_spec
from ...configs import bundled, earlier
from ...engine.rules import Rules, game_name
from ...support.errors import KozyriError, brief, suggest
from ...support.files import PathLike, read_text
from ...support.yaml_text import MAX_BYTES, dump_yaml, parse_yaml
from .hints import explain
from .memory import check_memory
from .released import excused, predates_retuning, with_value
from .schema import LEARNERS, PAST, SELF, VERSION, Config, PoolConfig

CONFIG_FILE = "config.yaml"  # in a run folder
Source: TypeAlias = PathLike | Mapping[str, Any] | Config


def load_config(source: Source, overrides: Mapping[str, Any] | None = None) -> Config:
    """The config with every default filled in. Keys of `overrides` may be dotted."""
    name, written = _read(source)
    data: dict[str, Any] = {}
    for key, value in _lowered(written, name).items():
        data[key] = _lowered(value, name) if isinstance(value, Mapping) else value
    before = copy.deepcopy(data)
    for key, value in (overrides or {}).items():
        _override(data, key.split("."), value)
    if isinstance(data.get("start_from"), os.PathLike):
        data["start_from"] = os.fspath(data["start_from"])
    if overrides:
        name += " with its overrides"

    config = _validated(name, data, before)
    for key in overrides or {}:
        if key.partition(".")[0].lower() in LEARNERS.keys() - {config.algorithm}:
            raise KozyriError(f"{name}: {key} has no effect, since algorithm is {config.algorithm}")
    if "ppo.hidden" in (overrides or {}) and config.ppo.network not in BUILT_IN_NETWORKS:
        warnings.warn("ppo.hidden is for the built-in networks; use ppo.network_args", stacklevel=2)
    try:
        house = {key: v for key, v in config.rules.items() if v is not None}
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


def as_begun(source: Source, out: PathLike | None) -> Source:
    """A bundled name as it stood when the runs in `out` began, so that their command goes on."""
    if out is None or not isinstance(source, str) or not predates_retuning(Path(out).expanduser()):
        return source
    path = _locate(source)
    return earlier().get(f"{path.stem}:1", source) if path in bundled().values() else source


def dump_config(config: Config) -> str:
    return dump_yaml(config.as_data())


def _validated(name: str, data: dict[str, Any], written: dict[str, Any]) -> Config:
    """`written` is the data without its overrides."""
    kept: dict[tuple[Any, ...], int] = {}
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        faults = error.errors()
        kept = {p: v for p, v in excused(written, faults) if _at(written, p) == v}
        if unexcused := [fault for fault in faults if fault["loc"] not in kept][:5]:
            lines = dict.fromkeys(explain(fault, data.get("algorithm")) for fault in unexcused)
            raise KozyriError("\n".join(f"{name}: {line}" for line in lines)) from None
        for fault in faults:
            (bound,) = fault["ctx"].values()
            _override(data, [*map(str, fault["loc"])], bound)
        config = _validated(name, data, {})
    for place, value in kept.items():
        message = f"{name}: {'.'.join(place)}={value} is out of bounds, and is kept only because "
        warnings.warn(message + "an earlier release saved it", stacklevel=3)
        config = with_value(config, place, value)
    return config.model_copy(update={"version": 1 if kept else VERSION})


def _at(data: Any, place: tuple[str, ...]) -> Any:
    return _at((data or {}).get(place[0]), place[1:]) if place else data


def _lowered(section: Mapping[Any, Any], name: str) -> dict[Any, Any]:
    lowered = {k.lower() if isinstance(k, str) else k: value for k, value in section.items()}
    if len(lowered) < len(section):
        raise KozyriError(f"{name}: a key is repeated in another case among {brief([*section])}")
    return lowered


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
    path, known = Path(name), bundled() | earlier()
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


def _override(data: dict[str, Any], keys: list[str], value: Any, depth: int = 0) -> None:
    key, *rest = keys
    key = str(key).lower() if depth < 2 else key  # deeper keys are paths and users' own names
    if key == "opponents" and rest:
        rest = [".".join(rest)]  # an agent's path may have dots in it
        data[key] = data.get(key) or PoolConfig().opponents
    merges = isinstance(value, Mapping) and key != "opponents"
    if not rest and not merges:
        data[key] = value
        return
    data[key] = dict(data[key]) if isinstance(data.get(key), Mapping) else {}
    if rest:
        _override(data[key], rest, value, depth + 1)
    else:
        for inner, item in value.items():
            _override(data[key], [inner], item, depth + 1)
