"""The standard benchmark: fixed games against the levels, and a rating on their scale."""

from .card import FILES, Card
from .playing import bench
from .scale import Rating, rate

__all__ = ["FILES", "Card", "Rating", "bench", "rate"]
