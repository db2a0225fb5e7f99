"""Shuffling and dealing, from a game's own random stream or from an exact deck."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..support.errors import KozyriError, brief
from ..support.jit import jit
from .bits import count, lowest
from .cards import RANKS, names, parse_card
from .rules import Rules
from .state import LEAD, RUNNING, Array, State, random_below


@jit
def shuffle(state: State, cards: int) -> None:
    """Make a set of cards the stock, in random order."""
    state.stock_size = count(cards)
    for position in range(state.stock_size):
        other = random_below(state, position + 1)
        state.stock[position] = state.stock[other]
        state.stock[other] = lowest(cards)
        cards &= cards - 1


@jit
def draw(state: State) -> int:
    state.stock_size -= 1
    return int(state.stock[state.stock_size])


@jit
def deal(state: State) -> None:
    """Start a game from the whole deck, which lies in the stock."""
    state.hands[:] = 0
    state.known = state.removed = state.moves = state.blamed = state.pile_size = 0
    state.holding = (1 << state.players) - 1
    state.mover = (state.dealer + 1) % state.players
    state.phase = LEAD
    state.outcome = RUNNING

    seat = state.mover
    for _ in range(state.players * state.hand_size if state.hand_size else state.stock_size):
        state.hands[seat] |= 1 << draw(state)
        seat = seat + 1 if seat + 1 < state.players else 0
    if state.hand_size:
        _turn_trump(state)
    else:
        _pass_sixes(state)


@jit
def _turn_trump(state: State) -> None:
    """Turn the stock's top card, which names the trump and goes to the bottom."""
    state.turned = state.stock[state.stock_size - 1]
    for position in range(state.stock_size - 1, 0, -1):
        state.stock[position] = state.stock[position - 1]
    state.stock[0] = state.turned
    state.trumps[: state.players] = state.turned // RANKS


@jit
def _pass_sixes(state: State) -> None:
    """Hand each seat the lowest card of its trump suit, as `svoi` does before play."""
    for owner in range(state.players):
        six = 1 << (RANKS * state.trumps[owner] + lowest(state.deck))
        for seat in range(state.players):
            state.hands[seat] &= ~six
        state.hands[owner] |= six
        state.known |= six


@jit
def redeal(state: State) -> None:
    shuffle(state, state.deck)
    deal(state)


@jit
def deal_shuffled(states: Array, decks: Array) -> None:
    """Deal each game from its own stream. `decks` (games, cards) gets each, top card first."""
    for row in range(len(states)):
        state = states[row]
        shuffle(state, state.deck)
        for position in range(state.stock_size):
            decks[row, position] = state.stock[state.stock_size - 1 - position]
        deal(state)


@jit
def deal_exact(states: Array, decks: Array) -> None:
    """Deal each game from its row of `decks` (games, cards), top card first."""
    for row in range(len(states)):
        state = states[row]
        state.stock_size = decks.shape[1]
        for position in range(state.stock_size):
            state.stock[state.stock_size - 1 - position] = decks[row, position]
        deal(state)


def parse_deck(deck: object, rules: Rules) -> Array:
    """An exact deck as card numbers, refused unless it has each card in use once."""
    if isinstance(deck, str):
        deck = deck.replace(",", " ").split()
    if not isinstance(deck, Iterable):
        raise KozyriError(f"a deck is a list of cards, not {brief(deck)}")
    cards = [parse_card(card) for card in deck]
    faults = {
        "repeated": {card for card, times in Counter(cards).items() if times > 1},
        "missing": set(rules.cards) - set(cards),
        f"not in use with ranks={rules.ranks}": set(cards) - set(rules.cards),
    }
    found = [f"{fault}: {' '.join(names(sorted(bad)))}" for fault, bad in faults.items() if bad]
    if found:
        size = len(rules.cards)
        raise KozyriError(f"the deck must list each of its {size} cards once; {'; '.join(found)}")
    return np.array(cards, np.int8)
