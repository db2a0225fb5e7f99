"""A dataset: matches that keep their moves, the columns made from those, and the Parquet file."""

import base64
import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from pyarrow import parquet

from ..agents.base import Agent
from ..engine import observation
from ..engine.moves import reward
from ..engine.rules import Rules
from ..engine.state import STATE, Array
from ..engine.turn import LOG_WIDTH
from ..nn.encodings import Encoding, encode_batch
from ..nn.encodings.tokens import recent_moves, seat_numbers
from ..runner.match import Match
from ..runner.runner import play_logged
from ..support import __version__
from ..support.errors import printable
from ..support.files import written_atomically
from ..support.jit import jit
from ..support.locks import locked
from ..support.outputs import Kind, places_beside
from ..support.warning import heard

_ROWS = 16_384  # in a row group

DATASET = Kind("dataset", rb'"format": "kozyri-dataset"', at_end=True)
FORMAT_VERSION = 1


class RecordedGames(NamedTuple):
    """Finished games, in a form that is small enough to send from a worker.

    Attributes:
        series: The length of each series. The games of one follow each other.
        numbers: (games,) their numbers in the dataset.
        lineups: (games, players).
        dealt: (games,) their first states, and `ended` their last.
        actions: (games, the most moves).
        usage: (agents, the fields of `Usage`).
        explained: The mover's probabilities (all moves, 37) and value (all moves,).
    """

    rules: Rules
    series: int
    numbers: Array
    lineups: Array
    dealt: Array
    ended: Array
    actions: Array
    usage: Array
    explained: tuple[Array, Array] | None = None


class RecordedMatch(Match):
    """A match that keeps its deals and moves."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, keep_moves=True)  # type: ignore[misc]
        self._dealt, self._ended = np.zeros((2, len(self.rows) * self.series), STATE)
        self._actions: list[tuple[Array, Array]] = []  # the places of some games, and their moves

    def games(self) -> RecordedGames:
        actions = np.zeros((len(self._ended), self._ended["moves"].max()), np.int8)
        for places, moves in self._actions:
            actions[places, : moves.shape[1]] = moves
        kept = np.arange(self.kept * self.series)
        numbers, lineups = self.deal_numbers[0] + kept, self.lineups[kept // self.series]
        games = numbers, lineups, self._dealt[kept], self._ended[kept], actions[kept]
        return RecordedGames(self.rules, self.series, *games, self.usage.sum(axis=0))

    def _places(self, rows: Array) -> Array:
        """Where the games that are now in these rows stand among all of the match."""
        places: Array = rows * self.series + self.deals[rows] - 1
        return places

    def _resume(self, rows: Array) -> None:
        self._dealt[self._places(rows)] = self.states[rows]
        super()._resume(rows)

    def _close_games(self, rows: Array) -> None:
        places, ended = self._places(rows), self.states[rows]
        self._ended[places] = ended
        self._actions.append((places, self.log[rows, : ended["moves"].max(), -1]))
        super()._close_games(rows)


class ExplainedMatch(RecordedMatch):
    """It keeps each mover's probabilities and value as it plays, so a search runs only once."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._notes: list[tuple[Array, ...]] = []

    def games(self) -> RecordedGames:
        games, moves, chances, values = map(np.concatenate, zip(*self._notes, strict=True))
        order = np.lexsort((moves, games))
        return super().games()._replace(explained=(chances[order], values[order]))

    def _consult(self, agent: Agent, rows: Array) -> Array:
        actions, *opinion = agent._explain(self._turns(rows))
        notes = (part.astype(np.float32) for part in opinion)
        self._notes.append((self._places(rows), self.states["moves"][rows], *notes))
        return actions


