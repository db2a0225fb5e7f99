"""The open games, each in a file of its own, so that a restart of the server loses nothing."""

import json
import re
import secrets
import threading
from dataclasses import dataclass, field
from pathlib import Path

from ..engine.record import Record
from ..person.series import Series
from ..support.errors import KozyriError
from ..support.files import check_format, write_atomically
from .views import Json, move_views

MAX_GAMES = 200
_FORMAT, _VERSION = "kozyri-series", 1
_ID = re.compile(r"[0-9a-f]{16}")


class NoSuchGameError(KozyriError):
    pass


@dataclass
class Entry:
    """A series in play, or else a record to study."""

    id: str
    content: Series | Record
    revision: int = 0  # a page names the one that it shows, so a stale one cannot move
    lock: threading.Lock = field(default_factory=threading.Lock)
    moves: list[Json] = field(default_factory=list)  # as the page lists them

    @property
    def record(self) -> Record:
        return self.content.record if isinstance(self.content, Series) else self.content


class Shelf:
    def __init__(self, folder: Path, trust_code: bool) -> None:
        self.folder, self._trust_code = folder, trust_code
        self._entries: dict[str, Entry] = {}
        self._lock = threading.Lock()

    def add(self, content: Series | Record) -> Entry:
        with self._lock:
            if len(self._files()) >= MAX_GAMES:
                raise KozyriError(f"{MAX_GAMES} games are open, which is the limit; remove some")
            entry = Entry(secrets.token_hex(8), content)
            entry.moves = move_views(entry.record)
            self.save(entry)
            self._entries[entry.id] = entry
        return entry

    def get(self, name: str) -> Entry:
        with self._lock:
            if name not in self._entries:
                self._entries[name] = self._load(name)
            return self._entries[name]

    def save(self, entry: Entry) -> None:
        series = entry.content if isinstance(entry.content, Series) else None
        data = {"format": _FORMAT, "version": _VERSION, "revision": entry.revision}
        data |= {"specs": series and series.specs, "results": series and series.results}
        data |= {"over": series is None or series.game.over, "record": entry.record.to_dict()}
        write_atomically(self._path(entry.id), json.dumps(data) + "\n")

    def forget(self, name: str) -> None:
        """The next use reads the game from its file again."""
        self._entries.pop(name, None)

    def remove(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
        self.forget(name)

    def listing(self) -> list[Json]:
        """The latest first, with no cards."""
        rows = []
        for path in self._files():
            try:
                data, changed = json.loads(path.read_bytes()), path.stat().st_mtime
                row = {key: data["record"][key] for key in ("game", "names")}
                row |= {"moves": len(data["record"]["moves"]), "over": data["over"]}
                row |= {"study": data["specs"] is None, "changed": changed}
            except (OSError, ValueError, LookupError, TypeError):
                row = {"game": "a damaged file", "names": [], "moves": 0, "changed": 0}
            rows.append({**row, "id": path.stem})
        return sorted(rows, key=lambda row: -row["changed"])

    def _files(self) -> list[Path]:
        return [path for path in self.folder.glob("*.json") if _ID.fullmatch(path.stem)]

    def _path(self, name: str) -> Path:
        if not _ID.fullmatch(name):
            raise NoSuchGameError("there is no such game")
        return self.folder / f"{name}.json"

    def _load(self, name: str) -> Entry:
        if not (path := self._path(name)).exists():
            raise NoSuchGameError("there is no such game; it may have been removed")
        try:
            data = json.loads(path.read_bytes())
            check_format(path, "saved game", data["version"], _VERSION)
            record = Record.from_json(json.dumps(data["record"]), path)
            entry = Entry(name, record, int(data["revision"]), moves=move_views(record))
            if (specs := data["specs"]) is not None:
                entry.content = Series(
                    record.game(), specs, None, self._trust_code, data["results"]
                )
            return entry
        except (ValueError, LookupError, TypeError):  # its own words might quote a hidden card
            raise KozyriError(f"{path} is damaged, or from a later release") from None
