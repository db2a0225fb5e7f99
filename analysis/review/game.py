"""One reviewed game."""

from dataclasses import asdict, dataclass
from typing import Any

from ...engine.record import Record
from ...engine.text import seat_names, status
from .judging import Verdict


@dataclass(frozen=True)
class GameReview:
    name: str
    record: Record
    moves: list[Verdict]

    @property
    def players(self) -> list[str]:
        return seat_names(self.record.game(0).position(), self.record.names)

    @property
    def ending(self) -> str:
        return status(self.record.game().position(), self.record.names)

    def to_dict(self) -> dict[str, Any]:
        about = {"record": self.name, **self.record.rules.to_dict(), "names": self.record.names}
        return {**about, "loser": self.record.game().loser, "moves": [*map(asdict, self.moves)]}
