"""The saved games: each series or record is a file of its own, so a restart loses nothing."""

import contextlib
import functools
import hashlib
import json
import re
import secrets
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...engine.position import Position
from ...engine.record import Record
from ...engine.text import tell
from ...support.arguments import whole
from ...support.errors import KozyriError
from ...support.files import remove, write_atomically
from ...support.migrations import latest, migrate
from ..series import YOU, GameResult, Series, result_of

Json = dict[str, Any]
_FORMAT, _VERSION = "kozyri-series", latest("web series")

MAX_GAMES = 200
_ID = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True)
class KeptGame:
    """A game as it stands. Only the last of a series can be under way.

    Attributes:
        date: The time of its latest move, or of the one that took the person out.
        played_on: Whether it began at a position of another game, even the first.
    """

    record: Record
    date: float = field(default_factory=time.time)
    hinted: bool = False
    undos: int = 0
    played_on: bool = False

    @functools.cached_property
    def end(self) -> Position:
        return self.record.game().position()

    @property
    def result(self) -> GameResult | None:
        return result_of(self.end)

    def blame(self, seat: int | None) -> float | None:
        """A seat's share, which is known as soon as the seat is out."""
        if self.end.outcome:
            return (seat in self.end.blamed) / len(self.end.blamed)
        return None if seat is None or self.end.hand_sizes[seat] else 0.0

    @property
    def names(self) -> list[str]:
        """The seats' names, made distinct."""
        given = [n.strip() or "seat" for n in self.record.names or [""] * self.record.rules.players]
        return [f"{n} ({seat})" if given.count(n) > 1 else n for seat, n in enumerate(given)]

    def moves(self, start: int = 0) -> list[Json]:
        """Each move with its mover, and in words that tell only what lay open on the table."""
        names, game, told = self.names, self.record.game(start), []
        for number, move in enumerate(self.record.moves[start:], start + 1):
            seat = game.mover or 0
            name = self.record.credited(number, names[seat])
            text = tell(game.position(), move)
            told.append({"seat": seat, "name": name, "move": move, "text": text})
            game.play(move)
        return told

    def to_dict(self) -> Json:
        helped = {"hinted": self.hinted, "undos": self.undos, "played_on": self.played_on}
        return {"date": self.date, **helped, "record": self.record.to_dict()}

    @classmethod
    def from_dict(cls, data: Json) -> "KeptGame":
        record = Record.from_json(json.dumps(data["record"]), "a saved game")
        helped = bool(data.get("hinted")), int(data.get("undos", 0)), bool(data["played_on"])
        return cls(record, float(data["date"]), *helped)


