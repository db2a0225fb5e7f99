"""The result of a review."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

from ...render.result import Block, Result
from ...support.files import PathLike
from ...support.outputs import Kind, check_outputs, report_files, write_output
from .game import GameReview
from .judging import Verdict
from .summary import tables

REVIEW = Kind.json("review")
FILES = {"review.json": REVIEW, "index.html": Kind.page("review")}


@dataclasses.dataclass(frozen=True, repr=False)
class Review(Result):
    """Verdicts on the moves of one game, or of a folder. It shows itself in a notebook."""

    kind: ClassVar[str] = "review"
    games: tuple[GameReview, ...]
    agent: str
    seat: int | None
    interrupted: bool

    @property
    def moves(self) -> list[Verdict]:
        """In the order of play, game after game."""
        return [move for game in self.games for move in game.moves]

    def _data(self) -> dict[str, Any]:
        games = [game.to_dict() for game in self.games]
        moves = [{**move, "record": g["record"]} for g in games for move in g.pop("moves")]
        about = {"agent": self.agent, "seat": self.seat, "interrupted": self.interrupted}
        return {**about, "games": games, "moves": moves}

    def save(self, folder: PathLike) -> None:
        """Write JSON and one self-contained HTML page into a folder."""
        from .page import render

        check_outputs(files := report_files(Path(folder), FILES))
        self.save_json(files[0][0])
        write_output(*files[1], render(self.games, self._headline(), page=True))

    def _headline(self) -> list[str]:
        game, many = self.games[0], len(self.games) > 1
        what = f"{game.name}: {game.record.rules}; {len(game.record.moves):,} moves. {game.ending}"
        return [
            f"{len(self.games):,} games" if many else what,
            f"Judged by {self.agent}. A cost is the expected blame that a move gave away, "
            "+/- one standard error.",
            *["Interrupted: later moves were not reviewed."] * self.interrupted,
        ]

    def _blocks(self) -> list[Block]:
        return [self._headline(), *(table for table in tables(self.games) if table.rows)]

    def _repr_html_(self) -> str:
        from .page import render

        return render(self.games, self._headline(), page=False)
