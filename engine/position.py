"""A position in words, with the hidden cards already left out."""

from dataclasses import dataclass

from .cards import ACTION_NAMES, SUIT_NAMES, members, names
from .moves import legal_actions, take_size
from .rules import Rules
from .state import OUTCOMES, PHASES, State


@dataclass(frozen=True)
class Position:
    """What `viewer` knows, or every hand if `viewer` is None. Renderers are given only this."""

    rules: Rules
    viewer: int | None
    hands: tuple[tuple[str, ...], ...]  # the cards that the viewer can name
    hand_sizes: tuple[int, ...]
    trumps: tuple[str, ...]
    pile: tuple[str, ...]  # bottom first
    take_size: int  # cards that the mover would pick up
    removed: tuple[str, ...]
    stock_size: int
    turned: str | None
    mover: int | None
    phase: str
    legal: tuple[str, ...]  # empty unless the viewer may know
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
        return self.pile[len(self.pile) - self.take_size :]