@dataclass
class Entry:
    """One row of "Your games": a series with all its games, or a record."""

    id: str
    games: list[KeptGame]
    series: Series | None = None  # None for a record that was uploaded
    revision: int = 0  # A page names the one that it shows, so a stale page cannot move.
    lock: threading.Lock = field(default_factory=threading.Lock)
    _told: tuple[object, list[Json]] = (None, [])  # A line of play, and its moves in words.

    @property
    def record(self) -> Record:
        return self.games[-1].record

    @property
    def person(self) -> int | None:
        """The seat of the person, which a record marks by its name."""
        if self.series:
            return self.series.person
        return self.record.names.index(YOU) if self.record.names.count(YOU) == 1 else None

    @property
    def forgotten(self) -> list[GameResult]:
        """The results of the first games, where the file does not have their moves."""
        if self.series is None:
            return []
        return self.series.results[: len(self.series.results) - len(self.series.records)]

    def numbered(self) -> dict[int, KeptGame]:
        return dict(enumerate(self.games, len(self.forgotten) + 1))

    def game(self, number: object) -> KeptGame:
        """The game with this number in the series, or else the last."""
        games = self.numbered()
        first, last = min(games), max(games)
        return games[last if number is None else whole("game", number, first, last)]

    def moves(self) -> list[Json]:
        """The last game's moves. Each is put in words once, and not again at every request."""
        last = self.games[-1]
        line = len(self.games), last.undos
        told = self._told[1] if self._told[0] == line else []
        self._told = line, told + last.moves(len(told))
        return self._told[1]

    def update(self, **changes: Any) -> None:
        self.games[-1] = replace(self.games[-1], **changes)

    def to_json(self) -> str:
        data = {"format": _FORMAT, "version": _VERSION, "revision": self.revision}
        data |= {"specs": self.series and self.series.specs, "forgotten": self.forgotten}
        data["remembering"] = self.series and sorted(self.series.remembering)
        return json.dumps({**data, "games": [game.to_dict() for game in self.games]}) + "\n"

    @classmethod
    def load(cls, path: Path, trust_code: bool) -> "Entry":
        try:
            data = json.loads(path.read_bytes())
            migrate("web series", data["version"], data, path)
            *earlier, last = games = [KeptGame.from_dict(game) for game in data["games"]]
            entry = cls(path.stem, games, None, int(data["revision"]))
            if (specs := data["specs"]) is not None:
                results: list[Any] = [*data["forgotten"], *(game.result for game in earlier)]
                agents = sum(isinstance(spec, str) for spec in specs)
                seats = len(specs), agents + (None in specs)
                if set(seats) != {last.record.rules.players} or None in results:
                    raise ValueError
                records = [game.record for game in earlier]
                past = results, records, data.get("remembering")
                entry.series = Series(last.record.game(), specs, None, trust_code, *past)
            return entry
        except (OSError, ValueError, LookupError, TypeError):  # Its text might show a card.
            raise KozyriError(f"{path} is damaged, or from a later release") from None


class NoSuchGameError(KozyriError):
    def __init__(self) -> None:
        super().__init__("there is no such game; it may have been removed")


class GameStore:
    def __init__(self, folder: Path, trust_code: bool) -> None:
        self.folder, self._trust_code = folder, trust_code
        self._entries: dict[str, Entry] = {}
        self._lock = threading.RLock()

    def make_private(self) -> None:
        """Close the games that were copied here to other users, as those that it saves are."""
        for name in self._names():
            with contextlib.suppress(OSError):
                self._path(name).chmod(0o600)

    def add(self, series: Series, played_by: tuple[str, ...] | None = None) -> Entry:
        """`played_by` is for a series that plays on from another game: who made its moves."""
        record = replace(series.record, played_by=played_by or ())
        game = KeptGame(record, played_on=played_by is not None)
        return self._add(Entry(secrets.token_hex(8), [game], series))

    def add_record(self, record: Record) -> Entry:
        """It is named after its content, so a file that is opened twice is listed once."""
        name = hashlib.sha256(record.to_json().encode()).hexdigest()[:16]
        return self._add(Entry(name, [KeptGame(record, played_on=bool(record.played_by))]))

    def get(self, name: str) -> Entry:
        with self._lock:
            if name not in self._entries:
                if not (path := self._path(name)).exists():
                    raise NoSuchGameError
                self._entries[name] = Entry.load(path, self._trust_code)
            return self._entries[name]

    def save(self, entry: Entry) -> None:
        with self._lock:
            if self._entries.get(entry.id) is not entry:  # It was removed while an agent thought.
                raise NoSuchGameError
            try:
                write_atomically(self._path(entry.id), entry.to_json(), private=True)
            except KozyriError:  # What is shown must be what a restart would find.
                del self._entries[entry.id]
                raise

    def remove(self, name: str) -> None:
        with self._lock:
            remove(self._path(name))
            self._entries.pop(name, None)

    def entries(self) -> dict[str, Entry | None]:
        """All entries by id, with None for a file that cannot be read."""
        found: dict[str, Entry | None] = dict.fromkeys(self._names())
        for name in found:
            with contextlib.suppress(KozyriError):
                found[name] = self.get(name)
        return found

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
