"""The batches of a run: logging, evaluating, saving and stopping."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..agents.networks import Network, NetworkAgent
from ..arena.ranking import rank
from ..engine.state import derive_seed
from ..support.errors import KozyriError
from ..support.progress import progress_bar
from ..support.signals import Deferral, Stopped
from ..support.tensors import Tensors
from . import folder
from .diagnostics import Meter
from .learners import EVALUATION_STREAM, Learner, capture
from .logs import MetricLog, Row, read_metrics
from .resume import save_state
from .run import CPU_SECONDS, LOSS_RATE

Callback = Callable[[Row], object]
_LOG_POINTS = 500
_HOLD_SECONDS = 2.0


class Loop:
    """A batch that outlasts a signal's patience is abandoned, and an earlier state is saved.

    So a copy of the state is held in memory, and renewed between batches every few seconds.
    """

    def __init__(
        self, learner: Learner, path: Path, signals: Deferral, callback: Callback | None
    ) -> None:
        self.learner, self.path, self.signals, self.callback = learner, path, signals, callback
        self._log: MetricLog | None = None
        used = [r.get(CPU_SECONDS, 0) for r in read_metrics(path) if r["moves"] <= learner.moves]
        self._meter, self._note = Meter(learner, used[-1] if used else 0), ""
        self._failure: Exception | None = None  # of the callback, to be raised once all is saved
        self._held: tuple[Tensors, Network]
        self._held_at = 0.0

    def run(self, progress: bool) -> None:
        learner, team, total = self.learner, self.learner.team, self.learner.config.total_moves
        if learner.moves >= total:
            return
        with team.together():
            if team.leads:
                self._log = MetricLog(self.path, learner.moves)
        self._hold()
        try:
            with progress_bar("moves", total, learner.moves, progress) as show:
                while self._batch():
                    show(learner.moves, self._note)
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
        learner, team, config = self.learner, self.learner.team, self.learner.config
        before, total = learner.moves, config.total_moves

        def due(every: float) -> bool:
            return learner.moves >= total or learner.moves // every > before // every

        with self.signals.abandonable():
            metrics = learner.train_batch(before / total)
            stale = time.monotonic() - self._held_at > _HOLD_SECONDS
            signalled, stale_ranks = team.total(len(self.signals.received), stale)
            evaluating, declined = due(total / config.evaluation.points) and not signalled, 0
            if signalled or evaluating or due(total / _LOG_POINTS):
                (declined,) = team.total(int(self._report(metrics, evaluating)))

        saving = declined or due(config.checkpoint_every)
        if saving or signalled or stale_ranks:
            self._hold()
        if signalled and learner.moves < total:
            raise KeyboardInterrupt
        if saving:
            self._save()
        return learner.moves < total and not declined

    def _report(self, metrics: Row, evaluating: bool) -> bool:
        """Log a point. Returns whether the callback wants the run to stop."""
        if self._log is None:
            return False
        metrics |= self._meter.read()
        if evaluating:
            metrics |= _evaluate(self.learner)
            self._note = f"loses {metrics[LOSS_RATE]:.1%} against greedy"
        row = self._log.write(self.learner.moves, metrics)
        try:
            answer = None if self.callback is None else self.callback(row)
        except Exception as error:
            self._failure, answer = error, False
        return answer is False or answer is np.False_

    def _hold(self) -> None:
        self._held = capture(self.learner), self.learner.policy().frozen()
        self._held_at = time.monotonic()

    def _save(self) -> None:
        if self.learner.team.leads:
            (state, policy), config = self._held, self.learner.config
            save_state(self.path, state, config)
            moves, keep = int(state["moves"]), config.keep_checkpoints
            folder.save_checkpoint(self.path, policy, self.learner.rules, moves, keep)


def _evaluate(learner: Learner) -> Row:
    """Self-play's mean reward is always 0, so progress shows only against a fixed agent."""
    config, rules = learner.config, learner.rules
    report = rank(
        [NetworkAgent(learner.policy(), rules)],
        rules.game,
        rules.players,
        rules=rules.house,
        vs="greedy",
        deals=config.evaluation.deals,
        seed=derive_seed(config.seed, EVALUATION_STREAM),
    )
    if report.interrupted:
        raise KeyboardInterrupt
    (result,) = report.ranking
    return {
        LOSS_RATE: result.loss_rate,
        "evaluation/draw_rate": result.draw_rate,
        "evaluation/unfinished_rate": result.unfinished_rate,
    }
