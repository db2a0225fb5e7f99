"""From a file or a bundled name, and overrides, to a checked config. This needs no torch."""

import contextlib
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from ...agents.specs import Spec
from ...arena.exact.graph import whole_graph
from ...configs import bundled
from ...engine.cards import ACTIONS
from ...engine.rules import Rules, game_name
from ...nn.architecture import BUILT_IN_NETWORKS
from ...nn.encodings import sizes
from ...nn.encodings.fields import seat_slots
from ...support.arguments import read_count
from ...support.errors import KozyriError, brief, suggest
from ...support.files import PathLike, read_text
from ...support.imports import naming_errors
from ...support.machine import check_fits
from ...support.migrations import migrate
from ...support.plain import as_plain
from ...support.yaml_text import MAX_BYTES, dump_yaml, parse_yaml
from .algorithms import (
    BUILT_IN,
    SECTIONS,
    BatchOptions,
    StoredOptions,
    algorithm_class,
    algorithm_spec,
    checked_options,
    section_of,
)
from .hints import explain
from .parents import SHAPE_KEYS, built_in_shape, inherited
from .schema import PAST, SELF, VERSION, Config, PoolConfig

CONFIG_FILE = "config.yaml"  # in a run folder
_UNVERSIONED_FILE = 3  # A file without a version may have the keys of any release up to this one.
_RECIPE = re.compile(
    r"(?P<first>kryt|svoi|champion-(?:kryt|svoi)-[234]):1|champion-(kryt|svoi)-\d+"
)
Source: TypeAlias = PathLike | Mapping[str, Any] | Config

_LIBRARIES = 600 * 2**20


def load_config(
    source: Source, overrides: Mapping[str, Any] | None = None, run_code: bool = False
) -> Config:
    """The config with every default filled in. Keys of `overrides` may be dotted.

    Without `run_code`, a user's algorithm gets no defaults, and its own options are not checked.
    """
    name, overrides = _read(source)[0], as_plain(overrides or {})
    if overrides:
        name += " with its overrides"
    data = written(source, overrides)
    if isinstance(data.get("start_from"), os.PathLike):
        data["start_from"] = os.fspath(data["start_from"])

    overridden = [key.partition(".")[0].lower() for key in overrides]
    config = _with_options(name, dict(data), run_code, overridden)
    _check_effect(name, config, data, overrides)
    if config.tables:
        try:
            _check_tables(config)
        except KozyriError as error:
            raise KozyriError(f"{name}: {error}") from None
        return config
    try:
        house = {key: v for key, v in config.rules.items() if v is not None}
        rules = Rules.of(config.game, config.players, **house)
    except KozyriError as error:
        where = "" if str(error).startswith("players") else "rules: "
        raise KozyriError(f"{name}: {where}{error}") from None
    return config.model_copy(update={"players": rules.players, "rules": rules.house})


def load_for_training(
    source: Source, overrides: Mapping[str, Any] | None = None, resumed: PathLike | None = None
) -> Config:
    """`load_config`, and all that needs this machine, the algorithm's class or `start_from`.

    `resumed` is the folder of the run, or of its seeds, that this config is to go on with.
    """
    overrides = as_plain(overrides or {})
    config = load_config(source, overrides, run_code=True)
    if taken := taken_options(config, source, overrides, resumed):
        with contextlib.suppress(KozyriError):  # The run reports a parent that does not fit.
            config = load_config(config, {config.section: taken}, run_code=True)
    _check_needs(config, source)
    check_exploitability(config, source)
    return config


