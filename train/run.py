"""Reading a run folder. This needs no torch."""

import contextlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..agents.locate import checkpoints_in
from ..support.errors import KozyriError
from ..support.files import PathLike, read_text
from ..support.migrations import latest, migrate
from .config.resolve import CONFIG_FILE, load_config
from .config.schema import Config, Goal

if TYPE_CHECKING:
    import pandas

RUN_FILE, METRICS_FILE = "run.json", "metrics.jsonl"
FORMAT, FORMAT_VERSION = "kozyri-run", latest("run folder")
LOSS_RATE, EXPLOITABILITY = "evaluation/loss_rate_vs_greedy", "evaluation/exploitability"
CPU_SECONDS, SECONDS = "process/cpu_seconds", "process/seconds"
Metrics = dict[str, float]  # one logged point


@dataclass(frozen=True, init=False)
class Run:
    """A training run on disk. It serves as a path, and as the spec of its newest checkpoint.

    Reading a run imports none of the code that its config names.

    Args:
        path: The run folder.

    Attributes:
        path: The run folder. It holds `run.json`, `config.yaml`, `metrics.jsonl`, `tensorboard/`,
            `checkpoints/` and `resume.state`.
    """

    path: Path

    def __init__(self, path: PathLike) -> None:
        object.__setattr__(self, "path", Path(path))

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> Config:
        """The resolved config, with its keys as attributes, as in `run.config.ppo.hidden`."""
        read_about(self.path)
        return load_config(self.path / CONFIG_FILE)

    @property
    def checkpoints(self) -> list[Path]:
        """Its checkpoints, oldest first. Rank them to see whether training still helps."""
        read_about(self.path)
        return checkpoints_in(self.path)

    @property
    def moves(self) -> int:
        """The moves of training behind its newest checkpoint, or 0 if it has none."""
        return max((int(path.stem) for path in checkpoints_in(self.path)), default=0)

    @property
    def seconds(self) -> float:
        """The seconds of training behind its newest checkpoint, as far as they were logged."""
        moves = self.moves
        saved = (row for row in read_metrics(self.path) if row["moves"] <= moves)
        return max((row.get(SECONDS, 0.0) for row in saved), default=0.0)

    @property
    def loss_rate(self) -> float | None:
        """Its loss rate against `greedy` at the latest evaluation, or None before the first."""
        rates = [row[LOSS_RATE] for row in read_metrics(self.path) if LOSS_RATE in row]
        return rates[-1] if rates else None

    def metrics(self) -> "pandas.DataFrame":
        """What TensorBoard shows: up to 500 logged points, indexed by moves.

        The mean reward of self-play is always 0, so watch `evaluation/loss_rate_vs_greedy`. With
        many tables that is their mean by weight, and each has a column under
        `loss_rate_vs_greedy/`. The columns under `games/` have the draw and unfinished rates and
        the length of the training games, those under `process/` the clock, speed, CPU time and
        memory, and those under the algorithm's section its diagnostics.
        """
        import pandas

        read_about(self.path)
        rows = read_metrics(self.path)
        return pandas.DataFrame(rows, columns=None if rows else ["moves"]).set_index("moves")


def read_about(run: Path, metrics: Sequence[Metrics] = ()) -> dict[str, Any]:
    """The content of `run.json`. A folder that is no run, or is from a later release, is refused.

    That file's version is the folder's, so any `metrics` from the folder are migrated with it.
    """
    file = run / RUN_FILE
    if not file.is_file():
        raise KozyriError(f"{run} is not a run folder: it has no {RUN_FILE}")
    try:
        about = json.loads(read_text(file, 2**20))
        version = about["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise KozyriError(f"{file} is damaged: {error}") from None
    migrate("run folder", version, {"about": about, "metrics": metrics}, file)
    return {**about, "version": FORMAT_VERSION}


def done_in(run: Run, goal: Goal) -> float:
    """How much of its goal a run has saved. Only a timed run's log has to be read for that."""
    return run.moves if goal.unit == "moves" else run.seconds


def read_metrics(run: Path) -> list[Metrics]:
    """The logged points. A line that is none is skipped, since a kill can leave half a line."""
    path, rows = run / METRICS_FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError, RecursionError, OverflowError):
            if _is_row(row := json.loads(line)):
                rows.append(row)
    if rows:
        read_about(run, rows)
    return rows


def _is_row(row: object) -> bool:
    return (
        isinstance(row, dict)
        and all(isinstance(value, int | float) and math.isfinite(value) for value in row.values())
        and 0 <= row.get("moves", -1) < 2**63
        and "time" in row
    )
