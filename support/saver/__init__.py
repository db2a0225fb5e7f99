"""Saving the state of users' objects as bytes, and putting it back, with no pickle."""

from .nodes import Saver, UnsavableError

__all__ = ["Saver", "UnsavableError"]
