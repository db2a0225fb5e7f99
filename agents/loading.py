"""From an agent spec to an agent."""

import contextlib
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine.rules import Rules
from ..engine.state import Seed
from ..nn.checkpoint import Checkpoint
from ..support.errors import AgentError, KozyriError
from ..support.imports import import_object
from .base import Agent, check_table
from .levels import GENERATION, LevelAgent
from .llm import LanguageModel
from .locate import find_champion
from .neural import NetworkAgent
from .scripted import CounterAgent, GreedyAgent, RandomAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .solver import SolverAgent
from .specs import Spec, name_of
from .user import UserAgent

_SCRIPTED: dict[str, type[Agent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "counter": CounterAgent,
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
    """Build an agent that you can call yourself.

    Args:
        spec: A built-in name, the path of a run folder, checkpoint or MaskablePPO model, or your
            own agent: `file.py:Name`, `package.module:Name`, a class or an object.
        game: `kryt` or `svoi`. By default that of the checkpoint, or else `kryt`.
        players: The table size. By default that of the checkpoint, or else the game's usual one.
        seed: Seeds the agent's random choices.
        trust_code: Run the class that a checkpoint of a user's network names.
        **rules: House rules.
    """
    spec = Spec.parse(spec)
    return build_agent(spec, rules_for([spec], game, players, rules), seed, trust_code)


def rules_for(
    specs: Sequence[Any], game: str | None, players: int | None, house: Mapping[str, Any]
) -> Rules:
    """The table: as given, else that of the first agent that has one, else the default `kryt`."""
    if game is None or players is None:
        for own in filter(None, map(own_rules, specs)):
            if game is None or Rules.of(game).game == own.game:
                return Rules.of(own.game, own.players if players is None else players, **house)
    return Rules.of("kryt" if game is None else game, players, **house)


def own_rules(given: Any) -> Rules | None:
    """The table that an agent was made for, if it says."""
    spec = Spec.parse(given)
    if isinstance(spec.value, Agent):
        return spec.value.rules
    if spec.file is None or _is_zip(spec.file):
        return None
    return Checkpoint.load(spec.file).rules


def build_agent(given: Any, rules: Rules, seed: Seed = None, trust_code: bool = False) -> Agent:
    """The agent of a `Spec`, or of anything that parses as one, at this table."""
    spec = Spec.parse(given)
    match spec.kind:
        case "scripted":
            return _SCRIPTED[spec.value](rules, seed)
        case "ismcts" if spec.value is None:
            return IsmctsAgent(rules, seed)
        case "ismcts":
            return IsmctsAgent(rules, seed, spec.value)
        case "level":
            champion = network_agent(f"champion:{GENERATION}", rules, False)
            return LevelAgent(spec.value, champion, seed)
        case "champion":
            return _load_network(find_champion(rules, spec.value), spec.name.lower(), rules, seed)
        case "search":
            return SearchAgent(network_agent(spec.network, rules, trust_code), spec.value, seed)
        case "saved":
            assert spec.file is not None
            return _load_network(spec.file, spec.exact, rules, seed, trust_code)
        case "llm":
            source: Any = LanguageModel(spec.value)
        case "code":
            source = import_object(spec.value, "agent", AgentError)
        case "object":
            source = _seated(spec.value, rules) if isinstance(spec.value, Agent) else spec.value
    return UserAgent(source, spec.name, rules, seed)


def network_agent(given: Any, rules: Rules, trust_code: bool) -> NetworkAgent:
    """The agent of a spec that must be a network. A user's agent is refused without running it."""
    spec, agent = Spec.parse(given), None
    if spec.kind in ("saved", "champion"):
        agent = build_agent(spec, rules, 0, trust_code)
    elif isinstance(spec.value, Agent):
        agent = _seated(spec.value, rules)
    if not isinstance(agent, NetworkAgent):
        raise KozyriError(
            f"search needs a network, and {spec.name} is not one; give champion, a run "
            "folder, a checkpoint or a MaskablePPO model"
        )
    return NetworkAgent(agent.network, rules)


def _seated(agent: Agent, rules: Rules) -> Agent:
    """An agent that was loaded before, checked against the table that it is to play."""
    if isinstance(agent, NetworkAgent) and agent.rules != rules and agent.plays(rules):
        return agent.at(rules)
    check_table(name_of(agent), "loaded", agent.rules, rules)
    return agent


def _load_network(
    path: Path, name: str, rules: Rules, seed: Seed, trust_code: bool = False
) -> Agent:
    """Torch takes seconds to import, so it is left out where the compiled evaluator will do."""
    if _is_zip(path):
        _refuse_pickle(path)

        from ..nn.maskable import load_zip

        return NetworkAgent(load_zip(path, rules.players), rules, seed, name)
    checkpoint = Checkpoint.load(path)
    if name != "champion":  # That one was chosen for this table.
        check_table(name, "trained", checkpoint.home_for(rules), rules)
    if compiled := checkpoint.compiled():
        return NetworkAgent(compiled, rules, seed, name)

    from ..nn.building import load_network

    return NetworkAgent(load_network(checkpoint, trust_code), rules, seed, name)


def _is_zip(path: Path) -> bool:
    """This goes by the content, because SB3 adds no suffix to a name that has a dot."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PK\3\4" or path.suffix == ".zip"
    return False


def _refuse_pickle(path: Path) -> None:
    """Refuse a file from `torch.save`, which is a zip file too, but no SB3 model."""
    names = []
    with contextlib.suppress(Exception), zipfile.ZipFile(path) as archive:  # Loading says why.
        names = archive.namelist()
    if any(name.endswith("/data.pkl") for name in names) and "policy.pth" not in names:
        raise KozyriError(
            f"{path} was written by torch.save, and does not say what network or table it is for. "
            "Load it yourself, and make a checkpoint of it with kozyri.save_network"
        )
