"""A leaderboard that lasts: its file, its members, their matches and their ratings."""

from .leaderboard import FILES, Leaderboard
from .season import league

__all__ = ["FILES", "Leaderboard", "league"]
