"""Credit for each seat."""

import numpy as np

from ...engine.state import Array
from ...support.jit import jit_allocating


@jit_allocating
def seat_returns(
    movers: Array, values: Array, rewards: Array, done: Array, beyond: Array, gae_lambda: float
) -> Array:
    """The λ-return of every seat after every move: (steps, games, players).

    A seat's trajectory is its own decisions alone, however many moves of others lie between
    them, and it ends in that seat's reward, whoever made the last move. There is no discount: it
    would pay a losing seat to stall. A move's advantage is its mover's return less its value.

    movers, values, done: (steps, games); `values` is the mover's estimate of its own reward.
    rewards: (steps, games, players), paid just after the move.
    beyond: (games, players), each seat's value in the position that follows the batch.
    """
    returns = np.empty_like(rewards)
    ahead = beyond.copy()
    steps, games, players = rewards.shape
    for step in range(steps - 1, -1, -1):
        for game in range(games):
            for seat in range(players):
                if done[step, game]:
                    ahead[game, seat] = 0
                ahead[game, seat] += rewards[step, game, seat]
                returns[step, game, seat] = ahead[game, seat]
            mover = movers[step, game]
            ahead[game, mover] += (1 - gae_lambda) * (values[step, game] - ahead[game, mover])
    return returns
