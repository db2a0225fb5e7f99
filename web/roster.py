"""The agents that the page may choose among: the built-in ones, and those named at the start."""

import functools
import re
from collections.abc import Sequence

from ..agents.base import Agent
from ..agents.loading import build_agent, network_agent, own_rules
from ..agents.locate import champion_tables
from ..agents.search import DEFAULT_BUDGET, SearchAgent
from ..agents.specs import check_spec, saved_path
from ..engine.rules import Rules
from ..support.errors import KozyriError, brief
from .views import Json

_BUILT_IN = ("champion", "search", "ismcts", "counter", "greedy", "random")


class Roster:
    def __init__(self, specs: Sequence[str], trust_code: bool) -> None:
        self.trust_code = trust_code
        self._tables: dict[str, list[tuple[str, int]] | None] = {}  # None: it plays any
        for spec in (*specs, *_BUILT_IN):
            check_spec(spec)
            own = own_rules(spec)
            if own is not None:
                build_agent(spec, own, 0, trust_code)
            generation = not saved_path(spec) and re.search(r"champion:(\d+)$", spec.lower())
            usual = champion_tables(generation[1]) if generation else None
            self._tables[spec] = [(own.game, own.players)] if own else usual
        self.agent = functools.lru_cache(maxsize=16)(self._agent)
        self.judge = functools.lru_cache(maxsize=16)(self._judge)

    def offer(self) -> list[Json]:
        return [{"name": name, "tables": tables} for name, tables in self._tables.items()]

    def checked(self, name: object) -> str:
        if not isinstance(name, str) or name not in self._tables:
            raise KozyriError(
                f"the agent {brief(name)} is not on offer; name it when you start kozyri web"
            )
        return name

    def _agent(self, name: str, rules: Rules) -> Agent:
        return build_agent(self.checked(name), rules, 0, self.trust_code)

    def _judge(self, rules: Rules) -> SearchAgent:
        return SearchAgent(network_agent("champion", rules, False), DEFAULT_BUDGET, 0)
