"""The agents that the page offers, and the search that gives its hints, reviews and exercises."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ...agents.base import Agent
from ...agents.loading import build_agent, home_of
from ...agents.locate import champion_tables
from ...agents.specs import LEVELS, Spec
from ...agents.tables import Home, choose_table
from ...engine.rules import GAMES, Rules
from ...engine.turn import Turn
from ...study.verdicts import Option, appraise, default_judge
from ...support.errors import KozyriError, brief
from ...support.warning import listening
from .saved import Json

_REMEMBERED = 8192  # The longest game has fewer positions than this.
_BUILT_IN = ("champion", "search", "ismcts", "counter", "greedy", "random")
_Built = TypeVar("_Built")


class Analyst:
    """The one source of figures for hints, reviews and exercises at a table."""

    def __init__(self, rules: Rules) -> None:
        self._judge, self.caveat = _with_caveat(lambda: default_judge(rules))
        self._lock, self._known = threading.Lock(), dict[bytes, list[Option]]()

    def options(self, turn: Turn) -> list[Option]:
        """Every legal move, the best first."""
        with self._lock:
            if (key := turn.observation.tobytes()) not in self._known:
                if len(self._known) == _REMEMBERED:
                    self._known.clear()
                self._known[key] = appraise(self._judge, turn)
            return self._known[key]


class Offer:
    """The built-in agents, and those that were named when the server was started."""

    def __init__(self, specs: Sequence[str], trust_code: bool) -> None:
        self.trust_code = trust_code
        offered = (*specs, *LEVELS, *_BUILT_IN)
        parsed = {spec: Spec.parse(spec) for spec in offered}
        self._homes = {name: home for name, spec in parsed.items() if (home := home_of(spec))}
        self._tables = {name: _tables_of(s, self._homes.get(name)) for name, s in parsed.items()}
        for name, home in self._homes.items():  # A bad checkpoint is refused at the start.
            build_agent(parsed[name], home.tables[0], 0, trust_code)
        self._agent = functools.lru_cache(maxsize=16)(self._new_agent)
        self.analyst = functools.lru_cache(maxsize=8)(Analyst)

    def listing(self) -> list[Json]:
        """Each agent with its table sizes, and with a network's own house rules at each size."""
        return [
            {"name": name, "tables": tables, "rules": self._own_rules(name)}
            for name, tables in self._tables.items()
        ]

    def _own_rules(self, name: str) -> dict[int, Json]:
        found = {}
        for game, players in (self._tables[name] or []) if name in self._homes else []:
            with contextlib.suppress(KozyriError):  # Its deck may be too small for so many.
                found[players] = self.table(game, [name] * players, {}).house
        return found

    def table(self, game: str, seats: Sequence[object], house: Json) -> Rules:
        """The table of these seats. The rules that are not named are their networks' own."""
        homes = [home for name, home in self._homes.items() if name in seats]
        return choose_table(homes, game, len(seats), house)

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


def _tables_of(spec: Spec, home: Home | None) -> list[tuple[str, int]] | None:
    """The games and table sizes that an agent plays, or None if it does not say."""
    if home is not None:
        game, own = home.tables[0].game, home.tables[0].players
        return [
            (game, n) for n in range(2, GAMES[game].max_players + 1) if home.any_size or n == own
        ]
    network = spec.network or spec
    return champion_tables(network.value) if network.kind == "champion" and network.value else None


def _with_caveat(build: Callable[[], _Built]) -> tuple[_Built, str]:
    """An agent warns when it plays outside what it was trained on. The page says so instead."""
    with listening(quiet=True) as heard:
        return build(), "; ".join(heard)
