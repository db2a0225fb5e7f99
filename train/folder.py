"""A run folder, for writing: claiming it, saving into it, and picking it up again."""

import contextlib
import itertools
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import torch

from .. import __version__
from ..agents.checkpoint import Checkpoint, pack_tensors, read_tensors
from ..agents.locate import checkpoint_path, checkpoints_in
from ..engine.errors import KozyriError
from ..engine.files import PARTIAL, check_writable, write_atomically
from .config import Config
from .learner import Tensors
from .resolve import CONFIG_FILE, dump_config
from .run import FORMAT, FORMAT_VERSION, RUN_FILE, Run

_LOCK_FILE = ".lock"
_STATE_FILE, _STATE_FORMAT, _STATE_VERSION = "resume.state", "resume state", 1
MAY_CHANGE = (
    "total_moves",
    "checkpoint_every",
    "keep_checkpoints",
    "threads",
    "device",
    "evaluation",
)


def free_path(name: str) -> Path:
    """`runs/NAME`, or the first of `runs/NAME-2`, ... that does not exist."""
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for candidate in names if not (path := Path("runs", candidate)).exists())


@contextlib.contextmanager
def claim(path: Path, config: Config, resume: bool) -> Iterator[None]:
    """Hold the folder against other processes. The lock dies with this one, however it ends."""
    check_writable(path, folder=True)
    if not (path / RUN_FILE).exists():
        _check_unused(path)  # before a lock file is left in a folder that is not ours
    lock = filelock.FileLock(path / _LOCK_FILE)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise KozyriError(f"{path} is in use: another process is training in it") from None
    except OSError as error:
        raise KozyriError(f"cannot write {path}: {error.strerror}") from error
    try:
        if not (path / RUN_FILE).exists():
            about = {"format": FORMAT, "version": FORMAT_VERSION, "kozyri_version": __version__}
            about |= {"torch_version": torch.__version__, "command": sys.argv}
            write_atomically(path / RUN_FILE, json.dumps(about, indent=1) + "\n")
        elif not resume:
            raise KozyriError(
                f"{path} already exists, and a run is never overwritten; "
                "continue it with --resume, or choose another --out"
            )
        elif (path / CONFIG_FILE).exists():
            _check_compatible(Run(path), config)
        for leftover in path.rglob(f".*{PARTIAL}"):
            leftover.unlink()
        yield
    finally:
        lock.release()


def save_config(path: Path, config: Config) -> None:
    write_atomically(path / CONFIG_FILE, dump_config(config))


def save_state(path: Path, state: Tensors) -> None:
    write_atomically(path / _STATE_FILE, pack_tensors(_STATE_FORMAT, _STATE_VERSION, state))


def save_checkpoint(path: Path, checkpoint: Checkpoint, keep: int) -> None:
    """Call it after `save_state`, from which a checkpoint lost to a kill can be made again."""
    if not (file := checkpoint_path(path, checkpoint.moves)).exists():
        checkpoint.save(file)
    saved = {int(file.stem): file for file in checkpoints_in(path)}
    for moves in surplus(sorted(saved), keep):
        saved[moves].unlink()


def surplus(moves: list[int], keep: int) -> list[int]:
    """The checkpoints to prune. Each is the one that leaves the smallest gap; never the newest."""
    kept = [0, *moves]
    while len(kept) > keep + 1:
        del kept[min(range(1, len(kept) - 1), key=lambda i: kept[i + 1] - kept[i - 1])]
    return [number for number in moves if number not in kept]


def has_state(path: Path) -> bool:
    return (path / _STATE_FILE).exists()


def saved_state(path: Path) -> Tensors:
    """What `save_state` wrote last; empty if the run ended before its first checkpoint."""
    if has_state(path):
        return read_tensors(path / _STATE_FILE, _STATE_FORMAT, _STATE_VERSION)[0]
    if checkpoints_in(path):
        raise KozyriError(
            f"{path} has checkpoints but no {_STATE_FILE}, so it cannot be resumed; "
            f"begin a new run from its weights with start_from={path}"
        )
    return {}


def _check_unused(path: Path) -> None:
    ours = {_LOCK_FILE, f".{RUN_FILE}{PARTIAL}"}
    if path.exists() and any(entry.name not in ours for entry in path.iterdir()):
        raise KozyriError(f"{path} already exists and holds other files; choose another --out")


def _check_compatible(run: Run, config: Config) -> None:
    unused = {"ppo", "sb3"} - {config.algorithm}
    before, now = (
        _flatten(each.model_dump(mode="json", exclude={*MAY_CHANGE, *unused}))
        for each in (run.config, config)
    )
    changes = [
        f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in {**before, **now}
        if before.get(key) != now.get(key)
    ]
    if changes:
        raise KozyriError(
            f"cannot resume {run.path} with this config: {'; '.join(changes)}. "
            f"Only {', '.join(MAY_CHANGE)} may change"
        )


def _flatten(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        name = prefix + key
        flat |= _flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
