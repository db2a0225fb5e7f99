"""Playing the chunks of a plan in other processes."""

import collections
import multiprocessing
import signal
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from ..agents.base import Agent
from ..engine.errors import KozyriError
from .plan import Plan
from .scores import Scores

_agents: list[Agent] = []  # of this process, if it is a worker


def play_in_workers(
    plan: Plan, chunks: Sequence[range], workers: int
) -> Generator[Scores, None, None]:
    """The scores of each chunk, in order, so that sums round the same way as in one process."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    pending: collections.deque[Future[Scores]] = collections.deque()
    try:
        for chunk in chunks:
            pending.append(pool.submit(_play, plan, chunk))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        raise KozyriError(
            "a worker process died. An agent may have crashed it, or a script calls rank() "
            'outside `if __name__ == "__main__":`'
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    warnings.simplefilter("ignore")  # the parent built the same agents, and has warned


def _play(plan: Plan, chunk: range) -> Scores:
    if not _agents:
        _agents.extend(plan.build_agents())
    return plan.play(_agents, chunk)
