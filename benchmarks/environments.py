"""Moves a second of each environment, and its observation size.

Every move produces an observation and a mask, and plays a uniformly random legal action. Picking
that action is timed too.
"""

import random
import time
from typing import Any

import numpy as np
from timing import rate

Result = tuple[float, int]


def random_game(env: Any) -> int:
    env.reset()
    moves = 0
    for _ in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.step(None)
        else:
            legal = observation["action_mask"].nonzero()[0]
            env.step(int(legal[int(random.random() * len(legal))]))
            moves += 1
    return moves


def _aec(env: Any) -> Result:
    env.reset(seed=0)
    size = env.last()[0]["observation"].size
    return rate(lambda: random_game(env)), size


def kozyri_aec(game: str) -> Result:
    import kozyri

    return _aec(kozyri.env(game))


def pettingzoo_classic(name: str) -> Result:
    import pettingzoo

    return _aec(pettingzoo.make("aec", name))


def stepping(game: str, rounds: int) -> tuple[list[float], list[float]]:
    """The rates of `GameBatch` and of `batch_env`, in turns, on the same moves of 1,024 games.

    Both give all five arrays after each step, and no game ends within the moves.
    """
    import kozyri

    batch, first = kozyri.batch_env(game), kozyri.GameBatch.deal(game, seed=0)
    games, draws, script = first[:], np.random.default_rng(0), []
    while not games.done.any() and len(script) < 100:
        script.append((games.action_mask * (1 + draws.random((len(games), 37)))).argmax(axis=1))
        games.step(script[-1])

    def step(actions: Any) -> Any:
        games.step(actions)
        return games.observation, games.action_mask, games.seat, games.rewards, games.done

    rates: tuple[list[float], list[float]] = [], []
    for _ in range(rounds):
        games, held = first[:], [batch.reset(seed=0)]
        for found, work in zip(rates, (step, batch.step), strict=True):
            start = time.process_time()
            for actions in script:
                held[0] = work(actions)  # As in the usual loop, the last step is held meanwhile.
            found.append(len(script) * len(games) / (time.process_time() - start))
    return rates[0][1:], rates[1][1:]


def kozyri_batch(game: str, games: int, threads: int = 1, timed_choice: bool = True) -> Result:
    """Without `timed_choice`, the actions are recorded first, and only their replay is timed."""
    import numba

    import kozyri

    @numba.njit
    def choose(masks: Any, draws: Any, actions: Any) -> None:
        legal = np.empty(masks.shape[1] + 1, np.int64)
        for row in range(len(masks)):
            count = 0
            for action in range(masks.shape[1]):
                legal[count] = action
                count += masks[row, action]
            actions[row] = legal[int(draws[row] * count)]

    batch = kozyri.batch_env(game, num_envs=games, seed=0, threads=threads)
    step, draws, script = batch.reset(), np.random.default_rng(0), np.empty((60, games), np.int64)

    def play() -> int:
        for actions in script:
            choose(step.action_mask, draws.random(games), actions)
            batch.step(actions)
        return script.size

    def replay() -> int:
        batch.reset(seed=0)
        for actions in script:
            batch.step(actions)
        return script.size

    play()
    return rate(play if timed_choice else replay), step.observation.shape[1]


def open_spiel(name: str) -> Result:
    import pyspiel

    rules = pyspiel.load_game(name)

    def game() -> int:
        state, moves = rules.new_initial_state(), 0
        while not state.is_terminal():
            if not state.is_chance_node():
                state.observation_tensor()
                state.legal_actions_mask()
                moves += 1
            state.apply_action(random.choice(state.legal_actions()))
        return moves

    return rate(game), rules.observation_tensor_size()


def rlcard_game(name: str) -> Result:
    import rlcard

    env = rlcard.make(name)

    def game() -> int:
        state, moves = env.reset()[0], 0
        while not env.is_over():
            state = env.step(random.choice(list(state["legal_actions"])))[0]
            moves += 1
        return moves

    return rate(game), env.reset()[0]["obs"].size


def pgx_game(name: str, games: int) -> Result:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    advance = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def move(state: Any, key: Any) -> Any:
        key, choice, chance = jax.random.split(key, 3)
        actions = jax.random.categorical(choice, jax.numpy.log(state.legal_action_mask))
        return advance(state, actions, jax.random.split(chance, games)), key

    key = jax.random.PRNGKey(0)
    carried = jax.jit(jax.vmap(env.init))(jax.random.split(key, games)), key

    def play() -> int:
        nonlocal carried
        for _ in range(20):
            carried = move(*carried)
        jax.block_until_ready(carried)
        return 20 * games

    return rate(play), int(np.prod(env.observation_shape))
