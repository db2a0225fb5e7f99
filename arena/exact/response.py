"""A true best response to one agent, or to a mixture of which one member plays the whole game.

What the responder knows is a *belief*: the states that fit what it has seen, with a weight for each
state and member, which is the chance that this member would have played as the rival did.

A pass from the ends back gives each state and member a *floor*: the blame of a responder that knows
both. That is the value of a belief with one weight. Other beliefs are searched depth first, and the
floors rule out most of the responder's moves unseen.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...agents.base import Agent
from ...agents.mixture import MixtureAgent
from ...engine.cards import ACTIONS
from ...engine.keys import mix
from ...engine.state import Array
from ...support.errors import KozyriError
from ...support.jit import jit
from ...support.progress import progress_bar
from .graph import Layer
from .policies import read_policies

MAX_BELIEFS = 25_000_000  # This limits those that are searched for a mixture, to about a minute.
_AT_ONCE = 1_500_000  # This limits them for one opening, since Ctrl-C must wait for its end.
_DEEPEST = 1000  # The stack has room for a search of so many moves.
_REMEMBERED = 1 << 20
_TIE = 1e-7  # The chances are float32, so a move that promises no more than this is no better.


class _Search(NamedTuple):
    """All the layers in one numbering, for a responder in one seat.

    Attributes:
        responds: (states,) whether the responder is to move.
        views: (states,) a number for what it sees.
        starts: (states + 1,) each state's first edge.
        actions: (edges,) the action of each edge.
        targets: (edges,) the state that it leads to.
        chances: (edges, members) its chance under each member, where that is to move.
        floors: (states, members) the blame of a responder that knows the state and the member.
        keys: The keys of some beliefs that have been searched. A new one may push out an old one.
        blames: The responder's blame in each of those.
        left: (1,) how many more beliefs may be searched. Below 0, the search has given up.
    """

    responds: Array
    views: Array
    starts: Array
    actions: Array
    targets: Array
    chances: Array
    floors: Array
    keys: Array
    blames: Array
    left: Array


def best_response(agent: Agent, name: str, progress: bool = False) -> tuple[float, int]:
    """The best response's blame, as the mean over both seats, and the positions that it took."""
    rules, members, weights = agent.rules, {name: agent}, np.ones(1)
    if isinstance(agent, MixtureAgent):
        members = {f"member {n} of {name}": each for n, each in enumerate(agent.members, 1)}
        weights = agent.weights
    with progress_bar("moves", rules.max_moves, enabled=progress) as show:
        layers, chances = read_policies(rules, members, show)

    # An opening is what the responder may see of a deal. Each is searched by itself.
    views, deals = layers[0].views, len(layers[0].movers)
    blame, spent, done = 0.0, 0, 0
    with progress_bar("deals", 2 * deals, enabled=progress) as show:
        for seat in range(2):
            search = _search_for(seat, layers, chances)
            for view in range(views[seat].max() + 1):
                states = np.flatnonzero(views[seat] == view)
                search.left[0] = allowed = _allowance(len(members), spent, done / (2 * deals))
                belief = np.tile(weights / len(states), (len(states), 1))
                blame += len(states) * _blame(search, states, belief, 0)
                if search.left[0] < 0:
                    raise KozyriError(
                        f"an exact best response to {name} would take too long at {rules}; try a "
                        "lower max_moves, fewer members, or --method search"
                    )
                spent, done = spent + allowed - int(search.left[0]), done + len(states)
                show(done, "")
            del search  # Its floors are large.
    return blame / done, sum(len(layer.movers) for layer in layers)


def _allowance(members: int, spent: int, done: float) -> int:
    """The beliefs for the next opening. A mixture that falls behind is given up early.

    A lone agent has no limit, since its beliefs end as soon as no card is hidden.
    """
    return 2**62 if members == 1 else _AT_ONCE + min(int(MAX_BELIEFS * done) - spent, 0)


