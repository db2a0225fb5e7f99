"""A training run from start to end: preparing or resuming it, and the loop over its batches."""

import contextlib
import itertools
import math
import os
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import safetensors.torch

from ..agents.influences import as_parent
from ..agents.loading import build_agent
from ..engine.state import DRAW, UNFINISHED
from ..nn.building import check_unchanged, load_network
from ..nn.growth import grown
from ..nn.lineage import Lineage
from ..nn.network import Network
from ..runner.estimate import calls_in, calls_in_training
from ..runner.paid import model_in
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.imports import keeping_classes
from ..support.jit import working_seconds
from ..support.locks import InUse
from ..support.progress import progress_bar
from ..support.randomness import torch_threads
from ..support.signals import Deferral, Stopped, deferred_signals, resuming
from ..support.tensors import Tensors, within
from ..support.warning import say
from . import folder
from .config.algorithms import BUILT_IN
from .config.parents import find_parent, is_same_shape
from .config.resolve import Source, load_for_training, run_folder_of
from .config.schema import PAST, SELF, Config
from .devices import describe_device
from .distributed import Distributed, join_ranks
from .evaluation import check_measurable, evaluate, exploitability
from .learner import check_changed
from .metric_log import MetricLog
from .resume_state import STATE_FILE, capture, rehearse, restore, save_state
from .run import (
    CPU_SECONDS,
    EXPLOITABILITY,
    LOSS_RATE,
    RUN_FILE,
    SECONDS,
    Metrics,
    Run,
    read_metrics,
)
from .sources import Sources, check_outputs_unchanged, sources_of_run
from .trainer import EVALUATION_STREAM, Trainer

Callback = Callable[[Metrics], object]
_LOG_POINTS = 500
_NANOSECONDS = 10**9  # in a second
_HOLD_SHARE = 0.01  # of the time that may go into copies of the state
_HOLD_SECONDS = 1.0  # that may go into them besides, where a user's code may fail at any batch
_LOOK_SECONDS = 0.25  # between looks for the file `stop`, which may be across a network
_TICK = time.get_clock_info("monotonic").resolution  # 16 ms on Windows


def fit(
    config: Source,
    /,
    out: PathLike | None = None,
    *,
    resume: bool = False,
    progress: bool = True,
    callback: Callback | None = None,
    trust_code: bool = False,
    accept_edits: bool = False,
    **overrides: Any,
) -> Run:
    """Train an agent by self-play, and return its run folder.

    A run saves every `checkpoint_every` moves, at its end, and on every other way out: after
    a signal, an error or a loss that is not finite, it saves its last good state, and says which.
    A batch that is not done five seconds after a signal is dropped. If you or a launcher have set a
    handler for a signal other than Ctrl-C, it is called once the run is saved. If it returns, the
    run goes on.

    On one machine and with `threads: 1`, a seed gives exactly the same weights, even if the run is
    killed and resumed. The global generators of Python, NumPy and torch are seeded for your code
    too. Threads share those, so runs in several threads take turns batch by batch if they have a
    network, algorithm or opponent of yours, or use `sb3`. A run with `total_seconds` follows the
    clock, so it does not repeat exactly.

    Args:
        config: A bundled name, a YAML file, a run folder or a dict. A bundled name comes before a
            path, so write `./kryt` for a folder of that name.
        out: The run folder, by default a new one under `runs`. It is never overwritten, and a
            second process on it is refused.
        resume: Go on from the state that is saved in `out`, or in the run folder that is given as
            `config`. That restores the weights, the optimisers, the pool, the games in progress and
            the random state, and drops the logs past the saved point. Only `total_moves`,
            `total_seconds`, `checkpoint_every`, `keep_checkpoints`, `threads`, `device` and
            `evaluation` may change. A larger total extends a finished run, and the schedules
            follow it.
        progress: Show a progress bar.
        callback: Gets each logged point, up to 500 in a run, as a dict with `moves` and the columns
            of `Run.metrics`. If it returns False or raises, the run saves and stops.
        trust_code: Run the classes that checkpoints in `pool.opponents` name.
        accept_edits: Resume although your code has changed, as after you have mended a bug. The
            run is then a setting of its own, and is pooled with neither the old nor the new code.
        **overrides: Keys of the config, which may be dotted. A dict is merged into its section, as
            in `fit("kryt", seed=1, ppo={"network": MyModule})`. Values may be NumPy's or
            OmegaConf's, and `algorithm` may be your own subclass of `Ppo` or `Learner`.

    Raises:
        KeyboardInterrupt: After Ctrl-C, SIGTERM, SIGHUP, SIGUSR1 or SIGUSR2, once the run is saved.
    """
    if callback is not None and not callable(callback):
        raise KozyriError("callback must be a function that takes a dict of metrics")
    with keeping_classes():
        resolved = load_for_training(config, overrides, out if resume else None)
        with run_path(config, resolved, out, resume) as path:
            may_go_on = resume or not (path / RUN_FILE).exists()
            resumes = itertools.chain([resume], itertools.repeat(may_go_on))
            options = progress, callback, trust_code, accept_edits
            return resuming(lambda: train(resolved, path, next(resumes), *options))


