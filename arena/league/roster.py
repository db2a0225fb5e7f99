"""Who is in the league, and who of them can play in this call.

Networks are kept in the file, so they play on when their run folder has changed or gone. A user's
own agent is not, and runs only if it is named again or its stored spec is trusted.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...agents.base import Agent
from ...agents.identity import BY_MOVES, caveat, declared_identity
from ...agents.networks import pack_checkpoint
from ...agents.search import SearchAgent
from ...agents.specs import is_spec
from ...engine.rules import Rules
from ...runner import Calls, OutOfCalls
from ...support.errors import KozyriError
from ..ranking import distinct
from .entrants import Entrant, first_name, likeliest
from .store import Member

MAX_MEMBERS = 500
_OURS = re.compile(r"random|greedy|counter|solver|ismcts(:\d[\w,.]*)?|level:\d+")
_IF_ANOTHER = "If it is another agent, give it an attribute `identity`, or --remove the old entry."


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
