"""Tasks in worker processes, which never outlive the process that asked for them."""

import os
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from .errors import KozyriError
from .signals import STOP_SIGNALS

Result = TypeVar("Result")


def in_workers(
    function: Callable[[Any], Result], tasks: Iterable[Any], workers: int
) -> Generator[Result, None, None]:
    """The results in order, so that sums round the same way as in one process."""
    import joblib

    # A new token starts new workers: reused ones would keep an old folder and old modules.
    start = {"initializer": _start_worker, "initargs": (os.getpid(), uuid.uuid4())}
    parallel = joblib.Parallel(workers, return_as="generator", batch_size=1, **start)
    results = parallel(map(joblib.delayed(function), tasks))
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it before the filter is set)
            yield result
    except BrokenProcessPool:
        raise KozyriError("a worker process died; an agent may have crashed it") from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # of tasks left undone
            results.close()


def _start_worker(parent: int, _token: object) -> None:
    for number in STOP_SIGNALS:  # they are for the parent to handle
        signal.signal(number, signal.SIG_IGN)
    warnings.simplefilter("ignore")  # the parent built the same agents, and has warned

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
