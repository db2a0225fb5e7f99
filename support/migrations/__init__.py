"""Old data. Only this package knows what earlier releases stored.

A loader calls `migrate` once on what it has read, and from then on sees today's format. To change
a format, add a step to `MIGRATIONS` at the end of this file, and a sample to `tests/data`. A step
changes its data in place. It spells out the names that it needs and imports none, because today's
names may change while old files do not.
"""

import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..arguments import as_integer
from ..errors import KozyriError, brief
from . import runs, states

Json = dict[str, Any]


def latest(kind: str) -> int:
    """The version in which this release writes a format."""
    return len(MIGRATIONS[kind]) + 1


def migrate(kind: str, version: object, data: Any, path: Path | str) -> None:
    """Bring `data` from `version` to the latest, in place, or refuse a version that is unknown."""
    number = as_integer(version)
    if number is None or number < 1:
        found = "missing" if version is None else brief(version)
        raise KozyriError(
            f'{path}: the "version" of a {kind} is a number such as {latest(kind)}, with no '
            f"quotes, and here it is {found}"
        )
    if number > latest(kind):
        raise KozyriError(
            f"{path} is a {kind} of format version {brief(version)}, and this release reads up to "
            f"version {latest(kind)}; a later release of kozyri may read it"
        )
    try:
        for old in range(number, latest(kind)):
            MIGRATIONS[kind][old](data, Path(path))
    except KozyriError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise KozyriError(f"{path} is damaged: {type(error).__name__}: {error}") from None


def _only_added_fields(data: Any, path: Path) -> None:
    """The next version has more fields, and each is optional."""


# Checkpoints, web series, leagues and journals. The data is the header, the JSON or the database.


def _name_the_network(header: Json, path: Path) -> None:
    """The first release had one kind of network."""
    old = {"activation": "relu", "critic": True, **header["architecture"]}
    encoding, critic = old.pop("encoding"), old.pop("critic")
    args = {**old, "traits": encoding == "cards"}
    header["architecture"] = {
        "encoding": encoding,
        "network": "mlp",
        "args": args,
        "critic": critic,
    }


def _list_the_games(series: Json, path: Path) -> None:
    """Version 1 kept the last game, and only the results of those before it."""
    series["games"] = [{"record": series.pop("record"), "date": path.stat().st_mtime}]
    series["forgotten"] = series.pop("results")


def _credit_earlier_moves(series: Json, path: Path) -> None:
    """Version 2 kept those names beside the record, and had no mark for a game with none."""
    for game in series["games"]:
        game["record"]["played_by"] = names = game.pop("inherited", [])
        game["played_on"] = bool(names)


def _add_notes_and_round(league: sqlite3.Connection, path: Path) -> None:
    """Release 0.3 lacked these tables. Its members' identities are unknown until they next play."""
    league.executescript("""
        BEGIN;
        CREATE TABLE IF NOT EXISTS notes (
            id INTEGER PRIMARY KEY, identity TEXT, failed INTEGER NOT NULL,
            illegal_moves INTEGER NOT NULL
        );
        CREATE TABLE IF NOT EXISTS round (
            host INTEGER, deal INTEGER, deals INTEGER NOT NULL, lineup TEXT NOT NULL
        );
        INSERT OR IGNORE INTO notes SELECT id, NULL, 0, 0 FROM agents;
        ALTER TABLE notes ADD COLUMN models TEXT NOT NULL DEFAULT '';
        PRAGMA user_version = 2;
        COMMIT;
    """)


def _add_state_and_limits(journal: sqlite3.Connection, path: Path) -> None:
    """Answers keep their whole memories, since no row says which came before it.

    A model's limit of tokens was in its identity alone. SQLite reads 9e999 as infinity.
    """
    with journal:
        journal.execute("BEGIN")
        for column in (
            "state BLOB",
            "model TEXT NOT NULL DEFAULT ''",
            "token_limit REAL NOT NULL DEFAULT 9e999",
            "cut INTEGER NOT NULL DEFAULT 0",
        ):
            journal.execute(f"ALTER TABLE answers ADD COLUMN {column}")
        query = "SELECT id, identity FROM agents WHERE identity LIKE 'declared:llm:%,prompt=%'"
        for agent, identity in journal.execute(query).fetchall():
            if limits := re.findall(r",max_(?:completion_)?tokens=(\d+)", identity):
                query = "UPDATE answers SET token_limit = ? WHERE agent = ?"
                journal.execute(query, (min(map(int, limits)), agent))
        journal.execute("PRAGMA user_version = 2")


# For each format, the step that leads from each old version to the next.
MIGRATIONS: dict[str, dict[int, Callable[[Any, Path], None]]] = {
    "config": {1: runs.clamp_counts, 2: _only_added_fields, 3: runs.keep_one_method},
    "run folder": {1: runs.note_methods_and_add_up_time},
    "checkpoint": {
        1: _name_the_network,
        2: _only_added_fields,
        3: _only_added_fields,
        4: _only_added_fields,
    },
    "resume state": {
        1: states.name_fields_and_moments,
        2: states.split_the_model,
        3: states.move_the_critic,
    },
    "web series": {1: _list_the_games, 2: _credit_earlier_moves},
    "league": {1: _add_notes_and_round},
    "journal": {1: _add_state_and_limits},
    "game record": {},
}
