"""`start_from`: the checkpoint that a run begins with, and the keys that it takes from there."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...agents.locate import champion_tables, find_champion, find_checkpoint, generations
from ...agents.specs import Spec
from ...engine.rules import Rules
from ...nn.architecture import BUILT_IN_NETWORKS, Architecture, built_in_architecture
from ...nn.checkpoint import Checkpoint
from ...nn.encodings.fields import seat_slots
from ...support.errors import KozyriError
from ...support.machine import command_line
from ...support.warning import warn
from .schema import Config

SHAPE_KEYS = "hidden", "encoding", "network", "network_args"
_FEWEST_FIRST = ("hidden",), ("encoding",), ("hidden", "encoding"), SHAPE_KEYS


def find_parent(config: Config, ours: Architecture) -> Checkpoint:
    """The checkpoint that `start_from` names. It must fit `ours`, or be able to grow into it."""
    usual, *_ = parents = [*_candidates(config)]
    parent = next((each for each in parents if _fits(each, ours, config)), usual)
    _check_table(parent, config)
    if not _fits(parent, ours, config):
        raise KozyriError(
            f"start_from: {config.start_from} has {parent.architecture}, but this config builds "
            f"{ours}, which it cannot grow into; {_advice(parent, config)}"
        )
    if parent is not usual:
        generation = parent.path.parent.name
        warn(f"champion does not fit this config, so the run starts from champion:{generation}")
    return parent


def is_same_shape(parent: Checkpoint, ours: Architecture, config: Config) -> bool:
    seats = {seat_slots(ours.encoding, table.players) for table in (parent.rules, config.table)}
    return len(seats) == 1 and ours.is_like(parent.architecture)


def inherited(config: Config, free: set[str]) -> dict[str, Any]:
    """The values that the `free` options take from the parent.

    They are its temperature, and as little of its shape as it needs to fit. A user's class is never
    taken, since that would run code that a file names.
    """
    own, parents = dict(config.learner), [*_candidates(config)]
    parent, changes = parents[0], {}
    if (ours := built_in_shape(config)) is not None:
        parent = next((each for each in parents if _fits(each, ours, config)), parent)
        theirs = _options_of(parent.architecture)
        for keys in ((), *_FEWEST_FIRST) if parent.architecture.built_in else ():
            tried = {key: theirs[key] for key in keys if key in free & own.keys() & theirs.keys()}
            if (shape := built_in_shape(config, tried)) and _fits(parent, shape, config):
                changes = tried
                break
    if config.section == "ppo" and "temperature" in free and own["temperature"] == 1:
        changes["temperature"] = parent.architecture.temperature
    return changes


def built_in_shape(config: Config, changes: Mapping[str, Any] = {}) -> Architecture | None:
    """The network that a config builds, unless it is a user's."""
    own = {"network": "mlp", "network_args": {}, "encoding": "raw", **dict(config.learner)}
    own |= changes
    if own["network"] not in BUILT_IN_NETWORKS:
        return None
    parts = own["network"], own["network_args"], own["encoding"], own["hidden"]
    return replace(built_in_architecture(*parts), critic=config.section != "sb3")


def _fits(parent: Checkpoint, ours: Architecture, config: Config) -> bool:
    if len({table.players for table in config.mixture}) > 1 and ours.encoding != "general":
        return False
    return is_same_shape(parent, ours, config) or parent.architecture.grows_into(ours)


def _candidates(config: Config) -> Iterator[Checkpoint]:
    """What `start_from` names and, for a plain `champion`, every generation, newest first."""
    spec, table = str(config.start_from), config.table
    if config.start_players not in (None, table.players):
        try:
            table = Rules.of(table.game, config.start_players)
        except KozyriError as error:
            raise KozyriError(f"start_players: {error}") from None
    yield Checkpoint.load(parent_file(spec, table))
    for generation in reversed(generations()) if spec.lower() == "champion" else ():
        if (table.game, table.players) in champion_tables(generation):
            yield Checkpoint.load(find_champion(table, generation))


def parent_file(start_from: str, table: Rules) -> Path:
    """The checkpoint that `start_from` names: a champion's, or else a path's."""
    if start_from.lower().partition(":")[0] == "champion":
        return find_champion(table, Spec.parse(start_from).value)
    return find_checkpoint(Path(start_from).expanduser())


def _check_table(parent: Checkpoint, config: Config) -> None:
    """Refuse another game, or another table size than was said. Warn of other house rules."""
    spec, first, same_game = config.start_from, config.table, parent.rules.game == config.game
    players, general = parent.rules.players, parent.architecture.encoding == "general"
    if same_game and general and parent.other_tables:
        return
    tables = [
        t for t in config.mixture if general or players == (config.start_players or t.players)
    ]
    if not (same_game and tables):
        hint = f"; to start from it all the same, set start_players={players}" * same_game
        raise KozyriError(f"{spec} was trained for {parent.rules}, and cannot play {first}{hint}")
    homes = parent.rules, *parent.other_tables
    if not any(_reseated(home, table) == table for home in homes for table in tables):
        message = f"{spec} was trained under other house rules ({parent.rules}); it plays {first}"
        warn(message)


def _reseated(home: Rules, table: Rules) -> Rules:
    moved = home.players != table.players
    return replace(home, players=table.players, trumps=table.trumps) if moved else home


def _options_of(shape: Architecture) -> dict[str, Any]:
    """The options that build this network."""
    options: dict[str, Any] = {"encoding": shape.encoding, "network": shape.network}
    if not shape.built_in:
        return options | {"network_args": shape.args}
    hidden = shape.args.get("hidden", [])
    usual = built_in_architecture("mlp", {}, shape.encoding, hidden).args
    args = {key: value for key, value in shape.args.items() if usual.get(key) != value}
    if not hidden:  # The option `hidden` needs a layer.
        return options | {"network_args": args | {"hidden": []}}
    return options | {"hidden": hidden, "network_args": args}


def _advice(parent: Checkpoint, config: Config) -> str:
    theirs, own = parent.architecture, config.learner.model_dump(mode="json")
    if not (_fits(parent, theirs, config) or theirs.grows_into(theirs)):
        return "only an mlp with ReLUs on a card encoding can move to another table size"
    options = _options_of(theirs)
    if not _fits(parent, theirs, config):
        options["encoding"] = "general"
    if config.section == "sb3" and theirs.critic:
        return "sb3 starts only from a run of sb3, so choose another algorithm"
    if config.section != "sb3" and not theirs.critic:
        return "it has no values, so only algorithm=sb3 can start from it"
    words = [
        f"{config.section}.{key}={_written(value)}"
        for key, value in options.items()
        if own.get(key, value) != value
    ]
    return f"set {command_line(words)}" if words else f"remove {config.section}.network_args"


def _written(value: Any) -> str:
    """As the value of an override. An empty dict is `null` there, since `{}` would merge."""
    return value if isinstance(value, str) else json.dumps(value or None)
