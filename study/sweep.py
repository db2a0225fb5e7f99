"""Sweeps: planning a run for each setting and seed, and training those that are missing."""

import contextlib
import functools
import hashlib
import itertools
import json
import math
import os
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ..agents.source import NOTEBOOK
from ..report.result import Block, Result
from ..report.tables import Table
from ..support.arguments import as_count
from ..support.errors import KozyriError, brief
from ..support.files import PathLike
from ..support.imports import file_of, handed_in
from ..support.outputs import check_writable
from ..support.plain import as_plain
from ..support.progress import progress_bar
from ..support.randomness import torch_threads
from ..support.signals import Deferral, deferred_signals, resuming
from ..support.warning import listening, warn
from ..support.workers import WorkerError, in_workers
from ..train.config.algorithms import BUILT_IN
from ..train.config.resolve import CONFIG_FILE, Source, load_config, load_for_training
from ..train.config.schema import Config
from ..train.distributed import Distributed
from ..train.fit import prepare, train
from ..train.folder import check_compatible
from ..train.run import METRICS_FILE, RUN_FILE, SECONDS, Run, done_in, read_metrics
from ..train.setting import Setting, keys_of
from ..train.sources import Sources

MAX_RUNS = 1000
_LONGEST_NAME = 100  # bytes
_POLL_SECONDS = 0.5


class PlannedRun(NamedTuple):
    """A run of a sweep, before it trains."""

    path: Path
    config: Config
    values: dict[str, Any]  # of the varied keys
    classes: Sources  # They are read here, since a worker has no source of a notebook's.
    script: Path | None  # The user's, if it has called the sweep.

    @property
    def finished(self) -> bool:
        return done_in(Run(self.path), self.config.goal) >= self.config.goal.total


