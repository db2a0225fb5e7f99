"""The agents that one call names, and the members that they turn out to be.

Who is in the league, and who of them can play in this call.

Networks are kept in the file, so they play on when their run folder has changed or gone. A user's
own agent is not, and runs only if it is named again or its stored spec is trusted.
"""

import contextlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...agents.base import Agent
from ...agents.identity import BY_MOVES, caveat, content_of, declared_identity
from ...agents.loading import build_agent
from ...agents.search.agent import SearchAgent
from ...agents.specs import is_spec, pinned
from ...agents.user import UserAgent
from ...engine.rules import Rules
from ...nn.checkpoint import pack_checkpoint
from ...runner.budget import OutOfCalls
from ...runner.calls import Calls
from ...support.errors import KozyriError, printable
from ...support.randomness import seeded_globals
from ..rank import distinct
from .store import Member

MAX_MEMBERS = 500
_OURS = re.compile(r"random|greedy|counter|solver|ismcts(:\d[\w,.]*)?|level:\d+")
_IF_ANOTHER = "If it is another agent, give it an attribute `identity`, or --remove the old entry."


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


@dataclass
class Roster:
    rules: Rules
    trust_code: bool
    members: list[Member]
    specs: dict[int, Any] = field(default_factory=dict)  # by id, for those that can play
    agents: dict[int, Agent] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def enter(self, entrants: Sequence[Entrant]) -> None:
        """Find each among the members, or else add it."""
        seated: dict[int, Entrant] = {}

        def is_known(entrant: Entrant) -> bool:
            return any(entrant.may_be(m) and entrant.has_name_of(m) for m in self.members)

        # Those that come under their own names first, so that no lookalike takes their places.
        for entrant in sorted(entrants, key=is_known, reverse=True):
            others = {n: other for n, other in seated.items() if not entrant.is_copy_of(other)}
            if (number := likeliest(entrant, self.members, others)) is None:
                number = self._add(entrant, seated)
            elif not entrant.has_name_of(member := self.members[number]):
                doubt = "" if entrant.is_certain else f" {_IF_ANOTHER}"
                self.warnings.append(f"{entrant.name} is in the league as {member.name}.{doubt}")
            elif not entrant.is_certain:
                self.warnings += _doubts(member, entrant)
            if number not in seated:
                self._seat(number, seated.setdefault(number, entrant))

    def call_up(self, folder: Path, calls: Calls) -> None:
        """Build the members that were not named again. Their checkpoints are put in `folder`."""
        for number, member in enumerate(self.members):
            if number not in self.agents:
                file = folder / f"{number}.safetensors"
                try:
                    spec = self._stored_spec(member, file)
                    entrant = Entrant.of(
                        first_name(member), spec, self.rules, self.trust_code, calls
                    )
                    if not entrant.may_be(member):
                        raise KozyriError("it has changed since it entered")
                except OutOfCalls:
                    raise
                except KozyriError as error:
                    cause = str(error).replace(str(file), "it").splitlines()[0]
                    self.warnings.append(f"{member.name} keeps its results, but sat out: {cause}.")
                else:
                    self.warnings += [] if entrant.is_certain else _doubts(member, entrant)
                    self._seat(number, entrant)

    def _add(self, entrant: Entrant, seated: dict[int, Entrant]) -> int:
        if len(self.members) >= MAX_MEMBERS:
            raise KozyriError(f"a league has room for {MAX_MEMBERS} agents")
        names = [member.name for member in self.members]
        *_, label = distinct([*names, entrant.name])
        if label != entrant.name and names.index(entrant.name) not in seated:
            self.warnings.append(f"{entrant.name} has changed, and enters anew as {label}.")
        twins = [names[n] for n, other in seated.items() if other.identity == entrant.identity]
        if twins and entrant.identity.startswith(BY_MOVES):
            self.warnings.append(f"{label} made the same moves as {twins[0]} in the trial games.")
        self.members.append(Member(label, entrant.content, *self._kept(entrant)))
        return len(names)

    def _seat(self, number: int, entrant: Entrant) -> None:
        member = self.members[number]
        content = entrant.content if entrant.has_name_of(member) else member.content
        self.members[number] = member._replace(
            content=content, identity=entrant.identity, failed=False
        )
        self.specs[number], self.agents[number] = entrant.spec, entrant.agent
        self.warnings += filter(None, [caveat(member.name, entrant.identity)])

    def _kept(self, entrant: Entrant) -> tuple[str | None, bytes | None]:
        inner = entrant.inner
        network = getattr(inner, "network", None) if isinstance(inner, Agent) else None
        # A checkpoint has no hooks, and declares no identity.
        if network is None or network.hooks() or declared_identity(entrant.agent):
            return os.fspath(entrant.spec) if is_spec(entrant.spec) else None, None

        search = f"search:{inner.budget}" if isinstance(inner, SearchAgent) else None
        return search, pack_checkpoint(network, self.rules, 0)

    def _stored_spec(self, member: Member, file: Path) -> str:
        if member.failed:
            raise KozyriError("it failed when it last played; name it again, or --remove it")
        if member.checkpoint is not None:
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(member.checkpoint)
            search = re.fullmatch(r"search:\d+", member.spec or "")
            return f"{search[0]}:{file}" if search else str(file)
        if member.spec is None:
            raise KozyriError("it is a Python object, and must be given again")
        if not (_OURS.fullmatch(member.spec.lower()) or self.trust_code):
            raise KozyriError(f"name it again, or pass --trust-code to load {member.spec}")
        return member.spec


def _doubts(member: Member, entrant: Entrant) -> list[str]:
    """Said once, when a user's agent is taken for a member on less than full evidence."""
    if member.identity is None:
        why = "an earlier release entered it with the same code and attributes"
    elif member.content != entrant.content:
        why = "it has other code or attributes, but made the same moves in the trial games"
    else:
        return []
    return [f"{member.name} keeps its results: {why}. {_IF_ANOTHER}"]
