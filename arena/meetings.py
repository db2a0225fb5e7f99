"""An agent at one table of a suite."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..agents.base import Agent
from ..agents.calls import Usage
from ..engine.rules import Rules
from ..engine.state import derive_seed
from .plan import Plan
from .scores import Scores
from .suites import Suite, Sums

_LABELS = "the agent", "the level"  # they seed the agents, so a name must not be in them


@dataclass(frozen=True)
class _Meeting(Plan):
    """A ranking of one agent against one level, for agents that are built already."""

    level: int = 0
    agents: Sequence[Agent] = ()

    def build_agents(self) -> list[Agent]:
        return list(self.agents)


@dataclass
class Sitting:
    """One agent at one table of a suite, with its scores so far against each level."""

    suite: Suite
    rules: Rules
    spec: Any
    agent: Agent
    on_illegal: str = "stop"
    trust_code: bool = False
    identity: str = ""
    scores: dict[int, Scores] = field(default_factory=dict)

    def meeting(self, level: int, games: int, number: int = 0) -> _Meeting:
        seed = derive_seed(self.suite.seed, self.suite.tables.index(self.rules), level, number)
        deals = games // self.rules.players
        return _Meeting(
            self.rules, _LABELS, _LABELS, True, deals, 1, seed, 0, self.on_illegal, level=level
        )

    def add(self, level: int, scores: Scores) -> None:
        self.scores[level] = self.scores[level].plus(scores, 0) if level in self.scores else scores

    @property
    def sums(self) -> dict[int, Sums]:
        return {n: Sums(s.samples, *s.blame[:, 0]) for n, s in sorted(self.scores.items())}

    @property
    def games(self) -> int:
        return sum(scores.samples for scores in self.scores.values()) * self.rules.players

    @property
    def usage(self) -> Usage:
        return functools.reduce(
            Usage.plus, (Usage.of(s.usage[0]) for s in self.scores.values()), Usage()
        )
