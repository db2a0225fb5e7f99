"""Games between agents as a Parquet file, with a row for each move."""

import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

import numpy as np
from pyarrow import parquet

from ..agents.base import Agent
from ..agents.encodings import as_encoding
from ..agents.loading import build_agent, rules_for
from ..engine import observation
from ..engine.rules import Rules
from ..engine.state import Array, derive_seed, new_states
from ..render.result import Block, Result
from ..runner import Match
from ..support.counts import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike, written_atomically
from ..support.outputs import Kind, check_outputs
from ..support.progress import progress_bar
from ..support.randomness import seeded_globals, torch_threads
from ..support.signals import deferred_signals
from ..support.version import __version__
from .columns import ExplainedMatch, tables_of
from .ranking import MAX_AGENTS, MAX_DEALS, distinct, named

if TYPE_CHECKING:
    import pandas

DATASET = Kind("dataset", rb'"format": "kozyri-dataset"', at_end=True)
FORMAT_VERSION = 1
_DEALS, _LINEUPS, _AGENTS = range(200, 203)  # streams of the seed, apart from a ranking's
_GAMES, _SLOW_GAMES = 512, 16  # that are played together


@dataclass(frozen=True, repr=False)
class Dataset(Result):
    """It serves as the path of its file."""

    kind: ClassVar[str] = "collection"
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
    encoding: str | None = None,
    policy: bool = False,
    progress: bool = False,
    trust_code: bool = False,
    **house: Any,
) -> Dataset:
    """Play games between agents, who are given as for `rank`, and write every move to `out`.

    encoding: also write each position as a network with this encoding reads it.
    policy: also write the mover's probabilities and value.

    Each game seats the agents at random, and as evenly as it can. Ctrl-C closes the file after
    the games completed so far, and returns with `interrupted` set.
    """
    entrants, path = named(agents), Path(out).expanduser()
    if not 1 <= len(entrants) <= MAX_AGENTS:
        raise KozyriError(f"collect needs from 1 to {MAX_AGENTS} agents, not {len(entrants)}")
    games, seed = as_count("games", games, 1, MAX_DEALS), as_count("seed", seed)
    inputs = None if encoding is None else as_encoding(encoding)
    check_outputs([(path, DATASET)])
    labels, specs = distinct(name for name, _ in entrants), [spec for _, spec in entrants]
    table = rules_for(specs, game, players, {**(rules or {}), **house})
    seated = [build_agent(spec, table, seed, trust_code) for spec in specs]
    size = _SLOW_GAMES if any(agent.slow for agent in seated) else _GAMES
    about = {**table.to_dict(), "seed": seed, "agents": labels, "encoding": inputs}
    kind, writer = ExplainedMatch if policy else Match, None

    done = moves = 0
    failure: BaseException | None = None  # what was played before it is kept
    with (
        deferred_signals() as signals,
        written_atomically(path) as file,
        contextlib.ExitStack() as opened,
        progress_bar("games", games, enabled=progress) as show,
    ):
        while done < games and not (done and signals.received) and not failure:
            try:
                with signals.abandonable():
                    numbers = range(done, min(done + size, games))
                    match, dealt = _play(kind, table, seated, numbers, seed)
            except (KeyboardInterrupt, KozyriError) as error:
                if not done:
                    raise
                failure = error
            else:
                for columns in tables_of(match, dealt, labels, inputs):
                    writer = writer or opened.enter_context(_writer(file, columns.schema, about))
                    writer.write_table(columns)
                done, moves = done + len(dealt), moves + int(match.states["moves"].sum())
                show(done, "")
    if isinstance(failure, KozyriError):
        raise type(failure)(
            f"{failure}\nThe first {done:,} games are in {path}"
        ) from failure.__cause__
    return Dataset(path, table, done, moves, interrupted=done < games)


def _writer(file: BinaryIO, schema: Any, about: Mapping[str, Any]) -> Any:
    header = {"format": "kozyri-dataset", "version": FORMAT_VERSION, "kozyri_version": __version__}
    header |= {**about, "observation_version": observation.VERSION}
    schema = schema.with_metadata({"kozyri": json.dumps(header)})
    return parquet.ParquetWriter(file, schema, compression="zstd", write_statistics=["game"])


def _play(
    kind: type[Match], rules: Rules, agents: Sequence[Agent], numbers: range, seed: int
) -> tuple[Match, Array]:
    """The finished games, and their states as they were dealt."""
    random = np.random.default_rng(derive_seed(seed, _LINEUPS, numbers.start))
    orders = random.permuted(np.tile(np.arange(len(agents)), (len(numbers), 1)), axis=1)
    lineups = random.permuted(orders[:, np.arange(rules.players) % len(agents)], axis=1)
    for index, agent in enumerate(agents):
        agent.restart(derive_seed(seed, _AGENTS, numbers.start, index))
    states = new_states(rules, len(numbers), derive_seed(seed, _DEALS, numbers.start))
    match = kind(rules, agents, states, lineups, np.array(numbers), keep_moves=True)
    dealt = match.states.copy()
    with torch_threads(1), seeded_globals(derive_seed(seed, _AGENTS, numbers.start)):
        match.run()
    return match, dealt
