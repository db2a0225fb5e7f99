"""Where a command's result goes, and how the command ends."""

import contextlib
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import typer

from ..support.errors import AgentError, printable
from ..support.files import remove
from ..support.outputs import Kind, check_outputs
from ..support.warning import listening

R = TypeVar("R")
_OUT_OF_CALLS = 3  # This is the exit status of a job that --max-calls has cut short.


def complain(label: str, message: object) -> None:
    print(f"{label}: {printable(str(message), keep=chr(10))}", file=sys.stderr)


class Output:
    """The `--json` and `--report` of a kind of result. A bad place is refused before the work.

    `others` are the command's other files, so that no two of them collide.
    """

    def __init__(
        self, kind: Any, json: Path | None, report: Path | None = None, *others: tuple[Any, Kind]
    ) -> None:
        self._json, self._report = json, report
        self._drafts: set[Path] = set()  # `renew` wrote these files beside a whole result.
        folder = kind._outputs(report) if report else []
        check_outputs([(json, Kind.json(kind.kind)), *others, *folder])

    def renew(self, result: Any) -> None:
        """Save a result that is not the last. A pipe gets only the last."""
        if self._json and (self._json.is_file() or not self._json.exists()):
            self._drafts |= {result.save_json(result._json_place(self._json))} - {self._json}
        if self._report:
            place = result.save(result._folder_place(self._report))
            self._drafts |= {path for path, _ in result._outputs(place) if place != self._report}

    def finish(self, work: Callable[[], R], then: Callable[[R], None] = lambda _: None) -> R:
        """Do the work, and save and print its result, or the part that an agent's error left."""
        from ..runner.monitor import OutOfCalls
        from ..runner.paid import saving_results

        with saving_results():
            try:
                with listening() as shown:
                    result: Any = work()
            except OutOfCalls as error:
                complain("stopped", error)
                raise typer.Exit(_OUT_OF_CALLS) from None
            except AgentError as error:
                if error.report is not None:
                    self._conclude(error.report, then, shown)
                raise
            self._conclude(result, then, shown)
            if getattr(result, "out_of_calls", False):
                raise typer.Exit(_OUT_OF_CALLS)
            if result.interrupted:
                raise KeyboardInterrupt
        self._remove_drafts()
        return result  # type: ignore[no-any-return]

    def _conclude(self, result: Any, then: Callable[[Any], None], shown: Collection[str]) -> None:
        """Files come first, but a full disk must not cost the result."""
        try:
            if self._json:
                result.save_json(self._json)
            if self._report:
                result.save(self._report)
            then(result)
        finally:
            print(result._text(shown), flush=True)

    def _remove_drafts(self) -> None:
        for path in self._drafts:
            remove(path)
        for folder in {path.parent for path in self._drafts}:
            with contextlib.suppress(OSError):  # It holds other files too.
                folder.rmdir()
