"""How a league's time grows with its deals, and what calls side by side save it and `collect`."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from typing import Any

from timing import ratio, spread

import kozyri

_CALL_SECONDS = 0.05


class First:
    def __init__(self, name: str) -> None:
        self.identity = name

    def act(self, observation: dict[str, Any]) -> int:
        return int(observation["action_mask"].argmax())


class Slow(First):
    def act(self, observation: dict[str, Any]) -> int:
        time.sleep(_CALL_SECONDS)
        return super().act(observation)


def league_seconds(deals: int) -> float:
    """Games of two moves, so that the league's own work shows."""
    start = time.process_time()
    kozyri.league(tempfile.mkdtemp(dir="."), [First("a"), First("b")], deals=deals, max_moves=2)
    return time.process_time() - start


def calls_a_second(job: Callable[..., Any], **options: Any) -> float:
    start = time.perf_counter()
    (usage,) = job([Slow("slow"), "greedy"], max_moves=60, **options).usage.values()
    return float(usage.calls / (time.perf_counter() - start))


def main() -> None:
    league_seconds(1)
    small, large = ([league_seconds(deals) for _ in range(3)] for deals in (500, 5000))
    print(f"league, CPU seconds: {spread(small, '.2f')} for 500 deals")
    print(f"league, CPU seconds: {spread(large, '.2f')} for 5,000 deals")

    def league(agents: list[Any], size: int, **options: Any) -> Any:
        return kozyri.league(tempfile.mkdtemp(dir="."), agents, deals=size, **options)

    def collect(agents: list[Any], size: int, **options: Any) -> Any:
        return kozyri.collect(agents, games=4 * size, out="games.parquet", **options)

    kozyri.collect([First("a"), "greedy"], games=1, out="games.parquet", concurrency=2)
    for job in (league, collect):
        together = calls_a_second(job, size=24, concurrency=16)
        ratio(f"{job.__name__}, 16 calls at once", [together], [calls_a_second(job, size=1)], 12)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
