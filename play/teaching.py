"""The rules in a beginner's words: all of them for a table, those that apply now, and hints.

Nothing here holds a player's name, so every word that looks like a card is one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..engine.cards import ACTION_NAMES, SUIT_NAMES, SUIT_WORDS
from ..engine.position import Position
from ..engine.rules import Rules, TakeCount
from ..study.verdicts import Option

_RANK_WORDS = {"T": "10", "J": "jack", "Q": "queen", "K": "king", "A": "ace"}
_NAMED = 3  # A hint names so many of the moves that are close to the best.


class RuleSection(NamedTuple):
    heading: str
    text: str
    cards: Sequence[str] = ()  # These are shown beside the text.


def rulebook(rules: Rules, trump: str | None = None) -> list[RuleSection]:
    """With examples in the reader's `trump`, if the cards are dealt."""
    ranks = [ACTION_NAMES[card][0] for card in rules.cards[: rules.ranks]]
    own = trump or "s"
    plain = "c" if own == "h" else "h"
    low, high, cutting = ranks[0] + plain, ranks[-1] + plain, ranks[0] + own
    whose = f"Your trumps are {_suit(own)}" if trump else f"Say your trumps are {_suit(own)}"
    usual, trumped, ace = map(_count, rules.take)
    stays = rules.old_pile == "stays"
    old_pile = "on the old pile, which takes can reach" if stays else "once the pile is put away"
    return [
        RuleSection("The aim", "Get rid of your cards. The last player who holds any loses."),
        RuleSection("The deal", _deal(rules, _rank(ranks[0])), [rank + plain for rank in ranks]),
        RuleSection(
            "A turn",
            "The first player leads any card to the pile. The next must beat it, or take. Whoever "
            "beats then loads: they play one more card, of any kind, for the next player to beat "
            "or take. Beaten cards stay in the pile.",
        ),
        RuleSection(
            "Beating",
            "A card beats a lower one of its suit, and a trump of yours beats any other suit. "
            f"{whose}: so {high} beats {low}, and {cutting} beats both. You need not follow suit.",
            [low, high, cutting],
        ),
        RuleSection(
            "Taking",
            f"You may take even if you could beat, and that ends your turn. You pick up {usual} "
            f"if the top card is not your trump, {trumped} if it is, and {ace} if it is A{own}, "
            "your trump ace, which nothing beats. The next player faces the card that you uncover, "
            "or leads if there is none. So you may have to beat a card that you played yourself. "
            "Everyone saw what you took, so those cards stay face up in your hand.",
            [f"A{own}"],
        ),
        RuleSection(
            "Going out",
            "With no cards at the end of your turn you are out. If your last card beat "
            f"another, there is no load, and the next player leads {old_pile}.",
        ),
        RuleSection(
            "The end",
            "If the last player holds just one card, and it beats the top of the pile, the game "
            f"is a draw between them and whoever went out last. After {rules.max_moves:,} moves it "
            "ends unfinished. The loser deals next.",
        ),
        RuleSection(
            "Blame",
            "Hints and reviews count in blame. The loser gets 100%, the last two get 50% each in a "
            "draw, and all who hold cards share an unfinished game.",
        ),
    ]


def lessons(position: Position, history: Sequence[str], movers: Sequence[int]) -> list[str]:
    """What a position asks of its viewer, and what they may not expect, the most pressing first."""
    if position.outcome:
        return [ending(position)]
    asked = position.mover == position.viewer
    if position.phase == "respond":
        uncovered = _uncovered(position, history, movers) if asked else None
        found = [uncovered, _heavy_take(position), _beaters(position) if asked else None]
    else:
        found = [_sequel(position) if asked else None, _old_pile(position, history)]
    return [lesson for lesson in (*found, _face_up(position, history)) if lesson]


def ending(position: Position) -> str:
    if position.outcome == "loss":
        return "The last player who holds cards loses."
    if position.outcome == "draw":
        (last,) = sum(position.hands, ())
        return f"The last card, {last}, beats {position.pile[-1]} on the pile, so nobody loses."
    return f"The limit of {position.moves:,} moves is reached. All who hold cards share the blame."


