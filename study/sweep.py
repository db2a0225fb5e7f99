"""Training every combination of some settings, on several seeds."""

import contextlib
import functools
import os
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

from ..report.result import Block, Result
from ..report.tables import Table
from ..support.arguments import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.imports import handed_in
from ..support.progress import progress_bar
from ..support.randomness import torch_threads
from ..support.signals import Deferral, deferred_signals
from ..support.workers import WorkerError, in_workers
from ..train.config.options import BUILT_IN
from ..train.config.resolve import Source
from ..train.distributed import Team
from ..train.fit import prepare, train
from ..train.metrics import METRICS_FILE, read_metrics
from ..train.run import Run
from .grid import Planned, label, plan_runs

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Trial:
    """One run of a sweep."""

    path: str
    setting: str
    seed: int
    status: str  # finished, failed or unfinished
    loss_rate: float | None  # against greedy, at the run's latest evaluation
    error: str | None


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """It serves as the path of its folder, as for `compare`."""

    kind: ClassVar[str] = "sweep"
    path: Path
    trials: tuple[Trial, ...]
    trained: int  # runs that this call finished
    interrupted: bool

    @property
    def runs(self) -> list[Run]:
        """Those that are finished."""
        return [Run(trial.path) for trial in self.trials if trial.status == "finished"]

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "failed"]

    def __fspath__(self) -> str:
        return str(self.path)

    def _data(self) -> dict[str, Any]:
        runs = [asdict(trial) for trial in self.trials]
        return {"runs": runs, "trained": self.trained, "interrupted": self.interrupted}

    def _blocks(self) -> list[Block]:
        cells: dict[str, dict[int, str]] = {}
        for trial in self.trials:
            known = trial.status == "finished" and trial.loss_rate is not None
            cells.setdefault(trial.setting, {})[trial.seed] = (
                f"{trial.loss_rate:.1%}" if known else trial.status
            )
        header = ["setting", *(f"seed {seed}" for seed in next(iter(cells.values())))]
        rows = [[setting, *row.values()] for setting, row in cells.items()]
        done = f"{len(self.runs)} of {len(self.trials)} runs in {self.path} are finished"
        return [
            [f"{done}, {self.trained} of them just now."],
            Table("Loss rate against greedy", header, rows),
            [f"{trial.path} failed: {trial.error}" for trial in self.failed],
            ["Interrupted: the same command goes on from here."] * self.interrupted,
        ]


def sweep(
    config: Source,
    /,
    out: PathLike,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int = 3,
    workers: int = 1,
    progress: bool = True,
    trust_code: bool = False,
    **overrides: Any,
) -> Sweep:
    """Train each combination of the varied keys on several seeds, into `out/SETTING/seed-N`.

    config, overrides: as for `fit`.
    vary: the values of each dotted key, as in `{"ppo.hidden": [[64], [128, 128]]}`.
    workers: runs that train at once. The results do not depend on it.

    Only what is missing in `out` is trained. A run that fails is listed in the result's `failed`.
    Ctrl-C saves the runs under way, and returns with `interrupted` set.
    """
    vary = {} if vary is None else vary
    return run_sweep(config, out, vary, overrides, seeds, workers, progress, trust_code)


def run_sweep(
    config: Source,
    out: PathLike,
    vary: Mapping[str, Any],
    overrides: Mapping[str, Any],
    seeds: int,
    workers: int,
    progress: bool,
    trust_code: bool,
) -> Sweep:
    path, workers = Path(out).expanduser(), as_count("workers", workers, 1, 1024)
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise KozyriError("a sweep starts its own processes: use --workers in place of torchrun")
    runs = plan_runs(config, path, vary, seeds, overrides, trust_code)
    missing = [run for run in runs if not run.finished]
    if progress:
        print(f"{len(runs)} runs, of which {len(missing)} to train", file=sys.stderr)
    _try_algorithms(missing, trust_code)

    errors: dict[Path, str | None] = {}
    stop = path / f".stop-{uuid.uuid4().hex}"  # a file, since workers may be on other machines
    work = functools.partial(_train, stop, dict(handed_in), trust_code)
    with deferred_signals() as signals, _watching(missing, errors, signals, stop, progress):
        with contextlib.suppress(KeyboardInterrupt):  # the workers were too slow to stop
            _train_all(work, missing, errors, workers, signals)
        interrupted = stop.exists() or bool(signals.received)
    trials = tuple(_trial(run, errors.get(run.path)) for run in runs)
    trained = sum(run.finished for run in missing)
    return Sweep(path, trials, trained, interrupted)


