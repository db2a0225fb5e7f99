"""Moves, turns and rules in words, for a person or a language model at the table."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .cards import ACTION_NAMES, SUIT_NAMES, SUIT_WORDS
from .position import Position
from .rules import GAMES, Rules

RECENT_MOVES = 24  # how many moves a briefing lists


def tell(before: Position, move: str, face: Callable[[str], str] = str) -> str:
    """What the mover did, as in "beats 7d with 9d"."""
    if move == "take":
        return f"takes {' '.join(map(face, before.would_take))}"
    if before.phase == "respond":
        return f"beats {face(before.pile[-1])} with {face(move)}"
    return f"{before.phase}s {face(move)}"


def briefing(
    position: Position,
    history: Sequence[tuple[int, str]],
    faced: Sequence[str | None],
    exposed: Sequence[str],
) -> str:
    """All that the mover of a position knows, and what is asked of it."""
    rules, me = position.rules, position.mover or 0
    others = [(me + step) % rules.players for step in range(1, rules.players)]
    rival = next(seat for seat in others if position.hand_sizes[seat])
    placed = {*sum(position.hands, ()), *position.pile, *position.removed, position.turned}
    unseen = [ACTION_NAMES[card] for card in rules.cards if ACTION_NAMES[card] not in placed]

    lines = [
        f"{GAMES[rules.game].title}, move {position.moves + 1} of at most {rules.max_moves}.",
        f"You are seat {me}. Your trump is {_suit(position.trumps[me])}.",
        f"Your hand: {_cards(position.hands[me])}",
        f"Of those, everyone knows: {_cards(exposed)}",
        *(_rival(position, seat, seat == rival) for seat in others),
    ]
    if position.turned and position.stock_size:
        lines.append(f"Stock: {position.stock_size}, and {position.turned} is drawn last.")
    elif position.turned:
        lines.append("Stock: empty.")
    if position.removed:
        lines.append(f"Out of the game: {_cards(position.removed)}")
    lines.append(f"Pile, top card last: {_cards(position.pile)}")
    lines.append(f"Cards that you have not seen: {_cards(unseen)}")
    if history:
        recent = "; ".join(map(_recalled, history, faced))
        lines.append(f"Latest moves, oldest first: {recent}")
    lines += [_task(position, rival), f"Legal moves: {' '.join(position.legal)}"]
    return "\n".join(lines)


def _recalled(made: tuple[int, str], faced: str | None) -> str:
    seat, move = made
    if move == "take":
        return f"seat {seat} took instead of beating {faced}"
    return f"seat {seat} beat {faced} with {move}" if faced else f"seat {seat} played {move}"


def _cards(cards: Iterable[str]) -> str:
    return " ".join(cards) or "none"


def _suit(letter: str) -> str:
    return f"{SUIT_WORDS[SUIT_NAMES.index(letter)]} ({letter})"


def _rival(position: Position, seat: int, is_next: bool) -> str:
    size = position.hand_sizes[seat]
    if not size:
        return f"Seat {seat} is out."
    return (
        f"Seat {seat}{' (next to play)' * is_next} has the trump {_suit(position.trumps[seat])} "
        f"and holds {size} card{'s' * (size > 1)}. Known among them: {_cards(position.hands[seat])}"
    )


def _task(position: Position, rival: int) -> str:
    if position.phase != "respond":
        return f"You are to {position.phase}: play any one card, for seat {rival} to respond to."
    left = position.pile[: -position.take_size]
    then = f"responds to {left[-1]}" if left else "leads"
    return (
        f"You are to respond: beat {position.pile[-1]}, or take. A take picks up "
        f"{_cards(position.would_take)}, and seat {rival} then {then}."
    )


def rules_text(game: str, players: int | None = None, **rules: Any) -> str:
    """The whole rules of a table in plain words, for a person or a language model.

    They go with `Turn.text`, which tells a position in the same words.

    Args:
        game: `kryt` or `svoi`.
        players: By default, 2 in `kryt` and 4 in `svoi`.
        **rules: House rules.
    """
    return explain(Rules.of(game, players, **rules))


def explain(rules: Rules) -> str:
    plain, trump, ace = (
        "the whole pile" if n == "all" else f"{n} card{'s' * (n != 1)}" for n in rules.take
    )
    ranks = [ACTION_NAMES[card][0] for card in rules.cards[: rules.ranks]]
    owners = ", ".join(f"seat {s} has {_suit(suit)}" for s, suit in enumerate(rules.trumps or ()))
    old_pile = "which stays" if rules.old_pile == "stays" else "which first leaves the game"
    lines = [
        f"{GAMES[rules.game].title}, {rules.players} players. Get rid of your cards: the last "
        "player who holds any loses.",
        f"Ranks run {' '.join(ranks)}, low to high{', and T is the ten' * ('T' in ranks)}. "
        "The suits are clubs (c), "
        "diamonds (d), hearts (h) and spades (s). A card's name is rank then suit, as in Kd.",
        f"Each player is dealt {rules.hand_size} cards. The next card is turned up, and its suit "
        "is everyone's trump. It is the last card of the stock. At the end of your turn, and "
        f"never between beating and loading, you refill your hand up to {rules.hand_size} cards, "
        "while the stock lasts."
        if rules.hand_size
        else f"The whole deck is dealt. Each player has their own trump: {owners}. Another "
        f"player's trump is plain to you. Before play, each player is openly handed the "
        f"{ranks[0]} of their trump suit.",
        "A card beats a lower one of its suit, and a trump of yours beats any card of another "
        "suit. You need not follow suit. There is one face-up pile, and beaten cards stay in it.",
        "Play goes round by rising seat number. You are asked for one of three moves:",
        "  lead     Play any card. The next player responds to it.",
        "  respond  Beat the top card of the pile, or take. You may always take.",
        "  load     After beating, you must play any card. The next player responds to it.",
        f"A take ends your turn. It picks up, from the top of the pile, {plain} if the top card "
        f"is not your trump, {trump} if it is, and {ace} if it is your trump ace. A shorter pile "
        "is taken whole. The next player "
        "responds to the uncovered card, or leads if the pile is empty.",
        "If your hand is empty at the end of your turn, you are out, and safe. If you went out on "
        f"a beating card, the next player leads regardless of the old pile, {old_pile}.",
        "It is a draw if the last player has one card, and it beats the top card. A game that "
        f"lasts {rules.max_moves:,} moves ends unfinished.",
        "Each game has one unit of blame, and you want as little of it as you can get. The loser "
        "gets it all, the last two players share a draw, and all who hold cards share an "
        "unfinished game.",
        "Give a move as the name of one card, or as the word take.",
    ]
    return "\n".join(lines)