@dataclass(frozen=True)
class Trial:
    """What became of one run of a sweep.

    Attributes:
        path: The run folder.
        setting: The values of the varied keys, in words. Runs that are not known to be of one
            setting, as when an earlier release trained some, have a number after those.
        seed: The run's seed.
        status: `finished`, `failed` or `unfinished`.
        loss_rate: Against `greedy`, at the run's latest evaluation.
        error: Why it failed.
    """

    path: str
    setting: str
    seed: int
    status: str
    loss_rate: float | None
    error: str | None


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """The result of `sweep`. It serves as the path of its folder, as for `compare`.

    Attributes:
        path: The folder of the runs.
        trials: Every run of the sweep.
        trained: How many runs this call finished.
        interrupted: Whether a signal stopped it.
    """

    kind: ClassVar[str] = "sweep"
    path: Path
    trials: tuple[Trial, ...]
    trained: int
    interrupted: bool
    warnings: tuple[str, ...] = ()

    @property
    def runs(self) -> list[Run]:
        """The runs that are finished."""
        return [Run(trial.path) for trial in self.trials if trial.status == "finished"]

    @property
    def failed(self) -> list[Trial]:
        """The runs that failed, each with its cause as `error`."""
        return [trial for trial in self.trials if trial.status == "failed"]

    @property
    def _is_part(self) -> bool:
        return len(self.runs) < len(self.trials)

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
        seeds = dict.fromkeys(trial.seed for trial in self.trials)
        header = ["setting", *(f"seed {seed}" for seed in seeds)]
        rows = [[name, *(row.get(seed, "") for seed in seeds)] for name, row in cells.items()]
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

    Each run is an ordinary run folder. Every config is checked, and your own algorithm is tried,
    before any run starts. The limit is 1,000 runs.

    Call it again, with more seeds, values or keys if you like, and it trains only what is missing.
    It refuses to go on with runs of another setting, so if you change `total_moves` or edit your
    code, give it a new folder.

    A run that fails does not stop the rest, even if its process dies, and is listed in the result's
    `failed`. Ctrl-C saves the runs under way, and returns with `interrupted` set. Other signals
    do the same, and a launcher's handler is then called as by `fit`.

    Args:
        config: As for `fit`.
        out: The folder for the runs.
        vary: The values of each dotted key, as a list, or from NumPy or OmegaConf. Each item is one
            value, so `{"ppo.learning_rate": [1e-3, 3e-3]}` is two constant rates, and
            `[[1e-3, 0], [3e-3, 0]]` is two schedules.
        seeds: How many consecutive seeds each combination gets, from the config's `seed`.
        workers: How many runs train at once. The results do not depend on it. Workers come from
            joblib, so they may be those of a Dask cluster. A sweep does not run under `torchrun`.
        progress: Show a progress bar.
        trust_code: As for `fit`.
        **overrides: As for `fit`.
    """
    vary = {} if vary is None else vary
    return run_sweep(config, out, vary, overrides, seeds, workers, progress, trust_code)


@listening()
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
    """As `sweep`, with the overrides in a dict, so that they cannot clash with its arguments."""
    path, workers = Path(out).expanduser(), as_count("workers", workers, 1, 1024)
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise KozyriError("a sweep starts its own processes: use --workers in place of torchrun")
    runs = _plan_runs(config, path, vary, seeds, overrides, trust_code)
    missing = [run for run in runs if not run.finished]
    if progress:
        print(f"{len(runs)} runs, of which {len(missing)} to train", file=sys.stderr)

    def train_the_rest() -> tuple[dict[Path, str | None], bool]:
        _try_algorithms(left := [run for run in missing if not run.finished], trust_code)
        return train_runs(left, path, workers, progress, trust_code, keep_going=True)

    errors, interrupted = resuming(train_the_rest)
    labels = _labels(runs)
    trials = tuple(_trial(run, labels[run.path], errors.get(run.path)) for run in runs)
    trained = sum(run.finished for run in missing)
    return Sweep(path, trials, trained, interrupted)


def train_runs(
    runs: list[PlannedRun],
    out: Path,
    workers: int,
    progress: bool,
    trust_code: bool,
    keep_going: bool,
    accept_edits: bool = False,
) -> tuple[dict[Path, str | None], bool]:
    """Train or resume these runs. A failure is raised, unless `keep_going`.

    Returns the cause of failure, or None, for each run that ended, and whether a signal came.
    """
    errors: dict[Path, str | None] = {}
    # The request to stop is a file, since workers may be on other machines.
    stop = out / f".stop-{uuid.uuid4().hex}"
    work = functools.partial(_train, stop, dict(handed_in), trust_code, keep_going, accept_edits)
    with deferred_signals() as signals, _watching(runs, errors, signals, stop, progress):
        with contextlib.suppress(KeyboardInterrupt):  # The workers were too slow to stop.
            _train_all(work, runs, errors, workers, signals)
        return errors, stop.exists() or bool(signals.received)


def settings_of(
    vary: Mapping[str, Any], fixed: Mapping[str, Any], seeds: int
) -> list[dict[str, Any]]:
    """Each combination of the varied values."""
    _check_keys(vary, fixed)
    if (size := seeds * math.prod(map(len, vary.values()))) > MAX_RUNS:
        raise KozyriError(f"this sweep has {brief(size)} runs, and the limit is {MAX_RUNS:,}")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _plan_runs(
    source: Source,
    out: Path,
    vary: Mapping[str, Any],
    seeds: object,
    fixed: Mapping[str, Any],
    trust_code: bool,
) -> list[PlannedRun]:
    """Every run, seed by seed, so that a sweep that is cut short has tried every setting."""
    vary, fixed = as_plain(vary), as_plain(fixed)
    settings = settings_of(vary, fixed, seeds := as_count("seeds", seeds, 1))
    check_writable(out, folder=True)
    if (out / RUN_FILE).exists():
        raise KozyriError(f"{out} is a single run; choose another --out for a sweep")

    configs = [_checked(source, fixed, values, out) for values in settings]
    seen: dict[str, dict[str, Any]] = {}
    for values, config in zip(settings, configs, strict=True):
        if (twin := seen.setdefault(_text_of(config), values)) is not values:
            raise KozyriError(f"{_label(twin)} and {_label(values)} are the same config")

    folders = list(_folders(out, settings, configs))
    planned = zip(folders, configs, settings, strict=True)
    by_setting = [with_seeds(*setting, seeds) for setting in planned]
    for runs in by_setting:
        _check_earlier(runs, trust_code)
    return [run for runs in zip(*by_setting, strict=True) for run in runs]


def with_seeds(
    folder: Path, config: Config, values: dict[str, Any], count: int
) -> list[PlannedRun]:
    """The runs of a setting, on so many seeds from the config's own."""
    code = Sources.of_classes(config), file_of(sys.modules["__main__"])
    return [
        PlannedRun(folder / f"seed-{seed}", load_config(config, {"seed": seed}), values, *code)
        for seed in range(config.seed, config.seed + count)
    ]


