"""Learning algorithms, and the trainer that runs one: its games, its team, its saved state."""

from .checks import check_changed
from .context import EVALUATION_STREAM
from .kickstart import Kickstart
from .learner import Learner
from .ppo import Ppo
from .saving import capture, rehearse, restore
from .team import Team, join_team
from .trainer import Trainer

__all__ = [
    "EVALUATION_STREAM",
    "Kickstart",
    "Learner",
    "Ppo",
    "Team",
    "Trainer",
    "capture",
    "check_changed",
    "join_team",
    "rehearse",
    "restore",
]
