"""The one source of figures for hints, reviews and exercises."""

import functools
import threading
from collections.abc import Iterable

import numpy as np

from ..agents.search import SearchAgent
from ..analysis.review import Appraisal, Option
from ..engine.state import Array

_REMEMBERED = 8192  # positions, which is more than the longest game has


class Analyst:
    def __init__(self, agent: SearchAgent, caveat: str) -> None:
        self.caveat = caveat
        self._agent, self._lock = agent, threading.Lock()
        self._appraisal = functools.lru_cache(_REMEMBERED)(self._appraise)

    def options(
        self, seen: dict[str, Array], moves: Iterable[str], candidates: bool = False
    ) -> list[Option]:
        """Search's choice for a mover, then `moves`, and its other `candidates` if asked."""
        with self._lock:
            found = self._appraisal(seen["observation"].tobytes(), seen["action_mask"].tobytes())
            return found.options([*moves, *found.candidates * candidates])

    def _appraise(self, observation: bytes, mask: bytes) -> Appraisal:
        seen = np.frombuffer(observation, np.float32), np.frombuffer(mask, np.int8)
        return Appraisal(self._agent, *(array.copy() for array in seen))