def _labels(runs: list[PlannedRun]) -> dict[Path, str]:
    """Each run's setting in words. Runs that `compare` would not pool get different ones."""
    found: dict[str, list[Setting]] = {}
    labels = {}
    for run in runs:
        label = labels[run.path] = _label(run.values)
        if Run(run.path).moves:
            own, earlier = Setting.of_run(Run(run.path)), found.setdefault(label, [])
            alike = (at for at, other in enumerate(earlier) if not own.differences(other))
            if (number := next(alike, len(earlier))) == len(earlier):
                earlier.append(own)
            if number:
                cause = own.why_not(earlier[0])
                warn(f"The runs of {label} are not pooled as seeds, because {cause}.")
            labels[run.path] += f" #{number + 1}" if number else ""
    return labels


def _label(values: Mapping[str, Any]) -> str:
    texts = {k: v.__name__ if isinstance(v, type) else v for k, v in values.items()}
    return ", ".join(f"{key}={value}" for key, value in texts.items()) or "base"


def _check_keys(vary: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
    if not isinstance(vary, Mapping):
        raise KozyriError(f"vary is a dict of a list of values for each key, not {brief(vary)}")
    for key, values in vary.items():
        if str(key).lower() == "seed":
            raise KozyriError("give the number of seeds with --seeds, and the first with seed=N")
        if not isinstance(values, Sequence) or isinstance(values, str) or not values:
            raise KozyriError(
                f"{key} needs a list of values, as in '{key}=[A, B]', not {brief(values)}"
            )
        if str(key).lower() in map(str.lower, fixed):
            raise KozyriError(f"{key} is both varied and set; give one of them")


def _checked(source: Source, fixed: Mapping[str, Any], values: dict[str, Any], out: Path) -> Config:
    try:
        return load_for_training(source, {**fixed, **values}, out)
    except KozyriError as error:
        raise KozyriError(f"with {_label(values)}: {error}" if values else str(error)) from None


def _check_earlier(seeds: list[PlannedRun], trust_code: bool) -> None:
    """Refuse to go on with runs that are not of this setting, though they are in its folder."""
    begun = [run for run in seeds if (run.path / CONFIG_FILE).exists()]
    if not begun:
        return
    now = Setting(keys_of(seeds[0].config), {})
    sources = seeds[0].classes.with_agents(seeds[0].config, trust_code)
    for run in begun:
        then = Setting.of_run(Run(run.path))
        changes = [
            f"{key} was {then.keys.get(key)} and is now {now.keys.get(key)}"
            for key in then.keys_unlike(now)
            if key != "algorithm"  # Its class may have moved.
        ]
        # One that failed before it saved anything may try again with mended code.
        if Run(run.path).moves and (edits := sources.changes(run.path)):
            changes.append(sources.describe(edits, run.path))
        if changes:
            raise KozyriError(
                f"{run.path} is a run of another setting: {'; '.join(changes)}. Choose another "
                "--out, or move the earlier runs away"
            )
        check_compatible(run.path, Run(run.path).config, run.config)


def _text_of(config: Config) -> str:
    return json.dumps(keys_of(config), sort_keys=True)


def _folders(out: Path, settings: list[dict[str, Any]], configs: list[Config]) -> Iterator[Path]:
    """For each setting, the folder that holds it already, or else a new one."""
    earlier = sorted(out.glob(f"*/seed-*/{CONFIG_FILE}"))
    one_each = {file.parent.parent: file.parent for file in earlier}
    known = {_text_of(Run(run).config): folder for folder, run in one_each.items()}
    taken = {known[key].name.lower() for key in map(_text_of, configs) if key in known}
    for values, config in zip(settings, configs, strict=True):
        if _text_of(config) in known:
            yield known[_text_of(config)]
            continue
        stem = _folder_name(values)
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        yield out / name


def _folder_name(values: Mapping[str, Any]) -> str:
    parts = (
        re.sub(r"[^\w.=+-]+", "_", _label({key: value})).replace("=_", "=").strip("_")
        for key, value in values.items()
    )
    name = ",".join(parts).rstrip(".").encode()  # Windows drops a final dot.
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 9] + b"-" + hashlib.sha256(name).hexdigest()[:8].encode()
    return name.decode(errors="ignore") or "base"


