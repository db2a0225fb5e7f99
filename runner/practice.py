"""Many games in which a learner holds some seats and agents play the rest.

The trainer and the Gymnasium and SB3 adapters all stand on this.
"""

import weakref
from collections.abc import Mapping, Sequence

import numpy as np

from ..agents.base import Agent
from ..agents.mixture import members_of
from ..agents.players import Cast, Player
from ..agents.user import UserAgent, move_by_move
from ..engine.bits import count, has, lowest
from ..engine.deal import deal_exact, redeal
from ..engine.moves import legal_actions, next_dealer, reward
from ..engine.observation import layout, observe_movers
from ..engine.rules import Rules
from ..engine.state import OUTCOMES, OVER, Array, Seed, State, blank_state, new_states, random_below
from ..engine.turn import Memory
from ..support.errors import AgentError, KozyriError
from ..support.jit import jit
from .runner import NOBODY, Runner, play_logged

LEARNER = NOBODY  # in a line-up, in place of an opponent's index
RANDOM_SEAT = -1
NO_MOVE = -1  # in place of an action: the game stays as it is
Deal = tuple[Array | None, int | None]  # an exact deck and a dealer, for one deal alone
# By row and seat: an opponent's two memories, or the bytes of all that a user's agent holds.
Held = dict[tuple[int, int], tuple[Memory, Memory] | Array]
_MAX_EMPTY_DEALS = 1000
# How far a game is: the learner is in it, its reward is settled, the game is over, and those who
# listen have heard so. Each game is in the first stage whenever it waits for the learner.
_OPEN, _SETTLED, _ENDED, _TOLD = range(4)
# By the id of an instance, its cast in the environment that was made with it last.
_latest: weakref.WeakValueDictionary[int, Cast] = weakref.WeakValueDictionary()

# One row for each row of games. The `last_` fields describe the game that ended most recently.
SEATING = np.dtype(
    [
        ("learners", np.int64),  # set: the seats of the learner
        ("seat", np.int64),  # where the line-up starts
        ("fixed_seat", np.int64),
        ("games_played", np.int64),  # of this series, before the game that is under way
        ("decisions", np.int64),  # of the learner, in this series
        ("empty_deals", np.int64),  # in a row, that ended before the learner could move
        ("moves", np.int64),  # in all games of this row
        ("outcomes", np.int64, len(OUTCOMES)),  # how many games were left in each way
        ("lengths", np.int64),  # of those games
        ("last_seat", np.int64),
        ("last_decisions", np.int64),
        ("done", np.bool_),
        ("has_retired", np.bool_),  # whether the series goes on against a retired opponent
    ],
    align=True,
)


