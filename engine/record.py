"""Game records: small JSON files from which a game replays exactly."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..support.errors import IllegalActionError, KozyriError, brief
from ..support.files import PathLike, read_text
from ..support.migrations import latest, migrate
from ..support.outputs import Kind, write_output
from .game import Game
from .rules import Rules

FORMAT, FORMAT_VERSION = "kozyri-record", latest("game record")
MAX_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Record:
    """A deal and its moves, from which a game replays exactly. It is saved as a small JSON file.

    Attributes:
        rules: The game, the table size and the house rules.
        deck: The deck as it was dealt, top card first.
        dealer: The seat that dealt.
        moves: The names of the moves. They may stop before the end of the game.
        names: Who sat in each seat, if that is known. This is text, and is never run.
        played_by: Who made each of the first moves, in a game that others then played on.
    """

    rules: Rules
    deck: tuple[str, ...]
    dealer: int
    moves: tuple[str, ...]
    names: tuple[str, ...] = ()
    played_by: tuple[str, ...] = ()

    @classmethod
    def of(cls, game: Game, names: Sequence[str] = ()) -> "Record":
        """The record of a game so far. `names` has one name for each seat, or none."""
        if len(names) not in (0, game.rules.players):
            raise KozyriError("'names' must have one name for each seat")
        return cls(game.rules, game.deck, game.dealer, game.history, tuple(names))

    def credited(self, number: int, seated: str) -> str:
        """Who made move `number`, from 1: the mover's name as `seated`, or an earlier player's."""
        return self.played_by[number - 1] if number <= len(self.played_by) else seated

    def game(self, moves: int | None = None) -> Game:
        """The game after its first `moves` moves, or after all of them."""
        *_, last = self._replay(self.moves[:moves])
        return last

    def positions(self) -> Iterator[Game]:
        """Yield a copy of the game before the first move, and one after each move."""
        return (game.copy() for game in self._replay(self.moves))

    def replay(self) -> Iterator[Game]:
        """Yield one and the same game at each position, so that its seats keep their memories."""
        return self._replay(self.moves)

    def _replay(self, moves: Sequence[str]) -> Iterator[Game]:
        rules = self.rules
        game = Game(rules.game, rules.players, deck=self.deck, dealer=self.dealer, **rules.house)
        yield game
        for number, move in enumerate(moves, 1):
            try:
                game.play(move)
            except IllegalActionError as error:
                raise IllegalActionError(f"move {number}: {error}") from None
            yield game

    def to_dict(self) -> dict[str, Any]:
        """The record as plain data, with the keys of the file."""
        return {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            **self.rules.to_dict(),
            "names": self.names,
            "dealer": self.dealer,
            "deck": self.deck,
            "moves": self.moves,
            **({"played_by": self.played_by} if self.played_by else {}),
        }

    def to_json(self) -> str:
        """The text of the file."""
        lines = (f' "{key}": {json.dumps(value)}' for key, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: PathLike) -> None:
        """Write the file. It may replace an earlier record, but no other kind of file."""
        write_output(Path(path), Kind.json("record"), self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> "Record":
        """Read a file of at most 16 MB, and check it by playing it through.

        Its `rules` and `names` may be left out.

        Raises:
            IllegalActionError: A move is illegal. The message gives its number and the reason.
            KozyriError: The file is not a record.
        """
        return cls.from_json(read_text(Path(path), MAX_BYTES), Path(path))

    @classmethod
    def from_json(cls, text: str, path: object) -> "Record":
        """Read a record from its text, as `load` does. `path` names the text in messages."""
        try:
            data = json.loads(text, object_pairs_hook=_without_duplicates)
        except (ValueError, RecursionError) as error:
            raise KozyriError(f"{path} is not a game record: bad JSON: {error}") from None
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise KozyriError(f'{path} is not a game record: it lacks "format": "{FORMAT}"')
        migrate("game record", data.get("version"), data, str(path))
        data = {"rules": {}, "names": [], "played_by": [], **data}
        try:
            game = cls._parse(data)
            if len(data["played_by"]) > len(data["moves"]):
                raise KozyriError("'played_by' has more names than there are moves")
            record = cls.of(game, [str(name) for name in data["names"]])
            return replace(record, played_by=tuple(map(str, data["played_by"])))
        except KozyriError as error:
            raise type(error)(f"{path}: {error}") from None

    @classmethod
    def _parse(cls, data: dict[str, Any]) -> Game:
        kinds = {"game": str, "players": int, "rules": dict, "dealer": int}
        lists = dict.fromkeys(("names", "deck", "moves", "played_by"), list)
        for key, kind in (kinds | lists).items():
            if key not in data:
                raise KozyriError(f"{key!r} is missing")
            if not isinstance(data[key], kind):
                raise KozyriError(f"{key!r} must be of type {kind.__name__}: {brief(data[key])}")
        return cls(Rules.from_dict(data), data["deck"], data["dealer"], data["moves"]).game()


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f"the key {brief(key)} is repeated")
        data[key] = value
    return data
