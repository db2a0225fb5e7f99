"""The cost of the arena, of datasets, of search and of starting up."""

import os
import resource
import subprocess
import sys
import tempfile
import time

from timing import rate


def first_move() -> float:
    start = time.perf_counter()
    import kozyri

    env = kozyri.env("kryt")
    env.reset(seed=0)
    env.step(env.last()[0]["action_mask"].argmax())
    return time.perf_counter() - start


def one_move(busy: bool) -> list[float]:
    """Microseconds for `act` of `counter` and of `champion`, where there is a choice.

    With `busy`, another process spins meanwhile. Torch is loaded, with its default threads.
    """
    os.environ.pop("OMP_NUM_THREADS", None)
    import torch  # noqa: F401

    import kozyri

    agents = [kozyri.load_agent(spec, seed=0) for spec in ("counter", "champion")]
    game, seen = kozyri.Game("kryt", seed=0), []
    while len(seen) < 1000:
        game = game.next_game() if game.over else game
        seen += [game.observe()] * (len(game.legal_moves) > 1)
        game.play(agents[1].act(game.observe()))

    command = [sys.executable, "-c", f"while {busy}: pass"]
    with subprocess.Popen(command) as other:
        try:
            return [1e6 / rate(lambda a=a: len([*map(a.act, seen)]), 0.7) for a in agents]
        finally:
            other.kill()


def arena(specs: list[str], games: int) -> tuple[float, float]:
    """Seconds for this many games of two-player `kryt` after start-up, and peak memory in MB."""
    import kozyri

    kozyri.rank(specs, "kryt", 2, deals=50)
    start = time.perf_counter()
    kozyri.rank(specs, "kryt", 2, deals=games // 2)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def dataset(moves: int) -> tuple[int, float, float, float]:
    """For a file of about so many moves: their number, seconds, and MB of memory and of disk."""
    import kozyri

    with tempfile.TemporaryDirectory() as folder:
        options = {"agents": ["greedy", "counter"], "out": f"{folder}/games.parquet"}
        games = moves * 500 // kozyri.collect(games=500, **options).moves
        start, result = time.perf_counter(), kozyri.collect(games=games, **options)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        return result.moves, time.perf_counter() - start, memory, result.path.stat().st_size / 1e6


def search_ms(name: str) -> float:
    """Milliseconds for each move at which `ismcts:1000` has a choice, in games against itself."""
    import kozyri

    agent, game = kozyri.load_agent("ismcts", name, seed=0), kozyri.Game(name, seed=0)

    def play() -> int:
        nonlocal game
        game, choices = game.next_game(), 0
        while not game.over:
            observation = game.observe()
            choices += int(observation["action_mask"].sum() > 1)
            game.play(agent.act(observation))
        return choices

    return 1000 / rate(play, 2)