def _try_algorithms(runs: list[PlannedRun], trust_code: bool) -> None:
    """Refuse a user's class that fails in all its settings, before any run is begun."""
    failures: dict[str, KozyriError | None] = dict.fromkeys(BUILT_IN)
    for run in {run.path.parent: run for run in runs}.values():
        if failures.get(algorithm := run.config.algorithm, True):
            try:
                with torch_threads(run.config.threads):
                    prepare(run.config, Distributed(), run.path, trust_code)
                failures[algorithm] = None
            except KozyriError as error:
                failures.setdefault(algorithm, error)
    for failure in filter(None, failures.values()):
        raise failure


def _train_all(
    work: Callable[[PlannedRun], str | None],
    runs: list[PlannedRun],
    errors: dict[Path, str | None],
    workers: int,
    signals: Deferral,
) -> None:
    """Note in `errors` how each run ends.

    A worker that dies takes the others with it, so the next run is then tried by itself.
    """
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


def _train(
    stop: Path,
    classes: dict[str, Any],
    trust_code: bool,
    keep_going: bool,
    accept_edits: bool,
    run: PlannedRun,
) -> str | None:
    """Train one run, perhaps in a worker. Returns the cause if it fails."""
    handed_in.update(classes)
    try:
        _check_unedited(run)
        if not stop.exists():
            options = trust_code, accept_edits, run.classes, stop
            train(run.config, run.path, True, False, None, *options)
    except KeyboardInterrupt:  # The run has saved itself, and may have had the signal alone.
        stop.parent.mkdir(parents=True, exist_ok=True)
        stop.touch()
    except Exception as error:
        if not keep_going:
            raise
        return str(error) if isinstance(error, KozyriError) else repr(error)
    return None


def _check_unedited(run: PlannedRun) -> None:
    """Refuse an edit that this run would import. A script or a notebook is not imported again."""
    files = (each for each in run.classes.files if each[0] not in (run.script, NOTEBOOK))
    edited = [file for file, text in files if file.is_file() and file.read_bytes() != text]
    if edited and Sources.of_classes(run.config).digests != run.classes.digests:
        raise KozyriError(f"{edited[0].name} was edited after the first runs had begun")


@contextlib.contextmanager
def _watching(
    runs: list[PlannedRun],
    ended: Mapping[Path, object],
    signals: Deferral,
    stop: Path,
    progress: bool,
) -> Iterator[None]:
    """A thread that follows the runs' logs for the bar, and passes a signal on to the workers."""
    over, total = threading.Event(), math.ceil(sum(run.config.goal.total for run in runs))
    unit = " and ".join(sorted({run.config.goal.unit for run in runs}))
    logs = [_SoFar(run) for run in runs]

    def so_far() -> int:
        pairs = zip(runs, logs, strict=True)
        each = (run.config.goal.total if run.path in ended else log.done() for run, log in pairs)
        return int(sum(each))

    def watch(show: Callable[[int, str], None]) -> None:
        while not over.wait(_POLL_SECONDS):
            with contextlib.suppress(OSError):
                if signals.received:
                    stop.touch()
                if progress and (done := so_far()) > start:
                    show(done, f"{len(ended)} of {len(runs)} runs")

    with progress_bar(unit, max(total, 1), start := so_far(), progress) as show:
        (thread := threading.Thread(target=watch, args=[show], daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            stop.unlink(missing_ok=True)


class _SoFar:
    """How far a run has come. Its log is opened only after the run has written to it.

    A run begins by replacing that file, which Windows refuses while anyone has it open.
    """

    def __init__(self, run: PlannedRun) -> None:
        self._run, self._goal = run.path, run.config.goal
        self._stamp, self._done = self._written(), done_in(Run(run.path), self._goal)

    def done(self) -> float:
        if (stamp := self._written()) != self._stamp and (rows := read_metrics(self._run)):
            moves, seconds = int(rows[-1]["moves"]), rows[-1].get(SECONDS, 0)
            self._stamp, self._done = stamp, self._goal.done(moves, seconds)
        return self._done

    def _written(self) -> int | None:
        file = self._run / METRICS_FILE
        return file.stat().st_mtime_ns if file.exists() else None


def _trial(run: PlannedRun, label: str, error: str | None) -> Trial:
    status = "finished" if run.finished else "failed" if error else "unfinished"
    rate = Run(run.path).loss_rate
    return Trial(str(run.path), label, run.config.seed, status, rate, error)
