"""Logging a run's metrics, as JSON lines and as TensorBoard events."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from torch.utils.tensorboard import SummaryWriter

from ..support.errors import KozyriError
from ..support.files import write_atomically
from .run import METRICS_FILE, Metrics, read_metrics

_EVENTS = "events.out.tfevents.*"


class MetricLog:
    """The events go through torch's writer, because trackers such as W&B listen to that.

    Attributes:
        confirm: It raises an error if this process no longer holds the run's folder.
    """

    def __init__(self, run: Path, moves: int, confirm: Callable[[], None]) -> None:
        """Drop whatever was logged after `moves`, so that a resumed curve never overlaps."""
        rows = [row for row in read_metrics(run) if row["moves"] <= moves]
        self.confirm, self._run, folder = confirm, run, run / "tensorboard"
        earlier = set(folder.glob(_EVENTS))
        write_atomically(run / METRICS_FILE, "".join(json.dumps(row) + "\n" for row in rows))
        with self._writing():
            self._writer = SummaryWriter(str(folder))
            if max(folder.glob(_EVENTS)) in earlier:  # They are read by name, which has the second.
                self._writer.close()
                time.sleep(1)
                self._writer = SummaryWriter(str(folder))
            # A running TensorBoard freezes if a file goes away, so old ones stay. A START event
            # makes it drop the points from that step on. It ignores the first that it meets.
            start = Event(session_log=SessionLog(status="START"))
            if earlier and (events := self._writer.file_writer):
                events.add_event(start, moves + 1)
                events.add_event(start, moves + 1)
            self._show([] if earlier else rows)

    def write(self, moves: int, metrics: Metrics) -> Metrics:
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        row = {"moves": moves, "time": time.time(), **finite}
        with self._writing():
            self.confirm()
            with (self._run / METRICS_FILE).open("ab") as file:
                file.write(json.dumps(row).encode() + b"\n")
            self._show([row])
        return row

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Each point was flushed, and any failure was raised.
            self._writer.close()

    def _show(self, rows: list[Metrics]) -> None:
        for row in rows:
            for name in (name for name in row if "/" in name):
                self._writer.add_scalar(name, row[name], int(row["moves"]), row["time"])
        self._writer.flush()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KozyriError(f"cannot log in {self._run}: {error.strerror}") from error
