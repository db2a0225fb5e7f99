"""A run's metrics, as JSON lines and as TensorBoard events."""

import contextlib
import io
import json
import math
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from ..support.errors import KozyriError
from ..support.files import write_atomically

METRICS_FILE = "metrics.jsonl"
Row = dict[str, float]


def read_metrics(run: Path) -> list[Row]:
    """Every sound row. A kill can leave half a line at the end."""
    path, rows = run / METRICS_FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError, RecursionError, OverflowError):
            if _is_row(row := json.loads(line)):
                rows.append(row)
    return rows


def _is_row(row: object) -> bool:
    return (
        isinstance(row, dict)
        and all(isinstance(value, int | float) and math.isfinite(value) for value in row.values())
        and 0 <= row.get("moves", -1) < 2**63
        and "time" in row
    )


class MetricLog:
    """Writes without a background thread, so that a full disk is an error and not a hang."""

    def __init__(self, run: Path, moves: int) -> None:
        """Drop whatever was logged after `moves`, so that a resumed curve never overlaps."""
        rows = [row for row in read_metrics(run) if row["moves"] <= moves]
        self._lines = run / METRICS_FILE
        folder = run / "tensorboard"
        earlier = any(folder.glob("events.out.tfevents.*"))
        self._events = folder / f"events.out.tfevents.{time.time_ns()}.kozyri"
        write_atomically(self._lines, "".join(json.dumps(row) + "\n" for row in rows))
        write_atomically(self._events, b"")
        # A running TensorBoard freezes if a file goes away, so old ones stay. A start makes it drop
        # the points from that step on, but it ignores the first start that it meets.
        start = Event(wall_time=time.time(), step=moves + 1, session_log=SessionLog(status="START"))
        version = Event(wall_time=time.time(), file_version="brain.Event:2")
        self._add_events([version, *([start, start] if earlier else map(_event, rows))])

    def write(self, moves: int, metrics: Row) -> Row:
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        row = {"moves": moves, "time": time.time(), **finite}
        _append(self._lines, (json.dumps(row) + "\n").encode())
        self._add_events([_event(row)])
        return row

    def _add_events(self, events: list[Event]) -> None:
        stream = io.BytesIO()
        for event in events:
            RecordWriter(stream).write(event.SerializeToString())
        _append(self._events, stream.getvalue())


def _event(row: Row) -> Event:
    event = Event(wall_time=row["time"], step=int(row["moves"]))
    for name, value in row.items():
        if "/" in name:
            event.summary.value.add(tag=name, simple_value=value)
    return event


def _append(path: Path, data: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise KozyriError(f"cannot write {path}: {error.strerror}") from error