def written(source: Source, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The data of a source with its overrides, unchecked and with no defaults."""
    data = _read(source)[1]
    if any(key.lower() == "tables" and value for key, value in overrides.items()):
        data = {key: value for key, value in data.items() if key not in ("players", "rules")}
    for key, value in overrides.items():
        _override(data, key.split("."), value)
    return data


def taken_options(
    config: Config, source: Source, overrides: Mapping[str, Any], resumed: PathLike | None
) -> dict[str, Any]:
    """The options that a run takes from its parent.

    One that has begun keeps what it took then, since its parent may have changed or gone.
    """
    if not config.start_from:
        return {}
    free = _free_options(source, overrides, config.section)
    with contextlib.suppress(KozyriError):  # The run reports it, if it still needs the parent.
        for pattern in () if resumed is None else (CONFIG_FILE, f"seed-*/{CONFIG_FILE}"):
            for file in Path(resumed or "").expanduser().glob(pattern):
                begun, own = dict(load_config(file).learner), dict(config.learner)
                return {key: begun[key] for key in free & begun.keys() & own.keys()}
        return inherited(config, free)
    return {}


def _check_needs(config: Config, source: Source) -> None:
    """Refuse a config that does not fit in memory, or has an opponent that names nothing."""
    key = config.section
    try:
        _check_memory(config)
        key = "pool.opponents"
        for spec in config.pool.opponents.keys() - {SELF, PAST}:
            Spec.parse(spec)
    except KozyriError as error:
        raise KozyriError(f"{_read(source)[0]}: {key}: {error}") from None


def check_exploitability(config: Config, source: Source) -> None:
    """Refuse a run that asks for it where it cannot be measured, whatever the run may learn."""
    if not config.evaluation.exploitability:
        return
    try:
        if len(config.mixture) > 1:
            raise KozyriError("it is measured at one table; give players and rules, not tables")
        if getattr(config.learner, "network", None) == "gru":
            raise KozyriError("it cannot be measured for gru, which has a memory; use mlp")
        if refusal := whole_graph(config.table).refusal:
            raise KozyriError(refusal)
    except KozyriError as error:
        raise KozyriError(f"{_read(source)[0]}: evaluation.exploitability: {error}") from None


def migrated(written: Mapping[Any, Any], name: str, default_version: int) -> dict[str, Any]:
    """A config's data in today's format, with the keys of its two top levels in lower case."""
    data = {
        key: _lowered(value, name) if isinstance(value, Mapping) else value
        for key, value in _lowered(written, name).items()
    }
    version = data.pop("version", None)
    migrate("config", default_version if version is None else read_count(version), data, name)
    return data


def run_folder_of(source: Source) -> Path | None:
    """The folder, if a run's own config is what the source stands for."""
    if isinstance(source, Mapping | Config) or _bundled_file(source):
        return None
    return Path(source) if Path(source, CONFIG_FILE).is_file() else None


def dump_config(config: Config) -> str:
    return dump_yaml(config.as_data())


def _free_options(source: Source, overrides: Mapping[str, Any], section: str) -> set[str]:
    """The options that a parent may set: any that are left out, and a bundled config's shape."""
    name, data = _read(source)
    if Path(name) in bundled().values():
        data[section] = {k: v for k, v in data.get(section, {}).items() if k not in SHAPE_KEYS}
    for key, value in overrides.items():
        _override(data, key.split("."), value)
    given = data.get(section) or {}
    return {key for key in (*SHAPE_KEYS, "temperature") if given.get(key) is None}


def _check_effect(
    name: str, config: Config, data: Mapping[str, Any], overrides: Mapping[str, Any]
) -> None:
    """Refuse options that the algorithm would not read.

    A config may have sections for several algorithms, among which an override chooses.
    """
    section, keys = config.section, [key.lower() for key in overrides]
    others = SECTIONS.keys() - {section}
    unread = [key for key in keys if key.partition(".")[0] in others]
    if "algorithm" not in keys:
        if data.get(section) or section == "learner":
            others &= {"learner"}
        unread += sorted(other for other in others if data.get(other))
    if unread:
        raise KozyriError(
            f"{name}: {unread[0]} has no effect, since algorithm is {config.algorithm}, whose "
            f"section is {section}; move its keys there, or name the algorithm that reads them"
        )
    network = dict(config.learner).get("network", "mlp")
    unused = config.algorithm in BUILT_IN and network not in BUILT_IN_NETWORKS
    if unused and f"{section}.hidden" in keys:
        raise KozyriError(
            f"{name}: {section}.hidden has no effect on the network {network}; give its sizes in "
            f"{section}.network_args"
        )


def _check_tables(config: Config) -> None:
    if config.players is not None or config.rules:
        raise KozyriError(
            "tables stands in place of players and rules; give those in its entries, or train at "
            "one table with tables=[]"
        )
    tables, own, section = config.mixture, dict(config.learner), config.section
    encoding = "raw" if section == "sb3" else own.get("encoding", "general")
    if encoding != "general" and len({table.players for table in tables}) > 1:
        need = f"{section}.encoding=general"
        if section == "sb3":
            need = "the encoding general, which sb3 lacks; use algorithm=ppo"
        raise KozyriError(f"tables of different sizes need {need}")
    if len(tables) > own.get("games", len(tables)):
        raise KozyriError(f"each of the {len(tables)} tables needs a game; raise {section}.games")


def _with_options(name: str, data: dict[str, Any], run_code: bool, overridden: list[str]) -> Config:
    """Validate the data, with the options of its algorithm as `learner`."""
    try:
        spec = algorithm_spec("ppo" if data.get("algorithm") is None else data["algorithm"])
    except KozyriError as error:
        raise KozyriError(f"{name}: algorithm: {error}") from None
    if spec in BUILT_IN:
        kind, section = SECTIONS[spec], spec
    elif run_code:
        section = section_of(kind := algorithm_class(spec).Options)
    else:  # A run's own config has just one section of options. Of several, `ppo` is likeliest.
        present = (s for keys in (overridden, data) for s in ("learner", *BUILT_IN) if s in keys)
        kind = SECTIONS[section := next(present, "learner")]
    if spec in BUILT_IN:
        config = _validated(name, data, section, kind)
        return config.model_copy(update={"learner": getattr(config, section)})

    options = data.pop(section, None) or {}
    config = _validated(name, data, section, kind)
    if not isinstance(options, Mapping):
        raise KozyriError(
            f"{name}: {section} is a section of `key: value` lines, not {brief(options)}"
        )
    if run_code:
        options = _resolved_options(name, spec, kind, options)
    else:
        options = _checked_where_ours(name, kind, options)
    stored = StoredOptions.model_validate({str(key): value for key, value in options.items()})
    return config.model_copy(update={section: stored, "learner": stored})


def _checked_where_ours(
    name: str, kind: type[BatchOptions], data: Mapping[str, Any]
) -> dict[str, Any]:
    """Options of a class that is not at hand. Our own keys are held to our bounds in any class."""
    ours = {key: value for key, value in data.items() if key in kind.model_fields}
    theirs = {key: value for key, value in data.items() if key not in ours}
    try:
        ours = kind.model_validate(ours).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        section = section_of(kind)
        # A fault of no one key may come from a default that the class changes.
        if faults := [{**f, "loc": (section, *f["loc"])} for f in error.errors() if f["loc"]]:
            raise _refusal(name, faults, section, kind) from None
    return ours | theirs


def _resolved_options(
    name: str, spec: str, kind: type[BatchOptions], data: Mapping[str, Any]
) -> dict[str, Any]:
    """A user's options as plain data, so that the config can be used without the class."""
    try:
        options = checked_options(spec, kind, data)
    except ValidationError as error:
        section = section_of(kind)
        faults = [{**fault, "loc": (section, *fault["loc"])} for fault in error.errors()]
        raise _refusal(name, faults, section, kind) from None
    with naming_errors(f"the Options of algorithm {spec} must be plain data"):
        plain = {key.lower(): value for key, value in options.model_dump(mode="json").items()}
        checked_options(spec, kind, plain)
    return plain


def _refusal(name: str, faults: list[Any], section: str, kind: Any) -> KozyriError:
    lines = dict.fromkeys(explain(fault, section, kind) for fault in faults[:5])
    return KozyriError("\n".join(f"{name}: {line}" for line in lines))


def _validated(name: str, data: dict[str, Any], section: str, kind: Any) -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        raise _refusal(name, error.errors(), section, kind) from None


def _lowered(section: Mapping[Any, Any], name: str) -> dict[Any, Any]:
    lowered = {k.lower() if isinstance(k, str) else k: value for k, value in section.items()}
    if len(lowered) < len(section):
        raise KozyriError(f"{name}: a key is repeated in another case among {brief([*section])}")
    return lowered


def _read(source: Source) -> tuple[str, dict[str, Any]]:
    """What to call the source in messages, and its data in today's format."""
    if isinstance(source, Config):
        return "config", source.as_data(others=True)
    if isinstance(source, Mapping):
        return "config", migrated(as_plain(source), "config", VERSION)
    path = _locate(source)
    data = parse_yaml(read_text(path, MAX_BYTES), str(path))
    if data is not None and not isinstance(data, dict):
        raise KozyriError(f"{path}: a config has lines of `key: value`, not {brief(data)}")
    return str(path), migrated(data or {}, str(path), _UNVERSIONED_FILE)


def _bundled_file(source: PathLike) -> Path | None:
    """A bundled name comes before a path, so a folder called `kryt` is written `./kryt`."""
    if not isinstance(source, str) or source != Path(source).name:
        return None
    with contextlib.suppress(KozyriError):
        source = game_name(source)
    return bundled().get(source.lower())


def _locate(source: PathLike) -> Path:
    path, name = Path(source), os.fspath(source)
    if file := _bundled_file(source):
        return file
    if (path / CONFIG_FILE).is_file():
        return path / CONFIG_FILE
    if path.exists() and not path.is_dir():
        return path
    advice = suggest(name, bundled())
    if recipe := _RECIPE.fullmatch(name := name.lower()):
        stem = f"1/{recipe['first']}" if recipe["first"] else f"2/{name}"
        advice = f"give the file benchmarks/recipes/{stem}.yaml from kozyri's repository"
    raise KozyriError(f"there is no config file or bundled config {os.fspath(source)!r}; {advice}")


def _override(data: dict[str, Any], keys: list[str], value: Any, depth: int = 0) -> None:
    """Set the value at a dotted key. A dict is merged into its section, but for `opponents`."""
    key, *rest = keys
    key = str(key).lower() if depth < 2 else key  # Deeper keys are users' own names.
    if key == "opponents" and rest:
        rest = [".".join(rest)]  # An agent's path may have dots in it.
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


def _estimate_bytes(config: Config) -> int:
    """Roughly the peak memory of a run: its batch, one minibatch's activations, and its weights."""
    learner, encoding = config.learner, getattr(config.learner, "encoding", "raw")
    players = seat_slots(encoding, config.table.players)
    inputs, traits = sizes(encoding, players)
    decision = 4 * (inputs + players * ACTIONS) + ACTIONS * (traits + 13) + 32 * (players + 1)
    args = shape.args if (shape := built_in_shape(config)) else {"hidden": learner.hidden}
    widths = (inputs, *args["hidden"], ACTIONS + traits + players)
    weights = 4 * sum(a * b for a, b in itertools.pairwise(widths))
    weights += 12 * (memory := args.get("memory_size", 0)) * (memory + widths[-2])
    snapshots = config.pool.snapshots if config.pool.opponents.get(PAST) else 0
    batch = learner.games * learner.steps
    in_flight = max(learner.games, min(learner.minibatch, batch))
    networks = 2 if config.algorithm == "sb3" else 1  # SB3 has a separate critic.
    needed: int = networks * (
        batch * decision + in_flight * (2 * decision + 12 * sum(widths)) + weights * (8 + snapshots)
    )
    return _LIBRARIES + needed


def _check_memory(config: Config) -> None:
    sizing = "network_args" if getattr(config.learner, "network_args", None) else "hidden"
    keys = ", ".join(f"{config.section}.{key}" for key in ("games", "steps", sizing))
    check_fits("training", _estimate_bytes(config), f"lower one of {keys}")
