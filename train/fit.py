"""A training run from start to finish."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..agents.base import check_table
from ..agents.checkpoint import Checkpoint
from ..agents.locate import find_champion, find_checkpoint
from ..agents.network import NetworkAgent
from ..arena.ranking import rank
from ..engine.errors import KozyriError
from ..engine.files import PathLike
from ..engine.state import derive_seed
from ..render.progress import progress_bar
from . import folder
from .config import Config
from .diagnostics import Meter
from .learner import EVALUATION_STREAM, Learner
from .logs import MetricLog
from .ppo import PpoLearner
from .resolve import Source, load_for_training
from .run import LOSS_RATE, RUN_FILE, Run
from .stopping import Stopped, deferred_signals
from .team import Team, join_team

_LOG_POINTS = 500


def fit(
    config: Source,
    /,
    out: PathLike | None = None,
    *,
    resume: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Run:
    """Train an agent, and return its run folder.

    config: a bundled name, a YAML file, a run folder or a dict. Keywords override its keys, and
        a dict is merged into a section: `fit("kryt", seed=1, ppo={"hidden": [64, 64]})`.
    out: the run folder, by default a new one under `runs`. It is never overwritten.
    resume: go on from the state saved in `out`. A larger `total_moves` extends a finished run.

    Ctrl-C and SIGTERM save the run, and then raise KeyboardInterrupt.
    """
    resolved = load_for_training(config, overrides)
    return train(resolved, run_path(config, resolved, out, resume), resume, progress)


def run_path(source: Source, config: Config, out: PathLike | None, resume: bool) -> Path:
    if out is not None:
        return Path(out).expanduser()
    if not resume:
        return folder.free_path(config.game)
    if isinstance(source, str | os.PathLike) and Path(source, RUN_FILE).exists():
        return Path(source)
    raise KozyriError("--resume needs the run folder, as --out or in place of the config")


def train(config: Config, path: Path, resume: bool, progress: bool) -> Run:
    team = join_team()
    with torch_threads(config.threads), contextlib.ExitStack() as held:
        learner = _build(config, team)
        state = {}
        with team.together():
            if team.leads:
                if config.start_from and not (resume and folder.has_state(path)):
                    _start_from(learner, config.start_from)
                held.enter_context(folder.claim(path, config, resume))
                state = folder.saved_state(path)
                if not state or state["moves"] < config.total_moves:
                    folder.save_config(path, config)
        signals = held.enter_context(deferred_signals())
        _begin(learner, safetensors.torch.load(team.share(safetensors.torch.save(state))), path)
        if state:  # a kill may have come between the state and its checkpoint
            _save_checkpoint(learner, path)
        if learner.moves < config.total_moves:
            _loop(learner, path, signals, progress and team.leads)
    return Run(path)


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _build(config: Config, team: Team) -> Learner:
    if config.algorithm == "ppo":
        return PpoLearner(config, team)
    from .maskable import MaskableLearner

    return MaskableLearner(config, team)


def _start_from(learner: Learner, spec: str) -> None:
    path = find_champion(learner.rules) if spec == "champion" else find_checkpoint(Path(spec))
    checkpoint = Checkpoint.load(path)
    check_table(spec, "trained", checkpoint.rules, learner.rules)
    theirs, ours = checkpoint.network.architecture, learner.policy().architecture
    if theirs != ours:
        raise KozyriError(f"start_from: {spec} has {theirs}, but this config builds {ours}")
    learner.start_from(checkpoint.network)


def _begin(learner: Learner, state: dict[str, torch.Tensor], path: Path) -> None:
    weights = learner.team.share(safetensors.torch.save(learner.model.state_dict()))
    learner.model.load_state_dict(safetensors.torch.load(weights))
    learner.deal()
    if state:
        try:
            learner.restore(state)
        except (KeyError, ValueError, RuntimeError) as error:
            raise KozyriError(
                f"the saved state in {path} does not fit its config: {error}"
            ) from None


def _loop(learner: Learner, path: Path, signals: list[int], progress: bool) -> None:
    config, team = learner.config, learner.team
    total, note = config.total_moves, ""
    log = None
    with team.together():
        if team.leads:
            log = MetricLog(path, learner.moves)
    meter = Meter(learner)

    with progress_bar("moves", total, learner.moves, progress) as show:
        while learner.moves < total:
            before = learner.moves
            metrics = learner.train_batch(before / total)
            stopping = team.total(len(signals))[0] > 0
            last = stopping or learner.moves >= total

            def due(every: float, before: int = before, last: bool = last) -> bool:
                return last or learner.moves // every > before // every

            evaluating = due(total / config.evaluation.points) and not stopping
            if log and (evaluating or due(total / _LOG_POINTS)):
                metrics |= meter.read()
                if evaluating:
                    metrics |= _evaluate(learner)
                    note = f"loses {metrics[LOSS_RATE]:.1%} against greedy"
                log.write(learner.moves, metrics)
            if due(config.checkpoint_every):
                state = learner.state()
                if team.leads:
                    folder.save_state(path, state)
                    _save_checkpoint(learner, path)
            show(learner.moves, note)
            if stopping and learner.moves < total:
                message = f"stopped after {learner.moves:,} moves, and saved in {path}"
                raise Stopped(message, signals[0] if signals else signal.SIGINT)


def _save_checkpoint(learner: Learner, path: Path) -> None:
    checkpoint = Checkpoint(learner.policy(), learner.rules, learner.moves)
    folder.save_checkpoint(path, checkpoint, learner.config.keep_checkpoints)


def _evaluate(learner: Learner) -> dict[str, float]:
    """Self-play's mean reward is always 0, so progress shows only against a fixed agent."""
    config, rules = learner.config, learner.rules
    (result,) = rank(
        [NetworkAgent(learner.policy(), rules)],
        rules.game,
        rules.players,
        rules=rules.house,
        vs="greedy",
        deals=config.evaluation.deals,
        seed=derive_seed(config.seed, EVALUATION_STREAM),
    ).ranking
    return {
        LOSS_RATE: result.loss_rate,
        "evaluation/draw_rate": result.draw_rate,
        "evaluation/unfinished_rate": result.unfinished_rate,
    }