def _search_for(seat: int, layers: Sequence[Layer], chances: Array) -> _Search:
    ends = np.cumsum([len(layer.movers) for layer in layers], dtype=np.int32)
    blames = np.concatenate([layer.blames for layer in layers], dtype=np.float64)
    search = _Search(
        responds=np.concatenate([layer.movers == seat for layer in layers]),
        views=np.concatenate([layer.views[seat] for layer in layers]),
        starts=np.concatenate([[0], *(layer.degrees for layer in layers)]).cumsum(),
        actions=np.concatenate([layer.actions for layer in layers]),
        targets=np.concatenate([each.targets + n for each, n in zip(layers, ends, strict=True)]),
        chances=chances,
        floors=np.repeat(np.c_[1 - blames if seat else blames], chances.shape[1], axis=1),
        keys=np.zeros(_REMEMBERED, np.int64),
        blames=np.zeros(_REMEMBERED),
        left=np.zeros(1, np.int64),
    )
    _fill_floors(search)
    return search


@jit
def _fill_floors(search: _Search) -> None:
    """Work the floors out from those of the states that have no edges."""
    starts, floors = search.starts, search.floors
    for state in range(len(floors) - 1, -1, -1):
        if starts[state] < starts[state + 1]:
            for member in range(floors.shape[1]):
                least, mean = np.inf, 0.0
                for edge in range(starts[state], starts[state + 1]):
                    floor = floors[search.targets[edge], member]
                    least, mean = min(least, floor), mean + search.chances[edge, member] * floor
                floors[state, member] = least if search.responds[state] else mean


@jit
def _blame(search: _Search, states: Array, weights: Array, moves: int) -> float:
    """The responder's blame in a belief of `states` (n,), whose `weights` (n, members) sum to 1."""
    floor, key, possible = 0.0, 0, 0
    for row, state in enumerate(states):
        for member, weight in enumerate(weights[row]):
            floor += weight * search.floors[state, member]
            key += mix(state * weights.shape[1] + member, round(weight * 2**36))
            possible += weight > 0
    if possible == 1 or search.starts[states[0]] == search.starts[states[0] + 1]:
        return floor
    slot = key % _REMEMBERED
    if search.keys[slot] == key:
        return float(search.blames[slot])
    search.left[0] = search.left[0] - 1 if moves < _DEEPEST else -1

    # The moves are taken from the lowest floor up. A responder stops when none can do better.
    responds, floors = search.responds[states[0]], _floors_by_action(search, states, weights)
    least, total = np.inf, 0.0
    while search.left[0] >= 0 and floors.min() < (least - _TIE if responds else np.inf):
        action = int(floors.argmin())
        floors[action], blame = np.inf, 0.0
        after, shares = _after(search, states, weights, action)
        views = search.views[after]
        for row, view in enumerate(views):
            if view not in views[:row]:  # What the responder sees splits them into beliefs.
                rows = np.flatnonzero(views == view)
                chance = shares[rows].sum()
                blame += chance * _blame(search, after[rows], shares[rows] / chance, moves + 1)
        least, total = min(least, blame), total + blame
    search.keys[slot], search.blames[slot] = key, least if responds else total
    return float(search.blames[slot])


@jit
def _floors_by_action(search: _Search, states: Array, weights: Array) -> Array:
    """The belief's floor after each action, (37,). It is infinite if no state allows that."""
    floors = np.full(ACTIONS, np.inf)
    for row, state in enumerate(states):
        for edge in range(search.starts[state], search.starts[state + 1]):
            action = search.actions[edge]
            if floors[action] == np.inf:
                floors[action] = 0
            for member, weight in enumerate(weights[row]):
                floors[action] += weight * search.floors[search.targets[edge], member]
    return floors


@jit
def _after(search: _Search, states: Array, weights: Array, action: int) -> tuple[Array, Array]:
    """The different states that an action may lead to, and their weights times its chances."""
    after, shares, found = np.empty_like(states), np.zeros(weights.shape), 0
    for row, state in enumerate(states):
        for edge in range(search.starts[state], search.starts[state + 1]):
            if search.actions[edge] == action:
                after[found], place = search.targets[edge], 0
                while after[place] != after[found]:  # Two deals may lead to one state.
                    place += 1
                for member, weight in enumerate(weights[row]):
                    chance = 1.0 if search.responds[state] else search.chances[edge, member]
                    shares[place, member] += weight * chance
                if place == found and shares[place].any():
                    found += 1
    return after[:found], shares[:found]
