"""The open games, each in a file of its own, so that a restart of the server loses nothing."""

import contextlib
import hashlib
import re
import secrets
import threading
from pathlib import Path

from ...engine.record import Record
from ...support.errors import KozyriError
from ...support.files import remove, write_atomically
from ..series import Series
from .entry import Entry, Json, KeptGame
from .views import row_view

MAX_GAMES = 200
_ID = re.compile(r"[0-9a-f]{16}")


class NoSuchGameError(KozyriError):
    def __init__(self) -> None:
        super().__init__("there is no such game; it may have been removed")


class Shelf:
    def __init__(self, folder: Path, trust_code: bool) -> None:
        self.folder, self._trust_code = folder, trust_code
        self._entries: dict[str, Entry] = {}
        self._lock = threading.RLock()

    def add(self, series: Series, inherited: tuple[str, ...] = ()) -> Entry:
        game = KeptGame(series.record, inherited=inherited)
        return self._add(Entry(secrets.token_hex(8), [game], series))

    def add_record(self, record: Record) -> Entry:
        """It is named after its content, so a file that is opened twice is listed once."""
        name = hashlib.sha256(record.to_json().encode()).hexdigest()[:16]
        return self._add(Entry(name, [KeptGame(record)]))

    def get(self, name: str) -> Entry:
        with self._lock:
            if name not in self._entries:
                if not (path := self._path(name)).exists():
                    raise NoSuchGameError
                self._entries[name] = Entry.load(path, self._trust_code)
            return self._entries[name]

    def save(self, entry: Entry) -> None:
        with self._lock:
            if self._entries.get(entry.id) is not entry:  # it was removed while an agent thought
                raise NoSuchGameError
            try:
                write_atomically(self._path(entry.id), entry.to_json())
            except KozyriError:  # what is shown must be what a restart would find
                del self._entries[entry.id]
                raise

    def remove(self, name: str) -> None:
        with self._lock:
            remove(self._path(name))
            self._entries.pop(name, None)

    def entries(self) -> dict[str, Entry | None]:
        """By id, with None for a file that cannot be read."""
        found: dict[str, Entry | None] = dict.fromkeys(self._names())
        for name in found:
            with contextlib.suppress(KozyriError):
                found[name] = self.get(name)
        return found

    def listing(self) -> list[Json]:
        """The latest first, with no cards."""
        rows = [
            row_view(entry) if entry else {"id": name, "damaged": True, "date": 0}
            for name, entry in self.entries().items()
        ]
        return sorted(rows, key=lambda row: -row["date"])

    def _add(self, entry: Entry) -> Entry:
        with self._lock:
            if len({*self._names(), entry.id}) > MAX_GAMES:
                raise KozyriError(
                    f'"Your games" has {MAX_GAMES} rows, which is the limit; remove some first'
                )
            self._entries[entry.id] = entry
            self.save(entry)
        return entry

    def _names(self) -> list[str]:
        return [path.stem for path in self.folder.glob("*.json") if _ID.fullmatch(path.stem)]

    def _path(self, name: str) -> Path:
        if not _ID.fullmatch(name):
            raise NoSuchGameError
        return self.folder / f"{name}.json"