def hint(options: Sequence[Option], face: Callable[[str], str] = str) -> str:
    """The best move in words, with those that may be as good. `face` shows a card."""
    best, *close = (option.move for option in options if option.close)
    text = (
        f"Search would {'take' if best == 'take' else f'play {face(best)}'}. Your expected blame "
        f"is then {options[0].blame:.0%} (a loss is 100%, a draw 50%)."
    )
    more = f" and {len(close) - _NAMED} more" if len(close) > _NAMED else ""
    named = ", ".join(map(face, close[:_NAMED]))
    return f"{text} Too close to call: {named}{more}." if close else text


def _deal(rules: Rules, lowest: str) -> str:
    deck = f"The deck has {len(rules.cards)} cards, from the {lowest} up to the ace."
    if rules.hand_size:
        return (
            f"{deck} Each player gets {rules.hand_size}. The next is turned up under the stock, "
            f"and its suit is everyone's trump. After each turn you draw back up to "
            f"{rules.hand_size} cards, while the stock lasts."
        )
    return (
        f"{deck} All are dealt. Each player has a trump suit of their own, and is openly handed "
        f"its {lowest}. Another player's trump is a plain suit to you."
    )


def _sequel(position: Position) -> str:
    """What follows a lead or a load."""
    if position.hand_sizes[position.mover or 0] == 1 and not position.stock_size:
        return "It is your last card, so you go out."
    if position.phase == "lead":
        return "The next player must beat it, or take."
    return "After beating you play once more. The next player must beat that, or take."


def _beaters(position: Position) -> str | None:
    """What beats a plain card. `_heavy_take` speaks of trumps."""
    top, trump = position.pile[-1], position.trumps[position.mover or 0]
    if top[1] == trump:
        return None
    if top[0] == "A":
        return f"An ace is the highest of its suit, so only your trumps ({_suit(trump)}) beat it."
    return f"A higher card of its suit beats it, and so do your trumps ({_suit(trump)})."


def _uncovered(position: Position, history: Sequence[str], movers: Sequence[int]) -> str | None:
    if history[-1] != "take":
        return None
    top = position.pile[-1]
    if dict(zip(history, movers, strict=True))[top] == position.mover:  # who played it last
        return f"The take uncovered {top}. Even your own card must be beaten, or taken."
    return f"The take uncovered {top}, so that is the card to beat."


def _old_pile(position: Position, history: Sequence[str]) -> str | None:
    if position.phase != "lead" or not history or history[-1] == "take":
        return None
    if position.pile:
        return "A player went out by beating, so there is no load. The lead goes on the old pile."
    return "A player went out by beating, so the old pile has left the game."


def _heavy_take(position: Position) -> str | None:
    """Why a take is not of the usual size."""
    top, size = position.pile[-1], position.take_size
    whose = "your" if position.mover == position.viewer else "the taker's"
    is_trump, is_ace = top[1] == position.trumps[position.mover or 0], top[0] == "A"
    count = position.rules.take[is_trump + (is_trump and is_ace)]
    if count == "all":
        amount = f"the whole pile: {_count(size)}"
    else:
        amount = _count(count) if count == size else f"all there is: {_count(size)}"
    if is_trump and is_ace:
        return f"Nothing beats {top}, {whose} trump ace. Taking it picks up {amount}."
    if is_trump:
        return f"{top} is {whose} trump: only a higher one beats it. Taking it picks up {amount}."
    return f"A take picks up {amount}." if count == "all" else None


def _face_up(position: Position, history: Sequence[str]) -> str | None:
    played = set(history)
    rivals = (hand for seat, hand in enumerate(position.hands) if seat != position.viewer)
    shown = set() if position.viewer is None else {card for hand in rivals for card in hand}
    # A known card that nobody ever played did not come from the pile.
    other = "drawn last from the stock" if position.turned else "handed over at the deal"
    how = ["taken from the pile"] * bool(shown & played) + [other] * bool(shown - played)
    return f"A rival's card is face up if all saw it {' or '.join(how)}." if how else None


def _count(cards: TakeCount) -> str:
    return "the whole pile" if cards == "all" else f"{cards} card{'s' * (cards != 1)}"


def _rank(letter: str) -> str:
    return _RANK_WORDS.get(letter, letter)


def _suit(letter: str) -> str:
    return SUIT_WORDS[SUIT_NAMES.index(letter)]
