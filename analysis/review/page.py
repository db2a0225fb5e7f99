"""A review as HTML: each seat's prospects over the game, and pictures of the turning points."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...engine.story import tell
from ...render.pages import data_url, plot_label, render_page, svg
from ...render.picture import png
from .game import GameReview
from .judging import Verdict
from .summary import tables, worst


def render(games: Sequence[GameReview], headline: list[str], page: bool) -> str:
    moments = [(game, move) for game, move in worst(games) if move.blunder] or worst(games)[:1]
    plotted = games if len(games) == 1 else {game.name: game for game, _ in moments}.values()
    *summaries, details = tables(games)
    return render_page(
        Path(__file__).with_name("review.html"),
        page=page,
        headline=headline,
        summaries=summaries,
        details=details,
        plots={game.name: data_url("svg+xml", _prospects(game)) for game in plotted},
        moments=[_moment(*moment, named=len(games) > 1) for moment in moments],
    )


def _moment(game: GameReview, move: Verdict, named: bool) -> tuple[str, str]:
    position = game.record.game(move.number - 1).position(move.seat)
    caption = (
        f"{f'{game.name}, move' if named else 'Move'} {move.number}: {game.players[move.seat]} "
        f"{tell(position, move.move)}. The best move is {move.best}, by {move.cost:.0%} of the "
        f"blame{'' if move.blunder else ', which is small or within the noise'}."
    )
    return caption, data_url("png", png(position, game.record.names))


def _prospects(game: GameReview) -> bytes:
    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    for seat, name in enumerate(game.players):
        if own := [move for move in game.moves if move.seat == seat and move.blame is not None]:
            label = f"{seat}: {plot_label(name)}"
            (line,) = axes.plot([m.number for m in own], [m.blame or 0 for m in own], label=label)
            for move in (move for move in own if move.blunder):
                axes.plot(move.number, move.blame or 0, "x", color=line.get_color(), mew=2)
    axes.axhline(1 / len(game.players), color="gray", linestyle="--", linewidth=1, label="par")
    axes.set(xlabel="move; a cross marks a blunder", ylabel="expected blame", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    for text in figure.legend(loc="outside right upper", frameon=False).get_texts():
        text.set_parse_math(False)
    return svg(figure)
