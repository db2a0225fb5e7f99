"""Agents as their specs, to be built once in each worker process."""

import threading
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..engine.rules import Rules
from ..support.imports import handed_in

_worker = threading.local()  # holds the agents of the cast that a worker last needed


class Cast(NamedTuple):
    rules: Rules
    specs: Mapping[int, Any]
    trust_code: bool
    classes: dict[str, Any]  # of networks, that a worker cannot import, such as a notebook's
    token: uuid.UUID

    @classmethod
    def of(
        cls, rules: Rules, specs: Mapping[int, Any], agents: Mapping[int, Agent], trust_code: bool
    ) -> Self:
        names = {
            agent.network.architecture.network
            for agent in agents.values()
            if hasattr(agent, "network")
        }
        classes = {name: handed_in[name] for name in names & handed_in.keys()}
        return cls(rules, specs, trust_code, classes, uuid.uuid4())

    def agents(self) -> dict[int, Agent]:
        if getattr(_worker, "token", None) != self.token:
            handed_in.update(self.classes)
            _worker.agents = {
                key: build_agent(spec, self.rules, 0, self.trust_code)
                for key, spec in self.specs.items()
            }
            _worker.token = self.token
        return _worker.agents  # type: ignore[no-any-return]
