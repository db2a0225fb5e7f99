"""Where a command's result goes, and how the command ends."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ..support.errors import AgentError
from ..support.outputs import Kind, check_outputs

R = TypeVar("R")


class Output:
    """The `--json` and `--report` of a kind of result. A bad place is refused before the work.

    `others` are the command's other files, so that no two of them collide.
    """

    def __init__(
        self, kind: Any, json: Path | None, report: Path | None = None, *others: tuple[Any, Kind]
    ) -> None:
        self._json, self._report = json, report
        folder = kind._outputs(report) if report else []
        check_outputs([(json, Kind.json(kind.kind)), *others, *folder])

    def renew(self, result: Any) -> None:
        """Save a result that is not the last. A pipe gets only the last."""
        self._save(
            result, to_json=not self._json or self._json.is_file() or not self._json.exists()
        )

    def finish(self, work: Callable[[], R], then: Callable[[R], None] = lambda _: None) -> R:
        """Do the work, and save and print its result, or the part that an agent's error left."""
        try:
            result = work()
        except AgentError as error:
            if error.report is not None:
                self._conclude(error.report, then)
            raise
        self._conclude(result, then)
        if getattr(result, "interrupted", False) and not getattr(result, "out_of_calls", False):
            raise KeyboardInterrupt
        return result

    def _conclude(self, result: Any, then: Callable[[Any], None]) -> None:
        """Files come first, but a full disk must not cost the result."""
        try:
            self._save(result, to_json=True)
            then(result)
        finally:
            print(result)

    def _save(self, result: Any, to_json: bool) -> None:
        if self._json and to_json:
            result.save_json(self._json)
        if self._report:
            result.save(self._report)
