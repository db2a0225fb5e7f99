"""The batches of a run: logging, evaluating, saving and stopping."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..agents.modules import Network
from ..support.errors import KozyriError
from ..support.progress import progress_bar
from ..support.signals import Deferral, Stopped
from ..support.tensors import Tensors
from . import folder
from .diagnostics import Meter, evaluate
from .learners import EVALUATION_STREAM, Trainer, capture
from .logs import MetricLog, Row, read_metrics
from .resume import save_state
from .run import CPU_SECONDS, LOSS_RATE

Callback = Callable[[Row], object]
_LOG_POINTS = 500
_HOLD_SECONDS = 2.0
_HOLD_SHARE = 1 / 30  # of the time at most, for a learner with a large replay


class Loop:
    """A batch that outlasts a signal's patience is abandoned, and an earlier state is saved.

    So a copy of the state is held in memory, and renewed between batches every few seconds.
    """

    def __init__(
        self, trainer: Trainer, path: Path, signals: Deferral, callback: Callback | None
    ) -> None:
        self.trainer, self.path, self.signals, self.callback = trainer, path, signals, callback
        self._log: MetricLog | None = None
        used = [r.get(CPU_SECONDS, 0) for r in read_metrics(path) if r["moves"] <= trainer.moves]
        self._meter, self._note = Meter(trainer, used[-1] if used else 0), ""
        self._failure: Exception | None = None  # of the callback, to be raised once all is saved
        self._held: tuple[Tensors, Network]
        self._held_until = 0.0
        self._metrics: Row = {}  # the latest of each, since the last logged point

    def run(self, progress: bool) -> None:
        trainer, team, total = self.trainer, self.trainer.team, self.trainer.config.total_moves
        if trainer.moves >= total:
            return
        with team.together():
            if team.leads:
                self._log = MetricLog(self.path, trainer.moves)
        self._hold()
        try:
            with progress_bar("moves", total, trainer.moves, progress) as show:
                while self._batch():
                    show(trainer.moves, self._note)
        except (KeyboardInterrupt, KozyriError) as error:
            if isinstance(error, KozyriError) and not self.signals.received:
                raise  # after a signal, it means that another rank has stopped first
            self._save()
            moves = int(self._held[0]["moves"])
            raise Stopped(f"stopped after {moves:,} moves, and saved in {self.path}") from None
        if self._failure is not None:
            raise self._failure

    def _batch(self) -> bool:
        """Train on one batch, and do what is due after it. Returns whether to go on."""
        trainer, team, config = self.trainer, self.trainer.team, self.trainer.config
        before, total = trainer.moves, config.total_moves

        def due(every: float) -> bool:
            return trainer.moves >= total or trainer.moves // every > before // every

        with self.signals.abandonable():
            self._metrics |= trainer.train_batch(before / total)
            stale = time.monotonic() > self._held_until
            signalled, stale_ranks = team.total(len(self.signals.received), stale)
            evaluating, declined = due(total / config.evaluation.points) and not signalled, 0
            if signalled or evaluating or due(total / _LOG_POINTS):
                (declined,) = team.total(int(self._report(evaluating)))

        saving = declined or due(config.checkpoint_every)
        if saving or signalled or stale_ranks:
            self._hold()
        if signalled and trainer.moves < total:
            raise KeyboardInterrupt
        if saving:
            self._save()
        return trainer.moves < total and not declined

    def _report(self, evaluating: bool) -> bool:
        """Log a point. Returns whether the callback wants the run to stop."""
        if self._log is None:
            return False
        metrics, self._metrics = self._metrics | self._meter.read(), {}
        if evaluating:
            with self.trainer.seeded(EVALUATION_STREAM):
                metrics |= evaluate(self.trainer)
            self._note = f"loses {metrics[LOSS_RATE]:.1%} against greedy"
        row = self._log.write(self.trainer.moves, metrics)
        try:
            answer = None if self.callback is None else self.callback(row)
        except Exception as error:
            self._failure, answer = error, False
        return answer is False or answer is np.False_

    def _hold(self) -> None:
        began = time.monotonic()
        self._held = capture(self.trainer), self.trainer.policy().frozen()
        self._held_until = began + max(_HOLD_SECONDS, (time.monotonic() - began) / _HOLD_SHARE)

    def _save(self) -> None:
        if self.trainer.team.leads:
            (state, policy), config = self._held, self.trainer.config
            save_state(self.path, state, config)
            folder.save_checkpoint(self.path, policy, config, int(state["moves"]))
