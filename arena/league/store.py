"""The league's one SQLite file. `docs/formats.md` describes its tables."""

import contextlib
import itertools
import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engine.rules import Rules
from ...engine.state import LOSS, UNFINISHED, Array
from ...support.errors import KozyriError, printable
from ...support.files import check_format
from ...support.outputs import check_writable

FILE = "league.sqlite"
VERSION = 1
_APPLICATION = int.from_bytes(b"KZRL")
_TABLES = (
    "league (rules TEXT NOT NULL, deals INTEGER NOT NULL, anchor INTEGER NOT NULL)",
    "agents (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, content TEXT NOT NULL UNIQUE, "
    "spec TEXT, checkpoint BLOB)",
    "games (host INTEGER, deal INTEGER, rotation INTEGER, lineup TEXT NOT NULL, "
    "blamed INTEGER NOT NULL, outcome INTEGER NOT NULL, PRIMARY KEY (host, deal, rotation)) "
    "WITHOUT ROWID",
)


class Member(NamedTuple):
    name: str
    content: str  # a digest
    spec: str | None  # that builds it again; for a network, the search on top of it, if any
    checkpoint: bytes | None


class Outcomes(NamedTuple):
    """One row for each deal, which is played in every rotation of its line-up."""

    lineups: Array  # (deals, players): members by place, clockwise; the host is in place 0
    blamed: Array  # (deals, rotations): sets of seats. In rotation r, place p is seat p + r.
    outcomes: Array  # (deals, rotations)

    def plus(self, *others: "Outcomes") -> "Outcomes":
        return Outcomes(*map(np.concatenate, zip(self, *others, strict=True)))


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._db, self.path = connection, path
        (application,), (version,) = (
            self._db.execute(f"PRAGMA {name}").fetchone()
            for name in ("application_id", "user_version")
        )
        self.is_new = not self._db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not self.is_new:
            if application != _APPLICATION:
                raise KozyriError(f"{path} is a database, but not a league")
            check_format(path, "league", version, VERSION)

    def found(self, rules: Rules, deals: int, anchor: int) -> None:
        """Make the tables. They last from the next `commit`."""
        self._db.execute("BEGIN")
        self._db.execute(f"PRAGMA application_id = {_APPLICATION}")
        self._db.execute(f"PRAGMA user_version = {VERSION}")
        for table in _TABLES:
            self._db.execute(f"CREATE TABLE {table}")
        self._db.execute(
            "INSERT INTO league VALUES (?, ?, ?)", (json.dumps(rules.to_dict()), deals, anchor)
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
        rows = self._db.execute("SELECT name, content, spec, checkpoint FROM agents ORDER BY id")
        return [Member(*row) for row in rows]

    def enrol(self, members: list[Member], deals: int) -> None:
        """Add members, and raise the number of deals."""
        (first,) = self._db.execute("SELECT count(*) FROM agents").fetchone()
        with self._db:
            rows = ((number, *member) for number, member in enumerate(members, first))
            self._db.executemany("INSERT INTO agents VALUES (?, ?, ?, ?, ?)", rows)
            self._db.execute("UPDATE league SET deals = ? WHERE deals < ?", (deals, deals))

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

    def add(self, first_deal: int, results: Outcomes) -> None:
        """Save one match, whole or not at all."""
        rows = (
            (lineup[0], deal, rotation, json.dumps(lineup[-rotation:] + lineup[:-rotation]), *game)
            for deal, (lineup, *games) in enumerate(
                zip(*(c.tolist() for c in results), strict=True), first_deal
            )
            for rotation, game in enumerate(zip(*games, strict=True))
        )
        with self._db:
            self._db.executemany("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?)", rows)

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
    check_writable(folder, folder=True)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=1)) as connection:
            _lock(connection, path)
            yield Store(connection, path)
    except sqlite3.Error as error:
        raise KozyriError(f"cannot use {path}: {error}") from None


def _lock(connection: sqlite3.Connection, path: Path) -> None:
    for attempt in itertools.count():
        try:
            connection.execute("BEGIN EXCLUSIVE")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            if not attempt:
                print(
                    f"Waiting for another process to finish with {printable(str(path))}",
                    file=sys.stderr,
                )
    # Only now: in this mode, two processes that both wait would each keep a shared lock for ever.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.commit()
