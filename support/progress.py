"""Progress on stderr: a bar in a terminal, and plain lines anywhere else."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LINE_SECONDS = 10.0


@contextlib.contextmanager
def progress_bar(
    unit: str, total: int, start: int = 0, enabled: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yields `show(done, note)`. A job that is over in a moment prints no line."""
    began = last_line = time.monotonic()

    def summary(done: int, note: str) -> str:
        speed = max(done - start, 1) / max(time.monotonic() - began, 1e-9)
        left = datetime.timedelta(seconds=round(min(max(total - done, 0) / speed, 1e9)))
        parts = [f"{min(done / total, 1):4.0%}", f"{speed:,.0f} {unit}/s", f"{left} left", note]
        return "  ".join(parts).rstrip()

    def show_line(done: int, note: str) -> None:
        nonlocal last_line
        if enabled and time.monotonic() - last_line >= _LINE_SECONDS:
            last_line = time.monotonic()
            with contextlib.suppress(OSError):  # losing the screen is no reason to stop
                print(f"{done:,} {unit} {summary(done, note)}", file=sys.stderr, flush=True)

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
