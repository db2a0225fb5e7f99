"""From an agent spec to an agent."""

import contextlib
import os
from pathlib import Path
from typing import Any

from ..engine.rules import Rules
from ..engine.state import Seed
from ..support.errors import AgentError, KozyriError, brief, suggest
from ..support.files import PathLike
from ..support.imports import CODE_SPEC, import_object
from .base import Agent, check_table
from .catalogue import BUILT_IN
from .locate import checkpoints_in, find_champion, find_checkpoint
from .scripted import CounterAgent, GreedyAgent, RandomAgent, SolverAgent
from .search import IsmctsAgent
from .user import UserAgent

_WITHOUT_WEIGHTS: dict[str, type[Agent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "counter": CounterAgent,
    "ismcts": IsmctsAgent,
    "solver": SolverAgent,
}


def load_agent(
    spec: Any,
    game: str | None = None,
    players: int | None = None,
    *,
    seed: int | None = None,
    trust_code: bool = False,
    **rules: Any,
) -> Agent:
    """An agent with `move(turn)`, `act(observation)` and `act_batch(observations, masks)`.

    `spec` is a built-in name, the path of a run folder, checkpoint or MaskablePPO `.zip`, or
    `package.module:Name` or `file.py:Name`, which run a user's code. So does a checkpoint of a
    user's network, with `trust_code` alone. House rules are keywords. A checkpoint supplies the
    game and table size if they are not given.
    """
    return build_agent(spec, rules_for([spec], game, players, rules), seed, trust_code)


def rules_for(
    specs: list[Any], game: str | None, players: int | None, house: dict[str, Any]
) -> Rules:
    """The table: as given, else that of the first agent that has one, else the default `kryt`."""
    if game is None or players is None:
        for own in filter(None, map(_own_rules, specs)):
            if game is None or Rules.of(game).game == own.game:
                return Rules.of(own.game, own.players if players is None else players, **house)
    return Rules.of("kryt" if game is None else game, players, **house)


def build_agent(spec: Any, rules: Rules, seed: Seed = None, trust_code: bool = False) -> Agent:
    if not is_spec(spec):
        if isinstance(spec, Agent):
            check_table(spec_name(spec), "loaded", spec.rules, rules)
        return UserAgent(spec, spec_name(spec), rules, seed)

    check_spec(spec)
    text = os.fspath(spec)
    if (path := saved_path(spec)) is not None:
        return _network_agent(path, text, rules, seed, trust_code)
    name, colon, _ = text.lower().partition(":")
    if name == "ismcts" and colon:
        return IsmctsAgent(rules, seed, text.partition(":")[2])
    if (path := champion_path(text, rules)) is not None:
        return _network_agent(path, text.lower(), rules, seed)
    if name in _WITHOUT_WEIGHTS and not colon:
        return _WITHOUT_WEIGHTS[name](rules, seed)
    return UserAgent(import_object(text, "agent", AgentError), text, rules, seed)


def check_spec(spec: PathLike) -> None:
    """Refuse a spec that names nothing, without loading weights or running a user's code."""
    text = os.fspath(spec)
    if (path := saved_path(spec)) is not None:
        find_checkpoint(path)
    elif text.endswith(".py"):
        raise KozyriError(f"name the class or factory in the file, as in {text}:MyAgent")
    elif not (
        text.lower() in BUILT_IN or text.lower().startswith("ismcts:") or CODE_SPEC.fullmatch(text)
    ):
        raise KozyriError(
            f"unknown agent {brief(text)}: no built-in agent, run folder or checkpoint has that "
            f"name; {suggest(text, BUILT_IN)}"
        )


def champion_path(spec: str, rules: Rules) -> Path | None:
    """The bundled checkpoint that a spec names, if it names one."""
    return find_champion(rules) if spec.lower() == "champion" else None


def pinned(spec: Any) -> Any:
    """A run folder as its newest checkpoint, which stays the same while the run goes on."""
    path = saved_path(spec)
    return find_checkpoint(path) if path is not None and path.is_dir() else spec


def with_every_checkpoint(specs: list[str]) -> list[str]:
    """The specs, with each run folder replaced by all its checkpoints."""
    expanded = []
    for spec in specs:
        path = saved_path(spec)
        files = checkpoints_in(path) if path is not None else []
        expanded += [str(file) for file in files] or [spec]
    return expanded


def is_spec(agent: Any) -> bool:
    """Whether an agent is given by text, and so can be built again in another process."""
    return isinstance(agent, str | os.PathLike)


def spec_name(agent: Any) -> str:
    if is_spec(agent):
        return str(os.fspath(agent))
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else getattr(agent, "__name__", type(agent).__name__)


def saved_path(spec: Any) -> Path | None:
    """The run folder or file of weights that a spec names. Built-in names come first."""
    if not is_spec(spec):
        return None
    if isinstance(spec, str) and (not spec or spec.lower() in BUILT_IN):
        return None
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path.expanduser raises for ~nobody)
    if path.suffix == ".py":
        return None
    for place in (path, Path(f"{path}.zip")):  # SB3 adds the suffix, in saving and in loading
        if os.path.exists(place):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            return place
    is_path = len(path.parts) > 1 or path.suffix in (".safetensors", ".zip")
    return path if is_path and not CODE_SPEC.fullmatch(os.fspath(spec)) else None


def _own_rules(spec: Any) -> Rules | None:
    if isinstance(spec, Agent):
        return spec.rules
    path = saved_path(spec)
    if path is None or _is_zip(path):
        return None
    from .networks import Checkpoint

    return Checkpoint.load(find_checkpoint(path)).rules


def _is_zip(path: Path) -> bool:
    """By content, because SB3 adds no suffix to a name that has a dot."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PK\3\4" or path.suffix == ".zip"
    return False


def _network_agent(
    path: Path, name: str, rules: Rules, seed: Seed, trust_code: bool = False
) -> Agent:
    # Imported here because torch takes seconds to load, and the other agents do without it.
    from .networks import Checkpoint, NetworkAgent, load_zip

    path = find_checkpoint(path)
    if _is_zip(path):
        return NetworkAgent(load_zip(path, rules.players), rules, seed, name)
    checkpoint = Checkpoint.load(path)
    check_table(name, "trained", checkpoint.rules, rules)
    return NetworkAgent(checkpoint.network(trust_code), rules, seed, name)
