"""The columns of a dataset, from games that have been played."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow

from ..agents.base import Agent
from ..agents.encodings import Encoding, encode_batch
from ..engine import observation
from ..engine.moves import play, reward
from ..engine.rules import Rules
from ..engine.state import STATE, Array
from ..runner import Match
from ..support.jit import jit

_ROWS = 16_384  # in a row group


class Games(NamedTuple):
    """Finished games, in a form that is small enough to send from a worker."""

    rules: Rules
    numbers: Array
    lineups: Array
    dealt: Array  # states
    ended: Array
    actions: Array  # (games, moves)
    usage: Array  # by agent
    explained: tuple[Array, Array] | None = None  # the probabilities and value of each move


class RecordedMatch(Match):
    """It must be told to `keep_moves`."""

    _BY_ROW = (*Match._BY_ROW, "_dealt")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._dealt = self.states.copy()

    def games(self) -> Games:
        states = self._dealt, self.states
        actions = self.log[:, : self.states["moves"].max(), -1]
        usage = self.usage.sum(axis=0)
        return Games(self.rules, self.deal_numbers, self.lineups, *states, actions, usage)


class ExplainedMatch(RecordedMatch):
    """It keeps each mover's probabilities and value as it plays, so a search runs only once."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._notes: list[tuple[Array, ...]] = []

    def games(self) -> Games:
        games, moves, chances, values = map(np.concatenate, zip(*self._notes, strict=True))
        order = np.lexsort((moves, games))
        return super().games()._replace(explained=(chances[order], values[order]))

    def _consult(self, agent: Agent, rows: Array) -> Array:
        actions, *opinion = agent._explain(self._turns(rows))
        notes = (part.astype(np.float32) for part in opinion)
        self._notes.append((rows, self.states["moves"][rows], *notes))
        return actions


def tables_of(played: Games, labels: Sequence[str], encoding: Encoding | None) -> Iterator[Any]:
    """The games played again from their moves, so that few observations are held at a time."""
    # A worker's arrays have an equal copy of STATE, for which the kernel would be looked up slowly.
    dealt, ended = played.dealt.astype(STATE), played.ended.astype(STATE)
    ends = ended["moves"].cumsum()
    names = pyarrow.array([label.encode(errors="backslashreplace").decode() for label in labels])
    for first in range(0, ends[-1], _ROWS):
        places = np.arange(first, min(first + _ROWS, ends[-1]))
        games = ends.searchsorted(places, side="right")
        moves = places - (ends - ended["moves"])[games]
        actions = played.actions[games, moves].astype(np.int64)
        seen, masks = observation.new_buffers(played.rules, len(places))
        seats, rewards = np.empty_like(games), np.empty(len(games), np.float32)
        _replay(dealt, ended, games, actions, seen, masks, seats, rewards)
        columns = {
            "game": played.numbers[games],
            "number": moves + 1,
            "seat": seats,
            "agent": names.take(played.lineups[games, seats]),
            "observation": _lists(seen),
            "action_mask": _lists(masks),
            "action": actions,
            "reward": rewards,
        }
        if encoding is not None:
            view = encode_batch(encoding, played.rules, seen, masks)
            columns |= {
                name: _lists(getattr(view, name)) for name in ("inputs", "legal", "actions")
            }
            columns |= {"traits": _lists(view.traits)} if view.traits.size else {}
            columns["slot"] = (view.actions == actions[:, None]).argmax(axis=1)
        if played.explained is not None:
            columns["probabilities"] = _lists(played.explained[0][places])
            columns["value"] = played.explained[1][places]
        yield pyarrow.table(columns)


def _lists(array: Array) -> Any:
    """Each row as one flat list."""
    return pyarrow.FixedSizeListArray.from_arrays(array.ravel(), array[0].size)


@jit
def _replay(
    states: Array,
    finished: Array,
    games: Array,
    actions: Array,
    observations: Array,
    masks: Array,
    seats: Array,
    rewards: Array,
) -> None:
    for row, game in enumerate(games):
        state = states[game]
        observation.observe(state, state.mover, observations[row])
        observation.write_mask(state, state.mover, masks[row])
        seats[row], rewards[row] = state.mover, reward(finished[game], state.mover)
        play(state, actions[row])
