"""Sampling *worlds*: full states that fit an observation. The observer is always seat 0."""

from typing import NamedTuple

import numpy as np

from ...engine.bits import read_mask
from ...engine.keys import mix, view_key
from ...engine.moves import legal_actions
from ...engine.rules import Rules
from ...engine.state import Array, blank_state
from ...engine.view import deal_unseen, deduce, is_consistent, read_view
from ...support.errors import KozyriError
from ...support.jit import jit


class Knowledge(NamedTuple):
    """What the movers of several games know. It comes from observations, so it has no secrets."""

    views: Array  # (games,) states in which rivals hold only their known cards
    sizes: Array  # (games, players): of the hands
    unseen: Array  # (games,) sets of cards

    @classmethod
    def of(cls, rules: Rules, observations: Array, masks: Array) -> "Knowledge":
        games = len(masks)
        known = cls(
            np.repeat(blank_state(rules), games),
            np.zeros((games, rules.players), np.int64),
            np.zeros(games, np.int64),
        )
        if not _read(observations, masks, *known):
            raise KozyriError(f"this is not the mover's observation in {rules}")
        return known

    def settle(self, seed: int) -> Array:
        """Place the cards that can be deduced, and seed each game by `seed` and its position.

        Returns which games hide nothing.
        """
        _settle(*self, seed)
        return self.unseen == 0  # type: ignore[no-any-return]

    def select(self, games: Array) -> "Knowledge":
        return Knowledge(*(column[games] for column in self))

    def worlds(self, games: Array, numbers: Array) -> Array:
        """Deal the unseen cards uniformly, for each of `games` (worlds,). Returns the states.

        A game's world is fixed by its entry in `numbers` (worlds,), so it can be dealt again.
        """
        states: Array = self.views[games]
        _deal(states, self.sizes, self.unseen, games, numbers)
        return states


@jit
def _read(observations: Array, masks: Array, views: Array, sizes: Array, unseen: Array) -> bool:
    for game in range(len(views)):
        view = views[game]
        unseen[game] = read_view(observations[game], view, sizes[game])
        if not is_consistent(view, sizes[game], unseen[game]) or view.mover:
            return False
        if legal_actions(view) != read_mask(masks[game]):
            return False
    return True


@jit
def _settle(views: Array, sizes: Array, unseen: Array, seed: int) -> None:
    for game in range(len(views)):
        view = views[game]
        view.random = mix(mix(view_key(view, 0), view.moves), seed)
        unseen[game] = deduce(view, sizes[game], unseen[game])


@jit
def _deal(states: Array, sizes: Array, unseen: Array, games: Array, numbers: Array) -> None:
    for row, game in enumerate(games):
        state = states[row]
        state.random = mix(state.random, numbers[row])
        deal_unseen(state, sizes[game], unseen[game])
