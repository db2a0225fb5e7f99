"""The batches of a run: logging, evaluating, saving and stopping.

Metrics that do not come from the learning algorithm.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

from ..agents.neural import NetworkAgent
from ..arena.rank import rank
from ..engine.state import DRAW, UNFINISHED, derive_seed
from ..nn.network import Network
from ..support.errors import KozyriError
from ..support.jit import working_seconds
from ..support.progress import progress_bar
from ..support.signals import Deferral, Stopped
from ..support.tensors import Tensors
from . import folder
from .context import EVALUATION_STREAM
from .metrics import MetricLog, Row, read_metrics
from .resume import save_state
from .run import CPU_SECONDS, LOSS_RATE
from .saving import capture
from .trainer import Trainer

Callback = Callable[[Row], object]
_LOG_POINTS = 500
_HOLD_SECONDS = 2.0
_HOLD_SHARE = 1 / 30  # of the time at most, for a learner with a large replay

_FEWEST_DEALS = 10  # at one of many tables
_TICK = time.get_clock_info("monotonic").resolution  # 16 ms on Windows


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


class Meter:
    """Reports on this process and on the games that it has ended since the last reading."""

    def __init__(self, trainer: Trainer, cpu_seconds: float) -> None:
        """`cpu_seconds` is what the run had used when it was saved."""
        self._trainer, self._cpu = trainer, cpu_seconds - time.process_time() * trainer.team.size
        self._last = self._counters()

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
            CPU_SECONDS: self._cpu + time.process_time() * self._trainer.team.size,
            "process/memory_mb": psutil.Process().memory_info().rss / 1e6,
        }


def evaluate(trainer: Trainer) -> dict[str, float]:
    """Self-play's mean reward is always 0, so progress shows only against a fixed agent.

    Many tables share the deals, and count in the means, by their weights.
    """
    network, deals = trainer.policy().frozen().for_play(), trainer.config.evaluation.deals
    keys = LOSS_RATE, "evaluation/draw_rate", "evaluation/unfinished_rate"
    means, by_table = np.zeros(len(keys)), {}
    for rules, share in trainer.tables.items():
        report = rank(
            [NetworkAgent(network, rules)],
            rules.game,
            rules.players,
            rules=rules.house,
            vs="greedy",
            deals=max(round(deals * share), min(deals, _FEWEST_DEALS)),
            seed=derive_seed(trainer.config.seed, EVALUATION_STREAM),
        )
        if report.interrupted:
            raise KeyboardInterrupt
        (result,) = report.ranking
        means += share * np.array([result.loss_rate, result.draw_rate, result.unfinished_rate])
        by_table[f"loss_rate_vs_greedy/{rules}"] = result.loss_rate
    return dict(zip(keys, means.tolist(), strict=True)) | (
        by_table if trainer.config.tables else {}
    )