def tables_of(
    played: RecordedGames, labels: Sequence[str], encoding: Encoding | None, history: int
) -> Iterator[Any]:
    """Arrow tables of the games. These are replayed, so few observations are held at a time."""
    # A worker's arrays have an equal copy of STATE, for which the kernel would be looked up slowly.
    dealt, ended = played.dealt.astype(STATE), played.ended.astype(STATE)
    ends = ended["moves"].cumsum()
    names = pyarrow.array([*map(printable, labels)])
    log = np.zeros((*played.actions.shape, LOG_WIDTH if history else 0), np.int8)
    for first in range(0, ends[-1], _ROWS):
        places = np.arange(first, min(first + _ROWS, ends[-1]))
        games = ends.searchsorted(places, side="right")
        moves = places - (ends - ended["moves"])[games]
        actions = played.actions[games, moves].astype(np.int64)
        seen, masks = observation.new_buffers(played.rules, len(places))
        seats, rewards = np.empty_like(games), np.empty(len(games), np.float32)
        _replay(dealt, ended, games, actions, seen, masks, seats, rewards, log)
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
        if played.series > 1:
            columns["series"], columns["game_in_series"] = np.divmod(columns["game"], played.series)
        if encoding is not None:
            view = encode_batch(encoding, played.rules, seen, masks)
            columns |= {
                name: _lists(getattr(view, name)) for name in ("inputs", "legal", "actions")
            }
            columns |= {"traits": _lists(view.traits)} if view.traits.size else {}
            columns["slot"] = (view.actions == actions[:, None]).argmax(axis=1)
            if history:
                numbers = seat_numbers(view.seats, seats, played.rules.players)
                latest = recent_moves(log, games, moves, view.actions, numbers, history)
                columns["history"] = _lists(latest)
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
    log: Array,
) -> None:
    for row, game in enumerate(games):
        state = states[game]
        observation.observe(state, state.mover, observations[row])
        observation.write_mask(state, state.mover, masks[row])
        seats[row], rewards[row] = state.mover, reward(finished[game], state.mover)
        play_logged(state, actions[row], log, game)


class DatasetFile:
    """It has one writer at a time, and a part never replaces a whole dataset.

    Once it is closed, `path` is where the games are.
    """

    def __init__(self, path: Path, about: Mapping[str, Any]) -> None:
        self.path, self._about = path, about
        self._writer: Any = None
        self.games = self.moves = 0

    def write(self, columns: Any) -> None:
        if self._writer is None:
            schema = columns.schema.with_metadata(self._metadata())
            options = {"compression": "zstd", "write_statistics": ["game"]}
            self._writer = self._opened.enter_context(
                parquet.ParquetWriter(self._file, schema, **options)
            )
        self._writer.write_table(columns)
        self.games, self.moves = columns["game"][-1].as_py() + 1, self.moves + len(columns)

    def _metadata(self, **more: Any) -> dict[str, str]:
        header = {"format": "kozyri-dataset", "version": FORMAT_VERSION}
        header |= {"kozyri_version": __version__, **self._about}
        return {"kozyri": json.dumps(header | {"observation_version": observation.VERSION} | more)}

    def _finish_metadata(self) -> None:
        """Add what is known only at the end. Arrow reads its own copy, in the stored schema."""
        more: dict[str, Any] = {"incomplete": True} if self.games < self._about["games"] else {}
        if self._writer and (more := more | ({"warnings": heard()} if heard() else {})):
            metadata = self._metadata(**more)
            schema = base64.b64encode(self._writer.schema.with_metadata(metadata).serialize())
            self._writer.add_key_value_metadata({**metadata, "ARROW:schema": schema})

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """An error in the block leaves every file as it was."""
        asked = self.path
        with _claimed(asked):
            if asked.is_file():
                self.path = next(place for place in places_beside(asked) if not place.exists())
            with (
                written_atomically(self.path) as self._file,
                contextlib.ExitStack() as self._opened,
            ):
                yield
                self._finish_metadata()
            if self.path != asked and self.games >= min(self._about["games"], _worth(asked)):
                with contextlib.suppress(OSError):  # on Windows, a reader may have it open
                    self.path.replace(asked.resolve())
                    self.path = asked


@contextlib.contextmanager
def _claimed(path: Path) -> Iterator[None]:
    """Hold a lock on the file. The lock dies with this process, however it ends."""
    if path.exists() and not path.is_file():  # a pipe or a device
        yield
        return
    target = path.resolve()
    mark = target.with_name(f".{target.name}.lock")
    with locked(mark, f"{path} is in use: another collect is writing it"):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows removes it on release, and not before
                mark.unlink()


def _worth(path: Path) -> float:
    """How many games a part needs to replace this file: infinitely many if the file is whole."""
    try:
        about = parquet.read_metadata(path)
        last = about.row_group(about.num_row_groups - 1).column(0).statistics.max
        whole = last + 1 >= json.loads(about.metadata[b"kozyri"]).get("games", 0)
    except (pyarrow.ArrowException, LookupError, AttributeError, TypeError, ValueError):
        whole, last = bool(path.stat().st_size), -1
    return float("inf") if whole else int(last) + 1
