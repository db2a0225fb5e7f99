"""Many games in which a learner holds some seats and agents play the rest.

The trainer and the Gymnasium and SB3 adapters all stand on this.
"""

from collections.abc import Sequence

import numpy as np

from ..agents.base import Agent
from ..engine.bits import count, has, lowest
from ..engine.deal import deal_exact, redeal
from ..engine.moves import legal_actions, reward
from ..engine.observation import layout, observe_movers
from ..engine.rules import Rules
from ..engine.state import OUTCOMES, OVER, Array, Seed, State, blank_state, new_states, random_below
from ..support.errors import KozyriError
from ..support.jit import jit
from .runner import NOBODY, Runner, play_logged

LEARNER = NOBODY  # in a line-up, in place of an opponent's index
RANDOM_SEAT = -1
NO_MOVE = -1  # in place of an action: the game stays as it is
Deal = tuple[Array | None, int | None]  # an exact deck and a dealer, for one deal alone
_MAX_EMPTY_DEALS = 1000

# One row for each row of games. The `last_` fields describe the game that ended most recently.
SEATING = np.dtype(
    [
        ("learners", np.int64),  # set: the seats of the learner
        ("seat", np.int64),  # where the line-up starts
        ("fixed_seat", np.int64),
        ("decisions", np.int64),  # of the learner, in this game
        ("empty_deals", np.int64),  # in a row, that ended before the learner could move
        ("moves", np.int64),  # in all games of this row
        ("outcomes", np.int64, len(OUTCOMES)),  # how many games were left in each way
        ("lengths", np.int64),  # of those games
        ("last_seat", np.int64),
        ("last_decisions", np.int64),
        ("done", np.bool_),
    ],
    align=True,
)


class Practice(Runner):
    """Games that wait for the learner, and are dealt again once its rewards are settled.

    `lineups` (games, players) says who plays each seat, clockwise from a seat that is drawn for
    every deal unless `seat` fixes it. A deal that ends before the learner's first move is not
    shown: it has nothing to teach. With `skip_forced`, nobody is asked for an only move.

    With `tables`, one for each game, `rules` is the largest, and `lineups` may be wider than that.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[Agent],
        lineups: Array,
        seat: int = RANDOM_SEAT,
        skip_forced: bool = False,
        tables: Sequence[Rules] = (),
    ) -> None:
        self.tables = list(tables) or [rules] * len(lineups)
        self.blanks = np.repeat(blank_state(rules), len(lineups))
        for row, table in enumerate(tables):
            self.blanks[row] = blank_state(table)[0]
        self._sizes_differ = any(table.players != rules.players for table in tables)
        super().__init__(rules, opponents, self.blanks.copy())
        self.skip_forced = skip_forced
        self.lineups = np.ascontiguousarray(lineups, np.int64)
        self.finished = self.states.copy()  # the last position of each row's last game
        self.seating = np.zeros(len(lineups), SEATING)
        self.seating["fixed_seat"] = seat
        self.rewards = np.zeros(self.lineups.shape, np.float32)

    @property
    def done(self) -> Array:
        """Which games ended in the last step. Their `rewards`, by seat, are in place."""
        return self.seating["done"]

    def reset(
        self,
        seed: Seed | Sequence[int],
        deals: Sequence[Deal] = (),
        rows: Array | None = None,
    ) -> None:
        """Deal the games in `rows`, or all. `seed` may be a list, and `deals` is, one for each."""
        rows = self.rows if rows is None else rows
        if isinstance(seed, Sequence):
            seeded = np.concatenate([new_states(self.rules, 1, each) for each in seed])
        else:
            seeded = new_states(self.rules, len(self.rows), seed)[rows]
        self.states[rows] = self.blanks[rows]
        self.states["random"][rows] = seeded["random"]
        self.seating["empty_deals"][rows] = 0
        for row, (_, dealer) in zip(rows, deals, strict=False):
            self.states["dealer"][row] = self.blanks["dealer"][row] if dealer is None else dealer
        _start_rows(self.states, self.seating, self.lineups, rows)
        for row, (deck, _) in zip(rows, deals, strict=False):
            if deck is not None:
                deal_exact(self.states[row : row + 1], deck[None])
        self.states["dealer"] = self.blanks["dealer"]
        self.deals[rows] += 1
        self.step(np.full(len(self.rows), NO_MOVE))

    def step(self, actions: Array, rows: Array | None = None) -> None:
        """Play the learner's legal action in `rows`, or in all, then the opponents' replies."""
        self.seating["done"] = False
        self.rewards[:] = 0
        self.advance(self.rows if rows is None else rows, actions)
        self.ask_agents()

    def rules_of(self, row: int) -> Rules:
        return self.tables[row]

    def observe(self, rows: Array | None = None) -> tuple[Array, Array]:
        """As wide as the largest table among these games needs."""
        if not self._sizes_differ or rows is None:
            return super().observe(rows)
        size = layout(int(self.blanks["players"][rows].max(initial=2))).size
        observations = self._buffers[0].reshape(-1)[: len(rows) * size].reshape(len(rows), size)
        observe_movers(self.states, rows, observations, masks := self._buffers[1][: len(rows)])
        return observations, masks

    def is_seated(self) -> bool:
        """Whether `seating` fits the line-ups and the games, as it must after it was loaded."""
        seating, players = self.seating, self.blanks["players"].astype(np.int64)[:, None]
        seats = np.stack([seating["seat"], seating["last_seat"], seating["fixed_seat"].clip(0)], 1)
        offsets = np.arange(self.lineups.shape[1])
        own = (self.lineups == LEARNER) & (offsets < players)
        learners = (own << (seating["seat"][:, None] + offsets) % players).sum(axis=1)
        return bool(
            ((seats >= 0) & (seats < players)).all()
            and (seating["fixed_seat"] >= RANDOM_SEAT).all()
            and (seating["learners"] == learners).all()
            and (learners >> self.states["mover"] & 1).all()
        )

    def _play(self, rows: Array, actions: Array) -> None:
        games = self.states, self.finished, self.seating, self.lineups, self.rewards
        notes = self.waiting_for, self.deals, self.log
        if not _advance(*games, *notes, rows, actions, self.skip_forced):
            table = self.tables[self.seating["empty_deals"].argmax()]
            raise KozyriError(
                f"with {table}, {_MAX_EMPTY_DEALS} games in a row ended before the learner "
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
def _start_rows(states: Array, seatings: Array, lineups: Array, rows: Array) -> None:
    for row in rows:
        _start(states[row], seatings[row], lineups[row])


@jit
def _advance(
    states: Array,
    finished: Array,
    seatings: Array,
    lineups: Array,
    rewards: Array,
    waiting_for: Array,
    deals: Array,
    log: Array,
    rows: Array,
    actions: Array,
    skip_forced: bool,
) -> bool:
    """Play each action, and go on to the next decision. False if the learner never gets one."""
    for index, row in enumerate(rows):
        state, seating = states[row], seatings[row]
        if actions[index] != NO_MOVE:
            seating.decisions += has(seating.learners, state.mover)
            seating.moves += 1
            play_logged(state, actions[index], log, row)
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
                deals[row] += 1
            elif skip_forced and count(legal_actions(state)) == 1:
                seating.moves += 1
                play_logged(state, lowest(legal_actions(state)), log, row)
            else:
                break
        waiting_for[row] = lineups[row, (state.mover - seating.seat) % state.players]
    return True
