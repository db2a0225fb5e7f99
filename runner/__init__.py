"""One loop that plays batches of games between seated agents, and its two ways to deal.

`Calls` plays the same matches game by game, for agents that are slow or paid for.
"""

from ..agents.calls import Usage
from .budget import OutOfCalls
from .calls import Calls
from .journal import JOURNAL
from .loop import Runner
from .match import Match, Seeds, run_all
from .practice import LEARNER, NO_MOVE, RANDOM_SEAT, Deal, Practice

__all__ = [
    "JOURNAL",
    "LEARNER",
    "NO_MOVE",
    "RANDOM_SEAT",
    "Calls",
    "Deal",
    "Match",
    "OutOfCalls",
    "Practice",
    "Runner",
    "Seeds",
    "Usage",
    "run_all",
]
