"""The learner in one seat against agents: what the Gymnasium and SB3 adapters share."""

from typing import Any

import numpy as np

from ..agents.specs import build_agent
from ..engine.cards import ACTIONS
from ..engine.deal import parse_deck
from ..engine.errors import KozyriError, whole
from ..engine.jit import jit, jit_allocating
from ..engine.legality import checked_actions, legal_sets
from ..engine.observation import new_buffers, observe, observe_movers, write_mask
from ..engine.position import Position
from ..engine.rules import Rules
from ..engine.state import Array, derive_seed
from .tables import LEARNER, RANDOM_SEAT, Tables


def solo_tables(rules: Rules, games: int, opponents: Any, seat: int | None) -> Tables:
    """`opponents` is one agent for all other seats, or a list, clockwise from the learner."""
    specs = list(opponents) if isinstance(opponents, list | tuple) else [opponents]
    others = rules.players - 1
    if len(specs) not in (1, others):
        raise KozyriError(f"opponents must be one agent or a list of {others}, not of {len(specs)}")
    lineup = [LEARNER, *(index % len(specs) for index in range(others))]
    return Tables(
        rules,
        [build_agent(spec, rules) for spec in specs],
        np.tile(lineup, (whole("num_envs", games, 1), 1)),
        RANDOM_SEAT if seat is None else whole("seat", seat, 0, others),
    )


class Solo:
    """Checks the learner's actions, and hands out fresh arrays, which RL libraries keep."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.started = False

    def reset(self, seed: int, options: dict[str, Any] | None = None) -> None:
        """Deal every game, and seed the opponents from the same seed."""
        rules = self.tables.rules
        deck, dealer = ((options or {}).get(key) for key in ("deck", "dealer"))
        deck = None if deck is None else parse_deck(deck, rules)
        dealer = None if dealer is None else whole("dealer", dealer, 0, rules.players - 1)
        for index, opponent in enumerate(self.tables.opponents):
            opponent.reseed(derive_seed(whole("seed", seed), index))
        self.tables.reset(seed, deck, dealer)
        if deck is not None and self.tables.seating["empty_deals"].any():
            raise KozyriError("the game from this deck ended before the learner's first move")
        self.started = True

    def step(self, actions: Any) -> tuple[Array, Array]:
        """The learner's reward in each game, and whether it is settled."""
        tables = self._live()
        tables.step(checked_actions(tables.states, legal_sets(tables.states), actions))
        return tables.rewards[tables.rows, tables.seating["last_seat"]], tables.done.copy()

    def observe(self) -> tuple[Array, Array]:
        tables = self._live()
        observations, masks = new_buffers(tables.rules, len(tables.rows))
        observe_movers(tables.states, tables.rows, observations, masks)
        return observations, masks

    def masks(self) -> Array:
        return _masks(self._live().states)

    def last_observation(self, row: int) -> Array:
        """What the learner saw at the end of the game that just ended in `row`."""
        observation = new_buffers(self.tables.rules, 1)[0][0]
        _observe(self.tables.finished, row, self.tables.seating["last_seat"][row], observation)
        return observation  # type: ignore[no-any-return]

    def position(self, row: int, ended: bool = False) -> Position:
        """The learner's view of the game in `row`, or of the one that just ended there."""
        tables = self._live()
        states, seat = (tables.finished, "last_seat") if ended else (tables.states, "seat")
        return Position.of(tables.rules, states[row], int(tables.seating[seat][row]))

    def _live(self) -> Tables:
        if not self.started:
            raise KozyriError("there is no game yet; call reset() first")
        return self.tables


@jit
def _observe(states: Array, row: int, seat: int, observation: Array) -> None:
    observe(states[row], seat, observation)


@jit_allocating
def _masks(states: Array) -> Array:
    masks = np.empty((len(states), ACTIONS), np.bool_)
    for row in range(len(states)):
        write_mask(states[row], states[row].mover, masks[row])
    return masks
