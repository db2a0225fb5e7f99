"""The learner in one seat against agents: what the Gymnasium and SB3 adapters share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..agents.loading import build_agent
from ..engine.cards import ACTIONS
from ..engine.deal import parse_deck
from ..engine.legality import as_actions, checked_actions, from_slots, legal_sets
from ..engine.observation import new_buffers, observe, observe_movers, write_mask
from ..engine.position import Position
from ..engine.rules import Rules
from ..engine.state import Array, derive_seed
from ..nn.encodings import as_encoding, encode_batch, sizes
from ..nn.encodings.fields import CARD_ENCODINGS, LARGEST_INPUT
from ..runner.practice import LEARNER, NO_MOVE, RANDOM_SEAT, Deal, Practice
from ..runner.runner import MAX_SERIES
from ..support.arguments import as_count, whole
from ..support.errors import KozyriError
from ..support.jit import jit
from .spaces import checked_size, observation_box

Options = dict[str, Any] | None


def seated(
    rules: Rules,
    games: object,
    opponents: Any,
    seat: int | None,
    series: int,
    trust_code: bool,
    is_reset: bool = False,
) -> Practice:
    """Seat a learner and its `opponents`: one agent, or a list clockwise from the learner."""
    specs = list(opponents) if isinstance(opponents, list | tuple) else [opponents]
    others = rules.players - 1
    if len(specs) not in (1, others):
        raise KozyriError(f"opponents must be one agent or a list of {others}, not of {len(specs)}")
    lineup = [LEARNER, *(index % len(specs) for index in range(others))]
    return Practice(
        rules,
        [build_agent(spec, rules, trust_code=trust_code) for spec in specs],
        np.tile(lineup, (checked_size(games, rules.players, copies=3), 1)),
        RANDOM_SEAT if seat is None else whole("seat", seat, 0, others),
        is_saved=False,
        is_reset=is_reset,
        series=as_count("series", series, 1, MAX_SERIES),
    )


class Solo:
    """Checks the learner's actions, and hands out fresh arrays, which RL libraries keep.

    Under an encoding other than `raw`, masks and actions are in that encoding's order.
    """

    def __init__(self, games: Practice, encoding: str = "raw") -> None:
        self.games, self.rules, self.started = games, games.rules, False
        self.encoding = as_encoding(encoding)
        self._shown: tuple[Array, Array, Array] | None = None  # inputs, masks, action in each slot

    @property
    def space(self) -> spaces.Box:
        """Its label is saved with an SB3 model, which is then loaded at the same table."""
        box = observation_box(self.rules.players)
        if self.encoding in CARD_ENCODINGS:
            size, _ = sizes(self.encoding, self.rules.players)
            box = spaces.Box(0.0, LARGEST_INPUT, (size,), np.float32)
        vars(box)["kozyri"] = {**self.rules.to_dict(), "encoding": self.encoding}
        return box

    def reset(
        self, seed: int | Sequence[int], options: Sequence[Options] = (), rows: Array | None = None
    ) -> None:
        """Deal the games in `rows`, or all. A reset of all seeds the opponents too."""
        games, deals = self.games, [self._deal(each or {}) for each in options]
        listed = isinstance(seed, Sequence) and not isinstance(seed, str)
        seeds = [as_count("seed", each) for each in (seed if listed else [seed])]  # type: ignore[union-attr]
        if rows is None:
            for row in games.rows.tolist():
                games.dismiss(row)
            for index, opponent in enumerate(games.agents):
                opponent.reseed(derive_seed(seeds[0], index))
        else:
            self._live()
        self._shown = None
        games.reset(seeds if listed else seeds[0], deals, rows)
        skipped = games.seating["empty_deals"][games.rows if rows is None else rows]
        if any(deck is not None and n for (deck, _), n in zip(deals, skipped, strict=False)):
            raise KozyriError("the game from this deck ended before the learner's first move")
        self.started = True

    def step(self, actions: Any, resting: Array | None = None) -> tuple[Array, Array]:
        """Play `actions` (games,), except where `resting` is set, and let the opponents answer.

        Returns the learner's reward in each game, and whether its episode has ended, both (games,).
        """
        games = self._live()
        legal = legal_sets(games.states)
        if self.encoding != "raw":
            actions = from_slots(actions, self._show()[2])
        if resting is not None:
            actions = np.where(resting, 0, as_actions(actions, len(legal)))
            legal[resting] = 1
        actions = checked_actions(games.states, legal, actions)
        self._shown = None
        games.step(actions if resting is None else np.where(resting, NO_MOVE, actions))
        return games.rewards[games.rows, games.seating["last_seat"]], games.done.copy()

    def observe(self) -> tuple[Array, Array]:
        """The learner's inputs (games, size) and masks (games, 37), in new arrays."""
        if self.encoding != "raw":
            inputs, masks, _ = self._show()
            return inputs.copy(), masks.astype(np.int8)
        games = self._live()
        observations, masks = new_buffers(self.rules, len(games.rows))
        observe_movers(games.states, games.rows, observations, masks)
        return observations, masks

    def progress(self, ended: Array | bool) -> dict[str, Array]:
        """The part of `info` that tells of a series, as (games,). Single games have none."""
        games = self.games
        if games.series == 1:
            return {}
        return {"games_played": np.where(ended, games.series, games.seating["games_played"])}

    def masks(self) -> Array:
        return _masks(self._live().states) if self.encoding == "raw" else self._show()[1].copy()

    def last_observation(self, row: int) -> Array:
        """What the learner saw at the end of the game that just ended in `row`."""
        observations, masks = new_buffers(self.rules, 1)
        _observe(self.games.finished, row, self.games.seating["last_seat"][row], observations[0])
        if self.encoding != "raw":
            observations = encode_batch(self.encoding, self.rules, observations, masks).inputs
        return observations[0]  # type: ignore[no-any-return]

    def position(self, row: int, ended: bool = False) -> Position:
        """The learner's view of the game in `row`, or of the one that just ended there."""
        games = self._live()
        states, seat = (games.finished, "last_seat") if ended else (games.states, "seat")
        return Position.of(self.rules, states[row], int(games.seating[seat][row]))

    def _show(self) -> tuple[Array, Array, Array]:
        if self._shown is None:
            view = encode_batch(self.encoding, self.rules, *self._live().observe())
            self._shown = view.inputs, view.legal, view.actions
        return self._shown

    def _deal(self, options: dict[str, Any]) -> Deal:
        deck, dealer = options.get("deck"), options.get("dealer")
        return (
            None if deck is None else parse_deck(deck, self.rules),
            None if dealer is None else whole("dealer", dealer, 0, self.rules.players - 1),
        )

    def _live(self) -> Practice:
        if not self.started:
            raise KozyriError("there is no game yet; call reset() first")
        return self.games


@jit
def _observe(states: Array, row: int, seat: int, observation: Array) -> None:
    observe(states[row], seat, observation)


@jit
def _masks(states: Array) -> Array:
    masks = np.empty((len(states), ACTIONS), np.bool_)
    for row in range(len(states)):
        write_mask(states[row], states[row].mover, masks[row])
    return masks
