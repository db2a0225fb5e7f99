"""One loop that plays batches of games between seated agents, and its two ways to deal."""

from .loop import Runner
from .match import Match
from .practice import LEARNER, NO_MOVE, RANDOM_SEAT, Deal, Practice

__all__ = ["LEARNER", "NO_MOVE", "RANDOM_SEAT", "Deal", "Match", "Practice", "Runner"]
