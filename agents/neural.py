"""The agent that plays from a network."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..engine.bits import count, lowest, read_mask
from ..engine.cards import ACTIONS
from ..engine.observation import MOVES
from ..engine.rules import Rules
from ..engine.state import Array, Seed
from ..engine.turn import LOG_WIDTH, Turn, Turns
from ..nn.architecture import Playable
from ..nn.compiled import log_policy, sample_slots, thaw
from ..nn.encodings import Encoded, encode_batch
from ..nn.encodings.tokens import recent_moves, seat_numbers
from ..nn.lineage import UNKNOWN, Lineage
from ..support.errors import AgentError, KozyriError
from ..support.jit import jit
from ..support.warning import warn
from .base import Agent

_CHUNK = 256  # rows at a time, so that they stay in the cache from the encoding to the draw
_NO_MEMORY = np.zeros((0, 0), np.float32)


class NetworkAgent(Agent):
    """Samples its moves from a network. Always playing the likeliest one would invite cycles.

    A recurrent network keeps its memory in the turn's, under the agent's `source`. It needs turns,
    and so does one that reads the history.

    Attributes:
        source: The spec of its network.
        tables: Those that it was trained at, if that is known. Elsewhere it warns.
        lineage: What its training is known to have used.
    """

    bundled = False  # A champion has no say in the choice of a table.

    def __init__(
        self,
        network: Playable,
        rules: Rules,
        seed: Seed = None,
        source: str = "network",
        tables: Sequence[Rules] = (),
        lineage: Lineage = UNKNOWN,
    ) -> None:
        super().__init__(rules, seed)
        self.network = network.for_play()
        self.needs_turns = network.memory_size > 0 or network.history_size > 0
        self.source, self.tables, self._key = source, tables, f"{source} state"
        self.lineage = lineage
        self._warn_if_away()

    @property
    def is_general(self) -> bool:
        """Whether it is shown the rules, and can play at any size."""
        return self.network.architecture.encoding == "general"

    def at(self, rules: Rules) -> Self:
        if (twin := super().at(rules)) is not self:
            twin._warn_if_away()
        return twin

    def _fits(self, rules: Rules) -> bool:
        return rules.game == self.rules.game if self.is_general else super()._fits(rules)

    def _warn_if_away(self) -> None:
        """A network that was shown the rules of several tables is meant for others too."""
        tables, rules = self.tables, self.rules
        if tables and rules not in tables and not (self.is_general and len(tables) > 1):
            how = "under other house rules" if super()._fits(tables[0]) else "at another table"
            warn(f"{self.source} was trained {how} ({tables[0]}); it plays {rules}")

    def _choose(self, observations: Array, masks: Array) -> Array:
        return self._sample(observations, masks, None)

    def _answer(self, turns: Turns) -> Array:
        return self._sample(turns.observations, turns.masks, turns)

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        logs, values = self.judge(turns.observations, turns.masks, turns=turns)
        own = values[:, 0] if self.network.architecture.critic else np.full(len(logs), np.nan)
        return self._answer(turns), np.exp(logs), own

    def _assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        turns = observation._batch() if isinstance(observation, Turn) else None
        (logs,), (values,) = self.judge(*self._one(observation), turns=turns)
        value = float(values[0]) if self.network.architecture.critic else None
        return np.exp(logs).astype(np.float64), value

    def _assess_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        logs, values = self.judge(observations, masks)
        has_values = self.network.architecture.critic
        return np.exp(logs), values if has_values else self._no_values(len(masks))

    def probabilities(self, observations: Array, masks: Array) -> Array:
        return np.exp(self.judge(*self._checked(observations, masks))[0])

    def judge(
        self, observations: Array, masks: Array, tempered: bool = True, turns: Turns | None = None
    ) -> tuple[Array, Array]:
        """The network's outputs for checked observations (rows, size) and masks (rows, 37).

        Args:
            tempered: Whether to apply the temperature that the network plays at.
            turns: The same rows as turns, which hold the moves and a recurrent network's memories.

        Returns:
            Log-probabilities by action (rows, 37), and values (rows, players), with the seats
            clockwise from the mover.
        """
        self._check_turns(turns)
        logs = np.empty(masks.shape, np.float32)
        values = np.zeros((len(masks), self.network.players), np.float32)
        for first in range(0, len(masks), _CHUNK):
            rows = np.arange(first, min(first + _CHUNK, len(masks)))
            view, found, estimates = self._think(observations, masks, rows, turns, tempered)
            _unslot(found, view.actions, rows, logs)
            _unslot(estimates, view.seats, rows, values)
        return logs, values[:, : self.rules.players]

    def _sample(self, observations: Array, masks: Array, turns: Turns | None) -> Array:
        """Draw an action for each row. The network is not asked about a forced move."""
        self._check_turns(turns)
        actions, choosing = _first_legal(masks)
        draws = self.random.random(len(choosing))
        for first in range(0, len(choosing), _CHUNK):
            rows = choosing[first : first + _CHUNK]
            view, logs, _ = self._think(observations, masks, rows, turns)
            _draw(logs, view.legal, view.actions, draws[first:], rows, actions)
        return actions

    def _check_turns(self, turns: Turns | None) -> None:
        if self.needs_turns and turns is None:
            why = "is recurrent" if self.network.memory_size else "reads the history of moves"
            raise KozyriError(
                f"{self.source} {why}, and a bare observation has no memory of the game; "
                "give it turns, as in agent.move(game.turn()) or agent.assess(env.turn())"
            )

    def _think(
        self,
        observations: Array,
        masks: Array,
        rows: Array,
        turns: Turns | None,
        tempered: bool = True,
    ) -> tuple[Encoded, Array, Array]:
        """For these rows: the encoding, and log-probabilities and values by slot."""
        network, shape = self.network, self.network.architecture
        if len(rows) < len(masks):
            observations, masks = observations[rows], masks[rows]
        view = encode_batch(shape.encoding, self.rules, observations, masks)
        history = self._history(view, rows, turns) if network.history_size and turns else None
        if network.memory_size and turns:
            logits, values = self._with_memory(view, history, rows, turns)
        else:
            logits, values, *_ = network.evaluate(view.inputs, _NO_MEMORY, view.traits, history)
        width, temperature = ACTIONS + network.weighs_traits, shape.temperature if tempered else 1
        if tempered and shape.thaws:
            thaw(logits := logits.copy(), width, observations, self.rules.max_moves, temperature)
        logs = log_policy(logits, view.traits, view.legal, width, float(temperature))
        if _has_nan(logs):
            raise AgentError(f"network {shape.network} gave logits that are not finite")
        return view, logs, values

    def _history(self, view: Encoded, rows: Array, turns: Turns) -> Array:
        """(rows, history size, 3): the latest moves in these rows' games."""
        size = self.network.history_size
        movers, logs = zip(*map(turns.seat_and_log, rows), strict=True)
        made = np.round(turns.observations[rows, MOVES] * turns.rules.max_moves)
        logged = np.array([len(log) // LOG_WIDTH for log in logs])
        if (logged < made).any():
            raise KozyriError(
                f"{self.source} reads the history of moves, and this game lacks its earlier ones, "
                "as one from sample_game does; give it a game that was played from the deal"
            )
        # One more move is kept than is read, to tell whether the first that is read is a load.
        width = (size + 1) * LOG_WIDTH
        tails = bytearray().join(log[-width:].ljust(width) for log in logs)
        log = np.frombuffer(tails, np.int8).reshape(len(rows), size + 1, LOG_WIDTH)
        games, moves = np.arange(len(rows)), np.minimum(logged, size + 1)
        seats = seat_numbers(view.seats, np.array(movers), self.rules.players)
        return recent_moves(log, games, moves, view.actions, seats, size)

    def _with_memory(
        self, view: Encoded, history: Array | None, rows: Array, turns: Turns
    ) -> tuple[Array, Array]:
        blank = np.zeros(self.network.memory_size, np.float32)
        # The memory from before a turn is kept too, so that asking twice does not step it twice.
        moves = [len(turns.seat_and_log(row)[1]) for row in rows]
        lasts = self.network.architecture.series > 1  # Any other has only known blank starts.
        first = [turns.series_memory(row).get(self._key, blank) if lasts else blank for row in rows]
        kept = [
            turns.memory(row).get(self._key, (-1, start, start))
            for row, start in zip(rows, first, strict=True)
        ]
        before = [k[1] if k[0] == move else k[2] for k, move in zip(kept, moves, strict=True)]
        memory = np.array(before, np.float32).reshape(len(rows), len(blank))
        logits, values, after, _ = self.network.evaluate(view.inputs, memory, view.traits, history)
        for at in np.flatnonzero(view.legal.sum(axis=1) > 1):  # A forced move changes nothing.
            turns.memory(rows[at])[self._key] = moves[at], before[at], after[at].copy()
            if lasts:
                turns.series_memory(rows[at])[self._key] = after[at].copy()
        return logits, values


@jit
def _first_legal(masks: Array) -> tuple[Array, Array]:
    """The first legal action of each row, and the numbers of the rows that have a choice."""
    actions, rows, found = np.empty(len(masks), np.int64), np.empty(len(masks), np.int64), 0
    for row in range(len(masks)):
        legal = read_mask(masks[row])
        actions[row], rows[found] = lowest(legal), row
        found += count(legal) > 1
    return actions, rows[:found]


@jit
def _has_nan(logs: Array) -> bool:
    """`log_policy` marks a whole row. For one move, NumPy's test would cost as much as a layer."""
    found = False
    for row in range(len(logs)):
        found |= logs[row, 0] != logs[row, 0]
    return found


@jit
def _draw(logs: Array, legal: Array, by_slot: Array, draws: Array, rows: Array, out: Array) -> None:
    """Sample a slot in each row of `logs`, and write the actions to `rows` of `out`."""
    for at, slot in enumerate(sample_slots(logs, legal, draws)):
        out[rows[at]] = by_slot[at, slot]


@jit
def _unslot(by_slot: Array, places: Array, rows: Array, out: Array) -> None:
    """Put values that are in slots into the order of actions or of seats, in `rows` of `out`."""
    for at, row in enumerate(rows):
        for slot in range(by_slot.shape[1]):
            out[row, places[at, slot]] = by_slot[at, slot]
