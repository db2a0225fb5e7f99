"""Agents that look ahead."""

from .ismcts import IsmctsAgent

__all__ = ["IsmctsAgent"]
