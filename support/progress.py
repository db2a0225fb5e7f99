"""Progress on stderr: a bar in a terminal, and plain lines anywhere else."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from .errors import printable
from .jit import working_seconds

_LINE_SECONDS = 10.0


@contextlib.contextmanager
def progress_bar(
    unit: str, total: int, start: int = 0, enabled: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yields `show(done, note)`. A job that is over in a moment prints no line."""
    last_line = time.monotonic()
    first: tuple[int, float] | None = None  # what was done at the first sign of progress, and when

    def summary(done: int, note: str) -> str:
        """The first step pays for imports and warming up, so the speed is taken from there on."""
        nonlocal first
        parts = [f"{min(done / total, 1):4.0%}"]
        if first and done > first[0]:
            speed = (done - first[0]) / max(working_seconds() - first[1], 1e-9)
            left = datetime.timedelta(seconds=round(min(max(total - done, 0) / speed, 1e9)))
            parts += [f"{speed:,.{0 if speed >= 10 else 2}f} {unit}/s", f"{left} left"]
        elif not first and done > start:
            first = done, working_seconds()
        return "  ".join([*parts, printable(note)]).rstrip()

    def show_line(done: int, note: str) -> None:
        nonlocal last_line
        line = f"{done:,} {unit} {summary(done, note)}"
        if enabled and time.monotonic() - last_line >= _LINE_SECONDS:
            last_line = time.monotonic()
            with contextlib.suppress(OSError):  # losing the screen is no reason to stop
                print(line, file=sys.stderr, flush=True)

    console = Console(stderr=True)
    if not (enabled and sys.stderr.isatty()) or console.is_dumb_terminal:
        yield show_line
        return
    columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
    # Rich sends what it redirects to the bar's stream, which would starve a piped stdout.
    with Progress(
        *columns, console=console, transient=True, expand=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("starting", total=total, completed=start)
        yield lambda done, note: bar.update(task, completed=done, description=summary(done, note))
