"""Writing a run folder: claiming it, saving into it, and checking a resume."""

import contextlib
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import torch

from ..agents.locate import checkpoint_path, checkpoints_in
from ..nn import checkpoint
from ..nn.architecture import Playable
from ..nn.lineage import Lineage
from ..support import __version__
from ..support.errors import KozyriError
from ..support.files import PARTIAL, is_clutter, remove, write_atomically
from ..support.locks import locked
from ..support.outputs import check_writable
from .config.resolve import CONFIG_FILE, dump_config
from .config.schema import Config
from .resume_state import STATE_FILE, ResumeState, load_state
from .run import FORMAT, FORMAT_VERSION, RUN_FILE, Run, read_about

_LOCK_FILE, _RUNS = ".lock", Path("runs")
_MAY_CHANGE = (
    "total_moves",
    "total_seconds",
    "checkpoint_every",
    "keep_checkpoints",
    "threads",
    "device",
    "evaluation",
)


@contextlib.contextmanager
def new_folder(name: str) -> Iterator[Path]:
    """`runs/NAME`, or else `runs/NAME-2` and so on.

    It is made at once, so that no other run can choose it, and is removed if it stays empty.
    """
    check_writable(_RUNS, folder=True)
    made = [] if _RUNS.exists() else [_RUNS]
    for number in itertools.count(1):
        path = _RUNS / (name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir(parents=True)
            break
        except OSError as error:
            if not os.path.lexists(path):
                raise KozyriError(f"cannot write {path}: {error.strerror}") from error
    try:
        yield path
    finally:
        for folder in (path, *made):
            with contextlib.suppress(OSError):
                folder.rmdir()


@contextlib.contextmanager
def claim(path: Path, resume: bool) -> Iterator[Callable[[], None]]:
    """Hold the folder against other processes, as `locked` does."""
    check_writable(path, folder=True)
    if not (path / RUN_FILE).exists():
        _check_unused(path)  # A folder that is not ours must not get a lock file.
    refusal = f"{path} is in use: another process is training in it"
    with locked(path / _LOCK_FILE, refusal) as confirm:
        if not (path / RUN_FILE).exists():
            about = {"format": FORMAT, "version": FORMAT_VERSION, "kozyri_version": __version__}
            save_about(path, {**about, "torch_version": torch.__version__, "command": sys.argv})
        elif not resume:
            raise KozyriError(
                f"{path} already exists, and a run is never overwritten; "
                "continue it with --resume (in Python, resume=True), or choose another --out"
            )
        for leftover in path.rglob(f".*{PARTIAL}"):
            remove(leftover)
        yield confirm


def save_about(path: Path, about: dict[str, Any]) -> None:
    write_atomically(path / RUN_FILE, json.dumps(about, indent=1) + "\n")


def save_config(path: Path, config: Config) -> None:
    write_atomically(path / CONFIG_FILE, dump_config(config))


def save_checkpoint(
    path: Path, network: Playable, config: Config, moves: int, lineage: Lineage
) -> None:
    """Save a checkpoint and prune others. Save the state first: it can replace a lost one."""
    if not (file := checkpoint_path(path, moves)).exists():
        first, *others = config.mixture
        checkpoint.save_checkpoint(file, network, first, moves, others, lineage)
    saved = {int(file.stem): file for file in checkpoints_in(path)}
    for number in surplus(sorted(saved), config.keep_checkpoints):
        remove(saved[number])


def surplus(moves: list[int], keep: int) -> list[int]:
    """The checkpoints to prune: each time the one that leaves the smallest gap, never the last."""
    kept = [0, *moves]
    while len(kept) > keep + 1:
        del kept[min(range(1, len(kept) - 1), key=lambda i: kept[i + 1] - kept[i - 1])]
    return [number for number in moves if number not in kept[1:]]


def saved_state(path: Path, config: Config) -> ResumeState | None:
    """What the run saved last, if `config` may go on from it. None if it saved nothing yet."""
    saved = None
    if (path / STATE_FILE).exists():
        read_about(path)
        saved = load_state(path)
        check_compatible(path, saved.config, config)  # config.yaml may have been edited since.
    elif (path / CONFIG_FILE).exists():
        check_compatible(path, Run(path).config, config)
    if saved is None and checkpoints_in(path):
        raise KozyriError(
            f"{path} has checkpoints but no {STATE_FILE}, so it cannot be resumed; "
            f"begin a new run from its weights with start_from={path}"
        )
    return saved


def _check_unused(path: Path) -> None:
    names = [entry.name for entry in path.iterdir()] if path.exists() else []
    if not all(name.startswith(_LOCK_FILE) or is_clutter(name) for name in names):
        raise KozyriError(f"{path} already exists and holds other files; choose another --out")


def check_compatible(path: Path, saved: Config, config: Config) -> None:
    """Refuse to resume under a config that differs in a key which must not change."""
    before, now = (
        {k: v for k, v in each.flat().items() if k.partition(".")[0] not in _MAY_CHANGE}
        for each in (saved, config)
    )
    for key in ("algorithm", f"{config.section}.network"):
        if key in before.keys() & now.keys() and _same_class(before[key], now[key]):
            now[key] = before[key]
    changes = [
        f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in {**before, **now}
        if before.get(key) != now.get(key)
    ]
    if changes:
        raise KozyriError(
            f"cannot resume {path} with this config: {'; '.join(changes)}. "
            f"Only {', '.join(_MAY_CHANGE)} may change"
        )
    is_timed = config.total_seconds is not None and config.total_seconds == saved.total_seconds
    if is_timed and config.total_moves > saved.total_moves:
        raise KozyriError(
            f"{path} trains by the clock, so total_moves does not extend it; raise total_seconds, "
            "or add total_seconds=null"
        )


def _same_class(saved: str, spec: str) -> bool:
    """Whether two specs name one class, by its module or by a file that may have moved."""
    (was, old), (where, new) = (each.rpartition(":")[::2] for each in (saved, spec))
    files = {PureWindowsPath(each).name.removesuffix(".py") for each in (was, where)}
    return old == new and (was == "__main__" or len(files) == 1)