@contextlib.contextmanager
def run_path(source: Source, config: Config, out: PathLike | None, resume: bool) -> Iterator[Path]:
    """The folder to train in: `out`, or else a new one, or the run that is being resumed."""
    if out is not None:
        yield Path(out).expanduser()
    elif not resume:
        with contextlib.ExitStack() as held:
            ranks, name = join_ranks(), b""
            with ranks.together():
                if ranks.leads:
                    name = bytes(held.enter_context(folder.new_folder(config.game)))
            yield Path(os.fsdecode(ranks.share(name)))
    elif (run := run_folder_of(source)) and (run / RUN_FILE).exists():
        yield run
    else:
        raise KozyriError("--resume needs the run folder, as --out or in place of the config")


def train(
    config: Config,
    path: Path,
    resume: bool,
    progress: bool,
    callback: Callback | None = None,
    trust_code: bool = False,
    accept_edits: bool = False,
    classes: Sources | None = None,
    stop: Path | None = None,
) -> Run:
    """Train a resolved config in a folder. Under `torchrun`, every rank calls this.

    A sweep gives the source of its `classes`. Its next run must find their globals as this one did,
    so they are put back. It stops its workers by making the file `stop`, which acts as a signal.
    """
    ranks = join_ranks()
    with torch_threads(config.threads), contextlib.ExitStack() as held:
        sources = sources_of_run(path, config, ranks, resume, trust_code, accept_edits, classes)
        trainer = prepare(config, ranks, path if resume else None, trust_code)
        if classes is not None:
            for each in (trainer.learner_state, *trainer.opponent_states.values()):
                held.callback(each.put_back, trainer.device)
        state: Tensors = {}
        log = None
        with ranks.together():
            if ranks.leads:
                confirm = held.enter_context(folder.claim(path, resume))
                state = _resume(trainer, path, accept_edits)
                if not _is_finished(trainer):
                    log = MetricLog(path, trainer.moves, confirm)
                    held.callback(log.close)
                    _describe(trainer, path, sources)
        signals = held.enter_context(deferred_signals())
        if (state := _from_leader(ranks, state)) and not ranks.leads:
            restore(trainer, state)
        before, moves = trainer.policy().frozen(), trainer.moves
        if not _is_finished(trainer):
            if progress and ranks.leads:
                say(describe_device(trainer.device, config.device))
            loop = _TrainingLoop(trainer, path, log, signals, callback, stop)
            loop.run(progress and ranks.leads)
    if signals.received:  # It came during the last batch or the last save.
        raise Stopped(f"stopped after {trainer.moves:,} moves, and saved in {path}")
    if config.algorithm not in BUILT_IN and not moves and _is_finished(trainer):
        check_changed(before, trainer.policy(), config.algorithm)
    return Run(path)


def _is_finished(trainer: Trainer) -> bool:
    goal = trainer.config.goal
    return goal.done(trainer.moves, trainer.seconds) >= goal.total


