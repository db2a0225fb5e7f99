"""Real processes that start in a moment, as forks of one that has imported torch and the trainer.

They skip `atexit`, and are no use for asking what a program imports. Only Linux forks safely, so
elsewhere each one imports for itself.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

from joblib.externals.loky.backend import context as workers

from kozyri.support.jit import clock

_FORKS = sys.platform == "linux"
_LIBRARIES = ["torch._dynamo", "pytest", "joblib", "pandas", "numba.np.arraymath"]
_OURS = ["kozyri.train.fit", "kozyri.arena.rank", "kozyri.cli.app"]
_CONTEXT = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
_CONTEXT.set_forkserver_preload([*_LIBRARIES, *_OURS])
MAIN = "from kozyri.cli.app import main; main()"


def warm_workers():
    """Start the workers of rankings and sweeps in this way too. A command's own are as usual."""
    if _FORKS:
        workers.set_start_method("forkserver", force=True)


class Process:
    """As `python -c code arguments`, in this folder, and with these variables added."""

    def __init__(self, code, *arguments, **environment):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._streams = [Path(self._folder.name, name) for name in ("out", "err")]
        given = code, [*map(str, arguments)], {**os.environ, **environment}, self._streams
        self._process = _CONTEXT.Process(target=_run, args=given)
        self._process.start()
        self.pid = self._process.pid

    def finish(self):
        """Its `out`, `err` and `status`."""
        self._process.join(200)
        self._process.kill()
        self._process.join()
        with self._folder:
            out, err = (path.read_text("utf-8", "replace") for path in self._streams)
        return SimpleNamespace(out=out, err=err, status=self._process.exitcode)


def _run(code, arguments, environment, streams):
    clock.explained = True  # so that stderr is the same with a cold cache
    if _FORKS:  # If workers started the fork server, it has their mask.
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv, sys.modules["__main__"] = ["-c", *arguments], ModuleType("__main__")
    exec(code, vars(sys.modules["__main__"]))
