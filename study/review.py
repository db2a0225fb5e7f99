"""`review`: where a game was lost, as tables, each seat's prospects and its turning points."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..agents.loading import build_agent, network_agent
from ..agents.search.agent import SearchAgent
from ..agents.solver import SolverAgent
from ..agents.specs import DEFAULT_BUDGET, Spec
from ..engine.game import Game
from ..engine.position import seat_names, status
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.text import tell
from ..report import plots
from ..report.picture import png
from ..report.result import Block, Illustration, Report
from ..report.tables import Table
from ..support.arguments import whole
from ..support.errors import KozyriError, brief, printable
from ..support.files import PathLike
from ..support.progress import progress_bar
from ..support.randomness import torch_threads
from ..support.warning import listening, warn
from .verdicts import Verdict, judge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORST = 5
_TOTALS = ["decisions", "blunders", "mean cost"]


@dataclass(frozen=True)
class GameReview:
    name: str
    record: Record
    moves: list[Verdict]

    @cached_property
    def players(self) -> list[str]:
        return seat_names(self.record.game(0).position(), self.record.names)

    def player(self, move: Verdict, distinct: bool = True) -> str:
        """Who made a move. A name that several seats share is made `distinct` by the seat."""
        name = self.players[move.seat]
        seat = f" ({move.seat})" if distinct and self.players.count(name) > 1 else ""
        return printable(self.record.credited(move.number, name + seat))

    @property
    def ending(self) -> str:
        return status(self.record.game().position(), self.record.names)

    def to_dict(self) -> dict[str, Any]:
        about = {"record": self.name, **self.record.rules.to_dict(), "names": self.record.names}
        return {**about, "loser": self.record.game().loser, "moves": [*map(asdict, self.moves)]}


@dataclass(frozen=True, repr=False)
class Review(Report):
    """What `review` returns. `save(folder)` writes a page and `review.json`.

    Attributes:
        agent: The judge's spec.
        seat: The one seat that was reviewed, or None for all.
        interrupted: Whether later moves were left out.
    """

    kind: ClassVar[str] = "review"

    games: tuple[GameReview, ...]
    agent: str
    seat: int | None
    interrupted: bool
    warnings: tuple[str, ...] = ()

    @property
    def moves(self) -> list[Verdict]:
        """The verdict on each move, in the order of play, game after game."""
        return [move for game in self.games for move in game.moves]

    def _data(self) -> dict[str, Any]:
        games = [game.to_dict() for game in self.games]
        moves = [{**move, "record": g["record"]} for g in games for move in g.pop("moves")]
        about = {"agent": self.agent, "seat": self.seat, "interrupted": self.interrupted}
        return {**about, "games": games, "moves": moves}

    def _headline(self) -> list[str]:
        game, many = self.games[0], len(self.games) > 1
        what = f"{game.name}: {game.record.rules}; {len(game.record.moves):,} moves. {game.ending}"
        return [
            f"{len(self.games):,} games" if many else what,
            f"Judged by {self.agent}. A cost is the expected blame that a move gave away, "
            "+/- one standard error.",
            *["No move is clearly worse than the best."] * (not _worst(self.games)),
            *["Interrupted: later moves were not reviewed."] * self.interrupted,
        ]

    def _blocks(self) -> list[Block]:
        games, worst = self.games, _worst(self.games)
        moments = [(game, move) for game, move in worst if move.blunder] or worst[:1]
        plotted = games if len(games) == 1 else {game.name: game for game, _ in moments}.values()
        *summaries, details = _summarised(games)
        return [
            self._headline(),
            *(
                Illustration(
                    f"{game.name}: what each seat could expect, on what it knew.",
                    partial(_prospects, game),
                )
                for game in plotted
            ),
            *(table for table in summaries if table.rows),
            *(_turning_point(*moment, named=len(games) > 1) for moment in moments),
            details._replace(folded=True) if details.rows else [],
        ]


@listening()
def review(
    record: PathLike | Record | Game,
    *,
    seat: int | None = None,
    agent: Any = "search",
    seed: int = 0,
    progress: bool = False,
    trust_code: bool = False,
) -> Review:
    """For each move of a game, the best move and the blame given away, on what its mover knew.

    Ctrl-C returns the moves that were reviewed so far, with `interrupted` set.

    Args:
        record: A file, a folder of them, a `Record` or a `Game`.
        seat: Review the moves of this seat alone.
        agent: The judge: `search` in any form, a network to search on, or `solver`.
        seed: Seeds the search.
        progress: Show the progress on stderr.
        trust_code: Run the class that a checkpoint of a user's network names.
    """
    records, spec, judges = _records(record), Spec.parse(agent), {}
    for name, each in records.items():
        try:
            if seat is not None:
                seat = whole("seat", seat, 0, each.rules.players - 1)
            if each.rules not in judges:
                judges[each.rules] = _judge_for(spec, each.rules, seed, trust_code)
        except KozyriError as error:
            raise KozyriError(f"cannot review {name}: {error}") from error.__cause__

    games: list[GameReview] = []
    total, done = sum(len(each.moves) for each in records.values()), 0
    try:
        with torch_threads(1), progress_bar("moves", total, enabled=progress) as show:
            for name, each in records.items():
                games.append(GameReview(name, each, []))
                for move, game in zip(each.moves, each.replay(), strict=False):
                    if seat in (None, game.mover):
                        games[-1].moves.append(judge(judges[each.rules], game.turn(), move))
                    show(done := done + 1, "")
    except KeyboardInterrupt:
        if not done:
            raise
    return Review(tuple(games), spec.name, seat, interrupted=done < total)


def _records(source: Any) -> dict[str, Record]:
    if isinstance(source, Game | Record):
        name, record = "the game", Record.of(source) if isinstance(source, Game) else source
    elif not isinstance(source, str | os.PathLike):
        raise KozyriError(f"review takes a record, its path or a game, not {brief(source)}")
    elif (path := Path(source).expanduser()).is_dir():
        return _records_in(path)
    else:
        name, record = str(source), Record.load(path)
    if not record.moves:
        raise KozyriError(f"{name} has no moves, so there is nothing to review")
    return {name: record}


def _records_in(folder: Path) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() == ".json"):
        try:
            records |= _records(path)
        except KozyriError as error:
            warn(f"left out: {error}")
    if not records:
        raise KozyriError(f"{folder} has no game records with moves in them")
    return records


def _judge_for(spec: Spec, rules: Rules, seed: int, trust_code: bool) -> SearchAgent | SolverAgent:
    agent = spec.value
    if spec.kind in ("search", "scripted"):
        agent = build_agent(spec, rules, seed, trust_code)
    if not isinstance(agent, SearchAgent | SolverAgent):
        return SearchAgent(network_agent(spec, rules, trust_code), DEFAULT_BUDGET, seed)
    return agent.at(rules)


def _worst(games: Sequence[GameReview]) -> list[tuple[GameReview, Verdict]]:
    moves = [(game, move) for game in games for move in game.moves if not move.close]
    return sorted(moves, key=lambda pair: -pair[1].cost)[:_WORST]


def _summarised(games: Sequence[GameReview]) -> list[Table]:
    """The worst moves and the players; then every move of one game, or a line for each of many."""
    header = ["player", "number", "move", "best", "cost", "verdict"]
    rows = [[game.name, *_row(game, move)] for game, move in _worst(games)]
    if len(games) > 1:
        by_game = [[g.name, g.ending, *_totals(g.moves)] for g in games]
        return [
            Table("Worst moves", ["record", *header], rows),
            _players(games),
            Table("Games", ["record", "result", *_TOTALS], by_game),
        ]
    return [
        Table("Worst moves", header, [row[1:] for row in rows]),
        _players(games),
        Table("Every move", header, [_row(games[0], move) for move in games[0].moves]),
    ]


def _row(game: GameReview, move: Verdict) -> list[str]:
    cost = f"{move.cost:.1%}" + (f" +/- {move.error:.1%}" if move.error else "")
    cells = move.number, move.move, move.best, cost if move.cost else "-"
    return [game.player(move), *map(str, cells), _in_words(move)]


def _in_words(move: Verdict) -> str:
    if move.blame is None:
        return "only move"
    if move.close:
        return "too close to call" if move.cost else ""
    return "blunder" if move.blunder else "mistake"


def _totals(moves: Sequence[Verdict]) -> list[str]:
    costs = [move.cost for move in moves if move.blame is not None]
    blunders = sum(move.blunder for move in moves)
    return [f"{len(costs):,}", f"{blunders:,}", f"{sum(costs) / max(len(costs), 1):.1%}"]


def _players(games: Sequence[GameReview]) -> Table:
    moves = defaultdict(list)
    for game in games:
        for move in game.moves:
            moves[game.player(move, distinct=len(games) == 1)].append(move)
    return Table("Players", ["player", *_TOTALS], [[n, *_totals(m)] for n, m in moves.items()])


def _turning_point(game: GameReview, move: Verdict, named: bool) -> Illustration:
    position = game.record.game(move.number - 1).position(move.seat)
    caption = (
        f"{f'{game.name}, move' if named else 'Move'} {move.number}: {game.player(move)} "
        f"{tell(position, move.move)}. The best move is {move.best}, by {move.cost:.0%} of the "
        "blame."
    )
    return Illustration(caption, partial(png, position, game.record.names))


def _prospects(game: GameReview) -> "Figure":
    lines = {}
    for seat, name in enumerate(game.players):
        if own := [move for move in game.moves if move.seat == seat and move.blame is not None]:
            blunders = [place for place, move in enumerate(own) if move.blunder]
            numbers, blames = [move.number for move in own], [move.blame for move in own]
            lines[f"{seat}: {name}"] = plots.Line(numbers, blames, marks=blunders)
    par = 1 / len(game.players)
    return plots.curves(lines, "move; a dot marks a blunder", "expected blame", par)