def prepare(config: Config, ranks: Distributed, resumed: Path | None, trust_code: bool) -> Trainer:
    """A trainer with its games dealt. Most mistakes in a config or a class show here."""

    def start(network: Network) -> Lineage:
        inherited = Lineage()  # On a resume, the saved state has it.
        with ranks.together():
            if ranks.leads and config.start_from:
                if not (saved := resumed and folder.saved_state(resumed, config)):
                    inherited = _start_from(network, config)
                elif first := within("start", saved.tensors):
                    network.take(first)
        if ranks.size > 1:
            network.take(_from_leader(ranks, network.weights()))
        return inherited

    specs = (s for s, share in config.pool.opponents.items() if share and s not in (SELF, PAST))
    seats = itertools.product(specs, config.mixture)
    opponents = {(spec, table): build_agent(spec, table, None, trust_code) for spec, table in seats}
    trainer = Trainer(config, ranks, opponents, start)
    models = {spec for (spec, _), agent in opponents.items() if model_in(agent)}
    if ranks.leads:
        _say_calls(trainer, models)
    if config.evaluation.exploitability:
        check_measurable(trainer)
    trainer.deal()
    ours = config.algorithm in BUILT_IN and trainer.policy().architecture.built_in
    # A first batch loads code and sets torch up, which the clock must not count.
    warms_up = config.total_seconds is not None and not models
    if trainer.opponent_states or not ours or warms_up:
        rehearse(trainer)
    return trainer


def _say_calls(trainer: Trainer, models: set[str]) -> None:
    config, shares = trainer.config, trainer.config.pool.opponents
    for spec in sorted(models):
        tables = config.mixture
        seats = sum((t.players - 1) * share for t, share in tables.items()) / sum(tables.values())
        batch = trainer.options.games * getattr(trainer.options, "steps", 1)
        rivals = seats * shares[spec] / sum(shares.values())
        calls = calls_in([], calls_in_training(config.total_moves, batch, rivals))
        if config.total_seconds is not None:
            calls = f"all the calls that it can answer in {config.total_seconds:g} seconds"
        say(f"{spec}: expect {calls} over the whole run.")


def _from_leader(ranks: Distributed, tensors: Tensors) -> Tensors:
    if ranks.size == 1:
        return tensors
    copies = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.load(ranks.share(safetensors.torch.save(copies)))


def _describe(trainer: Trainer, path: Path, sources: Sources) -> None:
    """Write the files that describe the run.

    `run.json` has the version of the metrics, so it is written after them. Its migration reads the
    config, so it is written before that.
    """
    folder.save_about(path, sources.record(path, trainer.moves) | {"device": str(trainer.device)})
    folder.save_config(path, trainer.config)


def _resume(trainer: Trainer, path: Path, accept_edits: bool) -> Tensors:
    """Restore the leader from the run folder, and return the state, which is empty in a new one."""
    if (saved := folder.saved_state(path, trainer.config)) is None:
        return {}
    try:
        restore(trainer, saved.tensors)
    except (LookupError, TypeError, ValueError, RuntimeError, OverflowError) as error:
        cause = error if isinstance(error, KozyriError) else f"it is damaged: {error!r}"
        raise KozyriError(f"cannot resume from {path / STATE_FILE}: {cause}") from None
    if not accept_edits:
        check_outputs_unchanged(path, trainer.policy(), trainer.moves)
    # A kill may have come between the state and its checkpoint.
    folder.save_checkpoint(path, trainer.policy(), trainer.config, trainer.moves, trainer.lineage)
    return saved.tensors


def _start_from(ours: Network, config: Config) -> Lineage:
    """Take over a network of the same shape, or grow a smaller one into ours."""
    parent = find_parent(config, ours.architecture)
    if is_same_shape(parent, ours.architecture, config):
        theirs = ours
        ours.take(parent.weights)
        check_unchanged(ours, parent)
    else:
        theirs = load_network(parent)
        ours.take(grown(theirs, ours))
    return parent.lineage | as_parent(theirs, str(config.start_from))


