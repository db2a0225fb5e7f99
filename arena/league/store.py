"""The league's one SQLite file. `docs/formats.md` describes its tables."""

import contextlib
import itertools
import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...engine.rules import Rules
from ...engine.state import LOSS, UNFINISHED, Array
from ...support.errors import KozyriError
from ...support.locks import database
from ...support.migrations import latest, migrate
from ...support.outputs import check_writable
from ...support.warning import say

FILE = "league.sqlite"
_APPLICATION = int.from_bytes(b"KZRL")
_TABLES = (
    "league (rules TEXT NOT NULL, deals INTEGER NOT NULL, anchor INTEGER NOT NULL)",
    "agents (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, content TEXT NOT NULL UNIQUE, "
    "spec TEXT, checkpoint BLOB)",
    "games (host INTEGER, deal INTEGER, rotation INTEGER, lineup TEXT NOT NULL, "
    "blamed INTEGER NOT NULL, outcome INTEGER NOT NULL, PRIMARY KEY (host, deal, rotation)) "
    "WITHOUT ROWID",
    "notes (id INTEGER PRIMARY KEY, identity TEXT, failed INTEGER NOT NULL, "
    "illegal_moves INTEGER NOT NULL, models TEXT NOT NULL)",
    "round (host INTEGER, deal INTEGER, deals INTEGER NOT NULL, lineup TEXT NOT NULL)",
)


class Member(NamedTuple):
    name: str
    content: str  # a digest
    spec: str | None  # that builds it again; for a network, the search on top of it, if any
    checkpoint: bytes | None
    identity: str | None = None  # None while it is unknown
    failed: bool = False  # when it last played
    illegal_moves: int = 0  # that were replaced by random ones
    models: str = ""  # that a language model's service has reported, each on a line


class Fixture(NamedTuple):
    lineup: list[int]  # the host first
    deals: range  # among those of the host


