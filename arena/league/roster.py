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
from ...agents.identity import content_of
from ...agents.loading import build_agent
from ...agents.networks import pack_checkpoint
from ...agents.search import SearchAgent
from ...agents.specs import is_spec, pinned
from ...agents.user import UserAgent
from ...engine.rules import Rules
from ...support.errors import KozyriError, printable
from ..ranking import distinct
from .store import Member

MAX_MEMBERS = 500
_SCRIPTED = re.compile(r"random|greedy|counter|solver|ismcts(:[\w,.]+)?")


@dataclass
class Roster:
    rules: Rules
    trust_code: bool
    members: list[Member]
    specs: dict[int, Any] = field(default_factory=dict)  # by id, for those that can play
    agents: dict[int, Agent] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def enter(self, entrants: Sequence[tuple[str, Any]]) -> None:
        for name, given in entrants:
            agent = build_agent(spec := pinned(given), self.rules, 0, self.trust_code)
            contents, name = [member.content for member in self.members], printable(name)
            if (content := content_of(agent)) in contents:
                number = contents.index(content)
                if not self.members[number].name.startswith(name):
                    self.warnings.append(f"{name} is in the league as {self.members[number].name}.")
            elif (number := len(contents)) >= MAX_MEMBERS:
                raise KozyriError(f"a league has room for {MAX_MEMBERS} agents")
            else:
                *_, label = distinct([*(member.name for member in self.members), name])
                self.members.append(Member(label, content, *self._kept(agent, spec)))
                if label != name:
                    self.warnings.append(f"{name} has changed, and enters anew as {label}.")
            self.specs[number], self.agents[number] = spec, agent

    def call_up(self, folder: Path) -> None:
        """Build the members that were not named again. Their checkpoints are put in `folder`."""
        for number, member in enumerate(self.members):
            if number not in self.agents:
                try:
                    spec = self._stored_spec(member, folder / f"{number}.safetensors")
                    agent = build_agent(spec, self.rules, 0, self.trust_code)
                    if content_of(agent) != member.content:
                        raise KozyriError("it has changed since it entered")
                    self.specs[number], self.agents[number] = spec, agent
                except KozyriError as error:
                    cause = str(error).replace(str(folder / f"{number}.safetensors"), "it")
                    self.warnings.append(f"{member.name} keeps its results, but sat out: {cause}.")

    def _kept(self, agent: Agent, spec: Any) -> tuple[str | None, bytes | None]:
        inner = agent.inner if isinstance(agent, UserAgent) else agent
        network = getattr(inner, "network", None) if isinstance(inner, Agent) else None
        if network is None or network.hooks():  # a checkpoint has no hooks
            return os.fspath(spec) if is_spec(spec) else None, None

        search = f"search:{inner.budget}" if isinstance(inner, SearchAgent) else None
        return search, pack_checkpoint(network, self.rules, 0)

    def _stored_spec(self, member: Member, file: Path) -> str:
        if member.checkpoint is not None:
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(member.checkpoint)
            search = re.fullmatch(r"search:\d+", member.spec or "")
            return f"{search[0]}:{file}" if search else str(file)
        if member.spec is None:
            raise KozyriError("it is a Python object, and must be given again")
        if not (_SCRIPTED.fullmatch(member.spec.lower()) or self.trust_code):
            raise KozyriError(f"name it again, or pass --trust-code to load {member.spec}")
        return member.spec
