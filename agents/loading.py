"""From an agent spec to an agent."""

import contextlib
import functools
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..engine.rules import Rules
from ..engine.state import Array, Seed
from ..engine.turn import Ending, Turn
from ..nn.architecture import Playable
from ..nn.checkpoint import Checkpoint
from ..nn.lineage import UNKNOWN, Lineage
from ..support.errors import AgentError, KozyriError, brief
from ..support.imports import import_object
from ..support.plain import as_plain
from ..support.randomness import holding_globals
from .base import Agent
from .levels import GENERATION, LevelAgent
from .llm import LanguageModel
from .locate import find_champion, find_panelist
from .mixture import MixtureAgent, refuse_bare_observations
from .neural import NetworkAgent
from .scripted import CounterAgent, GreedyAgent, RandomAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .solver import SolverAgent
from .specs import Spec, mixed
from .tables import Home, choose_table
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
        **rules: House rules. The others are the checkpoint's, unless you add `usual=True`.
    """
    spec = Spec.parse(spec)
    return build_agent(spec, rules_for([spec], game, players, rules), seed, trust_code)


class Mixture(Spec):
    """What `mixture` returns: a spec, which is built at the table of any turn that it is given."""

    def move(self, turn: Turn) -> int:
        """The action of the member that has this seat in this game."""
        if not isinstance(turn, Turn):
            refuse_bare_observations()
        return _mixture_at(self, turn.rules).move(turn)

    def game_over(self, ending: Ending) -> None:
        """Tell that member how the game ended."""
        _mixture_at(self, ending.rules).game_over(ending)

    def assess(self, turn: Turn) -> tuple[Array, float | None]:
        """What that member thinks of a turn."""
        if not isinstance(turn, Turn):
            refuse_bare_observations()
        return _mixture_at(self, turn.rules).assess(turn)

    def act(self, *_: object) -> NoReturn:
        refuse_bare_observations()

    act_batch = assess_batch = act

    def __repr__(self) -> str:
        return self.exact


def mixture(weights: Mapping[Any, float]) -> Mixture:
    """An agent that draws one member for each game, in each seat by itself.

    It goes wherever an agent does, and its table is chosen as if its members were listed. You can
    call its `move(turn)`, or for a seeded one, that of `load_agent(mixed, seed=0)`. As text, it is
    written `mix:0.7=runs/a,0.3=greedy`.

    Args:
        weights: Each member with its weight, as in `{"runs/a": 0.7, "greedy": 0.3}`. They need not
            sum to 1. A member is any agent but a language model. An instance of yours is copied
            for each seat, as a class's is.
    """
    if not isinstance(weights, Mapping):
        raise KozyriError(
            f'mixture takes a dict such as {{"runs/a": 0.7, "greedy": 0.3}}, not {brief(weights)}'
        )
    pairs = mixed((as_plain(weight), agent) for agent, weight in weights.items())
    name = ",".join(f"{weight:.3g}={spec.name}" for weight, spec in pairs)
    return Mixture("mixture", f"mix:{name}", pairs)


@functools.lru_cache(maxsize=16)
def _mixture_at(spec: Mixture, rules: Rules) -> Agent:
    return build_agent(spec, rules)


def rules_for(
    specs: Sequence[Any], game: str | None, players: int | None, house: Mapping[str, Any]
) -> Rules:
    """The table: what is named, and for the rest that which the agents' networks were trained at.

    Where there is no such network, agents that were loaded before bring their tables.
    """
    parsed = [member for spec in specs for member in Spec.parse(spec).members]
    loaded = [Home(s.name, [s.value.rules]) for s in parsed if isinstance(s.value, Agent)]
    return choose_table([*filter(None, map(home_of, parsed))] or loaded, game, players, house)


def own_rules(given: Any) -> Rules | None:
    """The table that an agent was made for, if it says."""
    spec = Spec.parse(given)
    if isinstance(spec.value, Agent):
        return spec.value.rules
    return home.tables[0] if (home := home_of(spec)) else None


def home_of(spec: Spec) -> Home | None:
    """The tables of a user's network. If it was loaded for another table, that one alone."""
    if spec.kind == "mixture":
        return next(filter(None, map(home_of, spec.members)), None)
    agent = spec.value.inner if isinstance(spec.value, UserAgent) else spec.value
    agent = agent.base if isinstance(agent, SearchAgent) else agent
    if isinstance(agent, NetworkAgent) and not agent.bundled:
        others = agent.tables if agent.rules in agent.tables else ()
        return Home(agent.source, [agent.rules, *others], agent.is_general)
    if spec.file is None:
        return None
    if _is_zip(spec.file):
        from ..nn.maskable import recorded_table

        return Home(spec.name, [table]) if (table := recorded_table(spec.file)) else None
    checkpoint = Checkpoint.load(spec.file)
    return Home(spec.name, _tables_of(checkpoint), checkpoint.architecture.encoding == "general")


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
            return _bundled(find_champion(rules, spec.value), spec, rules, seed)
        case "panel":
            return _bundled(find_panelist(rules, spec.value), spec, rules, seed)
        case "search":
            return SearchAgent(network_agent(spec.network, rules, trust_code), spec.value, seed)
        case "saved":
            return _saved(spec, rules, seed, trust_code)
        case "mixture":
            members = [(weight, _member(each, rules, trust_code)) for weight, each in spec.value]
            return MixtureAgent(members, spec.name, seed)
        case "llm":
            source: Any = LanguageModel(spec.value)
        case "code":
            with holding_globals():  # Its file may draw from them, or seed them.
                source = import_object(spec.value, "agent", AgentError)
        case "object":
            source = spec.value
    if isinstance(source, MixtureAgent):
        return MixtureAgent([(1, source.at(rules).twin())], spec.name, seed)
    if isinstance(source, Mixture):  # A user's file has made it.
        return build_agent(source, rules, seed, trust_code)
    return UserAgent(source, spec.name, rules, seed)


