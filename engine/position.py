"""A position with named cards, as one seat knows it, and the same as text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..support.errors import printable
from .cards import ACTION_NAMES, SUIT_NAMES, SUIT_WORDS, members, names
from .moves import legal_actions, take_size
from .rules import GAMES, Rules
from .state import OUTCOMES, PHASES, State


@dataclass(frozen=True)
class Position:
    """The table as one seat knows it. Cards are given by name, and hidden ones are left out.

    Attributes:
        rules: The game, the table size and the house rules.
        viewer: The seat whose knowledge this is, or None if all hands are open.
        hands: For each seat, the cards that the viewer knows it to hold.
        hand_sizes: For each seat, how many cards it holds.
        trumps: For each seat, its trump suit: `c`, `d`, `h` or `s`.
        pile: The pile, bottom card first.
        take_size: How many cards the mover would pick up by taking.
        removed: The cards that have left the game.
        stock_size: How many cards are in the stock, the turned card included.
        turned: The card that was turned for trumps, drawn or not. It is None in `svoi`.
        mover: The seat to move, or None once the game is over.
        phase: `lead`, `respond`, `load` or `over`.
        legal: The mover's legal moves. It is empty if the viewer is another seat.
        moves: How many moves have been made.
        outcome: `loss`, `draw` or `unfinished`, or None while the game runs.
        blamed: The seats that share the blame, once the game is over.
    """

    rules: Rules
    viewer: int | None
    hands: tuple[tuple[str, ...], ...]
    hand_sizes: tuple[int, ...]
    trumps: tuple[str, ...]
    pile: tuple[str, ...]
    take_size: int
    removed: tuple[str, ...]
    stock_size: int
    turned: str | None
    mover: int | None
    phase: str
    legal: tuple[str, ...]
    moves: int
    outcome: str | None
    blamed: tuple[int, ...]

    @classmethod
    def of(cls, rules: Rules, state: State, viewer: int | None = None) -> "Position":
        hands = [int(hand) for hand in state["hands"][: rules.players]]
        outcome = OUTCOMES[state["outcome"]]
        return cls(
            rules=rules,
            viewer=viewer,
            hands=tuple(
                names(members(hand if viewer in (None, seat) else hand & state["known"]))
                for seat, hand in enumerate(hands)
            ),
            hand_sizes=tuple(hand.bit_count() for hand in hands),
            trumps=tuple(SUIT_NAMES[suit] for suit in state["trumps"][: rules.players]),
            pile=names(state["pile"][: state["pile_size"]]),
            take_size=take_size(state),
            removed=names(members(state["removed"])),
            stock_size=int(state["stock_size"]),
            turned=ACTION_NAMES[state["turned"]] if rules.hand_size else None,
            mover=None if outcome else int(state["mover"]),
            phase=PHASES[state["phase"]],
            legal=names(members(legal_actions(state))) if viewer in (None, state["mover"]) else (),
            moves=int(state["moves"]),
            outcome=outcome,
            blamed=tuple(members(state["blamed"])),
        )

    @property
    def would_take(self) -> tuple[str, ...]:
        """The cards that the mover would pick up by taking."""
        return self.pile[len(self.pile) - self.take_size :]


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
    """The table as lines of text. `face` turns a card's name into the way it is shown."""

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
