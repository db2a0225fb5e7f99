"""How a command ends."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..support.errors import AgentError


@contextlib.contextmanager
def shown_after(result: Any) -> Iterator[None]:
    """Files come first, but a full disk must not cost the result."""
    try:
        yield
    finally:
        print(result)
    if result.interrupted and not getattr(result, "out_of_calls", False):
        raise KeyboardInterrupt


@contextlib.contextmanager
def keeping_the_part(save: Callable[[Any], None]) -> Iterator[None]:
    """What was done before an agent's error is saved and shown, ahead of the error."""
    try:
        yield
    except AgentError as error:
        if (part := error.report) is not None:
            try:
                save(part)
            finally:
                print(part)
        raise


def finish(result: Any, json: Path | None, report: Path | None = None) -> None:
    with shown_after(result):
        if json:
            result.save_json(json)
        if report:
            result.save(report)


def _save(result: Any, json: Path | None, report: Path | None) -> None:
    if json:
        result.save_json(json)
    if report:
        result.save(report)
