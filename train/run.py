"""A run folder, for reading."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..agents.locate import checkpoints_in
from ..support.errors import KozyriError
from ..support.files import PathLike, check_format, read_text
from .config.resolve import CONFIG_FILE, load_config
from .config.schema import Config
from .metrics import read_metrics

if TYPE_CHECKING:
    import pandas

RUN_FILE = "run.json"
FORMAT, FORMAT_VERSION = "kozyri-run", 1
LOSS_RATE = "evaluation/loss_rate_vs_greedy"
CPU_SECONDS = "process/cpu_seconds"


@dataclass(frozen=True, init=False)
class Run:
    """A training run on disk. It serves as an agent spec, for its newest checkpoint."""

    path: Path

    def __init__(self, path: PathLike) -> None:
        object.__setattr__(self, "path", Path(path))

    def check(self) -> None:
        """Refuse a folder that is no run, or is from a later release."""
        file = self.path / RUN_FILE
        if not file.is_file():
            raise KozyriError(f"{self.path} is not a run folder: it has no {RUN_FILE}")
        try:
            version = json.loads(read_text(file, 2**20))["version"]
        except (ValueError, KeyError, TypeError) as error:
            raise KozyriError(f"{file} is damaged: {error}") from None
        check_format(file, "run folder", version, FORMAT_VERSION)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> Config:
        self.check()
        return load_config(self.path / CONFIG_FILE)

    @property
    def checkpoints(self) -> list[Path]:
        """Oldest first. Rank them to see whether training still helps."""
        self.check()
        return checkpoints_in(self.path)

    @property
    def moves(self) -> int:
        """Of its newest checkpoint, or 0."""
        return max((int(path.stem) for path in checkpoints_in(self.path)), default=0)

    @property
    def loss_rate(self) -> float | None:
        """Against `greedy`, at the latest evaluation."""
        rates = [row[LOSS_RATE] for row in read_metrics(self.path) if LOSS_RATE in row]
        return rates[-1] if rates else None

    def metrics(self) -> "pandas.DataFrame":
        """What TensorBoard shows, indexed by moves."""
        import pandas

        self.check()
        rows = read_metrics(self.path)
        return pandas.DataFrame(rows, columns=None if rows else ["moves"]).set_index("moves")
