"""Agents that look ahead. A sampler of worlds, an evaluator and the search are kept apart."""

from .agent import DEFAULT_BUDGET, SearchAgent, as_budget
from .findings import Analysis
from .ismcts import IsmctsAgent

__all__ = ["DEFAULT_BUDGET", "Analysis", "IsmctsAgent", "SearchAgent", "as_budget"]
