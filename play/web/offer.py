"""The agents that the page offers, and the search that gives its hints, reviews and exercises."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ...agents.base import Agent
from ...agents.loading import build_agent, network_agent, own_rules
from ...agents.locate import champion_tables
from ...agents.search.agent import SearchAgent
from ...agents.specs import DEFAULT_BUDGET, LEVELS, Spec
from ...engine.rules import GAMES, Rules
from ...engine.state import Array
from ...nn.checkpoint import Checkpoint
from ...study.verdicts import Appraisal, Option
from ...support.errors import KozyriError, brief
from .saved import Json

_REMEMBERED = 8192  # The longest game has fewer positions than this.
_BUILT_IN = ("champion", "search", "ismcts", "counter", "greedy", "random")
_Built = TypeVar("_Built")
_CATCHING = threading.Lock()  # Python catches warnings for all threads at once


class Analyst:
    """The one source of figures for hints, reviews and exercises at a table."""

    def __init__(self, agent: SearchAgent, caveat: str) -> None:
        self.caveat = caveat
        self._agent, self._lock = agent, threading.Lock()
        self._appraisal = functools.lru_cache(_REMEMBERED)(self._appraise)

    def options(
        self, seen: dict[str, Array], moves: Iterable[str], candidates: bool = False
    ) -> list[Option]:
        """Search's choice for a mover, then `moves`, and its other `candidates` if asked."""
        with self._lock:
            found = self._appraisal(seen["observation"].tobytes(), seen["action_mask"].tobytes())
            return found.options([*moves, *found.candidates * candidates])

    def _appraise(self, observation: bytes, mask: bytes) -> Appraisal:
        seen = np.frombuffer(observation, np.float32), np.frombuffer(mask, np.int8)
        return Appraisal(self._agent, *(array.copy() for array in seen))


class Offer:
    """The built-in agents, and those that were named when the server was started."""

    def __init__(self, specs: Sequence[str], trust_code: bool) -> None:
        self.trust_code = trust_code
        offered = (*specs, *LEVELS, *_BUILT_IN)
        self._tables = {spec: _tables_of(Spec.parse(spec), trust_code) for spec in offered}
        self._agent = functools.lru_cache(maxsize=16)(self._new_agent)
        self.analyst = functools.lru_cache(maxsize=8)(self._new_analyst)

    def listing(self) -> list[Json]:
        return [{"name": name, "tables": tables} for name, tables in self._tables.items()]

    def checked(self, name: object) -> str:
        if not isinstance(name, str) or name not in self._tables:
            raise KozyriError(
                f"the agent {brief(name)} is not on offer; name it when you start kozyri web"
            )
        return name

    @contextlib.contextmanager
    def agent(self, name: object, rules: Rules) -> Iterator[tuple[Agent, str]]:
        """An agent to ask for opinions, one request at a time, and a caveat about it or ""."""
        lock, agent, caveat = self._agent(self.checked(name), rules)
        with lock:
            yield agent, caveat

    def _new_agent(self, name: str, rules: Rules) -> tuple[threading.Lock, Agent, str]:
        return threading.Lock(), *_with_caveat(lambda: build_agent(name, rules, 0, self.trust_code))

    def _new_analyst(self, rules: Rules) -> Analyst:
        network, caveat = _with_caveat(lambda: network_agent("champion", rules, False))
        return Analyst(SearchAgent(network, DEFAULT_BUDGET, 0), caveat)


def _tables_of(spec: Spec, trust_code: bool) -> list[tuple[str, int]] | None:
    """The games and table sizes that an agent plays, or None if it does not say."""
    if spec.file and (own := own_rules(spec)):
        build_agent(spec, own, 0, trust_code)  # A bad checkpoint is refused at the start.
        checkpoint = Checkpoint.load(spec.file)
        sizes = range(2, GAMES[own.game].max_players + 1)
        tables = *checkpoint.other_tables, *(Rules.of(own.game, size) for size in sizes)
        return sorted({(own.game, checkpoint.home_for(table).players) for table in tables})
    network = spec.network or spec
    return champion_tables(network.value) if network.kind == "champion" and network.value else None


def _with_caveat(build: Callable[[], _Built]) -> tuple[_Built, str]:
    """An agent warns when it plays outside what it was trained on. The page says so instead."""
    with _CATCHING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        return build(), "; ".join(str(warning.message) for warning in caught)
