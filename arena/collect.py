"""`collect`: games between agents as a Parquet file, with a row for each move."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from pyarrow import parquet

from ..agents.calls import Usage
from ..agents.loading import rules_for
from ..engine.rules import Rules
from ..engine.state import derive_seed, new_states
from ..nn.encodings import as_encoding
from ..report.result import Block, Result
from ..runner.job import Entrant, Job
from ..runner.match import Seeds
from ..runner.runner import MAX_SERIES
from ..support.arguments import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.outputs import check_outputs
from ..support.plain import as_plain
from ..support.signals import deferred_signals
from ..support.warning import listening
from .dataset import DATASET, DatasetFile, ExplainedMatch, RecordedGames, RecordedMatch, tables_of
from .rank import MAX_AGENTS, MAX_DEALS, distinct, named
from .results import illegal_warnings, usage_tables

if TYPE_CHECKING:
    import pandas

_DEALS, _LINEUPS, _AGENTS = range(200, 203)  # A ranking uses other streams of a seed.
_GAMES, _SLOW_GAMES = 512, 16  # The games or series in one task.
_MOST_GAMES = 8192  # A task is held in memory, so it has fewer series if they are long.
_LONGEST_HISTORY = 1000


@dataclass(frozen=True, repr=False)
class Dataset(Result):
    """What `collect` returns. It can be used wherever the path of its file can.

    Attributes:
        path: Where the games were written.
        games: How many games the file has.
        moves: How many rows it has.
        series: The length of the series that they were played in.
        interrupted: Whether those are fewer games than were asked for.
        out_of_calls: Whether `max_calls` stopped it.
        usage: The calls, retries, tokens and illegal moves of agents that are asked move by move.
    """

    kind: ClassVar[str] = "collection"
    path: Path
    rules: Rules
    games: int
    moves: int
    series: int
    interrupted: bool
    out_of_calls: bool
    usage: dict[str, Usage]
    warnings: tuple[str, ...]

    def to_dataframe(self) -> "pandas.DataFrame":
        """The whole file, in memory."""
        return parquet.read_table(self.path).to_pandas()

    def __fspath__(self) -> str:
        return str(self.path)

    def _data(self) -> dict[str, Any]:
        counts = {"games": self.games, "moves": self.moves, "series": self.series}
        usage = {name: used._asdict() for name, used in self.usage.items()}
        more = {"interrupted": self.interrupted, "out_of_calls": self.out_of_calls, "usage": usage}
        return {"path": str(self.path), **self.rules.to_dict(), **counts, **more}

    def _blocks(self) -> list[Block]:
        games = f"{self.games:,} games" + (
            f" in series of {self.series:,}" if self.series > 1 else ""
        )
        wrote = f"Wrote {self.moves:,} moves of {games} ({self.rules}) to {self.path}"
        cut = ["Interrupted: the file has whole games alone."] * self.interrupted
        return [[wrote, *cut], *usage_tables(self.usage)]


@listening()
def collect(
    agents: Iterable[Any] | Mapping[str, Any],
    game: str | None = None,
    players: int | None = None,
    *,
    games: int,
    out: PathLike,
    seed: int = 0,
    rules: Mapping[str, Any] | None = None,
    series: int = 1,
    encoding: str | None = None,
    history: int = 0,
    policy: bool = False,
    progress: bool = False,
    trust_code: bool = False,
    workers: int = 1,
    on_illegal: str = "stop",
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
    **house: Any,
) -> Dataset:
    """Play games between agents, and write every move to a Parquet file.

    Each game or series seats the agents at random, and as evenly as it can. After Ctrl-C or an
    agent's error, the file has those that were complete. Such a part does not replace a whole
    dataset: it is written beside it, to the result's `path`. The other arguments are `rank`'s.

    Args:
        games: How many to play. It is rounded up to whole series.
        out: The file.
        encoding: Also write each position as a network with this encoding reads it.
        history: With an `encoding`, also write the latest moves, as a network with this
            `history_size` reads them.
        policy: Also write the mover's probabilities and value.
    """
    given, path = named(agents), Path(out).expanduser()
    if not 1 <= len(given) <= MAX_AGENTS:
        raise KozyriError(f"collect needs from 1 to {MAX_AGENTS} agents, not {len(given)}")
    series, seed = as_count("series", series, 1, MAX_SERIES), as_count("seed", seed)
    samples = -(-as_count("games", games, 1, MAX_DEALS) // series)
    games = samples * series
    inputs = None if encoding is None else as_encoding(encoding)
    if (history := as_count("history", history, 0, _LONGEST_HISTORY)) and inputs is None:
        raise KozyriError("history is written in an encoding's slots; name one too, such as cards")
    job = Job(
        workers, progress, trust_code, on_illegal, journal, concurrency, max_calls, transcripts
    )
    check_outputs([(path, DATASET)])
    labels, specs = distinct(name for name, _ in given), [spec for _, spec in given]
    table = rules_for(specs, game, players, as_plain({**(rules or {}), **house}))
    entrants = [job.enter(spec, table) for spec in specs]
    size = _SLOW_GAMES if any(entrant.agent.slow for entrant in entrants) else _GAMES
    size = max(min(size, _MOST_GAMES // series), 1)
    parts = (range(start, min(start + size, samples)) for start in range(0, samples, size))
    tasks = (_Collection(entrants, labels, seed, bool(policy), series, part) for part in parts)

    about = {**table.to_dict(), "games": games, "seed": seed, "agents": labels, "encoding": inputs}
    if series > 1:
        about["series"] = series
    file, usage = DatasetFile(path, about), np.zeros((len(labels), len(Usage._fields)), np.int64)
    # A signal waits while games are being written, or it would leave the file with half a game.
    with deferred_signals() as signals, file.opened(), job:
        with job.playing("games", games):
            settings = "collect", about, [each.description for each in entrants], path.resolve()
            job.expect(settings, dict.fromkeys(entrants, games * table.players / len(entrants)))
            results = job.play(entrants, tasks)
            while file.games < games and not (file.games and signals.received):
                with signals.abandonable():
                    played = next(results)
                for columns in tables_of(played, labels, inputs, history):
                    file.write(columns)
                usage += played.usage
        if not file.games:
            return job.finish(None)

    kept = [f"{path} is left as it was."] * (file.path != path)
    used = {label: Usage.of(own) for label, own in zip(labels, usage, strict=True) if own.any()}
    warnings = *filter(None, [job.refusal]), *kept, *illegal_warnings(used)
    counts = file.games, file.moves, series, file.games < games, job.refusal is not None
    where = ". ".join([f"The first {file.games:,} games are in {file.path}", *kept])
    return job.finish(Dataset(file.path, table, *counts, used, warnings), where)


class _Collection(NamedTuple):
    """A job's task: the games of a dataset, or its series, that have these `numbers`."""

    entrants: Sequence[Entrant]
    labels: Sequence[str]
    seed: int
    policy: bool
    series: int
    numbers: range

    def matches(self) -> list[RecordedMatch]:
        agents, rules = [entrant.agent for entrant in self.entrants], self.entrants[0].rules
        seed, start, games = self.seed, self.numbers.start, len(self.numbers)
        random = np.random.default_rng(derive_seed(seed, _LINEUPS, start))
        orders = random.permuted(np.tile(np.arange(len(agents)), (games, 1)), axis=1)
        lineups = random.permuted(orders[:, np.arange(rules.players) % len(agents)], axis=1)
        streams = [derive_seed(seed, _AGENTS, start, index) for index in range(len(agents))]
        seeds = Seeds(derive_seed(seed, _AGENTS, start), streams)
        states = new_states(rules, games, derive_seed(seed, _DEALS, start))
        kind = ExplainedMatch if self.policy else RecordedMatch
        deals = np.array(self.numbers) * self.series
        return [kind(rules, agents, self.labels, seeds, states, lineups, deals, self.series)]

    def result(self, matches: Sequence[RecordedMatch]) -> RecordedGames:
        return matches[0].games()
