"""Many games in which a learner holds some seats and agents play the rest.

The trainer and the Gymnasium and SB3 adapters all stand on this.
"""

from collections.abc import Sequence

import numpy as np

from ..agents.base import Agent
from ..engine.bits import count, has, lowest
from ..engine.deal import deal_exact, redeal
from ..engine.errors import KozyriError
from ..engine.jit import jit
from ..engine.moves import legal_actions, play, reward
from ..engine.observation import new_buffers, observe_movers
from ..engine.rules import Rules
from ..engine.state import OUTCOMES, OVER, Array, Seed, State, new_states, random_below

LEARNER = -1  # in a line-up, in place of an opponent's index
RANDOM_SEAT = -1
_NO_MOVE = -1
_MAX_EMPTY_DEALS = 1000

# One row for each table. The `last_` fields describe the game that ended most recently.
# A run's resume state stores these bytes, so a change here needs a migration there.
SEATING = np.dtype(
    [
        ("learners", np.int64),  # set: the seats of the learner
        ("seat", np.int64),  # where the line-up starts
        ("fixed_seat", np.int64),
        ("decisions", np.int64),  # of the learner, in this game
        ("empty_deals", np.int64),  # in a row, that ended before the learner could move
        ("moves", np.int64),  # in all games at this table
        ("outcomes", np.int64, len(OUTCOMES)),  # how many games were left in each way
        ("lengths", np.int64),  # of those games
        ("last_seat", np.int64),
        ("last_decisions", np.int64),
        ("done", np.bool_),
    ],
    align=True,
)


class Tables:
    """Games that wait for the learner, and are dealt again once its rewards are settled.

    `lineups` (games, players) says who plays each seat, clockwise from a seat that is drawn for
    every deal unless `seat` fixes it. A deal that ends before the learner's first move is not
    shown: it has nothing to teach. With `skip_forced`, nobody is asked for an only move.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[Agent],
        lineups: Array,
        seat: int = RANDOM_SEAT,
        skip_forced: bool = False,
    ) -> None:
        self.rules, self.opponents, self.skip_forced = rules, list(opponents), skip_forced
        self.lineups = np.ascontiguousarray(lineups, np.int64)
        self.rows = np.arange(len(lineups))
        self.states = new_states(rules, len(lineups))
        self.finished = self.states.copy()  # the last position of each table's last game
        self.seating = np.zeros(len(lineups), SEATING)
        self.seating["fixed_seat"] = seat
        self.rewards = np.zeros((len(lineups), rules.players), np.float32)
        self._waiting_for = np.zeros(len(lineups), np.int64)
        self._buffers = new_buffers(rules, len(lineups))

    @property
    def done(self) -> Array:
        """Which games ended in the last step. Their `rewards`, by seat, are in place."""
        return self.seating["done"]

    def reset(self, seed: Seed, deck: Array | None = None, dealer: int | None = None) -> None:
        """Deal every game. `deck` and `dealer` apply to this deal alone."""
        self.states = new_states(self.rules, len(self.rows), seed)
        self.seating["empty_deals"] = 0
        usual_dealer = self.states["dealer"].copy()
        if dealer is not None:
            self.states["dealer"] = dealer
        _start_all(self.states, self.seating, self.lineups)
        if deck is not None:
            deal_exact(self.states, np.tile(deck, (len(self.rows), 1)))
        self.states["dealer"] = usual_dealer
        self.step(np.full(len(self.rows), _NO_MOVE))

    def step(self, actions: Array) -> None:
        """Play the learner's legal actions, then the opponents until it is to move everywhere."""
        self.seating["done"] = False
        self.rewards[:] = 0
        self._advance(self.rows, actions)
        while self.opponents and (self._waiting_for != LEARNER).any():
            for index, opponent in enumerate(self.opponents):
                rows = np.flatnonzero(self._waiting_for == index)
                if len(rows):
                    self._advance(rows, opponent.choose(*self.observe(rows)))

    def observe(self, rows: Array | None = None) -> tuple[Array, Array]:
        """The movers' observations and masks, in arrays that the next call reuses."""
        rows = self.rows if rows is None else rows
        observations, masks = (buffer[: len(rows)] for buffer in self._buffers)
        observe_movers(self.states, rows, observations, masks)
        return observations, masks

    def _advance(self, rows: Array, actions: Array) -> None:
        games = self.states, self.finished, self.seating, self.lineups, self.rewards
        if not _advance(*games, self._waiting_for, rows, actions, self.skip_forced):
            raise KozyriError(
                f"with {self.rules}, {_MAX_EMPTY_DEALS} games in a row ended before the learner "
                "had a move to make; raise max_moves or choose another seat"
            )


@jit
def _start(state: State, seating: State, lineup: Array) -> None:
    redeal(state)
    drawn = seating.fixed_seat == RANDOM_SEAT
    seating.seat = random_below(state, state.players) if drawn else seating.fixed_seat
    seating.decisions = seating.learners = 0
    for offset in range(state.players):
        if lineup[offset] == LEARNER:
            seating.learners |= 1 << (seating.seat + offset) % state.players


@jit
def _start_all(states: Array, seatings: Array, lineups: Array) -> None:
    for row in range(len(states)):
        _start(states[row], seatings[row], lineups[row])


@jit
def _advance(
    states: Array,
    finished: Array,
    seatings: Array,
    lineups: Array,
    rewards: Array,
    waiting_for: Array,
    rows: Array,
    actions: Array,
    skip_forced: bool,
) -> bool:
    """Play each action, and go on to the next decision. False if the learner never gets one."""
    for index, row in enumerate(rows):
        state, seating = states[row], seatings[row]
        if actions[index] != _NO_MOVE:
            seating.decisions += has(seating.learners, state.mover)
            seating.moves += 1
            play(state, actions[index])
        while True:
            if state.phase == OVER or not state.holding & seating.learners:
                seating.empty_deals = 0 if seating.decisions else seating.empty_deals + 1
                if seating.empty_deals >= _MAX_EMPTY_DEALS:
                    return False
                if seating.decisions:
                    finished[row] = state
                    seating.done = True
                    seating.outcomes[state.outcome] += 1
                    seating.lengths += state.moves
                    seating.last_seat, seating.last_decisions = seating.seat, seating.decisions
                    for seat in range(state.players):
                        rewards[row, seat] = reward(state, seat)
                _start(state, seating, lineups[row])
            elif skip_forced and count(legal_actions(state)) == 1:
                seating.moves += 1
                play(state, lowest(legal_actions(state)))
            else:
                break
        waiting_for[row] = lineups[row, (state.mover - seating.seat) % state.players]
    return True