def _try_algorithms(runs: list[Planned], trust_code: bool) -> None:
    """Refuse a user's class that fails in all its settings, before any run is begun."""
    failures: dict[str, KozyriError | None] = dict.fromkeys(BUILT_IN)
    for run in {run.path.parent: run for run in runs}.values():
        if failures.get(algorithm := run.config.algorithm, True):
            try:
                with torch_threads(run.config.threads):
                    prepare(run.config, Team(), run.path, trust_code)
                failures[algorithm] = None
            except KozyriError as error:
                failures.setdefault(algorithm, error)
    for failure in filter(None, failures.values()):
        raise failure


def _train_all(
    work: Callable[[Planned], str | None],
    runs: list[Planned],
    errors: dict[Path, str | None],
    workers: int,
    signals: Deferral,
) -> None:
    """A worker that dies takes the others with it, so the next run is then tried by itself."""
    alone = False
    while left := [run for run in runs if run.path not in errors][: 1 if alone else None]:
        results = in_workers(work, left, workers) if workers > 1 else (work(run) for run in left)
        try:
            with contextlib.closing(results), signals.abandonable():
                for run, error in zip(left, results, strict=True):
                    errors[run.path] = error
        except WorkerError:
            if alone:
                errors[left[0].path] = "its process died, perhaps for lack of memory"
            alone = not alone
        else:
            alone = False


def _train(stop: Path, classes: dict[str, Any], trust_code: bool, run: Planned) -> str | None:
    """Returns the cause, if the run fails."""
    handed_in.update(classes)
    try:
        if not stop.exists():
            train(run.config, run.path, True, False, lambda _: not stop.exists(), trust_code)
    except KeyboardInterrupt:  # the run took the signal, and has saved itself
        stop.parent.mkdir(parents=True, exist_ok=True)
        stop.touch()
    except Exception as error:
        return str(error) if isinstance(error, KozyriError) else repr(error)
    return None


@contextlib.contextmanager
def _watching(
    runs: list[Planned], ended: Mapping[Path, object], signals: Deferral, stop: Path, progress: bool
) -> Iterator[None]:
    """A thread that follows the runs' logs for the bar, and passes a signal on to the workers."""
    over, total = threading.Event(), sum(run.config.total_moves for run in runs)

    logs = [_Log(run.path) for run in runs]

    def moves() -> int:
        pairs = zip(runs, logs, strict=True)
        return sum(
            run.config.total_moves if run.path in ended else log.moves() for run, log in pairs
        )

    def watch(show: Callable[[int, str], None]) -> None:
        while not over.wait(_POLL_SECONDS):
            with contextlib.suppress(OSError):
                if signals.received:
                    stop.touch()
                if progress and (done := moves()) > start:
                    show(done, f"{len(ended)} of {len(runs)} runs")

    with progress_bar("moves", max(total, 1), start := moves(), progress) as show:
        (thread := threading.Thread(target=watch, args=[show], daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            stop.unlink(missing_ok=True)


class _Log:
    """How far a run has come. Its log is opened only after the run has written to it.

    A run begins by replacing that file, which Windows refuses while anyone has it open.
    """

    def __init__(self, run: Path) -> None:
        self._run, self._moves = run, Run(run).moves
        self._stamp = self._written()

    def moves(self) -> int:
        if (stamp := self._written()) != self._stamp and (rows := read_metrics(self._run)):
            self._stamp, self._moves = stamp, int(rows[-1]["moves"])
        return self._moves

    def _written(self) -> int | None:
        file = self._run / METRICS_FILE
        return file.stat().st_mtime_ns if file.exists() else None


def _trial(run: Planned, error: str | None) -> Trial:
    status = "finished" if run.finished else "failed" if error else "unfinished"
    rate = Run(run.path).loss_rate
    return Trial(str(run.path), label(run.values), run.config.seed, status, rate, error)
