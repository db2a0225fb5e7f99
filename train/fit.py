"""Starting a training run, or picking one up again.

`start_from`: the weights that a new run begins with.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch

from ..agents.loading import build_agent
from ..agents.locate import checkpoint_path
from ..nn.building import load_network, warn_if_changed
from ..nn.checkpoint import Checkpoint
from ..nn.growth import grown
from ..nn.network import Network
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.imports import keeping_classes
from ..support.randomness import torch_threads
from ..support.signals import Stopped, deferred_signals
from ..support.tensors import Tensors, within
from . import folder
from .checks import check_changed
from .config.options import BUILT_IN
from .config.parents import find_parent, is_same_shape
from .config.resolve import Source, load_for_training
from .config.schema import PAST, SELF, Config
from .distributed import Team, join_team
from .loop import Callback, Loop
from .resume import STATE_FILE
from .run import RUN_FILE, Run
from .saving import rehearse, restore
from .setting import record_sources
from .trainer import Trainer


def fit(
    config: Source,
    /,
    out: PathLike | None = None,
    *,
    resume: bool = False,
    progress: bool = True,
    callback: Callback | None = None,
    trust_code: bool = False,
    **overrides: Any,
) -> Run:
    """Train an agent, and return its run folder.

    config: a bundled name, a YAML file, a run folder or a dict. Keywords override its keys, and
        a dict is merged into a section: `fit("kryt", seed=1, ppo={"network": MyModule})`.
        `algorithm` may be your own subclass of `Ppo` or `Learner`.
    out: the run folder, by default a new one under `runs`. It is never overwritten.
    resume: go on from the state saved in `out`. A larger `total_moves` extends a finished run.
    callback: gets each logged point as a dict. If it returns False, the run saves and stops.
    trust_code: run the classes that checkpoints in `pool.opponents` name.

    Ctrl-C, SIGTERM and SIGHUP save the run, and then raise KeyboardInterrupt.
    """
    if callback is not None and not callable(callback):
        raise KozyriError("callback must be a function that takes a dict of metrics")
    with keeping_classes():
        resolved = load_for_training(config, overrides, out if resume else None)
        with run_path(config, resolved, out, resume) as path:
            return train(resolved, path, resume, progress, callback, trust_code)


@contextlib.contextmanager
def run_path(source: Source, config: Config, out: PathLike | None, resume: bool) -> Iterator[Path]:
    if out is not None:
        yield Path(out).expanduser()
    elif not resume:
        with contextlib.ExitStack() as held:
            team, name = join_team(), b""
            with team.together():
                if team.leads:
                    name = bytes(held.enter_context(folder.new_folder(config.game)))
            yield Path(os.fsdecode(team.share(name)))
    elif isinstance(source, str | os.PathLike) and Path(source, RUN_FILE).exists():
        yield Path(source)
    else:
        raise KozyriError("--resume needs the run folder, as --out or in place of the config")


def train(
    config: Config,
    path: Path,
    resume: bool,
    progress: bool,
    callback: Callback | None = None,
    trust_code: bool = False,
) -> Run:
    team = join_team()
    with torch_threads(config.threads), contextlib.ExitStack() as held:
        trainer = prepare(config, team, path if resume else None, trust_code)
        state: Tensors = {}
        with team.together():
            if team.leads:
                held.enter_context(folder.claim(path, resume))
                state = _resume(trainer, path)
                if trainer.moves < config.total_moves:
                    folder.save_config(path, config)
                    record_sources(path, config, bool(state), trust_code)
        signals = held.enter_context(deferred_signals())
        if (state := _from_leader(team, state)) and not team.leads:
            restore(trainer, state)
        before, moves = trainer.policy().frozen(), trainer.moves
        Loop(trainer, path, signals, callback).run(progress and team.leads)
    if signals.received:  # during the last batch or the last save
        raise Stopped(f"stopped after {trainer.moves:,} moves, and saved in {path}")
    if config.algorithm not in BUILT_IN and not moves and trainer.moves >= config.total_moves:
        check_changed(before, trainer.policy(), config.algorithm)
    return Run(path)


def prepare(config: Config, team: Team, resumed: Path | None, trust_code: bool) -> Trainer:
    """A trainer with its games dealt. Any mistake that can be found by now has been."""

    def start(network: Network) -> None:
        with team.together():
            if team.leads and config.start_from:
                if not (saved := resumed and folder.saved_state(resumed, config)):
                    start_from(network, config)
                elif first := within("start", saved.tensors):
                    network.take(first)
        if team.size > 1:
            network.take(_from_leader(team, network.weights()))

    specs = (s for s, share in config.pool.opponents.items() if share and s not in (SELF, PAST))
    seats = itertools.product(specs, config.mixture)
    opponents = {(spec, table): build_agent(spec, table, None, trust_code) for spec, table in seats}
    trainer = Trainer(config, team, opponents, start)
    trainer.deal()
    if config.algorithm not in BUILT_IN:
        rehearse(trainer)
    return trainer


def _from_leader(team: Team, tensors: Tensors) -> Tensors:
    if team.size == 1:
        return tensors
    copies = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.load(team.share(safetensors.torch.save(copies)))


def _resume(trainer: Trainer, path: Path) -> Tensors:
    """Restore the leader from the run folder, and return the state, which is empty in a new one."""
    if (saved := folder.saved_state(path, trainer.config)) is None:
        return {}
    try:
        restore(trainer, saved.tensors)
    except (LookupError, TypeError, ValueError, RuntimeError, OverflowError) as error:
        cause = error if isinstance(error, KozyriError) else f"it is damaged: {error!r}"
        raise KozyriError(f"cannot resume from {path / STATE_FILE}: {cause}") from None
    if (file := checkpoint_path(path, trainer.moves)).exists():
        with contextlib.suppress(KozyriError):  # a resume does not need it
            warn_if_changed(trainer.policy(), Checkpoint.load(file))
    # A kill may have come between the state and its checkpoint.
    folder.save_checkpoint(path, trainer.policy(), trainer.config, trainer.moves)
    return saved.tensors


def start_from(ours: Network, config: Config) -> None:
    """Take over a network of the same shape, or grow a smaller one into ours."""
    parent = find_parent(config, ours.architecture)
    if is_same_shape(parent, ours.architecture, config):
        ours.take(parent.weights)
        warn_if_changed(ours, parent)
    else:
        ours.take(grown(load_network(parent), ours))
