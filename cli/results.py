"""How a command ends."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def shown_after(result: Any) -> Iterator[None]:
    """Files come first, but a full disk must not cost the result."""
    try:
        yield
    finally:
        print(result)
    if result.interrupted:
        raise KeyboardInterrupt


def finish(result: Any, json: Path | None, report: Path | None = None) -> None:
    with shown_after(result):
        if json:
            result.save_json(json)
        if report:
            result.save(report)