class Practice(Runner):
    """Games that wait for the learner, and are dealt again once its rewards are settled.

    Each row plays one `series` of so many games after another. `lineups` (games, players) says who
    plays each seat, clockwise from a seat that is drawn for every series unless `seat` fixes it.
    A series whose first deal ends before the learner's first move is not shown: that has nothing
    to teach. With `skip_forced`, only users' agents are asked for an only move. The opponents play
    a game out if its loser is to deal the next, or if one of them has `game_over`.

    With `tables`, one for each game, `rules` is the largest, and `lineups` may be wider than that.
    `is_saved` says whether `save_opponents` may be called. If not, an instance plays itself.
    `is_reset` says that the caller resets each series that ends, and has no use for the next deal.
    `retired` has an agent for the index of each opponent that `retire_opponents` replaces.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[Agent],
        lineups: Array,
        seat: int = RANDOM_SEAT,
        skip_forced: bool = False,
        tables: Sequence[Rules] = (),
        is_saved: bool = True,
        is_reset: bool = False,
        series: int = 1,
        retired: Mapping[int, Agent] = {},
    ) -> None:
        self.series = series
        self.tables = list(tables) or [rules] * len(lineups)
        self.blanks = np.repeat(blank_state(rules), len(lineups))
        for row, table in enumerate(tables):
            self.blanks[row] = blank_state(table)[0]
        self._sizes_differ = any(table.players != rules.players for table in tables)
        super().__init__(rules, opponents, self.blanks.copy())
        self.lineups = np.ascontiguousarray(lineups, np.int64)
        self._retired = retired
        self._first_dealers = self.blanks["dealer"].copy()
        self.finished = self.states.copy()  # the last position of each row's last game
        self.seating = np.zeros(len(lineups), SEATING)
        self.seating["fixed_seat"] = seat
        self.rewards = np.zeros(self.lineups.shape, np.float32)
        # These go by an agent's index, and the last item is the learner's.
        asked_always = [any(map(move_by_move, members_of(agent))) for agent in opponents]
        self._is_spared = np.array([skip_forced and not always for always in asked_always])
        self._is_spared = np.append(self._is_spared, skip_forced).astype(np.bool_)
        listening = np.array([*(agent.hears_endings for agent in opponents), False])
        self._has_listener: Array = np.asarray(listening[self.lineups].any(axis=1))
        self._is_saved = is_saved
        self._stages = np.full(len(lineups), _OPEN)
        self._tells = any(agent.hears_endings or move_by_move(agent) for agent in opponents)
        self._seated_at: dict[int, int] = {}  # The series for which a row's players were seated.
        has_instance = not is_saved and _cast_instances(opponents)
        self._stops_at_the_end = is_reset and has_instance  # It must see no game that is dropped.

    @property
    def done(self) -> Array:
        """Which series ended in the last step. `rewards`, by seat, sums the games that did."""
        return self.seating["done"]

    @property
    def first_deals(self) -> Array:
        """(games,): the deal with which each row's series began."""
        first: Array = self.deals - self.seating["games_played"]
        return first

    def series_in(self, row: int) -> int:
        return int(self.deals.item(row) - self.seating["games_played"].item(row))

    def reset(
        self,
        seed: Seed | Sequence[int],
        deals: Sequence[Deal] = (),
        rows: Array | None = None,
    ) -> None:
        """Begin a series in `rows`, or all. `seed` may be a list, and `deals` is, one for each."""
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
        self.deals[rows] += 1
        self._stages[rows] = _OPEN
        self.step(np.full(len(self.rows), NO_MOVE))

    def step(self, actions: Array, rows: Array | None = None) -> None:
        """Play the learner's legal action in `rows`, or in all, then the opponents' replies."""
        self.seating["done"] = False
        self.rewards[:] = 0
        self.advance(self.rows if rows is None else rows, actions)
        self.ask_agents()
        while self._tells and len(ended := np.flatnonzero(self._stages == _ENDED)):
            for row in ended.tolist():
                self._tell_ending(row)
            self.advance(ended, np.full(len(ended), NO_MOVE))
            self.ask_agents()
        series = self.first_deals.tolist() if self._seated_at else []
        for row in [row for row, seated in self._seated_at.items() if seated != series[row]]:
            self.dismiss(row)

    def retire_opponents(self) -> None:
        """The `retired` agents play on in the series that are under way, and in no later ones."""
        self.seating["has_retired"] = np.isin(self.lineups, [*self._retired]).any(axis=1)

    def player(self, agent: UserAgent, row: int, seat: int) -> UserAgent:
        if self._seated_at.get(row) != (series := self.series_in(row)):
            self.dismiss(row)
            self._seated_at[row] = series
        if type(player := super().player(agent, row, seat)) is Player:
            player.stir(agent.random)
            if self._is_saved:
                player.watch()
        return player

    def dismiss(self, row: int) -> None:
        self._seated_at.pop(row, None)
        super().dismiss(row)

    def agent_at(self, row: int, seat: int) -> Agent | None:
        """Who has a seat, or None for the learner."""
        place = (seat - self.seating["seat"][row]) % self.tables[row].players
        if (index := self.lineups[row, place]) == LEARNER:
            return None
        agent = self.agents[index]
        return self.player(caller, row, seat) if (caller := move_by_move(agent)) else agent

    def save_opponents(self) -> Held:
        """All that the opponents hold about the games under way, in memories or on `self`."""
        held: Held = {}
        for row in self.rows.tolist() if self._tells or self.log.shape[2] else ():
            for seat in range(self.tables[row].players):
                memories, player = self.memories_of(row, seat), self._players.get(row, {}).get(seat)
                if not isinstance(player, Player):
                    held |= {(row, seat): memories} if any(memories) else {}
                elif data := player.save(*memories):
                    held[row, seat] = np.frombuffer(data, np.uint8)
        return held

    def load_opponents(self, held: Held) -> None:
        """Go on from `save_opponents`, once the games are back in place."""
        self._players, self._seated_at, self._memories, self._series_memories = {}, {}, {}, {}
        self._stages[:] = _OPEN
        for (row, seat), kept in held.items():
            if isinstance(kept, tuple):
                self.remind(row, seat, *kept)
            elif isinstance(player := self.agent_at(row, seat), Player):
                self.remind(row, seat, *player.load(kept.tobytes()))
            else:
                raise KozyriError("it was saved with other pool.opponents")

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
            and ((seating["games_played"] >= 0) & (seating["games_played"] < self.series)).all()
            and (seating["learners"] == learners).all()
            and (learners >> self.states["mover"] & 1).all()
        )

    def _move(self, index: int, rows: Array) -> None:
        if index in self._retired and len(earlier := rows[self.seating["has_retired"][rows]]):
            self.advance(earlier, self._ask(self._retired[index], earlier))
            rows = np.setdiff1d(rows, earlier, assume_unique=True)
        if len(rows):
            super()._move(index, rows)

    def _consult(self, agent: Agent, rows: Array) -> Array:
        if not self._tells or (caller := move_by_move(agent)) is None:
            return super()._consult(agent, rows)
        games, seats = rows.tolist(), self.states["mover"][rows].tolist()
        turns = self._turns(rows)
        return caller.answer_by(lambda at: self.player(caller, games[at], seats[at]), turns)

    def _tell_ending(self, row: int) -> None:
        self._stages[row] = _TOLD
        for seat in range(self.tables[row].players):
            if (agent := self.agent_at(row, seat)) and agent.hears_endings:
                try:
                    agent.game_over(self._ending(row, seat))
                except AgentError as error:
                    error.row = 0
                    raise self._located(error, np.array([row])) from error.__cause__

    def _play(self, rows: Array, actions: Array) -> None:
        games = self.states, self.finished, self.seating, self.lineups, self.rewards
        notes = self.waiting_for, self.deals, self.log, self._stages
        fixed = self._is_spared, self._has_listener, self._first_dealers, self.series
        if not _advance(*games, *notes, rows, actions, *fixed):
            table = self.tables[self.seating["empty_deals"].argmax()]
            raise KozyriError(
                f"with {table}, {_MAX_EMPTY_DEALS} games in a row ended before the learner "
                "had a move to make; raise max_moves or choose another seat"
            )
        if self._stops_at_the_end:
            self.waiting_for[self.done & (self._stages == _OPEN)] = NOBODY


