"""Players that follow a fixed recipe, and the exact solver."""

from .counter import CounterAgent
from .simple import GreedyAgent, RandomAgent, cheapest
from .solver import SolverAgent

__all__ = ["CounterAgent", "GreedyAgent", "RandomAgent", "SolverAgent", "cheapest"]