class _TrainingLoop:
    """Trains batch after batch, and logs, evaluates and saves when each is due.

    A batch that fails or is abandoned leaves a state that is half updated. So a copy from between
    two batches is held in memory, and is renewed as often as a share of the time allows.
    """

    def __init__(
        self,
        trainer: Trainer,
        path: Path,
        log: MetricLog | None,
        signals: Deferral,
        callback: Callback | None,
        stop: Path | None,
    ) -> None:
        self._stop, self._next_look = stop, 0.0
        self.trainer, self.path, self.signals, self.callback = trainer, path, signals, callback
        for state in (trainer.learner_state, *trainer.opponent_states.values()):
            state.leave_to(callback)
        # A model's answers cost money, so each batch that it has played in is saved.
        self._pays = any(map(model_in, trainer.pool.agents))
        self._log = log  # Only the leader has one.
        used = [row.get(CPU_SECONDS, 0) for row in read_metrics(path)] if log else []
        self._meter, self._note = _Meter(trainer, used[-1] if used else 0), ""
        self._failure: BaseException | None = None  # of the callback, raised once all is saved
        self._held: tuple[Tensors, Network] | None = None
        self._saved = trainer.moves  # those of the state on disk
        self._held_until = time.monotonic() - trainer.runs_users_code * _HOLD_SECONDS / _HOLD_SHARE
        self._metrics: Metrics = {}  # the latest of each, since the last logged point
        self._began = working_seconds() - trainer.seconds  # as if it had never been stopped

    def run(self, progress: bool) -> None:
        goal = self.trainer.config.goal
        try:
            self._hold()
            with progress_bar(goal.unit, math.ceil(goal.total), int(self._done), progress) as show:
                while self._batch():
                    show(int(self._done), self._note)
            if self._failure is not None:
                raise self._failure
        except InUse:  # Nothing may be saved over the work of the folder's new holder.
            raise
        except BaseException as error:
            # After a signal, an error of ours only means that another rank has stopped first.
            stopped = isinstance(error, KozyriError) and self.signals.received
            if stopped or isinstance(error, KeyboardInterrupt):
                self._save()
                message = f"stopped after {self._saved:,} moves, and saved in {self.path}"
                raise Stopped(message) from None
            if isinstance(error, KozyriError) and error is not self._failure:
                error.args = (f"{error}\n{self._rescue()}",)
            else:
                if isinstance(error, MemoryError):  # Its frames may hold what saving needs.
                    traceback.clear_frames(error.__traceback__)
                error.add_note(self._rescue())
            raise

    @property
    def _done(self) -> float:
        return self.trainer.config.goal.done(self.trainer.moves, self.trainer.seconds)

    def _batch(self) -> bool:
        """Train on one batch, and do what is due after it. Returns whether to go on."""
        trainer, ranks, config = self.trainer, self.trainer.distributed, self.trainer.config
        moves, before, total = trainer.moves, self._done, config.goal.total

        def due(times: int) -> bool:
            """Whether it is time for what is done so many times in a run, last at its end."""
            every = total / times
            return self._done >= total or self._done // every > before // every

        with self.signals.abandonable():
            self._metrics |= trainer.train_batch(before / total)
            self._read_clock()
            stale = time.monotonic() >= self._held_until
            signalled, stale_ranks = self._meet(self._is_told_to_stop(), stale)
            evaluating, declined = due(config.evaluation.points) and not signalled, 0
            if evaluating and config.evaluation.exploitability:
                self._measure_exploitability()
            if signalled or evaluating or due(_LOG_POINTS):
                with ranks.together():
                    declined = self._report(evaluating)
                (declined,) = self._meet(int(declined))

        finished, every = _is_finished(trainer), config.checkpoint_every
        saving = declined or self._pays or finished or trainer.moves // every > moves // every
        if saving or signalled or stale_ranks == ranks.size:
            self._hold()
        if signalled and not finished:
            raise KeyboardInterrupt
        if saving:
            with ranks.together():
                self._save()
        return not finished and not declined

    def _is_told_to_stop(self) -> bool:
        if self.signals.received or self._stop is None or time.monotonic() < self._next_look:
            return bool(self.signals.received)
        self._next_look = time.monotonic() + _LOOK_SECONDS
        return self._stop.exists()

    def _meet(self, *counts: int) -> list[int]:
        """The sums of these over the ranks. All take the leader's clock, so they stop together."""
        ranks, seconds = self.trainer.distributed, self.trainer.seconds
        *sums, clock = ranks.total(*counts, round(_NANOSECONDS * seconds) if ranks.leads else 0)
        self.trainer.seconds = clock / _NANOSECONDS
        return sums

    def _read_clock(self) -> None:
        ticks = math.ceil(_NANOSECONDS * (working_seconds() - self._began))
        self.trainer.seconds = ticks / _NANOSECONDS

    def _measure_exploitability(self) -> None:
        """The run's clocks stand still meanwhile, so that it takes no time from training."""
        ranks, began = self.trainer.distributed, working_seconds()
        with self._meter.paused(), ranks.together(), ranks.awaiting_leader():
            if ranks.leads:
                self._metrics[EXPLOITABILITY] = exploitability(self.trainer)
        self._began += working_seconds() - began

    def _report(self, evaluating: bool) -> bool:
        """Log a point. Returns whether the callback wants the run to stop."""
        if self._log is None:
            return False
        metrics, self._metrics = self._metrics | self._meter.read(), {}
        if evaluating:
            with self.trainer.seeded(EVALUATION_STREAM):
                metrics |= evaluate(self.trainer)
            self._note = f"loses {metrics[LOSS_RATE]:.1%} against greedy"
            self._read_clock()  # If that has used the time up, this point is the last.
        metrics[SECONDS] = self.trainer.seconds
        row = self._log.write(self.trainer.moves, metrics)
        try:
            answer = None if self.callback is None else self.callback(row)
        except (Exception, SystemExit) as error:
            self._failure, answer = error, False
        return answer is False or answer is np.False_

    def _hold(self) -> None:
        began = time.monotonic()
        self.trainer.check_all_weights()
        self._held = capture(self.trainer), self.trainer.policy().frozen()
        self._held_until += (time.monotonic() - began) / _HOLD_SHARE

    def _save(self) -> None:
        if self._held is not None:
            (state, policy), config = self._held, self.trainer.config
            moves = int(state["moves"])
            if self._log is not None:
                self._log.confirm()
                save_state(self.path, state, config)
                folder.save_checkpoint(self.path, policy, config, moves, self.trainer.lineage)
            self._saved = moves

    def _rescue(self) -> str:
        """Save the last good state after an error, and say how to go on from it."""
        trouble = ""
        try:
            if self._held is not None and self._held[0]["moves"] > self._saved:
                self._save()
        except (KozyriError, MemoryError, RuntimeError) as error:
            trouble = f"A later state could not be saved: {str(error) or 'out of memory'}. "
        if not self._saved:
            return f"{trouble}No training was saved in {self.path}."
        edits = ", and add --accept-edits if you change your code" * self.trainer.runs_users_code
        return (
            f"{trouble}The last good state, after {self._saved:,} moves, is saved in {self.path}. "
            f"Go on with --resume (in Python, resume=True){edits}."
        )


