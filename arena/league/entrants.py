"""The agents that one call names, and the members that they turn out to be."""

import contextlib
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

from ...agents.base import Agent
from ...agents.identity import content_of, declared_identity
from ...agents.loading import build_agent
from ...agents.specs import is_spec, pinned
from ...agents.user import UserAgent
from ...engine.rules import Rules
from ...runner import Calls
from ...support.errors import printable
from ...support.randomness import seeded_globals
from .store import Member


class Entrant(NamedTuple):
    name: str
    spec: Any
    agent: Agent
    content: str
    identity: str

    @classmethod
    def of(cls, name: str, given: Any, rules: Rules, trust_code: bool, calls: Calls) -> Self:
        with seeded_globals(0):
            agent = build_agent(spec := pinned(given), rules, 0, trust_code)
        name = printable(name)
        return cls(name, spec, agent, content_of(agent), calls.identity(agent, name))

    @property
    def inner(self) -> Any:
        return self.agent.inner if isinstance(self.agent, UserAgent) else self.agent

    @property
    def is_certain(self) -> bool:
        """Whether its identity tells it from all others. Trial games may miss a rare move."""
        return isinstance(self.inner, Agent) or declared_identity(self.agent) is not None

    def has_name_of(self, member: Member) -> bool:
        return first_name(member) == self.name or member.name == self.name

    def may_be(self, member: Member) -> bool:
        if member.identity is not None:
            return member.identity == self.identity
        # Two settings of one user's class may have the same content.
        by_name = self.has_name_of(member) or (is_spec(self.spec) and member.spec == self.spec)
        return member.content == self.content and (isinstance(self.inner, Agent) or by_name)

    def is_copy_of(self, other: "Entrant") -> bool:
        """Of two that have one identity. In doubt they are two, which only costs some games."""
        import joblib

        if self.is_certain or self.spec is other.spec:
            return True
        with contextlib.suppress(Exception):  # whatever cannot be pickled
            states = (joblib.hash(vars(each.inner)) for each in (self, other))
            return self.content == other.content and len(set(states)) == 1
        return False


def first_name(member: Member) -> str:
    """As it was entered, before a number told it from a namesake."""
    return re.sub(r" #\d+$", "", member.name)


def likeliest(entrant: Entrant, members: Sequence[Member], taken: Collection[int]) -> int | None:
    """The id of the member that it is, if any, among those that are not taken."""
    fitting = (n for n, member in enumerate(members) if n not in taken and entrant.may_be(member))

    def likeness(number: int) -> tuple[bool, bool]:
        return entrant.has_name_of(members[number]), entrant.content == members[number].content

    return max(fitting, key=likeness, default=None)