class Outcomes(NamedTuple):
    """One row for each deal, which is played in every rotation of its line-up."""

    lineups: Array  # (deals, players): members by place, clockwise; the host is in place 0
    blamed: Array  # (deals, rotations): sets of seats. In rotation r, place p is seat p + r.
    outcomes: Array  # (deals, rotations)

    def plus(self, *others: "Outcomes") -> "Outcomes":
        return Outcomes(*map(np.concatenate, zip(self, *others, strict=True)))


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path, read_only: bool) -> None:
        self._db, self.path, self.read_only = connection, path, read_only
        (application,), (version,) = (
            self._db.execute(f"PRAGMA {name}").fetchone()
            for name in ("application_id", "user_version")
        )
        self.is_new = not self._db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not self.is_new:
            if application != _APPLICATION:
                raise KozyriError(f"{path} is a database, but not a league")
            if read_only and version != latest("league"):  # A copy is migrated in its place.
                self._db = sqlite3.connect(":memory:")
                connection.backup(self._db)
            migrate("league", version, self._db, path)

    def found(self, rules: Rules, deals: int) -> None:
        """Make the tables. They last from the next `enrol`."""
        self._db.execute("BEGIN")
        self._db.execute(f"PRAGMA application_id = {_APPLICATION}")
        self._db.execute(f"PRAGMA user_version = {latest('league')}")
        for table in _TABLES:
            self._db.execute(f"CREATE TABLE {table}")
        self._db.execute(
            "INSERT INTO league VALUES (?, ?, 0)", (json.dumps(rules.to_dict()), deals)
        )

    def settings(self) -> tuple[Rules, int, int]:
        """The table, the deals that each member hosts, and the member whose rating is 0."""
        with self._reading():
            rules, deals, anchor = self._db.execute(
                "SELECT rules, deals, anchor FROM league"
            ).fetchone()
            return Rules.from_dict(json.loads(rules)), int(deals), int(anchor)

    def members(self) -> list[Member]:
        """A member's place here is its id."""
        notes = {number: rest for number, *rest in self._rows("notes")}
        rows = self._db.execute(
            "SELECT id, name, content, spec, checkpoint FROM agents ORDER BY id"
        )
        with self._reading():
            return [
                Member(name, str(content).partition(" ")[0], spec, saved, *notes.get(number, ()))
                for number, name, content, spec, saved in rows
            ]

    def enrol(self, members: Sequence[Member], deals: int, anchor: int) -> None:
        """Save the members that are new or have changed, and raise the number of deals."""
        known, contents = dict(enumerate(self.members())), [member.content for member in members]
        changed = {n: member for n, member in enumerate(members) if member != known.get(n)}
        with self._db:
            self._db.executemany("DELETE FROM agents WHERE id = ?", zip(changed))
            for number, (name, content, spec, checkpoint, *notes) in changed.items():
                unique = content if contents.count(content) == 1 else f"{content} {name}"
                row = number, name, unique, spec, checkpoint
                self._db.execute("INSERT INTO agents VALUES (?, ?, ?, ?, ?)", row)
                self._db.execute("REPLACE INTO notes VALUES (?, ?, ?, ?, ?)", (number, *notes))
            self._db.execute("UPDATE league SET deals = ? WHERE deals < ?", (deals, deals))
            self._db.execute("UPDATE league SET anchor = ? WHERE anchor != ?", (anchor, anchor))

    def remove(self, gone: Collection[int]) -> None:
        """Drop members and their games, and close the gaps in the ids, from the next `enrol`."""
        staying = [number for number in range(len(self.members())) if number not in gone]
        ids = {old: new for new, old in enumerate(staying)}
        with self._reading():
            games = [
                (ids[host], deal, rotation, json.dumps([ids[old] for old in lineup]), *ending)
                for host, deal, rotation, text, *ending in self._db.execute("SELECT * FROM games")
                if ids.keys() >= set(lineup := json.loads(text))
            ]
        self._db.execute("DELETE FROM games")
        self._db.executemany("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?)", games)
        self._db.execute("DELETE FROM round")
        for table in ("agents", "notes"):
            self._db.executemany(f"DELETE FROM {table} WHERE id = ?", zip(gone))
            self._db.executemany(f"UPDATE {table} SET id = ? WHERE id = ?", enumerate(staying))

    def next_deal(self, host: int) -> int:
        """The number of a member's next deal. After a removal, it exceeds their count."""
        query = "SELECT coalesce(max(deal) + 1, 0) FROM games WHERE host = ?"
        return int(self._db.execute(query, (host,)).fetchone()[0])

    def begin_round(self, fixtures: Sequence[Fixture]) -> None:
        """They were drawn from the results so far, and could not be drawn again after a kill."""
        rows = ((own[0], deals.start, len(deals), json.dumps(own)) for own, deals in fixtures)
        with self._db:
            self._db.execute("DELETE FROM round")
            self._db.executemany("INSERT INTO round VALUES (?, ?, ?, ?)", rows)

    def rest_of_round(self, members: int) -> list[Fixture]:
        rules, most, _ = self.settings()
        with self._reading():
            fixtures = [
                Fixture([*map(int, json.loads(lineup))], range(deal, deal + deals))
                for _, deal, deals, lineup in self._rows("round")
            ]
            for lineup, deals in fixtures:
                seated = len(lineup) == rules.players and set(lineup) <= set(range(members))
                if not seated or not 0 < len(deals) <= most:
                    raise ValueError("a match that is due cannot be right")
        return [due for due in fixtures if due.deals.stop > self.next_deal(due.lineup[0])]

    def results(self, members: int) -> Outcomes:
        rules, _, anchor = self.settings()
        query = "SELECT lineup, blamed, outcome FROM games ORDER BY host, deal, rotation"
        with self._reading():
            rows = self._db.execute(query).fetchall()
            columns = (
                [json.loads(row[0]) for row in rows[:: rules.players]],
                *([row[i] for row in rows] for i in (1, 2)),
            )
            found = Outcomes(*(np.array(c, np.int64).reshape(-1, rules.players) for c in columns))
            bounds = (0, members - 1), (1, 2**rules.players - 1), (LOSS, UNFINISHED)
            for values, (low, high) in zip(found, bounds, strict=True):
                if len(values) != len(found.lineups) or ((values < low) | (values > high)).any():
                    raise ValueError("a game cannot be right")
            if not 0 <= anchor < members:
                raise ValueError("its anchor is no member")
        return found

    def add(self, first_deal: int, results: Outcomes, illegal_moves: Mapping[int, int]) -> None:
        """Save some deals of one match, all together or not at all."""
        rows = (
            (lineup[0], deal, rotation, json.dumps(lineup[-rotation:] + lineup[:-rotation]), *game)
            for deal, (lineup, *games) in enumerate(
                zip(*(c.tolist() for c in results), strict=True), first_deal
            )
            for rotation, game in enumerate(zip(*games, strict=True))
        )
        with self._db:
            self._db.executemany("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?)", rows)
            counts = ((count, number) for number, count in illegal_moves.items())
            self._db.executemany(
                "UPDATE notes SET illegal_moves = illegal_moves + ? WHERE id = ?", counts
            )

    def note_models(self, number: int, models: Collection[str]) -> None:
        with self._db:
            row = "\n".join(sorted(models)), number
            self._db.execute("UPDATE notes SET models = ? WHERE id = ?", row)

    def note_failure(self, number: int) -> None:
        with self._db:
            self._db.execute("UPDATE notes SET failed = 1 WHERE id = ?", (number,))

    def _rows(self, table: str) -> list[Any]:
        return self._db.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError) as error:
            raise KozyriError(f"{self.path} is damaged: {error}") from None


@contextlib.contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Holds SQLite's own lock throughout, so a second process waits for its turn."""
    path = folder / FILE
    read_only = path.is_file() and not all(os.access(place, os.W_OK) for place in (folder, path))
    if not read_only:
        check_writable(folder, folder=True)
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with database(path) as connection:
            _lock(connection, path, read_only)
            yield Store(connection, path, read_only)
    except sqlite3.Error as error:
        raise KozyriError(f"cannot use {path}: {error}") from None


def _lock(connection: sqlite3.Connection, path: Path, read_only: bool) -> None:
    for attempt in itertools.count():
        try:
            connection.execute("PRAGMA schema_version" if read_only else "BEGIN EXCLUSIVE")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            if not attempt:
                say(f"Waiting for another process to finish with {path}")
    # Only now: in this mode, two processes that both wait would each keep a shared lock for ever.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.commit()
