"""Learning algorithms, and what they share: the pool of opponents, the team, saving."""

import importlib
from collections.abc import Mapping

from ...agents.base import Agent
from ..config import LEARNERS, Config
from .base import EVALUATION_STREAM, Learner
from .saving import capture, restore
from .team import Team, join_team
from .version_1 import from_version_1

__all__ = [
    "EVALUATION_STREAM",
    "Learner",
    "Team",
    "build_learner",
    "capture",
    "from_version_1",
    "join_team",
    "restore",
]


def build_learner(config: Config, team: Team, opponents: Mapping[str, Agent]) -> Learner:
    """`opponents` has an agent for each spec in the config's pool."""
    module, _, name = LEARNERS[config.algorithm].partition(":")
    kind: type[Learner] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return kind(config, team, opponents)