class _Meter:
    """Reports on this process and on the games that it has ended since the last reading."""

    def __init__(self, trainer: Trainer, cpu_seconds: float) -> None:
        """`cpu_seconds` is what the run had used when it was saved."""
        self._trainer, self._cpu = (
            trainer,
            cpu_seconds - time.process_time() * trainer.distributed.size,
        )
        self._last = self._counters()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """A block whose time counts neither as CPU time nor in the speed."""
        cpu, began = time.process_time(), working_seconds()
        yield
        self._cpu -= (time.process_time() - cpu) * self._trainer.distributed.size
        self._last["time"] += working_seconds() - began

    def _counters(self) -> dict[str, float]:
        seating = self._trainer.practice.seating
        outcomes = np.sum(seating["outcomes"], axis=0)
        return {
            "time": working_seconds(),
            "moves": self._trainer.moves,
            "games": int(outcomes.sum()),
            "games/draw_rate": int(outcomes[DRAW]),
            "games/unfinished_rate": int(outcomes[UNFINISHED]),
            "games/length": int(seating["lengths"].sum()),
        }

    def read(self) -> dict[str, float]:
        now = self._counters()
        new = {name: count - self._last[name] for name, count in now.items()}
        self._last = now
        return {
            **{key: new[key] / new["games"] for key in new if "/" in key and new["games"]},
            "process/moves_per_second": new["moves"] / max(new["time"], _TICK),
            CPU_SECONDS: self._cpu + time.process_time() * self._trainer.distributed.size,
            "process/memory_mb": psutil.Process().memory_info().rss / 1e6,
        }
