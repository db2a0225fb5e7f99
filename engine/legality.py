"""Checking the actions that come from a user, and naming the rule that forbids one."""

from typing import Any

import numpy as np

from ..support.arguments import as_integer
from ..support.errors import IllegalActionError, brief
from ..support.jit import jit
from .bits import has
from .cards import ACTION_NAMES, ACTIONS, RANKS, SUIT_WORDS, TAKE, as_action, members
from .moves import legal_actions, top_card
from .state import OVER, PHASES, Array, State


def why_illegal(state: State, move: object) -> str:
    """The rule that an illegal move breaks."""
    action = as_integer(move)
    if state["phase"] == OVER:
        return "the game is over"
    if isinstance(move, str) and as_action(move) is None:
        return f"{brief(move)} names no move: write rank then suit, as in 6c, Td or As, or take"
    if action is None or not 0 <= action < ACTIONS:
        return f"an action is a whole number from 0 to {TAKE}, which stands for a card or take"
    if action == TAKE:
        return f"a player who is to {PHASES[state['phase']]} must play a card, and cannot take"
    if action not in members(state["hands"][state["mover"]]):
        return f"{ACTION_NAMES[action]} is not in the hand"
    top, trump = int(top_card(state)), int(state["trumps"][state["mover"]])
    higher, cutting = (
        f"a higher card in {SUIT_WORDS[top // RANKS]}",
        f"a trump ({SUIT_WORDS[trump]})",
    )
    is_ace = top % RANKS == RANKS - 1
    if top // RANKS == trump:
        need = "nothing beats the trump ace" if is_ace else f"that needs {higher}"
    else:
        need = f"that needs {cutting}" if is_ace else f"that needs {higher}, or {cutting}"
    return f"{ACTION_NAMES[action]} does not beat {ACTION_NAMES[top]}: {need}"


def describe_action(action: object) -> str:
    number = as_integer(action)
    if number is not None and 0 <= number < ACTIONS:
        return f"{number} ({ACTION_NAMES[number]})"
    return brief(action if number is None else number)


def refusal(state: State, action: object, where: str = "") -> IllegalActionError:
    legal = ", ".join(map(describe_action, members(legal_actions(state)))) or "none"
    return IllegalActionError(
        f"illegal action {describe_action(action)}{where} for seat {state['mover']}: "
        f"{why_illegal(state, action)}. Legal actions: {legal}"
    )


def as_actions(actions: Any, games: int, by_name: bool = False) -> Array:
    """One int64 for each game. Anything that is no action becomes -1, which is never legal."""
    try:
        array = np.asarray(actions)
    except ValueError as error:
        raise IllegalActionError(f"expected {games} actions, one for each game: {error}") from None
    if array.shape != (games,):
        raise IllegalActionError(
            f"expected {games} actions, one for each game, but got the shape {array.shape}"
        )
    if array.dtype.kind in "iu":
        return np.ascontiguousarray(array, np.int64)
    numbers = map(as_action if by_name else as_integer, actions)
    return np.array([n if n is not None and 0 <= n < ACTIONS else -1 for n in numbers], np.int64)


def from_slots(slots: Any, orders: Array) -> Array:
    """The action in each game's slot, by `orders` (games, 37). A bad slot stays illegal."""
    given = as_actions(slots, len(orders))
    inside = given.clip(0, TAKE)
    return np.where(given == inside, orders[np.arange(len(orders)), inside], given)


def checked_actions(states: Array, legal: Array, actions: Any) -> Array:
    """`actions` as int64 (games,). They are all refused if any one is illegal.

    `legal` (games,) holds each game's set of legal actions. A game that has none takes any.
    """
    numbers = as_actions(actions, len(states))
    row = _first_illegal(legal, numbers)
    if row >= 0:
        raise refusal(states[row], actions[row], f" in row {row}")
    return numbers


@jit
def _allows(legal: int, action: int) -> bool:
    return 0 <= action < ACTIONS and has(legal, action)


@jit
def is_legal(state: State, action: int) -> bool:
    return _allows(legal_actions(state), action)


@jit
def legal_sets(states: Array) -> Array:
    """The set of legal actions in each game, (games,)."""
    legal = np.empty(len(states), np.int64)
    for row, state in enumerate(states):
        legal[row] = legal_actions(state)
    return legal


@jit
def _first_illegal(legal: Array, actions: Array) -> int:
    for row in range(len(legal)):
        if legal[row] and not _allows(legal[row], actions[row]):
            return row
    return -1