def _cast_instances(opponents: Sequence[Agent]) -> bool:
    """Take the instances among them from any other environment. Returns whether there are any."""
    casts: dict[int, Cast] = {}
    for agent in filter(None, map(move_by_move, opponents)):
        if agent.is_copied and agent.is_instance:
            if (key := agent.source_id) not in casts:
                if earlier := _latest.get(key):
                    earlier.give_back()
                casts[key] = _latest[key] = Cast(agent)
            agent.cast = casts[key]
    return bool(casts)


@jit
def _start(state: State, seating: State, lineup: Array) -> None:
    """Deal the first game of a series, and seat the learner."""
    redeal(state)
    drawn = seating.fixed_seat == RANDOM_SEAT
    seating.seat = random_below(state, state.players) if drawn else seating.fixed_seat
    seating.games_played = seating.decisions = seating.learners = 0
    seating.has_retired = False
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
    stages: Array,
    rows: Array,
    actions: Array,
    is_spared: Array,
    has_listener: Array,
    first_dealers: Array,
    series: int,
) -> bool:
    """Play each action, and go on to the next decision. False if the learner never gets one."""
    for index, row in enumerate(rows):
        state, seating = states[row], seatings[row]
        if actions[index] != NO_MOVE:
            seating.decisions += has(seating.learners, state.mover)
            seating.moves += stages[row] == _OPEN
            play_logged(state, actions[index], log, row)
        while True:
            is_out = state.phase == OVER or not state.holding & seating.learners
            goes_on = seating.decisions > 0 and seating.games_played + 1 < series
            if is_out and stages[row] == _OPEN:
                stages[row] = _SETTLED
                seating.empty_deals = 0 if seating.decisions else seating.empty_deals + 1
                if seating.empty_deals >= _MAX_EMPTY_DEALS:
                    return False
                if seating.decisions:
                    finished[row] = state
                    seating.done = not goes_on
                    seating.outcomes[state.outcome] += 1
                    seating.lengths += state.moves
                    seating.last_seat, seating.last_decisions = seating.seat, seating.decisions
                    for seat in range(state.players):
                        rewards[row, seat] += reward(state, seat)
            has_ended = state.phase == OVER if goes_on else is_out
            if has_ended and (stages[row] == _TOLD or not has_listener[row]):
                if goes_on:
                    seating.games_played += 1
                    state.dealer = next_dealer(state)
                    redeal(state)
                else:
                    state.dealer = first_dealers[row]
                    _start(state, seating, lineups[row])
                deals[row] += 1
                stages[row] = _OPEN
                continue
            if state.phase == OVER:
                waiting_for[row], stages[row] = NOBODY, _ENDED
                break
            mover = waiting_for[row] = lineups[row, (state.mover - seating.seat) % state.players]
            if not is_spared[mover] or count(legal_actions(state)) != 1:
                break
            seating.moves += stages[row] == _OPEN
            play_logged(state, lowest(legal_actions(state)), log, row)
    return True
