"""Metrics that do not come from the learning algorithm."""

import time

import numpy as np
import psutil

from ..engine.state import DRAW, UNFINISHED
from .learners import Trainer
from .run import CPU_SECONDS


class Meter:
    """Reports on this process and on the games that it has ended since the last reading."""

    def __init__(self, trainer: Trainer, cpu_seconds: float) -> None:
        """`cpu_seconds` is what the run had used when it was saved."""
        self._trainer, self._cpu = trainer, cpu_seconds - time.process_time() * trainer.team.size
        self._last = self._counters()

    def _counters(self) -> dict[str, float]:
        seating = self._trainer.practice.seating
        outcomes = np.sum(seating["outcomes"], axis=0)
        return {
            "time": time.monotonic(),
            "moves": self._trainer.moves,
            "games": int(outcomes.sum()),
            "games/draw_rate": int(outcomes[DRAW]),
            "games/unfinished_rate": int(outcomes[UNFINISHED]),
            "games/length": int(seating["lengths"].sum()),
        }

    def read(self) -> dict[str, float]:
        now = self._counters()
        new = {name: count - self._last[name] for name, count in now.items()}
        self._last = now
        return {
            **{key: new[key] / new["games"] for key in new if "/" in key and new["games"]},
            "process/moves_per_second": new["moves"] / max(new["time"], 1e-9),
            CPU_SECONDS: self._cpu + time.process_time() * self._trainer.team.size,
            "process/memory_mb": psutil.Process().memory_info().rss / 1e6,
        }
