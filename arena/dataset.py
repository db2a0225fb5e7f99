"""Games between agents as a Parquet file, with a row for each move."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow
from pyarrow import parquet

from ..agents.base import Agent
from ..agents.loading import build_agent, rules_for
from ..engine import observation
from ..engine.moves import play, reward
from ..engine.rules import Rules
from ..engine.state import Array, derive_seed, new_states
from ..render.result import Block, Result
from ..runner import Match
from ..support.counts import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike, written_atomically
from ..support.jit import jit
from ..support.outputs import Kind, check_outputs
from ..support.progress import progress_bar
from ..support.randomness import seeded_globals, torch_threads
from ..support.signals import deferred_signals
from ..support.version import __version__
from .ranking import MAX_AGENTS, MAX_DEALS, distinct, named

if TYPE_CHECKING:
    import pandas

DATASET = Kind("dataset", rb'"format": "kozyri-dataset"', at_end=True)
FORMAT_VERSION = 1
_DEALS, _LINEUPS, _AGENTS = range(200, 203)  # streams of the seed, apart from a ranking's
_GAMES, _SLOW_GAMES = 512, 16  # that are played together
_ROWS = 16_384  # in a row group


@dataclass(frozen=True, repr=False)
class Dataset(Result):
    """It serves as the path of its file."""

    name: ClassVar[str] = "collection"
    path: Path
    rules: Rules
    games: int
    moves: int
    interrupted: bool

    def to_dataframe(self) -> "pandas.DataFrame":
        """The whole file, in memory."""
        return parquet.read_table(self.path).to_pandas()

    def __fspath__(self) -> str:
        return str(self.path)

    def _data(self) -> dict[str, Any]:
        counts = {"games": self.games, "moves": self.moves, "interrupted": self.interrupted}
        return {"path": str(self.path), **self.rules.to_dict(), **counts}

    def _blocks(self) -> list[Block]:
        wrote = f"Wrote {self.moves:,} moves of {self.games:,} games ({self.rules}) to {self.path}"
        return [[wrote, *["Interrupted: the file has whole games alone."] * self.interrupted]]


def collect(
    agents: Iterable[Any] | Mapping[str, Any],
    game: str | None = None,
    players: int | None = None,
    *,
    games: int,
    out: PathLike,
    seed: int = 0,
    rules: Mapping[str, Any] | None = None,
    progress: bool = False,
    trust_code: bool = False,
    **house: Any,
) -> Dataset:
    """Play games between agents, who are given as for `rank`, and write every move to `out`.

    Each game seats the agents at random, and as evenly as it can. Ctrl-C closes the file after
    the games completed so far, and returns with `interrupted` set.
    """
    entrants, path = named(agents), Path(out).expanduser()
    if not 1 <= len(entrants) <= MAX_AGENTS:
        raise KozyriError(f"collect needs from 1 to {MAX_AGENTS} agents, not {len(entrants)}")
    games, seed = as_count("games", games, 1, MAX_DEALS), as_count("seed", seed)
    check_outputs([(path, DATASET)])
    labels, specs = distinct(name for name, _ in entrants), [spec for _, spec in entrants]
    table = rules_for(specs, game, players, {**(rules or {}), **house})
    seated = [build_agent(spec, table, seed, trust_code) for spec in specs]
    schema, size = (
        _schema(table, labels, seed),
        _SLOW_GAMES if any(a.slow for a in seated) else _GAMES,
    )

    done = moves = 0
    failure: BaseException | None = None  # what was played before it is kept
    with (
        deferred_signals() as signals,
        written_atomically(path) as file,
        parquet.ParquetWriter(
            file, schema, compression="zstd", write_statistics=["game"]
        ) as writer,
        progress_bar("games", games, enabled=progress) as show,
    ):
        while done < games and not signals.received and not failure:
            try:
                with signals.abandonable():
                    match, dealt = _play(table, seated, range(done, min(done + size, games)), seed)
            except (KeyboardInterrupt, KozyriError) as error:
                if not done:
                    raise
                failure = error
            else:
                for columns in _rows(match, dealt, labels):
                    writer.write_table(pyarrow.table(columns, schema=schema))
                done, moves = done + len(dealt), moves + int(match.states["moves"].sum())
                show(done, "")
    if isinstance(failure, KozyriError):
        raise type(failure)(
            f"{failure}\nThe first {done:,} games are in {path}"
        ) from failure.__cause__
    return Dataset(path, table, done, moves, interrupted=done < games)


def _schema(rules: Rules, labels: Sequence[str], seed: int) -> Any:
    about = {"format": "kozyri-dataset", "version": FORMAT_VERSION, "kozyri_version": __version__}
    about |= {**rules.to_dict(), "seed": seed, "observation_version": observation.VERSION}
    observations, masks = observation.new_buffers(rules, 0)
    columns = {
        "game": pyarrow.int64(),
        "number": pyarrow.int64(),
        "seat": pyarrow.int64(),
        "agent": pyarrow.string(),
        "observation": pyarrow.list_(pyarrow.float32(), observations.shape[1]),
        "action_mask": pyarrow.list_(pyarrow.int8(), masks.shape[1]),
        "action": pyarrow.int64(),
        "reward": pyarrow.float32(),
    }
    return pyarrow.schema(columns, {"kozyri": json.dumps({**about, "agents": labels})})


def _play(rules: Rules, agents: Sequence[Agent], numbers: range, seed: int) -> tuple[Match, Array]:
    """The finished games, and their states as they were dealt."""
    random = np.random.default_rng(derive_seed(seed, _LINEUPS, numbers.start))
    orders = random.permuted(np.tile(np.arange(len(agents)), (len(numbers), 1)), axis=1)
    lineups = random.permuted(orders[:, np.arange(rules.players) % len(agents)], axis=1)
    for index, agent in enumerate(agents):
        agent.restart(derive_seed(seed, _AGENTS, numbers.start, index))
    states = new_states(rules, len(numbers), derive_seed(seed, _DEALS, numbers.start))
    match = Match(rules, agents, states, lineups, np.array(numbers), keep_moves=True)
    dealt = match.states.copy()
    with torch_threads(1), seeded_globals(derive_seed(seed, _AGENTS, numbers.start)):
        match.run()
    return match, dealt


def _rows(match: Match, dealt: Array, labels: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The games played again from their moves, so that few observations are held at a time."""
    ends = match.states["moves"].cumsum()
    names = pyarrow.array([label.encode(errors="backslashreplace").decode() for label in labels])
    for first in range(0, ends[-1], _ROWS):
        places = np.arange(first, min(first + _ROWS, ends[-1]))
        games = ends.searchsorted(places, side="right")
        moves = places - (ends - match.states["moves"])[games]
        actions = match.log[games, moves, -1].astype(np.int64)
        seen, masks = observation.new_buffers(match.rules, len(places))
        seats, rewards = np.empty_like(games), np.empty(len(games), np.float32)
        _replay(dealt, match.states, games, actions, seen, masks, seats, rewards)
        yield {
            "game": match.deal_numbers[games],
            "number": moves + 1,
            "seat": seats,
            "agent": names.take(match.lineups[games, seats]),
            "observation": pyarrow.FixedSizeListArray.from_arrays(seen.ravel(), seen.shape[1]),
            "action_mask": pyarrow.FixedSizeListArray.from_arrays(masks.ravel(), masks.shape[1]),
            "action": actions,
            "reward": rewards,
        }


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