def _member(spec: Spec, rules: Rules, trust_code: bool) -> Agent:
    loaded = spec.value.inner if isinstance(spec.value, UserAgent) else None
    if spec.kind == "llm" or isinstance(loaded, LanguageModel):
        raise KozyriError(
            f"{spec.name} cannot be in a mixture, where its calls would be neither counted nor "
            "kept in a journal; enter it by itself"
        )
    return build_agent(spec, rules, 0, trust_code)


def network_agent(given: Any, rules: Rules, trust_code: bool) -> NetworkAgent:
    """The agent of a spec that must be a network. A user's agent is refused without running it."""
    spec, agent = Spec.parse(given), None
    if spec.kind in ("saved", "champion", "panel"):
        agent = build_agent(spec, rules, 0, trust_code)
    elif isinstance(spec.value, Agent):
        agent = spec.value.at(rules)
    if not isinstance(agent, NetworkAgent):
        raise KozyriError(
            f"search needs a network, and {spec.name} is not one; give champion, a run "
            "folder, a checkpoint or a MaskablePPO model"
        )
    return agent


def _bundled(path: Path, spec: Spec, rules: Rules, seed: Seed) -> NetworkAgent:
    checkpoint = Checkpoint.load(path)
    # A plain `champion` was chosen for this table, and a general one is for them all.
    is_fixed = spec.value is not None and checkpoint.architecture.encoding != "general"
    tables = _tables_of(checkpoint) if is_fixed else []
    network = _network(checkpoint, False)
    agent = NetworkAgent(network, rules, seed, spec.name.lower(), tables, checkpoint.lineage)
    agent.bundled = True
    return agent


def _saved(spec: Spec, rules: Rules, seed: Seed, trust_code: bool) -> NetworkAgent:
    assert spec.file is not None
    if _is_zip(spec.file):
        _refuse_pickle(spec.file)

        from ..nn.maskable import load_zip, recorded_table

        network = load_zip(spec.file, rules.players, spec.statistics)
        tables = [table] if (table := recorded_table(spec.file)) else []
        return NetworkAgent(network, rules, seed, spec.exact, tables, UNKNOWN | Lineage.at(tables))
    if spec.statistics is not None:
        raise KozyriError(f"only a MaskablePPO model takes statistics, and {spec.file} is not one")
    checkpoint = Checkpoint.load(spec.file)
    own, general = checkpoint.rules, checkpoint.architecture.encoding == "general"
    if own.game != rules.game or (own.players != rules.players and not general):
        raise KozyriError(f"{spec.exact} was trained for {own}, and cannot play {rules}")
    about = spec.exact, _tables_of(checkpoint), checkpoint.lineage
    return NetworkAgent(_network(checkpoint, trust_code), rules, seed, *about)


def _tables_of(checkpoint: Checkpoint) -> list[Rules]:
    return [checkpoint.rules, *checkpoint.other_tables]


def _network(checkpoint: Checkpoint, trust_code: bool) -> Playable:
    """Torch takes seconds to import, so it is left out where the compiled evaluator will do."""
    if compiled := checkpoint.compiled():
        return compiled

    from ..nn.building import load_network

    return load_network(checkpoint, trust_code)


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
