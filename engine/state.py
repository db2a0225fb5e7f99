"""A game in memory: one row of a structured array, which carries its rules and random stream.

`states` is always an array (games,) of `STATE`. Compiled code checks no bounds, so states that
come from a file must first pass `other_rule` and `is_playable`.
"""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..support.arguments import as_count
from ..support.jit import jit
from .cards import CARDS, NO_CARD, RANKS, SUIT_NAMES, members
from .rules import MAX_PLAYERS, Rules

Array: TypeAlias = NDArray[Any]
State: TypeAlias = Any  # one row of STATE; compiled code reads its fields as attributes
Seed: TypeAlias = int | np.random.SeedSequence | None

LEAD, RESPOND, LOAD, OVER = range(4)
PHASES = ("lead", "respond", "load", "over")
RUNNING, LOSS, DRAW, UNFINISHED = range(4)
OUTCOMES = (None, "loss", "draw", "unfinished")

# A resume state stores these by name. A field that an old one lacks is as in a fresh deal.
STATE = np.dtype(
    [
        ("random", np.uint64),
        ("deck", np.int64),  # set: the cards in use
        ("hands", np.int64, MAX_PLAYERS),  # sets
        ("known", np.int64),  # set: cards that everyone knows to be in their holder's hand
        ("removed", np.int64),  # set: cards that have left the game
        ("moves", np.int32),
        ("max_moves", np.int32),
        ("holding", np.int16),  # set: seats that are not out
        ("blamed", np.int16),  # set: seats that share the blame, once the game is over
        ("players", np.int8),
        ("hand_size", np.int8),  # 0: the whole deck is dealt, and seats have their own trumps
        ("remove_old_pile", np.bool_),
        ("take", np.int8, 3),  # plain, trump, trump ace
        ("trumps", np.int8, MAX_PLAYERS),
        ("dealer", np.int8),
        ("mover", np.int8),
        ("phase", np.int8),
        ("outcome", np.int8),
        ("turned", np.int8),
        ("pile_size", np.int8),
        ("stock_size", np.int8),
        ("pile", np.int8, CARDS),  # bottom first
        ("stock", np.int8, CARDS),  # bottom first, so the turned card is stock[0]
    ],
    align=True,
)

# The fields of a state that hold rules, and the name of each rule.
_RULE_FIELDS = {
    "players": "players",
    "hand_size": "hand_size",
    "deck": "ranks",
    "max_moves": "max_moves",
    "take": "take",
    "remove_old_pile": "old_pile",
    "trumps": "trumps",
}


@functools.lru_cache(maxsize=256)
def blank_state(rules: Rules) -> Array:
    """A game that has its rules but no cards yet, as a shared, read-only array (1,)."""
    state = np.zeros(1, STATE)
    state["deck"] = sum(1 << card for card in rules.cards)
    state["players"] = rules.players
    state["max_moves"] = rules.max_moves
    state["hand_size"] = rules.hand_size or 0
    state["remove_old_pile"] = rules.old_pile == "removed"
    state["take"] = [CARDS if count == "all" else min(count, CARDS) for count in rules.take]
    state["dealer"] = rules.players - 1
    state["turned"] = NO_CARD
    for seat, suit in enumerate(rules.trumps or ()):
        state["trumps"][0, seat] = SUIT_NAMES.index(suit)
    state.flags.writeable = False
    return state


def new_states(rules: Rules, size: int, seed: Seed = None) -> Array:
    """Games that are ready to deal, (size,). A row's stream depends on the seed and row alone."""
    states = np.repeat(blank_state(rules), size)
    states["random"] = seed_sequence(seed).generate_state(size, np.uint64)
    return states


def seed_sequence(seed: Seed) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    return np.random.SeedSequence(None if seed is None else as_count("seed", seed))


def derive_seed(seed: int, *keys: int) -> int:
    """An independent seed for each path of keys. Sums such as `seed + i` would overlap."""
    return int(np.random.SeedSequence(seed, spawn_key=keys).generate_state(1, np.uint64)[0] >> 1)


@jit
def _random_bits(state: State) -> int:
    """The next 40 bits of the game's own stream (SplitMix64)."""
    state.random += np.uint64(0x9E3779B97F4A7C15)
    mixed = state.random
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return int(np.int64(mixed >> np.uint64(24)))


@jit
def random_below(state: State, limit: int) -> int:
    """A number from the game's own stream, from 0 to `limit - 1`."""
    return _random_bits(state) * limit >> 40


@jit
def random_share(state: State) -> float:
    """A number from the game's own stream, between 0 and 1."""
    return (_random_bits(state) + 0.5) * 2.0**-40


def other_rule(rules: Rules, states: Array) -> str | None:
    """The name of a rule in which these games differ from `rules`, if there is one."""
    blank = blank_state(rules)
    if ((states["hand_size"] == 0) != (rules.hand_size is None)).any():
        return "game"
    for field, name in _RULE_FIELDS.items():
        if (name != "trumps" or rules.trumps) and (states[field] != blank[field]).any():
            return name
    return None


def is_playable(rules: Rules, state: State) -> bool:
    """Whether a game that has these rules is in a position from which play can go on."""
    seats, hands = range(rules.players), state["hands"].tolist()
    holding = [seat for seat, hand in enumerate(hands) if hand]
    sizes = int(state["pile_size"]), int(state["stock_size"])
    pile, stock = state["pile"][: sizes[0]].tolist(), state["stock"][: sizes[1]].tolist()
    held, turned = [card for hand in hands for card in members(hand)], int(state["turned"])
    if rules.hand_size:
        trumps_fit = np.all(state["trumps"][: rules.players] == turned // RANKS)
        deal_fits = turned in rules.cards and trumps_fit and stock[:1] in ([], [turned])
    else:
        deal_fits = turned == NO_CARD and not stock
    return bool(
        deal_fits
        and min(*hands, state["removed"], state["known"]) >= 0
        and sizes == (len(pile), len(stock))
        and sorted([*held, *pile, *stock, *members(state["removed"])]) == list(rules.cards)
        and set(members(state["known"])) <= set(held)
        and state["holding"] == sum(1 << seat for seat in holding)
        and len(holding) >= 2
        and holding[-1] in seats
        and state["mover"] in holding
        and state["dealer"] in seats
        and state["phase"] in ((LEAD, RESPOND, LOAD) if pile else (LEAD,))
        and (state["outcome"], state["blamed"]) == (RUNNING, 0)
        and 0 <= state["moves"] < rules.max_moves
    )
