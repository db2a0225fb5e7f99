"""A run folder, for writing: claiming it, saving into it, and picking it up again."""

import contextlib
import itertools
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import filelock
import torch

from ..agents.locate import checkpoint_path, checkpoints_in
from ..nn import checkpoint as networks
from ..nn.architecture import Playable
from ..support import __version__
from ..support.errors import KozyriError
from ..support.files import PARTIAL, is_clutter, remove, write_atomically
from ..support.outputs import check_writable
from .config.resolve import CONFIG_FILE, dump_config
from .config.schema import Config
from .resume import STATE_FILE, Saved, load_state
from .run import FORMAT, FORMAT_VERSION, RUN_FILE, Run

_LOCK_FILE, _RUNS = ".lock", Path("runs")
MAY_CHANGE = (
    "total_moves",
    "checkpoint_every",
    "keep_checkpoints",
    "threads",
    "device",
    "evaluation",
)


@contextlib.contextmanager
def new_folder(name: str) -> Iterator[Path]:
    """`runs/NAME`, or else `runs/NAME-2` and so on. It is made at once, so that no other run can
    choose it, and is removed if it stays empty.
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
def claim(path: Path, resume: bool) -> Iterator[None]:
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
                "continue it with --resume (in Python, resume=True), or choose another --out"
            )
        for leftover in path.rglob(f".*{PARTIAL}"):
            remove(leftover)
        yield
    finally:
        lock.release()


def save_config(path: Path, config: Config) -> None:
    write_atomically(path / CONFIG_FILE, dump_config(config))


def save_checkpoint(path: Path, network: Playable, config: Config, moves: int) -> None:
    """Call it after `save_state`, from which a checkpoint lost to a kill can be made again."""
    if not (file := checkpoint_path(path, moves)).exists():
        first, *others = config.mixture
        networks.save_checkpoint(file, network, first, moves, others)
    saved = {int(file.stem): file for file in checkpoints_in(path)}
    for number in surplus(sorted(saved), config.keep_checkpoints):
        remove(saved[number])


def surplus(moves: list[int], keep: int) -> list[int]:
    """The checkpoints to prune. Each is the one that leaves the smallest gap; never the newest."""
    kept = [0, *moves]
    while len(kept) > keep + 1:
        del kept[min(range(1, len(kept) - 1), key=lambda i: kept[i + 1] - kept[i - 1])]
    return [number for number in moves if number not in kept[1:]]


def has_state(path: Path) -> bool:
    return (path / STATE_FILE).exists()


def saved_state(path: Path, config: Config) -> Saved | None:
    """What the run saved last, if `config` may go on from it. None if it saved nothing yet."""
    saved = load_state(path) if has_state(path) else None
    if saved is not None and saved.config is not None:  # config.yaml may have been edited since
        Run(path).check()
        check_compatible(path, saved.config, config)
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
    if not all(name == _LOCK_FILE or is_clutter(name) for name in names):
        raise KozyriError(f"{path} already exists and holds other files; choose another --out")


def check_compatible(path: Path, saved: Config, config: Config) -> None:
    before, now = (
        {k: v for k, v in each.flat().items() if k.partition(".")[0] not in MAY_CHANGE}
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
            f"Only {', '.join(MAY_CHANGE)} may change"
        )


def _same_class(saved: str, spec: str) -> bool:
    """A class may be named by its module or by its file, which may have moved to any system."""
    (was, old), (where, new) = (each.rpartition(":")[::2] for each in (saved, spec))
    files = {PureWindowsPath(each).name.removesuffix(".py") for each in (was, where)}
    return old == new and (was == "__main__" or len(files) == 1)
