"""Tasks in worker processes, which never outlive the process that asked for them."""

import contextlib
import os
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

import psutil

from .errors import KozyriError
from .jit import clock
from .signals import STOP_SIGNALS, sheltering_children
from .warning import Heard, listening, warn_again

Result = TypeVar("Result")
_alone = threading.Lock()  # Dask's workers have threads, and a task seeds the global generators


class WorkerError(KozyriError):
    """A worker process died."""


def in_workers(
    function: Callable[[Any], Result], tasks: Iterable[Any], workers: int, job: object = None
) -> Generator[Result, None, None]:
    """The results in order, so that sums round the same way as in one process.

    Only calls for the same `job` share workers: older ones would keep old modules. A task's
    warnings are raised here.
    """
    import joblib

    start = {"initializer": _start_worker, "initargs": (os.getpid(), job or uuid.uuid4())}
    parallel = joblib.Parallel(workers, return_as="generator", batch_size=1, **start)
    with sheltering_children():
        results = parallel(
            joblib.delayed(_run)(function, task, Path.cwd(), quiet=number > 0 or clock.explained)
            for number, task in enumerate(tasks)
        )
    try:
        for result, heard in results:
            warn_again(heard)
            yield result
    except BrokenProcessPool:
        raise WorkerError("a worker process died; an agent may have crashed it") from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # of tasks left undone
            results.close()


def _run(
    function: Callable[[Any], Result], task: Any, folder: Path, quiet: bool
) -> tuple[Result, Heard]:
    """In the caller's folder, where a cluster has it, so that relative paths mean the same."""
    clock.explained |= quiet  # only the worker with the first task says that it compiles
    with _alone, contextlib.chdir(folder if folder.is_dir() else "."), listening(True) as heard:
        return function(task), heard


def _start_worker(parent: int, _token: object) -> None:
    for number in STOP_SIGNALS:  # they are for the parent to handle
        signal.signal(number, signal.SIG_IGN)

    def follow() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)  # on Windows, `os.getppid` still names a dead one
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
