"""Checking games that come from a file, before compiled code, which checks no bounds, sees them."""

import numpy as np

from .cards import NO_CARD, RANKS, members
from .rules import Rules
from .state import LEAD, LOAD, RESPOND, RUNNING, Array, State, blank_state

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
