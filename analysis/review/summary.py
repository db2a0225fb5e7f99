"""Reviewed games as tables of text, which the terminal and the HTML page both show."""

from collections import defaultdict
from collections.abc import Sequence

from ...render.tables import Table
from .game import GameReview
from .judging import Verdict

WORST = 5


def worst(games: Sequence[GameReview]) -> list[tuple[GameReview, Verdict]]:
    """The costliest moves, with those that are beyond the noise first."""
    moves = [(game, move) for game in games for move in game.moves if move.cost >= 0.005]
    return sorted(moves, key=lambda pair: (not pair[1].blunder, -pair[1].cost))[:WORST]


def tables(games: Sequence[GameReview]) -> list[Table]:
    """The worst moves and the players; then every move of one game, or a line for each of many."""
    header = ["player", "number", "move", "best", "cost", "verdict"]
    rows = [[game.name, *_row(game.players, move)] for game, move in worst(games)]
    if len(games) > 1:
        by_game = [[g.name, g.ending, *_totals(g.moves)] for g in games]
        return [
            Table("Worst moves", ["record", *header], rows),
            _players(games),
            Table("Games", ["record", "result", *_TOTALS], by_game),
        ]
    players = games[0].players
    return [
        Table("Worst moves", header, [row[1:] for row in rows]),
        _players(games),
        Table("Every move", header, [_row(players, move) for move in games[0].moves]),
    ]


def _row(players: Sequence[str], move: Verdict) -> list[str]:
    cost = f"{move.cost:.1%}" + (f" +/- {move.error:.1%}" if move.error else "")
    verdict = "only move" if move.blame is None else "small, or noise" if move.cost else ""
    cells = move.number, move.move, move.best, cost if move.cost else "-"
    return [_label(players, move.seat), *map(str, cells), "blunder" if move.blunder else verdict]


def _label(players: Sequence[str], seat: int) -> str:
    return players[seat] + (f" ({seat})" if players.count(players[seat]) > 1 else "")


_TOTALS = ["decisions", "blunders", "mean cost"]


def _totals(moves: Sequence[Verdict]) -> list[str]:
    costs = [move.cost for move in moves if move.blame is not None]
    blunders = sum(move.blunder for move in moves)
    return [f"{len(costs):,}", f"{blunders:,}", f"{sum(costs) / max(len(costs), 1):.1%}"]


def _players(games: Sequence[GameReview]) -> Table:
    moves = defaultdict(list)
    for game in games:
        players = game.players
        for move in game.moves:
            moves[players[move.seat] if len(games) > 1 else _label(players, move.seat)].append(move)
    return Table("Players", ["player", *_TOTALS], [[n, *_totals(m)] for n, m in moves.items()])
