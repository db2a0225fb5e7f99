"""A position as text."""

from collections.abc import Callable, Iterable, Sequence

from ..support.errors import printable
from .cards import SUIT_NAMES, SUIT_WORDS
from .position import Position
from .rules import GAMES


def seat_names(position: Position, names: Sequence[str] = ()) -> list[str]:
    return [printable(name) for name in names] or [
        f"player_{s}" for s in range(len(position.hands))
    ]


def heading(position: Position) -> str:
    return f"{GAMES[position.rules.game].title}, after move {position.moves}"


def status(position: Position, names: Sequence[str] = ()) -> str:
    """Whose move it is, or how the game ended."""
    names = seat_names(position, names)
    if position.mover is not None:
        return f"{names[position.mover]} to {position.phase}"
    blamed = [names[seat] for seat in position.blamed]
    if position.outcome == "loss":
        return f"Loser: {blamed[0]}"
    if position.outcome == "draw":
        return f"Draw between {' and '.join(blamed)}"
    return f"Unfinished at the move limit, with {len(blamed)} players still in"


def describe(
    position: Position, names: Sequence[str] = (), face: Callable[[str], str] = str
) -> str:
    """The table, a line for each thing on it. `face` writes one card."""

    def cards(group: Iterable[str]) -> str:
        return " ".join(map(face, group))

    names = seat_names(position, names)
    lines = [heading(position)]
    for seat, hand in enumerate(position.hands):
        size = position.hand_sizes[seat]
        unseen = [f"+{size - len(hand)} unseen"] if size > len(hand) else []
        held = " ".join([*map(face, hand), *unseen]) or "out"
        trump = SUIT_WORDS[SUIT_NAMES.index(position.trumps[seat])]
        arrow = ">" if seat == position.mover else " "
        lines.append(f"{arrow} {names[seat]:{max(map(len, names))}}  {trump:8} {size:2}: {held}")
    if position.turned:
        lines.append(f"Stock: {position.stock_size}, turned card {face(position.turned)}")
    if position.removed:
        lines.append(f"Removed: {cards(position.removed)}")
    lines.append(f"Pile, top card last: {cards(position.pile) or 'empty'}")
    if position.would_take:
        lines.append(f"A take picks up: {cards(position.would_take)}")
    lines.append(status(position, names))
    return "\n".join(lines)
