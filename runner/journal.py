"""The journal: one SQLite file of agents' answers. `docs/formats.md` describes its tables."""

import contextlib
import hashlib
import json
import math
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.calls import Reply, Usage
from ..engine.rules import Rules
from ..support.errors import KozyriError
from ..support.locks import InUse, database
from ..support.migrations import latest, migrate
from ..support.outputs import Kind

JOURNAL = Kind("journal", rb"\ASQLite format 3")
_APPLICATION = int.from_bytes(b"KZRJ")
_TABLES = (
    "agents (id INTEGER PRIMARY KEY, identity TEXT NOT NULL, rules TEXT NOT NULL, "
    "UNIQUE (identity, rules))",
    "answers (agent INTEGER NOT NULL, question BLOB NOT NULL, text TEXT NOT NULL, "
    "reasoning TEXT NOT NULL, calls INTEGER NOT NULL, retries INTEGER NOT NULL, "
    "prompt_tokens INTEGER NOT NULL, completion_tokens INTEGER NOT NULL, memory TEXT, "
    "series_memory TEXT, state BLOB, model TEXT NOT NULL, token_limit REAL NOT NULL, "
    "cut INTEGER NOT NULL, PRIMARY KEY (agent, question))",
)


class Answer(NamedTuple):
    """A reply, and what the seat held after it.

    Attributes:
        state: A delta from the seat's state after its last answer, or None if that is unchanged.
        memories: An answer from format 1 has these instead: see `OldMemories`.
    """

    reply: Reply
    state: bytes | None = None
    memories: tuple[str | None, ...] = ("", "")


class Journal:
    """It is locked until `close`, so two commands never pay for the same answers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as held, self.using():
            self._db = held.enter_context(database(path, isolation_level=None))
            self._open()
            self._held = held.pop_all()

    def _open(self) -> None:
        db = self._db
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.execute("BEGIN")
            db.execute(f"PRAGMA application_id = {_APPLICATION}")
            db.execute(f"PRAGMA user_version = {latest('journal')}")
            for table in _TABLES:
                db.execute(f"CREATE TABLE {table}")
            db.execute("COMMIT")
        if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise KozyriError(f"{self.path} is a database, but not a journal; choose another name")
        migrate("journal", db.execute("PRAGMA user_version").fetchone()[0], db, self.path)
        # An answer then outlives a kill without a wait for the disk, which would hold up all calls.
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("BEGIN EXCLUSIVE")
        db.execute("COMMIT")
        query = "SELECT DISTINCT identity FROM agents WHERE id IN (SELECT agent FROM answers)"
        self.identities = {identity for (identity,) in db.execute(query)}  # as it was opened

    def close(self) -> None:
        self._held.close()

    def agent(self, identity: str, rules: Rules) -> int:
        """The number under which an agent's answers at a table are kept."""
        with self.using():
            # The stored rules are parsed, since they lack any house rule that was added later.
            query = "SELECT id, rules FROM agents WHERE identity = ?"
            for number, stored in self._db.execute(query, [_storable(identity)]).fetchall():
                if Rules.from_dict(json.loads(stored)) == rules:
                    return int(number)
            row = _storable(identity), json.dumps(rules.to_dict(), sort_keys=True)
            query = "INSERT INTO agents (identity, rules) VALUES (?, ?)"
            return self._db.execute(query, row).lastrowid or 0

    def rename(self, old: str, new: str) -> None:
        """Give the answers of `old` to `new`. No other agent can then be taken for their owner."""
        with self.using():
            query = "UPDATE OR IGNORE agents SET identity = ? WHERE identity = ?"
            self._db.execute(query, (_storable(new), _storable(old)))
        self.identities = self.identities - {old} | {new}

    def models(self, identity: str) -> set[str]:
        """The models that a service has reported for an agent's answers, at any table."""
        query = "SELECT DISTINCT model FROM answers JOIN agents ON agent = id WHERE identity = ?"
        with self.using():
            return {str(model) for (model,) in self._db.execute(query, [identity]) if model}

    def find(self, agent: int, question: bytes, limit: float = math.inf) -> Answer | None:
        """The answer under this limit of tokens, or else a whole one that would have fitted."""
        with self.using():
            row = self._row(agent, _under(limit, question))
            if row is None and (whole := self._row(agent, question)):
                fits = whole["token_limit"] <= limit or 0 < whole["completion_tokens"] <= limit
                row = whole if fits else None
            if row is None:
                return None
            text, reasoning, model = (str(row[key]) for key in ("text", "reasoning", "model"))
            usage = Usage.of(row[key] for key in Usage._fields[:4])
            reply = Reply(text, usage, reasoning, model, bool(row["cut"]))
            return Answer(reply, row["state"], (row["memory"], row["series_memory"]))

    def add(self, agent: int, question: bytes, answer: Answer, limit: float = math.inf) -> None:
        text, usage, reasoning, model, is_cut = answer.reply
        with self.using():
            if is_cut or self._row(agent, question):
                question = _under(limit, question)
            row = agent, question, _storable(text or ""), _storable(reasoning), *usage[:4]
            query = "REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', '', ?, ?, ?, ?)"
            self._db.execute(query, (*row, answer.state, model, limit, is_cut))

    def _row(self, agent: int, question: bytes) -> Any:
        query = "SELECT * FROM answers WHERE agent = ? AND question = ?"
        cursor = self._db.cursor()
        cursor.row_factory = sqlite3.Row
        return cursor.execute(query, (agent, question)).fetchone()

    @contextlib.contextmanager
    def using(self) -> Iterator[None]:
        """A block in which whatever goes wrong is the file's fault."""
        try:
            yield
        except KozyriError:
            raise
        except sqlite3.Error as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            cause = "another command is using it" if busy else error
            kind = InUse if busy else KozyriError
            raise kind(f"cannot use the journal {self.path}: {cause}") from None
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise KozyriError(f"the journal {self.path} is damaged: {error}") from None


def _under(limit: float, question: bytes) -> bytes:
    """The key of an answer that stands for one limit alone."""
    return hashlib.sha256(question + b"%.0f" % limit).digest()[:16]


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
