"""From an agent spec to an agent."""

import contextlib
import os
import zipfile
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
from .locate import find_checkpoint
from .neural import NetworkAgent
from .scripted import CounterAgent, GreedyAgent, RandomAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .solver import SolverAgent
from .specs import (
    arguments_of,
    champion_path,
    check_spec,
    is_spec,
    is_zip,
    level_of,
    model_of,
    saved_path,
    search_parts,
    spec_name,
)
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
        for own in filter(None, map(own_rules, specs)):
            if game is None or Rules.of(game).game == own.game:
                return Rules.of(own.game, own.players if players is None else players, **house)
    return Rules.of("kryt" if game is None else game, players, **house)


def build_agent(spec: Any, rules: Rules, seed: Seed = None, trust_code: bool = False) -> Agent:
    if not is_spec(spec):
        agent = _seated(spec, rules) if isinstance(spec, Agent) else spec
        return UserAgent(agent, spec_name(spec), rules, seed)

    check_spec(spec)
    text = os.fspath(spec)
    if parts := search_parts(spec):
        return SearchAgent(network_agent(parts[1], rules, trust_code), parts[0], seed)
    if (path := saved_path(spec)) is not None:
        return _network_agent(path, text, rules, seed, trust_code)
    if level := level_of(text):
        return LevelAgent(level, network_agent(f"champion:{GENERATION}", rules, False), seed)
    if (model := model_of(spec)) is not None:
        return UserAgent(LanguageModel(model), text, rules, seed)
    name, colon, _ = text.lower().partition(":")
    if name == "ismcts" and colon:
        return IsmctsAgent(rules, seed, text.partition(":")[2])
    if (path := champion_path(text, rules)) is not None:
        return _network_agent(path, text.lower(), rules, seed)
    if name in _WITHOUT_WEIGHTS and not colon:
        return _WITHOUT_WEIGHTS[name](rules, seed)
    return UserAgent(import_object(text, "agent", AgentError), text, rules, seed)


def network_agent(spec: Any, rules: Rules, trust_code: bool) -> NetworkAgent:
    """The agent of a spec that must be a network. A user's agent is refused without running it."""
    agent = spec
    if is_spec(spec) and not search_parts(spec):
        check_spec(spec)
        if saved_path(spec) or arguments_of(spec, "champion") is not None:
            agent = build_agent(spec, rules, 0, trust_code)
    elif isinstance(spec, Agent):
        agent = _seated(spec, rules)
    if not isinstance(agent, NetworkAgent):
        raise KozyriError(
            f"search needs a network, and {spec_name(spec)} is not one; give champion, a run "
            "folder, a checkpoint or a MaskablePPO model"
        )
    return NetworkAgent(agent.network, rules)


def own_rules(spec: Any) -> Rules | None:
    """The table that an agent was made for, if it says."""
    if isinstance(spec, Agent):
        return spec.rules
    if parts := search_parts(spec):
        return own_rules(parts[1])
    path = saved_path(spec)
    if path is None or is_zip(path):
        return None
    return Checkpoint.load(find_checkpoint(path)).rules


def _seated(agent: Agent, rules: Rules) -> Agent:
    """An agent that was loaded before, checked against the table that it is to play."""
    if isinstance(agent, NetworkAgent) and agent.rules != rules and agent.plays(rules):
        return agent.at(rules)
    check_table(spec_name(agent), "loaded", agent.rules, rules)
    return agent


def _network_agent(
    path: Path, name: str, rules: Rules, seed: Seed, trust_code: bool = False
) -> Agent:
    """Torch takes seconds to import, so it is left out where the compiled evaluator will do."""
    if is_zip(path := find_checkpoint(path)):
        _refuse_pickle(path)

        from ..nn.maskable import load_zip

        return NetworkAgent(load_zip(path, rules.players), rules, seed, name)
    checkpoint = Checkpoint.load(path)
    if name != "champion":  # which was chosen for this table
        check_table(name, "trained", checkpoint.home_for(rules), rules)
    if compiled := checkpoint.compiled():
        return NetworkAgent(compiled, rules, seed, name)

    from ..nn.building import load_network

    return NetworkAgent(load_network(checkpoint, trust_code), rules, seed, name)


def _refuse_pickle(path: Path) -> None:
    """`torch.save` writes a zip file too."""
    names = []
    with contextlib.suppress(Exception), zipfile.ZipFile(path) as archive:  # loading will say why
        names = archive.namelist()
    if any(name.endswith("/data.pkl") for name in names) and "policy.pth" not in names:
        raise KozyriError(
            f"{path} was written by torch.save, and does not say what network or table it is for. "
            "Load it yourself, and make a checkpoint of it with kozyri.save_network"
        )
