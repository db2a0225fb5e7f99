"""Games between agents as a Parquet file, with a row for each move."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from pyarrow import parquet

from ..agents.base import Agent
from ..agents.calls import Usage
from ..agents.loading import build_agent, rules_for
from ..agents.specs import is_spec, pinned
from ..agents.user import UserAgent
from ..engine.rules import Rules
from ..engine.state import derive_seed, new_states
from ..nn.encodings import as_encoding
from ..report.result import Block, Result
from ..runner.budget import OutOfCalls
from ..runner.calls import Calls
from ..runner.match import Seeds
from ..support.arguments import as_count, one_of
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.outputs import check_outputs
from ..support.plain import as_plain
from ..support.progress import progress_bar
from ..support.signals import deferred_signals
from ..support.workers import in_workers
from .cast import Cast
from .dataset import DATASET, DatasetFile, ExplainedMatch, Games, RecordedMatch, tables_of
from .rank import MAX_AGENTS, MAX_DEALS, distinct, named
from .usage import illegal_warnings, usage_tables

if TYPE_CHECKING:
    import pandas

_DEALS, _LINEUPS, _AGENTS = range(200, 203)  # streams of the seed, apart from a ranking's
_GAMES, _SLOW_GAMES = 512, 16  # that are played together
_AHEAD = 8  # chunks for each worker, whose games may wait in memory to be written


@dataclass(frozen=True, repr=False)
class Dataset(Result):
    """It serves as the path of its file."""

    kind: ClassVar[str] = "collection"
    path: Path
    rules: Rules
    games: int
    moves: int
    interrupted: bool
    out_of_calls: bool = False
    usage: dict[str, Usage] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def to_dataframe(self) -> "pandas.DataFrame":
        """The whole file, in memory."""
        return parquet.read_table(self.path).to_pandas()

    def __fspath__(self) -> str:
        return str(self.path)

    def _data(self) -> dict[str, Any]:
        counts = {"games": self.games, "moves": self.moves, "interrupted": self.interrupted}
        usage = {name: used._asdict() for name, used in self.usage.items()}
        more = {"out_of_calls": self.out_of_calls, "usage": usage, "warnings": list(self.warnings)}
        return {"path": str(self.path), **self.rules.to_dict(), **counts, **more}

    def _blocks(self) -> list[Block]:
        wrote = f"Wrote {self.moves:,} moves of {self.games:,} games ({self.rules}) to {self.path}"
        cut = ["Interrupted: the file has whole games alone."] * self.interrupted
        return [
            [wrote, *cut],
            *usage_tables(self.usage),
            [f"Warning: {warning}" for warning in self.warnings],
        ]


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
    workers: int = 1,
    on_illegal: str = "stop",
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
    **house: Any,
) -> Dataset:
    """Play games between agents, who are given as for `rank`, and write every move to `out`.

    encoding: also write each position as a network with this encoding reads it.
    policy: also write the mover's probabilities and value.
    workers, on_illegal, journal, concurrency, max_calls, transcripts: as for `rank`.

    Each game seats the agents at random, and as evenly as it can. Ctrl-C closes the file after
    the games completed so far, and returns with `interrupted` set. Such a part does not replace
    a whole dataset: it is written beside it, to the result's `path`.
    """
    entrants, path = named(agents), Path(out).expanduser()
    if not 1 <= len(entrants) <= MAX_AGENTS:
        raise KozyriError(f"collect needs from 1 to {MAX_AGENTS} agents, not {len(entrants)}")
    games, seed = as_count("games", games, 1, MAX_DEALS), as_count("seed", seed)
    workers = as_count("workers", workers, 1, 1024)
    inputs = None if encoding is None else as_encoding(encoding)
    forgiving = one_of("on_illegal", on_illegal, ("stop", "random")) == "random"
    calls = Calls(journal, concurrency, max_calls, transcripts)
    check_outputs([(path, DATASET)])
    labels, specs = distinct(name for name, _ in entrants), [pinned(spec) for _, spec in entrants]
    table = rules_for(specs, game, players, as_plain({**(rules or {}), **house}))
    seated = [build_agent(spec, table, seed, trust_code) for spec in specs]
    job = _Job(table, labels, games, seed, bool(policy), forgiving)
    cast = Cast.of(table, dict(enumerate(specs)), dict(enumerate(seated)), trust_code)
    apart = workers > 1 and all(map(is_spec, specs)) and not calls.in_use(seated)

    about = {**table.to_dict(), "games": games, "seed": seed, "agents": labels, "encoding": inputs}
    file, usage = DatasetFile(path, about), [Usage()] * len(labels)
    failure: BaseException | None = None  # what was played before it is kept
    with (
        deferred_signals() as signals,
        file.opened(),
        calls,
        progress_bar("games", games, enabled=progress) as show,
        contextlib.closing(
            job.play_apart(seated, cast, workers)
            if apart
            else job.play(seated, calls, lambda more: show(file.games + more, ""))
        ) as chunks,
    ):
        while file.games < games and not (file.games and signals.received) and not failure:
            try:
                with signals.abandonable():
                    played = next(chunks)
            except (KeyboardInterrupt, KozyriError) as error:
                if not file.games:
                    raise
                failure = error
            else:
                for columns in tables_of(played, labels, inputs):
                    file.write(columns)
                usage = [a.plus(Usage.of(b)) for a, b in zip(usage, played.usage, strict=True)]
                show(file.games, "")

    kept = [f"{path} is left as it was."] * (file.path != path)
    if isinstance(failure, KozyriError) and not isinstance(failure, OutOfCalls):
        where = ". ".join([f"The first {file.games:,} games are in {file.path}", *kept])
        raise type(failure)(f"{failure}\n{where}") from failure.__cause__
    spent = isinstance(failure, OutOfCalls)
    used = {label: own for label, own in zip(labels, usage, strict=True) if any(own)}
    warnings = *[str(failure)] * spent, *kept, *illegal_warnings(used)
    return Dataset(
        file.path, table, file.games, file.moves, file.games < games, spent, used, warnings
    )


class _Job(NamedTuple):
    """The games come in chunks, each of which depends on the job and its numbers alone."""

    rules: Rules
    labels: Sequence[str]
    games: int
    seed: int
    policy: bool
    forgiving: bool

    def play(
        self, agents: Sequence[Agent], calls: Calls, show: Callable[[int], None]
    ) -> Generator[Games, None, None]:
        batches = ([self._match(agents, start)] for start in self._starts(agents))
        with contextlib.closing(calls.play(agents, batches, show)) as finished:
            for (match,) in finished:
                assert isinstance(match, RecordedMatch)
                yield match.games()

    def play_apart(
        self, agents: Sequence[Agent], cast: Cast, workers: int
    ) -> Generator[Games, None, None]:
        starts, work = self._starts(agents), functools.partial(self._play_in_worker, cast)
        for at in range(0, len(starts), size := _AHEAD * workers):
            results = in_workers(work, starts[at : at + size], workers, cast.token)
            with contextlib.closing(results):
                for played, error in results:
                    yield from filter(None, [played])
                    if error:
                        raise error

    def _play_in_worker(self, cast: Cast, start: int) -> tuple[Games | None, KozyriError | None]:
        """An error is returned, so that it waits for the games before it."""
        match, failure = self._match(list(cast.agents().values()), start), None
        try:
            match.run()
        except KozyriError as error:
            failure = error
        return match.games() if match.done.any() and match.done.all() else None, failure

    def _starts(self, agents: Sequence[Agent]) -> range:
        return range(0, self.games, _SLOW_GAMES if any(agent.slow for agent in agents) else _GAMES)

    def _match(self, agents: Sequence[Agent], start: int) -> RecordedMatch:
        numbers = np.arange(start, min(start + self._starts(agents).step, self.games))
        rules, seed = self.rules, self.seed
        random = np.random.default_rng(derive_seed(seed, _LINEUPS, start))
        orders = random.permuted(np.tile(np.arange(len(agents)), (len(numbers), 1)), axis=1)
        lineups = random.permuted(orders[:, np.arange(rules.players) % len(agents)], axis=1)
        for agent in agents:
            if isinstance(agent, UserAgent):
                agent.forgiving = self.forgiving
        streams = [derive_seed(seed, _AGENTS, start, index) for index in range(len(agents))]
        seeds = Seeds(derive_seed(seed, _AGENTS, start), streams)
        states = new_states(rules, len(numbers), derive_seed(seed, _DEALS, start))
        kind = ExplainedMatch if self.policy else RecordedMatch
        return kind(rules, agents, states, lineups, numbers, True, seeds, self.labels)
